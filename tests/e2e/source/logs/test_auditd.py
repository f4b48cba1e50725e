"""auditd's log, alone and joined with Squid's."""

import pytest

from support.auditd import AGENT, PROXY, call, connect, execve, record, squid
from support.samples import HEX_TARGET, rule


def read(strayflow, lines, *args):
    log = strayflow.write("audit.log", "".join(lines))
    return strayflow.replay_with_stats("--events", log, *args)


@pytest.mark.parametrize("shape", ["plain", "interleaved", "ausearch", "crlf", "eoe", "no title"])
def test_records_become_one_event(strayflow, shape):
    a = connect(1, ("10.1.2.3", 80), exit=-115)
    b = connect(2, ("fd00::7", 443), pid=51, exit=-111, arch="c00000b7", number=203)
    lines = {
        "plain": a + b,
        "interleaved": [line for pair in zip(a, b, strict=True) for line in pair],
        "ausearch": ["----\n", "time->Tue Mar 10 12:00:01 2026\n", *a[::-1], "----\n", *b[::-1]],
        "crlf": [line.replace("\n", "\r\n") for line in a + b],
        "eoe": [*a, record("EOE", 1, ""), *b, record("EOE", 2, "")],
        "no title": a[:2] + b[:2],
    }[shape]
    found, stats = read(strayflow, lines)
    assert found.events("connection").values(
        "process.pid", "destination.ip", "destination.port", "strayflow.connection.state"
    ) == [(50, "10.1.2.3", 80, None), (51, "fd00::7", 443, "refused")]
    assert (stats["records"], stats["records_unreadable"]) == (2, 0)


def test_only_a_connect_to_an_ip_address_is_a_connection(strayflow):
    lines = connect(1, ("10.1.2.3", 5000), number=288) + connect(2, ("10.1.2.3", 0))
    lines += call(3, 42, ("SOCKADDR", "saddr=01002F72756E2F7800"))
    lines += call(4, 42, ("SOCKADDR", "saddr=020000500A")) + call(5, 59, exit=-2)
    lines += connect(6, ("10.1.2.3", 80), exit=-106)
    assert read(strayflow, lines)[0].events().values("event.action") == ["log"] * 6


def test_enriched_names_serve_any_architecture(strayflow):
    lines = connect(1, ("10.1.2.3", 80), arch="c0000015", number=328)
    assert "ENRICHED" in strayflow.run("replay", "-", stdin="".join(lines)).stderr
    lines[0] = lines[0][:-1] + '\x1dARCH=ppc64le SYSCALL=connect UID="agent"\n'
    assert read(strayflow, lines)[0].events("connection").values("user.name") == ["agent"]


def test_an_exec_gives_the_whole_command_line_and_the_children(strayflow):
    argv = ["/usr/bin/python3", "-X", "long" * 40, "-m", "smolagents.cli"]
    lines = execve(1, argv) + connect(2, ("10.1.2.3", 80), argv=argv)
    lines += execve(3, ["/usr/bin/curl", "x"], pid=51, ppid=50)
    lines += execve(4, ["/usr/bin/curl", "x"], pid=50)
    result = strayflow.run("replay", "--events", "--no-redact", "-", stdin="".join(lines))
    events = result.documents.events()
    assert events.values("event.action", "process.command_line", "strayflow.agent.framework") == [
        ("process", " ".join(argv), "smolagents"),
        ("connection", " ".join(argv), "smolagents"),
        ("process", "/usr/bin/curl x", "smolagents"),
        ("process", "/usr/bin/curl x", None),
    ]
    assert "proctitle" not in result.stderr


def test_a_cut_title_is_said_once(strayflow):
    argv = ["/usr/bin/python3", "a " * 90]
    lines = connect(1, ("10.1.2.3", 80), argv=argv) + connect(2, ("10.1.2.3", 81), argv=argv)
    result = strayflow.run("replay", "--events", "-", stdin="".join(lines))
    assert result.stderr.count("proctitle at 128 bytes") == 1
    assert result.documents.events().values("strayflow.command_line_truncated") == [True, True]


