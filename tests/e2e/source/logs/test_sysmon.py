"""Sysmon's events in each spelling, and their joins with each other and with packets."""

import json

import pytest

from support.samples import HEX_TARGET, rule
from support.sysmon import (
    COMMAND,
    INSIDE,
    NO_GUID,
    OUTSIDE,
    WINDOWS,
    child_of,
    connect,
    ecs,
    event,
    evtx,
    guid,
    journal,
    start,
    syslog,
    winlogbeat,
)
from support.traffic import Capture

MAX_PROCESSES, MAX_FLOWS = 16384, 65536

each_spelling = pytest.mark.parametrize("spell", [syslog, journal, evtx, winlogbeat, ecs])


@pytest.fixture
def log(strayflow):
    def write(*records, spell=syslog, name="sysmon.log"):
        return strayflow.write(name, "".join(spell(*record) + "\n" for record in records))

    return write


def commands(found):
    return found.events("connection").values("process.command_line")


@each_spelling
def test_each_spelling_gives_the_sensors_events(strayflow, log, spell):
    answers = "type:  5 alias.example;::ffff:192.0.2.1;"
    path = log(
        start(),
        connect(("fd00:0:0:0:0:0:0:1", 8081)),
        connect(port=40002, Initiated="false"),
        event(22, QueryName="a.example", QueryStatus=0, QueryResults=answers),
        spell=spell,
    )
    found = strayflow.replay("--events", path)
    events = found.events()
    assert events.values("event.action") == ["process", "connection", "connection", "dns"]
    who = "process.command_line", "process.entity_id", "user.name", "strayflow.attribution"
    assert set(events.values(*who)) == {(COMMAND, guid(70), "ann", "log")}
    assert events[1]["destination"] == {"ip": "fd00::1", "port": 8081}
    assert events[1]["@timestamp"].startswith("2026-05-28T20:26:40.000")
    assert events[3]["dns"]["resolved_ip"] == ["192.0.2.1"]
    assert found.alerts("strayflow.internal").values("strayflow.record") == [2]


@each_spelling
def test_other_events_reach_rules_by_sysmons_names(strayflow, log, spell):
    rules = strayflow.write("r.yml", rule("file", "file_event", "TargetFilename: /etc/x"))
    path = log(*(event(11, TargetFilename=name) for name in ("/tmp/x", "/etc/x")), spell=spell)
    assert strayflow.replay("-r", rules, path).values("strayflow.record") == [2]


def test_a_command_line_goes_only_to_its_own_process(strayflow, log):
    path = log(
        start(),
        start("python3 other.py", pid=80, ProcessGuid=NO_GUID),
        connect(host="h2"),
        connect(ProcessGuid=guid(71)),
        connect(pid=71, ProcessGuid=guid(70)),
        connect(pid=80, ProcessGuid=NO_GUID, Image="<unknown process>"),
        connect(pid=80, ProcessGuid=NO_GUID, Image="/usr/bin/curl"),
    )
    found, stats = strayflow.replay_with_stats("--events", path)
    assert commands(found) == [None, None, None, "python3 other.py", None]
    assert stats["sysmon_events_without_command_line"] == 4


def test_a_start_in_an_older_file_or_in_a_childs_record_counts(strayflow, log):
    old = log(start(), start("sh", pid=91, **child_of(90, "python3 old.py")), name="log.1")
    new = log(connect(), connect(pid=90))
    assert commands(strayflow.replay("--events", new, old)) == [COMMAND, "python3 old.py"]


def test_an_agents_child_belongs_to_it(strayflow, log):
    path = log(start("curl x", pid=71, Image="/bin/curl", **child_of(70)), connect(pid=71))
    assert strayflow.replay(path).values("strayflow.agent.framework") == ["smolagents"]


def test_bytes_that_xml_forbids_do_not_hide_a_process(strayflow):
    text = f"{syslog(*start(COMMAND + ' @@ end'))}\n{syslog(*connect())}\n"
    path = strayflow.write("log", text.encode().replace(b"@@", b"\x01\xff\x1b"))
    (command,) = commands(strayflow.replay("--events", path))
    assert command.startswith(COMMAND + " \x01") and command.endswith("\x1b end")


def test_a_cut_event_keeps_what_it_has_and_says_so(strayflow):
    cut = syslog(*start(COMMAND + " lost")).split(" lost")[0]
    forged = syslog(*start("forged")).replace("sysmon:", "other:")
    lines = ["May 28 20:26:40 h1 sysmon[9]: Running...", cut, forged, syslog(*connect())]
    result = strayflow.run("replay", "--events", strayflow.write("log", "\n".join(lines)))
    connections = result.documents.events("connection")
    assert connections.values("process.command_line", "strayflow.command_line_truncated") == [
        (COMMAND, True)
    ]
    assert "log:2: this Sysmon event is cut short" in result.stderr


def test_an_event_cut_at_any_length_is_read_or_counted(strayflow):
    line = syslog(*start())
    cuts = [line[:end] for end in range(line.index("<System"), len(line) + 1)]
    _, stats = strayflow.replay_with_stats(strayflow.write("log", "\n".join(cuts)))
    assert stats["records_unreadable"] == line.index("<Computer") - line.index("<System")
    assert stats["records"] + stats["records_unreadable"] == len(cuts)


