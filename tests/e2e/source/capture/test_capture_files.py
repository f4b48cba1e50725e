"""Each format, link type and kind of damage of a capture file, through `replay`."""

import gzip
import subprocess
import sys
from dataclasses import replace

import pytest

from support.product import E2E, environment
from support.savefile import Process, pcap, pcapng
from support.traffic import Capture
from support.wire import Link

SHELL = Process(700, "/usr/bin/bash", "-bash")
AGENT = Process(701, "/usr/bin/python3.11", "python3 app.py", SHELL, "smolagents")
RULE = """
title: A marked request
logsource: {category: proxy}
detection:
  marked: {cs-uri-query|contains: mark}
  condition: marked
"""


def requests(*targets, link=Link.ETHERNET, server="192.0.2.1", process=None, vlans=()):
    capture = Capture(link, vlans)
    for target in targets:
        capture.http((server, 80), target, process)
    return capture.packets


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


def in_two_members(compress, data):
    return compress(data[:101]) + compress(data[101:])


def http_events(strayflow, content):
    return strayflow.replay("--events", strayflow.write("input", content)).events("http")


FORMATS = {
    "pcap": pcap,
    "pcap, big-endian": lambda packets: pcap(packets, ">"),
    "pcap, nanoseconds": lambda packets: pcap(packets, nano=True),
    "pcap, big-endian nanoseconds": lambda packets: pcap(packets, ">", nano=True),
    "pcapng": pcapng,
    "pcapng, big-endian": lambda packets: pcapng(packets, ">"),
    "pcapng, two sections": lambda packets: pcapng(packets[:2]) + pcapng(packets[2:], ">"),
    "gzip": lambda packets: in_two_members(gzip.compress, pcap(packets)),
    "zstd": lambda packets: in_two_members(zstd, pcapng(packets)),
}


@pytest.mark.parametrize("encode", FORMATS.values(), ids=FORMATS)
def test_every_format_gives_the_same_requests_numbers_and_times(strayflow, encode):
    found = http_events(strayflow, encode(requests("/a", "/b")))
    assert found.values("url.original", "strayflow.record", "@timestamp") == [
        ("/a", 4, "2026-05-28T20:26:40.000600Z"),
        ("/b", 12, "2026-05-28T20:26:40.002200Z"),
    ]


LINKS = [(link, "192.0.2.1") for link in Link if link != Link.IPV6]
LINKS += [(link, "2001:db8::1") for link in Link if link != Link.IPV4]


@pytest.mark.parametrize(("link", "server"), LINKS)
def test_link_types(strayflow, link, server):
    found = http_events(strayflow, pcap(requests("/a", link=link, server=server)))
    assert found.values("url.original", "destination.ip") == [("/a", server)]


@pytest.mark.parametrize("vlans", [[7], [7, 300]])
def test_vlan_tags(strayflow, vlans):
    assert http_events(strayflow, pcap(requests("/a", vlans=vlans))).values("url.original") == [
        "/a"
    ]


def test_one_file_may_mix_link_types_even_unknown_ones(strayflow):
    unknown = [replace(packet, link=147) for packet in requests("/c", server="192.0.2.3")]
    packets = requests("/a") + unknown + requests("/b", link=Link.SLL2, server="192.0.2.2")
    assert http_events(strayflow, pcapng(packets)).values("url.original") == ["/a", "/b"]


@pytest.mark.parametrize("compress", [bytes, gzip.compress, zstd])
def test_standard_input(strayflow, compress):
    found = strayflow.replay("--events", "-", stdin=compress(pcap(requests("/a"))))
    assert found.events("http").values("url.original") == ["/a"]


def test_comments_give_the_process_and_its_parent(strayflow):
    found = http_events(strayflow, pcapng(requests("/a", "/b", process=AGENT)))
    fields = "process.pid", "process.command_line", "process.parent.pid", "strayflow.attribution"
    assert found.values(*fields) == [(701, "python3 app.py", 700, "capture")] * 2
    assert len(set(found.values("process.entity_id"))) == 1


def test_a_time_beyond_the_calendar_is_clamped(strayflow):
    packets = [replace(packet, time=2**64 - 1) for packet in requests("/a")]
    found = http_events(strayflow, pcapng(packets))
    assert found.values("@timestamp") == ["2200-01-01T00:00:00.000000Z"]


@pytest.mark.parametrize("encode", [pcap, pcapng])
def test_a_capture_without_packets_is_no_error(strayflow, encode):
    assert strayflow.replay("--events", strayflow.write("quiet", encode([]))) == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (gzip.compress(b""), "empty"),
        (b"\x89PNG\r\n\x1a\n" + bytes(100), "pcap"),
        (pcap([])[:10], "cut short at byte 10, in its header"),
        (b"\x1f\x8bnot gzip at all", "gzip data is corrupt"),
    ],
    ids=["missing", "empty", "empty gzip", "foreign", "half a header", "false gzip"],
)
def test_an_unusable_file_gets_one_message(strayflow, content, cause):
    if content is not None:
        strayflow.write("evidence.pcap", content)
    result = strayflow.run("replay", "evidence.pcap", code=1)
    (message,) = [line for line in result.stderr.splitlines() if "error:" in line]
    assert "evidence.pcap" in message and cause in message
    assert result.stdout == ""


def replay_damaged(strayflow, content):
    """The alerts and the messages of a replay that must fail."""
    rule, path = strayflow.write("rule.yml", RULE), strayflow.write("damaged", content)
    result = strayflow.run("replay", "-r", rule, path.name, code=1)
    return result.documents.alerts(), result.stderr


@pytest.mark.parametrize("encode", [pcap, pcapng])
def test_a_capture_cut_short_gives_its_alerts_then_says_where_it_ended(strayflow, encode):
    content = encode(requests("/?mark", "/?mark")[:12])[:-9]
    alerts, stderr = replay_damaged(strayflow, content)
    assert alerts.values("strayflow.record") == [4]
    assert f"damaged: the capture is cut short at byte {len(content)}, after packet 11" in stderr


@pytest.mark.parametrize(("name", "compress"), [("gzip", gzip.compress), ("zstd", zstd)])
def test_compression_cut_short_is_told_even_between_packets(strayflow, name, compress):
    content = compress(pcap(requests("/?mark"))) + compress(bytes(100))[:6]
    alerts, stderr = replay_damaged(strayflow, content)
    assert len(alerts) == 1
    assert f"{name} data is cut short" in stderr and "after packet 8" in stderr


@pytest.mark.parametrize("encode", [pcap, pcapng])
def test_corruption_is_told_apart(strayflow, encode):
    good = encode(requests("/?mark"))
    alerts, stderr = replay_damaged(strayflow, good + b"\xff" * 64)
    assert len(alerts) == 1
    assert f"corrupt at byte {len(good)}, after packet 8" in stderr


def test_the_demo_alerts_on_the_agent_alone(strayflow):
    path = strayflow.scratch / "demo.pcapng"
    command = [sys.executable, "-B", "-m", "support.attack", path]
    subprocess.run(command, cwd=E2E, env=environment(), check=True)
    alerts = strayflow.replay(path).alerts()
    assert set(alerts.values("process.command_line")) == {"python3 research.py"}
    for kind in ("internal", "metadata", "exfiltration"):
        assert alerts.alerts(f"strayflow.{kind}"), kind
