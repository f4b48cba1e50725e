"""What `report` reads, groups and withholds. tests/browser looks at the page itself."""

import base64
import gzip
import json
import os
import pty
import subprocess
from dataclasses import replace

import pytest

from support.reports import MARKER, alert, data_of, incidents_of
from support.samples import AGENT, SECRET, attack_capture
from support.traffic import Capture


@pytest.fixture
def report(strayflow):
    """The incidents of these lines."""
    return lambda lines, *options: incidents_of(
        strayflow.run("report", "-", *options, stdin="".join(lines)).stdout
    )


def numbers(incidents):
    return [[int(a["event.id"], 16) for a in incident] for incident in incidents]


def test_incidents_are_by_agent_then_process_then_host_or_source(report):
    assert numbers(
        report(
            [
                alert(2, strayflow__agent__id="a", process__entity_id="child"),
                alert(1, strayflow__agent__id="a", process__entity_id="a"),
                alert(3, strayflow__agent__id="a", host__name="other"),
                alert(4, process__entity_id="p", source__ip="10.0.0.1"),
                alert(5, process__entity_id="p", source__ip="10.0.0.2"),
                alert(6, host__name="h", source__ip="127.0.0.1"),
                alert(7, host__name="h", source__ip="10.0.0.1"),
                alert(8, host__name="h", source__ip="10.0.0.1", strayflow__format="squid"),
                alert(9, source__ip="10.0.0.1"),
                alert(10, log__file__path="a.log"),
                alert(11, log__file__path="b.log"),
            ]
        )
    ) == [[11], [10], [9], [8], [6, 7], [4, 5], [3], [1, 2]]


def test_the_worst_comes_first_and_a_proven_leak_before_its_equals(report):
    lines = [
        alert(1, "critical", process__pid=1, strayflow__leak__bytes=40),
        alert(2, "low", process__pid=2),
        alert(3, "critical", process__pid=2),
        alert(4, "low", process__pid=3),
        alert(5, "high", process__pid=4),
    ]
    assert numbers(report(lines)) == [[1], [2, 3], [5], [4]]


def test_options_choose_alerts(report):
    lines = [alert(1, "low", "One", host__name="web-1"), alert(2, "high", "Two", host__name="db")]
    assert numbers(report(lines, "--min-level", "high")) == [[2]]
    assert numbers(report(lines, "--host", "web-*")) == [[1]]
    assert numbers(report(lines, "--rule", "two")) == [[2]]
    assert report([alert(1).replace("2026", "2001")], "--since", "1d") == []


def test_files_of_all_kinds_are_joined_and_a_duplicate_counts_once(strayflow, scratch):
    packed = subprocess.run(["zstd"], input=alert(3).encode(), capture_output=True, check=True)
    strayflow.write("logs/a.ndjson", alert(1) + alert(1).replace('"alert"', '"event"'))
    strayflow.write("logs/a.ndjson.1.gz", gzip.compress((alert(1) + alert(2)).encode()))
    strayflow.write("b.zst", packed.stdout)
    page = strayflow.write("logs/page.html", "the last one")
    page.chmod(0o644)
    result = strayflow.run("report", "logs", "b.zst", "-", "-o", page, stdin=alert(3) + alert(4))
    assert numbers(incidents_of(page.read_text())) == [[1, 2, 3, 4]]
    data = data_of(page.read_text())
    assert (data["duplicates"], data["events"], data["unreadable"]) == (2, 1, 0)
    assert f"1 incident from 4 alerts: {page}" in result.stderr
    assert page.stat().st_mode & 0o777 == 0o600
    assert len(list((scratch / "logs").iterdir())) == 3


def test_unreadable_lines_are_counted_and_named(strayflow):
    lines = [alert(1), '{"cut\n', '{"class_uid":2004}\n', "{}\n", "x" * 2**21 + "\n"]
    strayflow.write("a.json", "".join(lines) + "?\n" * 20 + alert(2))
    result = strayflow.run("report", "a.json")
    data = data_of(result.stdout)
    assert (data["alerts"], data["unreadable"], len(data["problems"])) == (2, 24, 10)
    for start in ["2: not a JSON", "3: OCSF", "4: not an ECS", "5: longer than 1 MiB"]:
        assert f"a.json:{start}" in result.stderr and f"a.json:{start}" in str(data["problems"])
    assert "24 unreadable lines left out" in result.stderr


def test_a_damaged_file_fails_and_the_page_says_so(strayflow):
    whole = gzip.compress("".join(alert(n) for n in range(500)).encode())
    strayflow.write("a.gz", whole[: len(whole) // 2])
    data = data_of(strayflow.run("report", "a.gz", code=1).stdout)
    assert 0 < data["alerts"] < 500 and "a.gz" in data["problems"][-1]


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["absent.json", "-o", "p.html"], 1, "absent.json"),
        (["c.pcapng", "-o", "p.html"], 1, "strayflow replay -f ecs"),
        (["a.json", "-o", "a.json"], 2, "both an input and the output"),
        (["-o", "c.pcapng", "a.json"], 2, "c.pcapng exists and is no page"),
        (["a.json", "-o", "absent/p.html"], 1, "absent/p.html: cannot write the page"),
        (["a.json", "-o", "/dev/full"], 1, "No space left"),
    ],
)
def test_a_failure_writes_no_page(strayflow, scratch, arguments, code, message):
    strayflow.write("a.json", alert(1))
    attack_capture().save(scratch / "c.pcapng")
    assert message in strayflow.run("report", *arguments, code=code).stderr
    assert sorted(os.listdir(scratch)) == ["a.json", "c.pcapng"]
    assert (scratch / "a.json").read_text() == alert(1)


