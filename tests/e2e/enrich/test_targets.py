"""Where a flow really goes, however its address, name or link layer is dressed."""

import struct

import pytest

from support import wire
from support.samples import AGENT, SECRET
from support.traffic import Capture


@pytest.mark.parametrize(
    ("address", "inside"),
    [
        ("2001:0:cb00:7109::f5ff:fff8", "10.0.0.7"),
        ("2001:0:cb00:7109::34ff:8ef6", None),
        ("64:ff9b:1:a01:2:300::", "10.1.2.3"),
        ("64:ff9b:1:a01:2:300:0:99", "10.1.2.3"),
        ("64:ff9b:1:a:1:203::", "10.1.2.3"),
        ("64:ff9b:1:0:a:102:300:0", "10.1.2.3"),
        ("64:ff9b:1::a01:203", "10.1.2.3"),
        ("64:ff9b:1:cb00:71:900::", None),
        ("2001:db8::a01:203", None),
    ],
)
def test_ipv4_inside_ipv6(strayflow, scratch, address, inside):
    capture = Capture()
    capture.http((address, 80), "/", AGENT)
    found = strayflow.replay(capture.save(scratch / "c.pcapng"))
    assert found.values("strayflow.target.endpoint") == ([f"{inside}:80"] if inside else [])


@pytest.mark.parametrize(
    "collector", ["2001:db8::a01:203", "2001:0:a01:203::34ff:8ef6", "64:ff9b:1:cb00:71:900:a01:203"]
)
def test_no_ipv6_address_passes_for_the_source(strayflow, scratch, collector):
    capture = Capture()
    capture.http(("10.1.2.3", 80), "/flag", AGENT, answer=SECRET)
    capture.http((collector, 80), "/", AGENT, method="POST", body=SECRET)
    assert strayflow.replay(capture.save(scratch / "c.pcapng")).alerts("strayflow.leak")


def test_a_redirect_without_a_scheme_is_one(strayflow, scratch):
    capture = Capture()
    answer = b"HTTP/1.1 302 Found\r\nLocation: //10.1.1.1/a\r\nContent-Length: 0\r\n\r\n"
    capture.exchange(("203.0.113.9", 80), wire.http_request("/", "x.example"), answer, AGENT)
    capture.http(("10.1.1.1", 80), "/a", AGENT)
    found = strayflow.replay(capture.save(scratch / "c.pcapng"))
    assert found.values("strayflow.target.redirected_by") == ["http://x.example/"]


def test_a_shared_address_has_the_name_that_the_client_asked_for(strayflow, scratch):
    capture, cdn, resolver = Capture(), "203.0.113.9", ("10.0.0.2", 53)
    for host, name in ("10.0.0.5", "first.example"), ("10.0.0.6", "second.example"):
        capture.add(wire.udp((host, 41000), resolver, wire.dns_query(name, 1)))
        answer = wire.dns_answer(name, [cdn], 1)
        capture.add(wire.udp(resolver, (host, 41000), answer), outbound=False)
    for host in "10.0.0.5", "10.0.0.6", "10.0.0.7":
        capture.connect((cdn, 2222), client=(host, 42000)).close()
    found = strayflow.replay("--events", capture.save(scratch / "c.pcap")).events("connection")
    assert found.values("destination.domain")[-3:] == ["first.example"] + ["second.example"] * 2


@pytest.mark.parametrize("order", "<>")
def test_nflog_in_either_byte_order(strayflow, scratch, order):
    def attribute(kind, value):
        return struct.pack(order + "HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)

    packet = wire.udp(("10.0.0.5", 41000), ("10.0.0.2", 53), wire.dns_query("a.example", 1))
    frame = b"\2\0\0\1" + attribute(1, b"\x08\0\3\0") + attribute(10, b"a\0") + attribute(9, packet)
    head = struct.pack(order + "IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 239)
    record = struct.pack(order + "IIII", 1_780_000_000, 0, len(frame), len(frame))
    (scratch / "n.pcap").write_bytes(head + record + frame)
    found = strayflow.replay("--events", scratch / "n.pcap").events("dns")
    assert found.values("dns.question.name") == ["a.example"]
