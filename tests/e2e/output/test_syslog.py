"""Delivery to a real rsyslog over UDP, TCP and TLS."""

import json
import socket

import pytest

from support.cef import read_cef
from support.product import Documents, field
from support.rsyslog import Rsyslog, make_certificate, shipped_configuration
from support.samples import AGENT, rule
from support.traffic import Capture

LEVELS = {"informational": "info", "low": "notice", "medium": "warning", "high": "err"}
LEVELS["critical"] = "crit"
RULES = "---\n".join(rule(n, "proxy", f"cs-uri|startswith: /{n}", level=n) for n in LEVELS)
LONG = "/high?" + "é=\\+" * 1500
CLIENT = "ca=ca.pem&cert=sensor.pem&key=sensor.key"


@pytest.fixture
def replay(strayflow, scratch):
    """replay(targets, *options) gives one alert a target, of the level that it starts with."""

    def run(targets, *options, **keywords):
        capture = Capture()
        for target in targets:
            capture.http(("192.0.2.1", 80), target, AGENT)
        inputs = ["-r", strayflow.write("rules.yml", RULES), capture.save(scratch / "in.pcapng")]
        return strayflow.run("replay", "--no-redact", *options, *inputs, **keywords)

    return run


@pytest.fixture
def rsyslog(scratch, keep):
    return keep(Rsyslog(scratch)).start()


@pytest.fixture
def tls_rsyslog(scratch, keep):
    make_certificate(scratch, "ca")
    make_certificate(scratch, "server", "ca")
    make_certificate(scratch, "sensor", "ca")
    make_certificate(scratch, "stranger")
    return keep(Rsyslog(scratch, shipped_configuration(scratch))).start()


@pytest.mark.parametrize("name", ["ecs", "ocsf", "cef", "text"])
@pytest.mark.parametrize("transport", ["udp", "tcp"])
def test_the_header_suits_the_record(replay, rsyslog, transport, name):
    targets = [f"/{level}?a=é|\\" for level in LEVELS]
    times = replay(targets).documents.values("@timestamp")
    url = rsyslog.url(transport, "facility=authpriv")
    printed = replay(targets, "-f", name, "-o", "-", "-o", url).stdout
    messages = Documents(rsyslog.messages(len(targets)))
    assert messages.values("severity") == list(LEVELS.values())
    assert [time[:23] for time in messages.values("time")] == [time[:23] for time in times]
    assert set(messages.values("facility", "host", "app", "kind")) == {
        ("authpriv", socket.gethostname(), "strayflow", "alert")
    }
    if name == "text":
        alerts = printed.strip().split("\n\n")
        expected = ["; ".join(map(str.strip, alert.split("\n"))) for alert in alerts]
    else:
        expected = printed.splitlines()
    assert messages.values("record") == expected


@pytest.mark.parametrize("name", ["ecs", "cef", "text"])
def test_newline_framing_gives_one_line_a_record(replay, rsyslog, name):
    targets = ["/high?a=%0a", "/low"]
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"syslog+tcp://127.0.0.1:{server.getsockname()[1]}?framing=newline"
        replay(targets, "-f", name, "-o", url, "-o", rsyslog.url("tcp", "framing=newline"))
        with server.accept()[0] as connection, connection.makefile() as stream:
            *lines, rest = stream.read().split("\n")
    assert ([line[:7] for line in lines], rest) == (["<131>1 ", "<133>1 "], "")
    records = Documents(rsyslog.messages(2)).values("record")
    assert [line.split(" ", 7)[7] for line in lines] == records
    for url in [rsyslog.url("udp", "framing=newline"), rsyslog.url("tcp", "framing=lf")]:
        assert "framing is" in replay(targets, "-o", url, code=2).stderr


@pytest.mark.parametrize("name", ["ecs", "ocsf", "cef"])
def test_an_event_is_informational(replay, rsyslog, name):
    replay(["/"], "-f", name, "--events", "-o", rsyslog.url("tcp"))
    kinds = Documents(rsyslog.messages(2)).values("facility", "severity", "kind")
    assert set(kinds) == {("local0", "info", "event")}