def test_standard_output_is_not_added_to_an_input(strayflow):
    path = strayflow.write("a.json", alert(1))
    with path.open("a") as same:
        assert "both an input" in strayflow.run("report", path, stdout=same, code=2).stderr
    assert path.read_text() == alert(1)


def test_a_page_replaces_a_page_and_fills_a_descriptor(strayflow, scratch):
    strayflow.write("a.json", alert(1))
    with (scratch / "page").open("w") as out:
        strayflow.run("report", "a.json", "-o", "/dev/fd/1", stdout=out)
    assert data_of((scratch / "page").read_text())["alerts"] == 1
    strayflow.run("report", "a.json", "-", "-o", "page", stdin=alert(2))
    assert data_of((scratch / "page").read_text())["alerts"] == 2


def test_ocsf_alerts_beside_ecs_events_are_no_all_clear(strayflow):
    lines = alert(1).replace('"alert"', '"event"') + '{"class_uid":2004}\n'
    assert "the input is OCSF" in strayflow.run("report", "-", stdin=lines, code=1).stderr


def test_a_terminal_gets_no_html(strayflow):
    ours, theirs = pty.openpty()
    with open(ours), open(theirs) as terminal:
        assert "-o incident.html" in strayflow.run("report", "-", stdout=terminal, code=2).stderr


@pytest.mark.parametrize("kind", ["list", "stream"])
def test_a_feed_is_read_whole_and_stays(strayflow, start_redis, kind):
    redis = start_redis()
    entries = "".join(alert(n) for n in range(1200)).splitlines() + ["junk"]
    if kind == "list":
        redis.command("RPUSH", "feed", *entries)
    else:
        add = "for _, e in ipairs(ARGV) do redis.call('XADD', KEYS[1], '*', 'event', e) end"
        redis.command("EVAL", add, 1, "feed", *entries)
    url = f"redis://127.0.0.1:{redis.port}"
    result = strayflow.run("report", f"{url}?{kind}=feed")
    assert numbers(incidents_of(result.stdout)) == [list(range(1200))]
    assert "entry 1201: not a JSON object" in result.stderr
    assert redis.command("LLEN" if kind == "list" else "XLEN", "feed") == 1201
    assert redis.command("KEYS", "*") == ["feed"]
    assert "keeps nothing" in strayflow.run("report", f"{url}?channel=feed", code=2).stderr


WORDS = b"correct-horse-battery-staple-with-many-more-plain-words"


def thefts():
    """Secrets in every place, also in plain words that only the sensor knew to be stolen."""
    agent = replace(AGENT, command_line="python3 app.py --password hunter2")
    capture, collector = Capture(), ("203.0.113.9", 80)
    capture.http(("10.1.1.1", 8500), "/a?token=opensesame", agent, answer=SECRET)
    capture.http(("10.1.1.1", 8500), "/b", agent, answer=WORDS)
    capture.http(collector, f"/c?data={SECRET.hex()}", agent, host="in.example.net")
    capture.http(collector, f"/{WORDS.decode()}", agent)
    capture.http(("203.0.113.8", 80), f"/?q={base64.b64encode(SECRET).decode()}", agent)
    capture.http(("203.0.113.7", 80), "/", agent, headers={"User-Agent": WORDS.decode()})
    capture.http(("10.2.2.2", 80), "/", agent, host=f"{WORDS.decode()}.example.net")
    capture.dns(f"{SECRET.hex()[:60]}.x.example.net", [], agent)
    return capture


def test_redaction_holds_however_the_alerts_were_made(strayflow, scratch, report):
    capture = thefts().save(scratch / "c.pcapng")
    redacted = strayflow.run("replay", "-f", "ecs", capture).stdout
    bare = strayflow.run("replay", "-f", "ecs", "--no-redact", capture).stdout
    assert "stolen_parts" not in redacted

    untouched = json.dumps(report([redacted], "--no-redact"))
    assert json.dumps(report([redacted])) == untouched
    withheld = json.dumps(report([bare]))
    assert MARKER.sub(r"[\1]", withheld) == MARKER.sub(r"[\1]", untouched)
    shown = json.dumps(report([bare], "--no-redact"))
    for secret in ["hunter2", "opensesame", "horse", SECRET.hex()[:40]]:
        assert secret in shown and secret not in withheld


def test_a_forged_marker_shields_nothing(report):
    marker = "[redacted:3:0123456789ab]"
    [[shown]] = report([alert(1, url__full=f"http://a.example/?token={marker}hunter2&b={marker}")])
    assert "hunter2" not in shown["url.full"] and shown["url.full"].endswith(f"&b={marker}")


def test_the_sensors_own_redact_key_does_not_bare_a_report(strayflow, report):
    config = strayflow.write("c.yml", "redact: false\n")
    assert "hunter2" not in str(report([alert(1, url__full="/?token=hunter2")], "-c", config))


def test_long_values_and_wide_records_are_cut_and_say_so(report):
    wide = {f"f{n}": n for n in range(100)}
    [[shown]] = report([alert(1, process__executable="/" + "é" * 2000, strayflow__fields=wide)])
    assert shown["process.executable"] == "/" + "é" * 1023 + "... (1954 more bytes)"
    assert shown["fields left out"] == "36"