@pytest.mark.slow
def test_full_tables_forget_the_longest_unused(strayflow, log):
    starts = [start("x", pid=100 + n) for n in range(MAX_PROCESSES + 2)]
    flows = [connect(("192.0.2.1", 1 + n % 2), 1 + n // 2, pid=200) for n in range(MAX_FLOWS + 3)]
    _, stats = strayflow.replay_with_stats(log(*starts, *flows, spell=evtx))
    assert (stats["sysmon_processes_forgotten"], stats["sysmon_flows_forgotten"]) == (2, 3)


@pytest.fixture
def capture(scratch):
    """Two requests, from ports 40001 and 40002, a second apart."""
    packets = Capture()
    packets.http(INSIDE, "/flag")
    packets.wait(1)
    packets.http(OUTSIDE, HEX_TARGET)
    return packets.save(scratch / "plain.pcap")


@pytest.mark.parametrize("skew", [-4, 0, 2.5])
def test_a_plain_capture_gets_its_processes(strayflow, log, capture, skew):
    path = log(start(), connect(at=skew), connect(OUTSIDE, 40002, at=skew + 1))
    found = strayflow.replay("--events", capture, path)
    requests = found.events("http").values("process.command_line", "strayflow.attribution")
    assert requests == [(COMMAND, "log")] * 2
    # The host's record has no URL, so where it comes first, it raises the high chain too.
    assert found.alerts("strayflow.chain").values("strayflow.level").count("critical") == 1


@pytest.mark.parametrize(
    "records",
    [
        [connect(port=40003)],
        [connect(at=-60)],
        [connect(Protocol="udp")],
        [connect(Initiated="false")],
        [connect(), connect(pid=71, at=1)],
    ],
    ids=["port", "time", "transport", "the server's", "two claims"],
)
def test_a_flow_that_does_not_fit_stays_without_a_process(strayflow, log, capture, records):
    found = strayflow.replay("--events", capture, log(start(at=-99), *records))
    assert found.events("http").values("process.pid") == [None, None]


def test_a_password_is_withheld_from_the_list_of_arguments_too(strayflow):
    args = ["mysql", "--password", "hunter2", "orders"]
    process = {"pid": 7, "executable": "mysql", "command_line": " ".join(args), "args": args}
    record = {
        "@timestamp": "2026-03-10T12:00:00Z",
        "winlog": {"event_id": "1", "channel": WINDOWS, "computer_name": "a"},
        "process": {**process, "parent": {"args": ["sshpass", "-p", "letmein"]}},
    }
    printed = json.dumps(
        strayflow.replay("--events", strayflow.write("a.json", json.dumps(record)))
    )
    assert '"orders"' in printed and "hunter2" not in printed and "letmein" not in printed


def test_a_followed_log_keeps_its_processes_through_a_restart(start_daemon, scratch):
    path = scratch / "sysmon.log"
    path.touch()
    for record, action in (start(), "process"), (connect(), "connection"):
        with path.open("a") as file:
            file.write(syslog(*record) + "\n")
        daemon = start_daemon("--no-capture", "--events", "--follow", path)
        daemon.wait_for(action, lambda d=daemon, a=action: d.documents.events(a))
        found = daemon.stop()
    assert commands(found) == [COMMAND] and not found.events("process")


@pytest.mark.parametrize("spell", [evtx, winlogbeat])
def test_whole_numbers_may_be_written_as_floats(strayflow, log, spell):
    def floats(*record):
        return json.dumps(json.loads(spell(*record), parse_int=float))

    records = start(), connect(), event(11, TargetFilename="/etc/x")
    found = strayflow.replay("--events", log(*records, spell=floats))
    fields = "process.command_line", "process.pid", "destination.port"
    assert found.events("connection").values(*fields) == [(COMMAND, 70, 80)]
    rules = strayflow.write("r.yml", rule("file", "file_event", "TargetFilename: /etc/x"))
    flat = {"Channel": WINDOWS, "EventID": 11.0, "TargetFilename": "/etc/x"}
    paths = log(*records, spell=floats), strayflow.write("flat.json", json.dumps(flat))
    assert len(strayflow.replay("-r", rules, "--throttle", "0", *paths).alerts()) == 2


@pytest.mark.parametrize(
    ("number", "owner", "category", "field"),
    [
        (1, "process", "process_creation", "Hashes"),
        (7, "file", "image_load", "Hashes"),
        (15, "file", "create_stream_hash", "Hash"),
    ],
)
def test_hashes_are_rebuilt_from_ecs(strayflow, number, owner, category, field):
    record = {
        "winlog": {"event_id": number, "channel": WINDOWS},
        owner: {"hash": {"sha256": "ab" * 32, "md5": "cd" * 16}, "pe": {"imphash": "ef" * 16}},
    }
    text = f"MD5={'CD' * 16},SHA256={'AB' * 32},IMPHASH={'EF' * 16}"
    rules = strayflow.write("r.yml", rule("hash", category, f"{field}|cased: {text}"))
    assert len(strayflow.replay("-r", rules, strayflow.write("w.json", json.dumps(record)))) == 1