def test_a_long_argument_comes_in_parts(strayflow):
    parts = [("EXECVE", 'argc=3 a0="echo" a1_len=8 a1[0]=6120'), ("EXECVE", ' a1[1]=6263 a2="d"')]
    found, _ = read(strayflow, call(1, 59, *parts))
    assert found.events().values("process.command_line") == ["echo a bc d"]


def test_hosts_are_kept_apart(strayflow):
    a = ["node=a " + line for line in connect(1, ("10.0.0.1", 80))]
    b = ["node=b " + line for line in connect(1, ("10.0.0.2", 80))]
    events = read(strayflow, [a[0], b[0], b[1], a[1], a[2], b[2]])[0].events()
    assert events.values("destination.ip") == ["10.0.0.1", "10.0.0.2"]
    assert len(set(events.values("process.entity_id"))) == 2


@pytest.mark.parametrize(
    ("tests", "expected"),
    [
        (["type: EXECVE", "a0: /bin/sh", "a2: id -u"], [1]),
        (["type: SYSCALL", "SYSCALL: connect", "a0: 3", "key: out"], [5]),
        (["type: EXECVE", "a0: 3"], []),
        (["type: SERVICE_STOP", "unit: ufw", "res: success"], [8]),
    ],
)
def test_rules_see_native_fields(strayflow, tests, expected):
    lines = execve(1, ["/bin/sh", "-c", "id -u"]) + connect(2, ("10.1.2.3", 80))
    lines += [record("SERVICE_STOP", 3, "pid=1 uid=0 msg='unit=ufw res=success'")]
    text = rule("Native", "x", *tests, product="linux").replace("category: x", "service: auditd")
    found, _ = read(strayflow, lines, "-r", strayflow.write("rule.yml", text))
    assert found.alerts().values("strayflow.record") == expected


def test_caps_are_counted(strayflow):
    _, stats = read(strayflow, [call(n, 2, at=0)[0] for n in range(130)])
    assert (stats["records"], stats["record_fields_dropped"]) == (130, 3)
    parts = [("EXECVE", f'argc=40 a{n}="{"x" * 7500}"') for n in range(40)]
    found, stats = read(strayflow, call(1, 59, *parts))
    assert found.events("process").values("strayflow.command_line_truncated") == [True]
    assert stats["record_fields_dropped"] == 6


@pytest.mark.slow
def test_the_longest_unused_process_is_forgotten(strayflow):
    argv = [*AGENT, "a " * 90]
    lines = execve(1, argv)
    lines += [line for n in range(16384) for line in call(n + 2, 2, pid=100 + n)]
    lines += connect(20000, ("10.1.2.3", 80), argv=argv)
    assert "proctitle at 128" in strayflow.run("replay", "-", stdin="".join(lines)).stderr
    log = strayflow.write("audit.log", "".join(lines + call(20001, 2, argv=argv)))
    assert strayflow.replay_with_stats(log)[1]["auditd_processes_forgotten"] == 2


def test_lines_cut_at_every_length(strayflow):
    whole = execve(1, ["/bin/sh", "-c", "id -u"]) + connect(2, ("fd00::7", 80))
    lines = [line[:n] + "\n" for line in whole for n in range(1, len(line))]
    found, stats = read(strayflow, connect(3, ("10.1.2.3", 80)) + lines)
    assert found.events("connection").values("destination.ip")[0] == "10.1.2.3"
    assert stats["records_unreadable"] > 0


def test_a_chain_rests_on_auditd_and_squid(strayflow):
    lines = connect(1, ("10.1.2.3", 8081)) + connect(5, PROXY, exit=-115)
    access = strayflow.write("access.log", squid(9, "http://c.example" + HEX_TARGET, elapsed=3990))
    found, _ = read(strayflow, lines, access, "--define", "proxies=127.0.0.1:3128")
    assert found.alerts("strayflow.chain").values("process.pid") == [50]
    assert found.alerts("strayflow.internal").values("destination.port") == [8081]


REMOTE = ("10.0.0.3", 3128)
URL = "http://c.example/"


