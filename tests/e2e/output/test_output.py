"""Formats, redaction, files, and delivery to a real Redis."""

import contextlib
import json
import os
import pty
import resource
import signal
import socket
import threading

import pytest

from support.product import Documents, json_lines
from support.samples import AGENT, SECRET, attack_capture, rule
from support.traffic import Capture

EVERY_REQUEST = rule("request", "proxy", "cs-uri|startswith: /", level="high")


@pytest.fixture
def replay(strayflow, scratch):
    """replay(*options, requests=N) gives one alert a request; by default the attack's three."""
    rules = strayflow.write("rule.yml", EVERY_REQUEST)

    def run(*options, requests=0, **keywords):
        capture = Capture() if requests else attack_capture()
        for n in range(requests):
            capture.http(("192.0.2.1", 80), f"/{n}", AGENT)
        path = capture.save(scratch / "in.pcapng")
        return strayflow.run("replay", "-r", rules, *options, path, **keywords)

    return run


def targets(documents):
    return Documents(documents).values("url.original")


def test_an_alert_suits_elastic_and_keeps_its_id(replay):
    alerts = replay().documents
    fields = ("event.kind", "message", "event.severity", "event.risk_score", "host.name")
    assert set(alerts.values(*fields)) == {("alert", "request", 73, 73, None)}
    assert alerts[0]["strayflow"]["matches"] == [{"field": "cs-uri", "value": "/flag.txt"}]
    assert len(set(alerts.values("event.id"))) == 3
    assert replay("--no-redact").documents.values("event.id") == alerts.values("event.id")


@pytest.mark.parametrize("name", ["ecs", "text"])
def test_stolen_data_is_printed_only_on_request(replay, name):
    printed = replay("-f", name, "--events").stdout
    assert f"/c?data=[redacted:{2 * len(SECRET)}:" in printed
    assert "/latest/meta-data/iam/security-credentials/r" in printed
    assert not any(SECRET[at : at + 8].hex() in printed for at in range(len(SECRET) - 7))
    assert SECRET.hex() in replay("-f", name, "--no-redact").stdout


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_text_and_a_summary(replay, no_color):
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as terminal:
        result = replay(requests=1, stdout=terminal, env={"NO_COLOR": no_color, "TERM": "xterm"})
        shown = screen.read(4096)
    assert b"HIGH" in shown
    assert (b"\x1b[" in shown) == (not no_color)
    assert "1 alert: 1 high" in result.stderr


def test_a_file_is_private_and_appended_to_on_a_line_of_its_own(replay, scratch):
    path = scratch / "out.ndjson"
    replay("-o", path, requests=1)
    assert path.stat().st_mode & 0o777 == 0o600
    with path.open("a") as file:
        file.write("torn")
    replay("-o", path, requests=1)
    first, torn, second = path.read_text().splitlines()
    assert (torn, second) == ("torn", first)


def test_a_file_that_cannot_grow_keeps_whole_lines(replay, scratch):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    result = replay("-o", "out", requests=20, preexec_fn=limit, code=1)
    kept = json_lines((scratch / "out").read_text())
    assert kept
    assert f"{20 - len(kept)} alerts were not delivered to out" in result.stderr


def test_a_full_disk_is_an_error_and_a_closed_pipe_is_not(replay):
    assert "No space left" in replay("-o", "/dev/full", code=1).stderr
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        assert replay(stdout=pipe).stderr == ""


@pytest.mark.parametrize("scheme", ["syslog+tls://", "kafka://", "redis:"])
def test_other_schemes_are_wrong_usage(replay, scheme):
    said = replay("-o", scheme + "u:sesame@127.0.0.1:0", code=2).stderr
    assert scheme in said
    assert "sesame" not in said


def test_lists_and_streams_get_everything_in_order(replay, start_redis):
    redis = start_redis()
    replay("-o", redis.url(""), "-o", redis.url("stream=s"), requests=1200)
    want = [f"/{n}" for n in range(1200)]
    assert targets(redis.documents("strayflow:alerts")) == want
    entries = redis.command("XRANGE", "s", "-", "+")
    assert targets(json.loads(fields[1]) for _, fields in entries) == want


