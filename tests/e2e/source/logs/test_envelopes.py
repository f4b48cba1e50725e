"""Records inside other logs' lines, and what a replay says of times and processes."""

import json

import pytest

from support import auditd as audit
from support import envelopes
from support.envelopes import WRAPPERS
from support.log_samples import SAMPLES

SQUID = SAMPLES["squid"].splitlines()
CHATTER = ["2026/03/11 08:00:00 [notice] 1#1: start worker", "ready, set, go", '{"cut": ']
AGENT = "/usr/bin/python3 -m smolagents.cli"
MEANING = [
    "@timestamp",
    "event.action",
    "source.ip",
    "destination.ip",
    "destination.port",
    "url.original",
    "dns.question.name",
    "process.command_line",
]
each_envelope = pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)


@pytest.fixture
def read(strayflow):
    def events(text, *options):
        path = strayflow.write("input.log", text)
        found = strayflow.replay("--events", "--no-redact", "--year", 2026, *options, path)
        return type(found)(d for d in found if d["event"]["kind"] == "event")

    return events


def meaning(events):
    return [events.values(name) for name in MEANING]


def plain_text(event):
    fields = event["strayflow"]["fields"]
    return fields.get("message") or fields["log"].rstrip("\n")


@each_envelope
@pytest.mark.parametrize("name", ["squid", "combined", "w3c", "zeek conn", "suricata"])
def test_a_record_reads_like_the_bare_one(read, wrap, name):
    bare = read(SAMPLES[name])
    inside = read(wrap(SAMPLES[name].splitlines()))
    # W3C's remarks before its header are plain messages.
    inside = type(inside)(e for e in inside if name != "w3c" or e["event"]["action"] != "log")
    assert len(bare) == 2
    assert meaning(inside) == meaning(bare)


@each_envelope
@pytest.mark.parametrize("options", [(), ("--log-format", "squid")], ids=["found", "named"])
def test_other_lines_stay_plain(read, wrap, options):
    events = read(wrap(CHATTER * 20 + SQUID), *options)
    assert [plain_text(e).strip() for e in events[:-2]] == [c.strip() for c in CHATTER] * 20
    assert events.values("event.action")[-2:] == ["http", "http"]


@pytest.mark.parametrize("name", ["w3c", "zeek conn", "aws-vpc-flow"])
def test_chatter_is_no_row_under_a_header(read, name):
    events = read(envelopes.cri(SAMPLES[name].splitlines() + CHATTER))
    assert [plain_text(e) for e in events[-3:]] == CHATTER


@each_envelope
def test_a_record_without_a_time_takes_the_envelopes(read, wrap):
    events = read(wrap(['{"user": "ann"}']))
    assert events.values("strayflow.fields.user") == ["ann"]
    assert events.values("@timestamp") == ["2026-03-11T08:00:00.250000Z"]


@pytest.mark.parametrize("wrap", [envelopes.cri, envelopes.docker])
def test_split_lines_of_two_streams_are_joined_apart(read, wrap):
    out = wrap(SQUID[:1], 30).splitlines(keepends=True)
    err = wrap(["e" * 50], 30, "stderr").splitlines(keepends=True)
    unfinished = wrap(["u" * 50], 30).splitlines(keepends=True)[0]
    events = read("".join([out[0], err[0], out[1], err[1], *out[2:], unfinished]))
    assert events.values("strayflow.record") == [2, 1, len(out) + 3]
    assert events.values("url.original")[1] == "http://shop.example/a?q=1"
    assert [plain_text(events[0]), plain_text(events[2])] == ["e" * 50, "u" * 30]


@pytest.mark.parametrize("host", ["gate ", ""])
def test_json_behind_a_header_that_names_no_program(read, host):
    events = read(f'<134>Mar 11 08:00:00 {host}{{"user": "ann"}}\n')
    assert events.values("strayflow.fields.user") == ["ann"]


def test_a_split_line_has_a_cap(strayflow):
    path = strayflow.write("big.log", envelopes.cri(["x" * (5 << 20), *SQUID]))
    _, stats = strayflow.replay_with_stats(path)
    assert (stats["records"], stats["records_unreadable"]) == (2, 1)


def test_a_user_name_cannot_take_a_line_from_sshds_rules(read):
    events = read(envelopes.syslog(SQUID, "sshd"))
    assert [plain_text(e) for e in events] == SQUID


@pytest.mark.parametrize("wrap", [envelopes.cri, envelopes.docker])
def test_threads_join_lines_across_their_blocks(read, wrap):
    text = wrap(SQUID * 150) + wrap(SQUID[:1], 1) * 3 + wrap(SQUID * 150)
    alone, together = read(text, "--jobs", 1), read(text, "--jobs", 3)
    assert alone.values("event.action") == ["http"] * 603
    assert together.values("strayflow.record") == alone.values("strayflow.record")
    assert meaning(together) == meaning(alone)