@pytest.mark.parametrize(
    ("lines", "requests", "pids", "ambiguous"),
    [
        (connect(1, PROXY) + connect(5, PROXY, pid=51), [(1.1,), (5.1,), (9,)], [50, 51, None], 0),
        (connect(1, PROXY) + connect(2, PROXY, pid=51, at=1.01), [(1.1,)], [None], 1),
        (connect(1, PROXY, exit=-111), [(1.1,)], [None], 0),
        (connect(1, ("127.0.0.1", 80)), [(1.1,)], [None], 0),
        (connect(1, PROXY), [(1.1, "10.0.0.8")], [None], 0),
        (connect(1, REMOTE), [(1.1, "10.0.0.8")], [50], 0),
        (connect(5, REMOTE), [(1, "10.0.0.9"), (5.1, "10.0.0.8")], [None, None], 1),
    ],
    ids=["in turn", "at once", "refused", "no proxy", "other host", "one client", "two clients"],
)
def test_a_proxy_line_gets_only_a_certain_process(strayflow, lines, requests, pids, ambiguous):
    access = "".join(squid(at, URL, *client) for at, *client in requests)
    found, stats = read(strayflow, lines, strayflow.write("access.log", access))
    assert found.events("http").values("process.pid") == pids
    assert stats["proxy_requests_ambiguous"] == ambiguous


@pytest.mark.slow
def test_a_request_older_than_the_connections_kept_is_counted(strayflow):
    lines = [line for n in range(1, 1030) for line in connect(n, PROXY)]
    access = strayflow.write("access.log", squid(1031, URL, elapsed=1030000))
    _, stats = read(strayflow, lines, access)
    assert (stats["proxy_requests_too_old"], stats["proxy_requests_joined"]) == (1, 0)


def test_a_password_is_withheld_from_the_arguments_too(strayflow):
    lines = execve(1, ["/usr/bin/mysql", "--password", "hunter2", "orders"])
    lines.append(record("TTY", 2, f"tty pid=50 uid=0 data={b'letmein'.hex()}"))
    found, _ = read(strayflow, lines)
    assert found.events("process").values("strayflow.fields.a3") == ["orders"]
    assert not any(text in str(found) for text in ("hunter2", "letmein", b"letmein".hex()))


def test_arguments_without_their_call_are_redacted_too(strayflow):
    found, _ = read(strayflow, execve(1, ["/usr/bin/mysql", "--password", "hunter2", "db"])[1:2])
    assert found.events("process").values("strayflow.fields.a3") == ["db"]
    assert "hunter2" not in str(found)


LONG = [*AGENT[:1], "-X", "x" * 130, *AGENT[1:]]


@pytest.mark.parametrize(
    ("older", "shared"),
    [
        ("audit.log.1", True),
        ("audit.log-20260310", True),
        ("audit.log.10.0.0.7", False),
        ("other-host/audit.log", False),
    ],
)
@pytest.mark.parametrize("jobs", [1, 2])
def test_processes_carry_over_to_a_logs_next_file_only(strayflow, older, shared, jobs):
    start = strayflow.write(older, "".join(execve(1, LONG)))
    found, _ = read(strayflow, connect(2, PROXY, argv=LONG), start, "--jobs", jobs)
    (command,) = found.events("connection").values("process.command_line")
    assert command.endswith("smolagents.cli") == shared


def test_a_process_outlasts_its_replacement_from_an_overlapping_file(strayflow):
    older = strayflow.write("audit.log.1", "".join(execve(1, LONG) + connect(9, PROXY, argv=LONG)))
    found, _ = read(strayflow, execve(2, ["/bin/a"]) + execve(3, ["/bin/b"]), older)
    assert found.events("connection").values("process.executable") == [AGENT[0]]


@pytest.mark.parametrize("how", ["rename", "truncate"])
def test_a_followed_log_keeps_its_processes_through_a_rotation(start_daemon, scratch, how):
    log = scratch / "audit.log"
    log.write_text("".join(execve(1, LONG)))
    daemon = start_daemon("--no-capture", "--events", "--follow", log)
    daemon.wait_for("the exec", lambda: daemon.documents.events("process"))
    if how == "rename":
        log.rename(scratch / "audit.log.1")
    log.write_text("".join(connect(2, PROXY, argv=LONG)))
    daemon.wait_for("the connection", lambda: daemon.documents.events("connection"))
    (command,) = daemon.documents.events("connection").values("process.command_line")
    assert command.endswith("smolagents.cli")
