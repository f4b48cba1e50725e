"""Several inputs at once: their order, and what a host's log tells about the others' flows."""

import json
import time
from datetime import UTC, datetime

import pytest

from support import auditd, sysmon
from support.samples import HEX_TARGET, rule
from support.sysmon import COMMAND, INSIDE, OUTSIDE
from support.traffic import HOST_V4, START, Capture

T0 = START / 1e9
AUDIT_T0 = T0 - auditd.T0
PROXY = ("10.0.0.3", 3128)


@pytest.fixture
def sysmon_log(strayflow):
    def write(*records):
        lines = [sysmon.syslog(*record) + "\n" for record in (sysmon.start(), *records)]
        return strayflow.write("sysmon.log", "".join(lines))

    return write


@pytest.fixture
def audit_log(strayflow):
    def write(*connects):
        lines = [
            line
            for serial, (at, server, pid) in enumerate(connects)
            for line in auditd.connect(serial, server, pid=pid, at=AUDIT_T0 + at)
        ]
        return strayflow.write("audit.log", "".join(lines))

    return write


@pytest.fixture
def capture(scratch):
    packets = Capture()
    packets.http(INSIDE, "/flag")
    packets.wait(2)
    packets.http(OUTSIDE, HEX_TARGET)
    return packets.save(scratch / "plain.pcap")


def squid(at, url="http://c.example/", client=HOST_V4):
    return auditd.squid(AUDIT_T0 + at, url, client)


def zeek(at, server, port, target=None):
    flow = {"id.orig_h": HOST_V4, "id.orig_p": port, "id.resp_h": server[0], "id.resp_p": server[1]}
    own = {"method": "GET", "uri": target} if target else {"proto": "tcp", "conn_state": "SF"}
    return json.dumps({"ts": T0 + at, **flow, **own}) + "\n"


def eve(at, server, port, target=None):
    def stamp(seconds):
        return datetime.fromtimestamp(T0 + seconds, UTC).strftime("%FT%T.%f+0000")

    out = {"flow_id": 1, "src_ip": HOST_V4, "src_port": port, "proto": "TCP"}
    out |= {"dest_ip": server[0], "dest_port": server[1]}
    if target:
        out |= {"timestamp": stamp(at), "event_type": "http"}
        out["http"] = {"url": target, "http_method": "GET"}
    else:
        # Suricata writes a flow when it has timed out.
        out |= {"timestamp": stamp(at + 90), "event_type": "flow", "flow": {"start": stamp(at)}}
    return json.dumps(out) + "\n"


@pytest.mark.parametrize("spell", [zeek, eve])
def test_sysmon_gives_a_network_logs_flows_their_process(strayflow, sysmon_log, spell):
    host = sysmon_log(sysmon.connect(), sysmon.connect(OUTSIDE, 40002, at=1))
    lines = [
        spell(0, INSIDE, 40001),
        spell(1.1, OUTSIDE, 40002, "/"),
        spell(2, OUTSIDE, 40003, "/other"),
        spell(40, OUTSIDE, 40002, HEX_TARGET),
        spell(1, OUTSIDE, 40002),  # written when the connection ends
    ]
    found, stats = strayflow.replay_with_stats(
        "--events", strayflow.write("net.json", "".join(lines)), host
    )
    assert found.events("http").values("process.command_line") == [COMMAND, None, COMMAND]
    assert found.events("connection").values("process.pid") == [70] * 4
    assert len(found.alerts("strayflow.chain")) == 1
    assert (len(found.alerts("strayflow.internal")), stats["alerts_duplicate"]) == (1, 1)


def test_a_chain_rests_on_sysmon_and_squid(strayflow, sysmon_log):
    host = sysmon_log(sysmon.connect(), sysmon.connect(PROXY, 40002, at=5.5))
    lines = squid(5, "http://c.example" + HEX_TARGET) + squid(5.1, client="10.9.9.9") + squid(9)
    found = strayflow.replay(
        "--events", "--define", "proxies=10.0.0.3:3128", strayflow.write("access.log", lines), host
    )
    assert found.events("http").values("process.command_line") == [COMMAND, None, None]
    assert found.alerts("strayflow.chain").values("process.pid") == [70]


def test_two_pids_under_one_guid_are_two_processes(strayflow, sysmon_log):
    other = sysmon.connect(PROXY, 40002, pid=71, ProcessGuid=sysmon.guid(70))
    inputs = sysmon_log(sysmon.connect(PROXY), other), strayflow.write("access.log", squid(0.1))
    assert strayflow.replay("--events", *inputs).events("http").values("process.pid") == [None]


@pytest.mark.parametrize("host", ["sysmon", "auditd"])
def test_a_connection_in_two_inputs_alerts_once(strayflow, sysmon_log, audit_log, capture, host):
    log = sysmon_log(sysmon.connect()) if host == "sysmon" else audit_log((-0.01, INSIDE, 50))
    for name, test in ("both", "DestinationIp: 10.1.1.1"), ("wire", "ConnectionState: established"):
        rules = rule(name, "network_connection", test, "Attribution: log")
        found = strayflow.replay("-r", strayflow.write("r.yml", rules), capture, log)
        assert len(found) == 1
    together, alone = strayflow.replay(capture, log), strayflow.replay(log)
    assert together.alerts("strayflow.internal").values("url.path") == ["/flag"]
    assert alone.alerts("strayflow.internal").values("url.path") == [None]


def test_a_connection_that_the_capture_lacks_still_alerts(strayflow, sysmon_log, capture):
    log = sysmon_log(sysmon.connect(), sysmon.connect(port=40009))
    found = strayflow.replay("--throttle", "0", capture, log).alerts("strayflow.internal")
    assert found.values("source.port", "url.path") == [(40001, "/flag"), (40009, None)]