AUDIT = "".join(audit.execve(1, audit.AGENT) + audit.connect(2, ("10.0.0.7", 80))).splitlines()
TYPES = {"SYSCALL": 1300, "SOCKADDR": 1306, "CWD": 1307, "EXECVE": 1309, "EOE": 1320}


def relayed(line, route):
    kind, stamp, body = (line + " ").removeprefix("type=").split(" ", 2)
    number, stamp = TYPES.get(kind, 1327), stamp.removeprefix("msg=")
    if route == "plugin":
        return envelopes.syslog([line], "audisp-syslog")
    if route == "kernel":
        return envelopes.syslog([f"[  12.5] audit: type={number} {stamp} {body}"], "kernel")
    time, serial = stamp[len("audit(") : -len("):")].split(":")
    return envelopes.journal(
        [f"{kind} {body}"],
        SYSLOG_IDENTIFIER="audit",
        _AUDIT_TYPE=str(number),
        _AUDIT_ID=serial,
        _SOURCE_REALTIME_TIMESTAMP=time.replace(".", "") + "000",
    )


@pytest.mark.parametrize("route", ["plugin", "kernel", "journal"])
def test_audit_records_are_read_wherever_they_arrive(read, route):
    events = read("".join(relayed(line, route) for line in AUDIT), "--jobs", 2)
    assert events.values("event.action") == ["process", "connection"]
    assert meaning(events) == meaning(read("\n".join(AUDIT)))


def test_audit_events_of_two_hosts_stay_apart(read):
    text = "".join(envelopes.syslog([line], "audispd", host) for line in AUDIT for host in "ab")
    assert read(text).values("strayflow.fields.node") == list("abab")


@pytest.mark.parametrize("indent", [None, 2])
def test_a_records_array_of_any_size(strayflow, indent):
    records = [{"eventTime": "2026-03-10T12:00:00Z", "pad": "x" * 50000}] * 100
    files = [{"Records": records, "next": {"a": "}"}}, {"Records": []}, {"Records": records[:1]}]
    path = strayflow.write("trail.json", "\n".join(json.dumps(f, indent=indent) for f in files))
    _, stats = strayflow.replay_with_stats(path)
    assert stats["records"] == 101
    assert stats["records_unreadable"] == stats["records_without_time"] == 0


def test_pythons_words_for_what_is_no_number(read):
    events = read('{"ts": 1773144000, "a": NaN, "b": Infinity, "c": [-Infinity], "d": -1}')
    fields = events[0]["strayflow"]["fields"]
    assert [fields.get(name) for name in "abcd"] == [None, "Infinity", "-Infinity", -1]


@pytest.mark.parametrize("host", ["2001:db8::", "::", "::1", "2001:db8::7"])
def test_an_ipv6_host_in_a_syslog_header(read, host):
    fields = read(f"Mar 14 12:00:01 {host} sshd[12]: Failed\n")[0]["strayflow"]["fields"]
    assert (fields["hostname"], fields["program"], fields["message"]) == (host, "sshd", "Failed")


@pytest.mark.parametrize(
    ("record", "notice"),
    [({"when": "noon"}, "has no time"), ({"time": "noon"}, "is no time"), ({"time": 12}, "time")],
)
def test_a_missing_time_is_said_once(strayflow, record, notice):
    said = strayflow.run("replay", "-", stdin=(json.dumps(record) + "\n") * 2).stderr
    assert len([line for line in said.splitlines() if ":1: " in line and notice in line]) == 1
    assert ":2: " not in said


def test_the_assumed_process_made_a_logs_traffic(strayflow, read):
    log = strayflow.write("squid.log", audit.squid(0, "http://wiki.corp/flag.txt"))
    assert "could not fire" in strayflow.run("replay", log).stderr
    result = strayflow.run("replay", "-f", "ecs", "--assume-process", AGENT, log)
    assert result.stderr == ""
    assert "strayflow.internal" in result.documents[0]["tags"]
    assert result.documents.values("strayflow.attribution") == ["assumed"]
    named = read("\n".join(AUDIT), "--assume-process", "/usr/bin/curl")
    assert named.values("strayflow.attribution") == ["log", "log"]


def test_a_shipper_s_line_needs_no_final_break(strayflow):
    line = '{"log":"x","stream":"stdout","time":"2026-03-14T12:00:00Z","kubernetes":{"pod":"a"}}\n'
    assert len(strayflow.replay("--events", strayflow.write("shipped", line * 2)).events()) == 2