def test_a_channel_reaches_its_subscriber_or_counts_the_loss(replay, start_redis):
    redis = start_redis()
    assert "3 (redis_unheard)" in replay("-o", redis.url("channel=c")).stderr
    with socket.create_connection(("127.0.0.1", redis.port), 20) as listener:
        listener.sendall(b"SUBSCRIBE c\r\n")
        with listener.makefile("rb") as lines:
            lines.readline()
            assert replay("-o", redis.url("channel=c")).stderr == ""
            assert b"/flag.txt" in next(line for line in lines if line.startswith(b"{"))


def test_user_password_and_database(replay, start_redis):
    redis = start_redis(password="other")
    redis.command("ACL", "SETUSER", "al", "on", ">s/esame", "~alerts", "+rpush", "+select")
    replay("-o", f"redis://al:s%2Fesame@127.0.0.1:{redis.port}/2?list=alerts")
    assert "db2:keys=1" in str(redis.command("INFO", "keyspace"))
    for login, why in [("al:sesame@", "WRONGPASS"), ("", "wants a password")]:
        said = replay("-o", f"redis://{login}127.0.0.1:{redis.port}", code=1).stderr
        assert why in said
        assert "sesame" not in said


def test_a_key_of_another_type_fails_the_replay(replay, start_redis):
    redis = start_redis()
    redis.command("SET", "alerts", "x")
    assert "WRONGTYPE" in replay("-o", redis.url(), code=1).stderr


def test_dead_and_silent_servers_fail_the_replay_but_not_other_outputs(replay, start_redis):
    silent = start_redis()
    silent.process.send_signal(signal.SIGSTOP)
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        url = f"redis://127.0.0.1:{dead.getsockname()[1]}?list=a"
        result = replay("-o", url, "-o", silent.url(), "-o", "-", code=1)
    assert f"3 alerts were not delivered to {url}: cannot connect" in result.stderr
    assert f"not delivered to {silent.url()}: the server does not answer" in result.stderr
    assert len(result.documents) == 3


@pytest.mark.parametrize(
    ("answer", "why"),
    [(b"HTTP/1.1 400\r\n\r\n", "does not speak"), (b"$99999999\r\n" + bytes(33 << 20), "exceeds")],
    ids=["http", "endless"],
)
def test_a_server_that_is_no_redis(replay, answer, why):
    def serve():
        with server.accept()[0] as peer, contextlib.suppress(OSError):
            peer.recv(1)
            peer.sendall(answer)
            while peer.recv(65536):
                pass

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        assert why in replay("-o", f"redis://127.0.0.1:{server.getsockname()[1]}", code=1).stderr


def test_the_daemon_outlasts_a_dead_and_a_full_redis(
    strayflow, sandbox, start_http, start_redis, start_daemon
):
    server, redis = start_http(), start_redis(sandbox=sandbox)
    rules = strayflow.write("rule.yml", EVERY_REQUEST)
    daemon = start_daemon("-r", rules, "--throttle", "0", "-o", redis.url(), sandbox=sandbox)

    def fetch_during_outage(path, outages):
        fetch = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1])"
        sandbox.python(fetch, server.url + path)
        daemon.wait_for("warning", lambda: daemon.stderr.count("retrying") == outages)

    redis.kill()
    fetch_during_outage("/dead", 1)
    redis.start()
    daemon.wait_for("recovery", lambda: "delivering again" in daemon.stderr)
    redis.command("CONFIG", "SET", "maxmemory", 1)
    fetch_during_outage("/full", 2)
    redis.command("CONFIG", "SET", "maxmemory", 0)
    daemon.stop()
    host = socket.gethostname()
    assert redis.documents().values("url.original", "host.name") == [
        ("/dead", host),
        ("/full", host),
    ]
    assert daemon.stderr.count("retrying") == daemon.stderr.count("delivering again") == 2