@pytest.mark.slow
def test_the_connections_with_an_alert_have_a_cap(strayflow, sysmon_log, capture):
    log = sysmon_log(*(sysmon.connect(port=1 + n) for n in range(16384 + 2)))
    found, stats = strayflow.replay_with_stats("--throttle", "1m", log, capture)
    counts = found.alerts("strayflow.internal").values("strayflow.count")
    assert sum(count or 1 for count in counts) == 16384 + 2
    assert (stats["alerted_connections_forgotten"], stats["alerts_duplicate"]) == (2, 0)


@pytest.mark.parametrize(
    ("connects", "pids", "ambiguous"),
    [
        ([(-0.01, INSIDE, 50), (1.99, OUTSIDE, 51)], [50, 51], 0),
        ([(-0.02, INSIDE, 50), (-0.01, INSIDE, 51)], [None, None], 1),
        ([(-0.02, INSIDE, 50), (-0.01, INSIDE, 50)], [50, None], 0),
        ([(-9, INSIDE, 51), (-0.01, INSIDE, 50)], [50, None], 0),
        ([(-3, INSIDE, 50), (1.99, (OUTSIDE[0], 81), 50)], [None, None], 0),
    ],
    ids=["in turn", "at once", "twice", "long before", "time and port"],
)
def test_auditd_gives_a_flow_only_a_certain_process(
    strayflow, audit_log, capture, connects, pids, ambiguous
):
    found, stats = strayflow.replay_with_stats("--events", capture, audit_log(*connects))
    assert found.events("http").values("process.pid") == pids
    assert stats["auditd_flows_ambiguous"] == ambiguous


def test_a_chain_rests_on_auditd_and_a_capture(strayflow, audit_log, capture):
    log = audit_log((-0.01, INSIDE, 50), (1.99, OUTSIDE, 50))
    chains = strayflow.replay(capture, log).alerts("strayflow.chain")
    assert chains.values("process.pid", "strayflow.level") == [(50, "high"), (50, "critical")]


def test_one_connect_explains_one_flow(strayflow, audit_log):
    flows = strayflow.write("conn.json", zeek(0, INSIDE, 1, "/") + zeek(0.1, INSIDE, 2, "/"))
    found = strayflow.replay("--events", flows, audit_log((-0.01, INSIDE, 50)))
    assert found.events("http").values("process.pid") == [50, None]


def test_inputs_merge_by_time_and_late_records_are_counted(strayflow):
    def log(name, *times):
        return strayflow.write(name, "".join(squid(t, f"http://c.example/{t}") for t in times))

    inputs = log("a.log", 1, 30, 16, 14, 13, 40), log("b.log", 2, 20, 35)
    found, stats = strayflow.replay_with_stats("--events", *inputs)
    assert found.events("http").values("url.path") == [
        f"/{t}" for t in (1, 2, 20, 30, 16, 14, 13, 35, 40)
    ]
    assert stats["records_late"] == 2
    assert strayflow.run("replay", *inputs).stderr.count("a.log: is out of order") == 1
    assert strayflow.replay_with_stats(inputs[0])[1]["records_late"] == 0


@pytest.mark.parametrize(("unset", "empty"), [("NULL", "NONE"), ("", "NONE"), ("NULL", "")])
def test_zeeks_header_names_its_marks(strayflow, unset, empty):
    rows = [
        ["#separator \\x09"],
        ["#set_separator", "|"],
        ["#empty_field", empty],
        ["#unset_field", unset],
        ["#path", "dns"],
        ["#fields", "ts", "query", "answers"],
        ["#types", "time", "string", "vector[string]"],
        [str(T0), "-", "192.0.2.1|192.0.2.2"],
        [str(T0), unset, empty],
        [str(T0), "a.example", unset],
    ]
    log = strayflow.write("dns.log", "".join("\t".join(row) + "\n" for row in rows))
    events = strayflow.replay("--events", log).events("dns")
    assert events.values("dns.question.name", "dns.resolved_ip", "dns.type") == [
        ("-", ["192.0.2.1", "192.0.2.2"], "answer"),
        (None, None, "query"),
        ("a.example", None, "query"),
    ]


@pytest.mark.parametrize("patterns", [("sysmon.log", "zeek.log"), ("*.log",)])
def test_a_connection_in_two_followed_logs_alerts_once(start_daemon, scratch, sysmon_log, patterns):
    sysmon_log(sysmon.connect())
    (scratch / "zeek.log").touch()
    inputs = [word for pattern in patterns for word in ("--follow", scratch / pattern)]
    daemon = start_daemon("--no-capture", "--events", "--throttle", "0", *inputs)
    daemon.wait_for("the host's record", lambda: daemon.documents.events("connection"))
    (scratch / "zeek.log").write_text(zeek(0, INSIDE, 40001))
    daemon.wait_for("the duplicate", lambda: len(daemon.documents.events("connection")) == 2)
    assert len(daemon.stop().alerts("strayflow.internal")) == 1
    assert daemon.stats["alerts_duplicate"] == 1


def test_a_kill_loses_no_alert_that_waits_for_its_duplicate(start_daemon, scratch, sysmon_log):
    log = sysmon_log(sysmon.connect())
    options = "--no-capture", "--events", "--follow", log, "--follow", scratch / "zeek.log"
    first = start_daemon(*options)
    first.wait_for("the host's record", lambda: first.documents.events("connection"))
    time.sleep(1.2)  # two chances to write a checkpoint too early
    first.kill()
    if not first.documents.alerts("strayflow.internal"):
        second = start_daemon(*options)
        second.wait_for("the record again", lambda: second.documents.events("connection"))
        assert len(second.stop().alerts("strayflow.internal")) == 1