@pytest.mark.parametrize("name", ["ecs", "ocsf", "cef", "text"])
def test_a_long_record_is_shortened_whole_and_counted(replay, rsyslog, name):
    size = 500 if name == "text" else 2400
    url = rsyslog.url("udp", f"max_size={size}")
    said = replay([LONG], "-f", name, "-o", url).stderr
    assert "1 (syslog_shortened)" in said
    (record,) = Documents(rsyslog.messages(1)).values("record")
    assert len(record.encode()) < size
    if name == "text":
        assert record.endswith("... (truncated)")
        return
    if name == "cef":
        extension = read_cef(record).extension
        mark, target = extension["StrayflowTruncated"], extension["StrayflowUrlOriginal"]
    elif name == "ecs":
        document = json.loads(record)
        mark, target = document["strayflow"]["truncated"], document["url"]["original"]
    else:
        document = json.loads(record)
        mark = document["metadata"]["is_truncated"]
        target = field(document["evidences"][0], "data.url_original")
    assert mark
    assert target.endswith("...")
    assert LONG.startswith(target.removesuffix("..."))


def test_the_default_size_passes_a_default_rsyslog(replay, rsyslog):
    targets = [LONG[:length] for length in range(700, 1200, 3)]
    replay(targets, "-o", rsyslog.url("tcp"))
    records = Documents(json.loads(m["record"]) for m in rsyslog.messages(len(targets)))
    assert set(records.values("strayflow.truncated")) == {None, True}


def test_a_record_that_cannot_fit_is_named(replay, rsyslog):
    result = replay(["/high"], "-o", "-", "-o", rsyslog.url("udp", "max_size=480"))
    assert "1 (syslog_too_large)" in result.stderr
    (message,) = rsyslog.messages(1)
    assert message["record"].startswith(f"record {result.documents[0]['event']['id']} of ")
    assert message["severity"] == "err"


def test_tls_delivers_everything_in_order(replay, tls_rsyslog):
    targets = [LONG, *(f"/low/{n}" for n in range(1200))]
    replay(targets, "-o", tls_rsyslog.url("tls", CLIENT + "&max_size=131072"))
    assert Documents(tls_rsyslog.messages(len(targets))).values("url.original") == targets


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        (CLIENT.replace("ca.pem", "stranger.pem"), "certificate is refused"),
        (CLIENT + "&server_name=other.example", "mismatch"),
        (CLIENT.replace("sensor", "stranger"), "client's certificate"),
    ],
)
def test_tls_needs_trust_both_ways(replay, tls_rsyslog, query, reason):
    said = replay(["/high"], "-o", tls_rsyslog.url("tls", query), code=1).stderr
    assert reason in said
    assert "1 alert was not delivered" in said
    assert not tls_rsyslog.lines


@pytest.mark.parametrize("transport", ["udp", "tcp"])
def test_alerts_wait_for_a_receiver_that_restarts(strayflow, start_daemon, rsyslog, transport):
    log = strayflow.write("in.json", "")
    rules = strayflow.write("rule.yml", rule("any", "application", "n|gte: 0"))
    options = ["--log-format", "json", "--logsource", "category=application", "--follow", log]
    daemon = start_daemon("--no-capture", "-r", rules, "-o", rsyslog.url(transport), *options)

    def append(n):
        with log.open("a") as file:
            file.write(f'{{"n":{n}}}\n')

    append(0)
    rsyslog.messages(1)
    rsyslog.close()
    append(1)
    daemon.wait_for("complaint", lambda: "refused" in daemon.stderr)
    append(2)
    rsyslog.start()
    records = Documents(json.loads(message["record"]) for message in rsyslog.messages(3))
    assert records.values("strayflow.fields.n") == [0, 1, 2]


@pytest.mark.slow
def test_what_waits_in_our_own_kernel_is_not_delivered(replay):
    with socket.socket() as stalled:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stalled.bind(("127.0.0.1", 0))
        stalled.listen()
        url = f"syslog+tcp://127.0.0.1:{stalled.getsockname()[1]}"
        assert "1 alert was not delivered" in replay([LONG], "-o", url, code=1).stderr


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("syslog://127.0.0.1", "syslog+udp://HOST"),
        ("syslog+tcp://", "expected HOST"),
        ("syslog+tcp://127.0.0.1:65536", "port from 1"),
        ("syslog+tcp://127.0.0.1:0", "port from 1"),
        ("syslog+tcp://127.0.0.1?ca=ca.pem", "needs syslog+tls://"),
        ("syslog+udp://127.0.0.1?max_size=70000", "480 to 65507"),
        ("syslog+udp://127.0.0.1?facility=kern", "local0 to local7"),
        ("syslog+tls://127.0.0.1?verify=no", "unknown parameter 'verify'"),
    ],
)
def test_a_wrong_url_is_explained(replay, url, reason):
    assert reason in replay([], "-o", url, code=2).stderr
