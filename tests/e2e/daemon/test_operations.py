"""A running daemon: the service manager, reloads, metrics, interfaces and the clock."""

import contextlib
import datetime
import glob
import json
import os
import socket
import time

import pytest

from support import wire
from support.metrics import Scraper
from support.product import TIMEOUT
from support.samples import rule

FETCH = "import sys, urllib.request; [urllib.request.urlopen(url) for url in sys.argv[1:]]"
PAIR = """
title: step
name: step
logsource: {category: app}
detection: {selection: {step: x}, condition: selection}
---
title: pair
correlation: {type: event_count, rules: [step], timespan: 10m, condition: {gte: 2}}
"""


def app_rule(title, level="medium"):
    return rule(title, "app", "word|expand: '%word%'", level=level)


class App:
    """A JSON log, and a daemon that follows it with a configuration file."""

    def __init__(self, product, start_daemon):
        self.product, self.start_daemon = product, start_daemon
        self.log = product.write("app.json", "")
        self.scraper = Scraper()
        self.written = 0

    def configure(self, rules=None, **keys):
        if rules:
            self.product.write("r.yml", rules)
        keys = {"rules": "r.yml", "define": {"word": "one"}, **keys}
        return self.product.write("c.yml", json.dumps(keys))

    def start(self, *options, **keywords):
        self.daemon = self.start_daemon(
            *("-c", "c.yml", "--no-capture", "--follow", self.log, "--log-format", "json"),
            *("--logsource", "category=app", "--metrics", self.scraper.port, *options),
            **keywords,
        )
        return self.daemon

    def wait_for_counter(self, name, value):
        self.daemon.wait_for(name, lambda: self.scraper.counters()[name] == value)

    def write(self, ahead=0, **fields):
        """Returns once the record is read."""
        now = datetime.datetime.fromtimestamp(time.time() + ahead, datetime.UTC)
        with self.log.open("a") as file:
            print(json.dumps({"@timestamp": now.isoformat(), **fields}), file=file)
        self.written += 1
        self.wait_for_counter("records", self.written)

    def reload(self):
        """Returns what the daemon said."""
        before = len(self.daemon.stderr)
        self.daemon.reload()
        self.daemon.wait_for("the reload", lambda: "reload" in self.daemon.stderr[before:])
        return self.daemon.stderr[before:]

    def titles(self):
        return self.daemon.stop().alerts().values("rule.name")


@pytest.fixture
def app(strayflow, start_daemon):
    return App(strayflow, start_daemon)


@pytest.mark.parametrize("abstract", [False, True])
def test_the_service_manager_hears_each_state(app, scratch, keep, abstract):
    manager = keep(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    manager.bind("\0" * abstract + f"{scratch}/notify")
    manager.settimeout(TIMEOUT)

    def next_state():
        while (message := manager.recv(4096).decode()) == "WATCHDOG=1":
            pass
        return dict(line.split("=", 1) for line in message.split("\n"))

    app.configure(app_rule("a"))
    env = {"NOTIFY_SOCKET": "@" * abstract + f"{scratch}/notify", "WATCHDOG_USEC": "2000000"}
    daemon = app.start(env=env)
    assert next_state() == {"READY": "1", "STATUS": "watching"}
    assert [manager.recv(99), manager.recv(99)] == [b"WATCHDOG=1"] * 2

    app.configure(min_level="loud\nMAINPID=1")
    before = time.monotonic_ns() // 1000
    daemon.reload()
    reloading, ready = next_state(), next_state()
    assert reloading["RELOADING"] == "1" and int(reloading["MONOTONIC_USEC"]) >= before
    assert set(ready) == {"READY", "STATUS"} and "the reload failed" in ready["STATUS"]
    app.configure(output="elsewhere.json")
    daemon.reload()
    assert "RELOADING" in next_state()
    assert next_state()["STATUS"] == "watching; changed, but not in effect until a restart: output"
    daemon.process.terminate()
    assert next_state() == {"STOPPING": "1"}


def test_a_reload_applies_the_file_and_options_still_win(app, strayflow):
    app.configure(app_rule("low", "low"), min_level="high", define={"word": "one", "b": "b"})
    app.start("--define", "b=fixed")
    app.write(word="one")
    strayflow.write("more.yml", rule("added", "app", "word|expand: '%b%'"))
    app.configure(add_rules="more.yml", define={"word": "two", "b": "file"})
    assert "reloaded 2 rules" in app.reload()
    assert "restart" not in app.reload()
    for word in ("one", "two", "file", "fixed"):
        app.write(word=word)
    assert app.titles() == ["low", "added"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"min_levle": "low"}, "c.yml:1: unknown key 'min_levle'"),
        ({"add_rules": "absent"}, "absent: "),
        ({"define": {"word": "two", "internal_networks": "10/99"}}, "10/99"),
    ],
)
def test_a_bad_reload_changes_nothing_and_says_why(app, change, cause):
    app.configure(app_rule("old"))
    app.start()
    app.configure(app_rule("new"), **change)
    said = app.reload()
    assert "the old rules stay" in said and cause in said
    assert app.scraper.counters()["reload_failing"] == 1
    app.write(word="one")
    app.configure()
    assert "reloaded" in app.reload()
    assert app.scraper.counters()["reload_failing"] == 0
    app.write(word="one")
    assert app.titles() == ["old", "new"]


@pytest.mark.parametrize(
    ("added", "closed", "mode"),
    [
        ("new", "new", 0o700),
        ("new", "new", 0o744),
        ("new", "new/deep/a.yml", 0o600),
        ("new/deep/a.yml", "new/deep", 0o700),
    ],
)
def test_an_added_path_that_only_root_can_read_is_explained(app, scratch, added, closed, mode):
    (scratch / "new/deep").mkdir(parents=True)
    app.product.write("new/deep/a.yml", app_rule("new"))
    (scratch / closed).chmod(mode)
    app.configure(app_rule("old"))
    app.start("--user", "65534")
    app.configure(add_rules=added)
    said = app.reload()
    assert "the old rules stay: new" in said
    assert "is read as user 65534, so let that user read it, or restart" in said
    app.daemon.stop()
    app.start()
    assert "reloaded 2 rules" in app.reload()


def test_keys_that_need_a_restart_are_named_without_their_values(app):
    app.configure(app_rule("a"), timezone="UTC", year=2020)
    app.start()
    output = "redis://:hunter2@127.0.0.1:1"
    app.configure(timezone="+02:00", year=2020, output=output, metrics=1, throttle="1s")
    said = app.reload()
    assert "until a restart: output, timezone\n" in said and "hunter2" not in said
    assert app.scraper.counters()["keys_awaiting_restart"] == 2
    app.configure(timezone="UTC", year=2020)
    assert "restart" not in app.reload()


def test_mending_one_rule_does_not_excuse_breaking_another(app):
    def broken(title):
        return app_rule(title).replace("condition:", "conditon:")

    app.configure("\n---\n".join([app_rule("a"), app_rule("b"), broken("c")]))
    app.start()
    assert "reloaded" in app.reload()
    app.configure("\n---\n".join([app_rule("a"), broken("b"), app_rule("c")]))
    assert "a rule is refused that was not before" in app.reload()


def test_an_unchanged_correlation_goes_on_across_a_reload(app):
    app.configure(PAIR)
    app.start()
    app.write(step="x")
    app.configure(app_rule("new") + "---" + PAIR)
    assert "reloaded 3 rules" in app.reload()
    app.write(step="x")
    assert app.titles() == ["pair"]


def test_capture_goes_on_while_a_reload_reads(strayflow, sandbox, start_http, start_daemon):
    server = start_http()
    rules = strayflow.write("r.yml", rule("old", "proxy", "cs-method: GET"))
    daemon = start_daemon("-r", rules, sandbox=sandbox)
    rules.unlink()
    os.mkfifo(rules)  # so the reload lasts as long as the test wants
    rules.chmod(0o644)

    def reader_waits():
        with contextlib.suppress(OSError):
            return os.open(rules, os.O_WRONLY | os.O_NONBLOCK)

    daemon.reload()
    with open(daemon.wait_for("the reload's start", reader_waits), "w") as pipe:
        sandbox.python(FETCH, server.url)
        daemon.wait_for("an alert during the reload", lambda: daemon.documents.alerts())
        strayflow.write("next", rule("newest", "proxy", "cs-method: GET")).rename(rules)
        daemon.reload()  # which must not be forgotten
        pipe.write(rule("newer", "proxy", "cs-method: GET"))
    daemon.wait_for("both reloads", lambda: daemon.stderr.count("reloaded") == 2)
    sandbox.python(FETCH, server.url)
    assert daemon.stop().alerts().values("rule.name") == ["old", "newest"]


def test_metrics_account_for_each_stage(strayflow, sandbox, start_http, start_daemon):
    server, scraper = start_http(), Scraper(sandbox)
    title = 'say "hi" \\ é'
    rules = [rule(f"'{title}'", "proxy", "cs-method: GET")]
    rules += [rule("quiet", "proxy", "cs-method: GET", level="low")]
    daemon = start_daemon(
        *("-r", strayflow.write("r.yml", "---\n".join(rules)), "--min-level", "medium"),
        *("--metrics", scraper.port, "--filter", f"port {server.port}"),
        sandbox=sandbox,
    )
    sandbox.python(FETCH, *[server.url] * 3)

    def settled():
        c = scraper.counters()
        return c["alerts_raised"] == 6 and c["capture_received"] == c["packets"] and c

    counters = daemon.wait_for("settled counters", settled)
    assert counters["capture_read"] == counters["packets"] > 0
    assert [counters[f"alerts_{fate}"] for fate in ("hidden", "reported", "held")] == [3, 1, 2]
    assert (counters["connections"], counters["attribution_ratio"]) == (3, 1)
    assert counters["process_resident_memory_bytes"] > 1 << 20
    by_rule = scraper.samples("strayflow_rule_alerts_total")
    assert {(s.labels["rule"], s.labels["level"], s.value) for s in by_rule} == {
        (title, "medium", 3),
        ("quiet", "low", 3),
    }
    for unit in ("bytes", "entries"):
        used = {s.labels["store"]: s.value for s in scraper.samples(f"strayflow_store_{unit}")}
        caps = {s.labels["store"]: s.value for s in scraper.samples(f"strayflow_store_cap_{unit}")}
        assert used["throttle"] and all(used[store] < caps[store] for store in caps)
    families = scraper.families()
    assert len({f.name for f in families}) == len(families)
    assert all(f.documentation and f.type in ("counter", "gauge") for f in families)
    daemon.stop()
    assert set(daemon.stats) <= set(counters)


def test_hostile_metrics_clients_stall_nothing(app, keep):
    app.configure(app_rule("a"))
    app.start()
    address = ("127.0.0.1", app.scraper.port)
    for start in [b"", b"GET /met", b"GET /metrics HTTP/1.1\r\n\r\n", b"\0\xff" * 9000] * 10:
        client = keep(socket.socket())
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        client.connect(address)
        with contextlib.suppress(ConnectionError):
            client.sendall(start)
    app.write(word="one")
    assert app.scraper.counters()["metrics_clients_cut"] > 0
    assert app.scraper.request("HEAD") == (200, "")
    assert app.scraper.request(path="/")[0] == 404
    assert app.scraper.request("DELETE")[0] == 405
    with pytest.raises(ConnectionRefusedError):  # it listens on 127.0.0.1 alone
        socket.create_connection(("127.0.0.2", app.scraper.port))
    assert app.titles() == ["a"]


@pytest.mark.parametrize("address", ["0", "65536", "example.org:9464", "::1:9464", "127.0.0.1"])
def test_a_bad_metrics_address_is_wrong_usage(strayflow, address):
    options = ("--no-capture", "--follow", "a.log", "--state-dir", "state", "--metrics", address)
    assert f"'{address}' is no address" in strayflow.run("run", *options, code=2).stderr


def test_an_interface_may_go_down_and_be_made_again(sandbox, start_daemon):
    def make():
        sandbox.ip("link add v0 type veth peer name v1")
        sandbox.ip("address add 198.51.100.1/24 dev v0")
        sandbox.ip("link set v1 up")
        bring_up()

    def bring_up():
        sandbox.ip("link set v0 up")
        sandbox.ip("neighbour replace 198.51.100.2 lladdr 02:00:00:00:00:02 dev v0")

    def wait_until(up):
        daemon.wait_for("the state", lambda: scraper.counters()["capture_up"] == up)

    def look_up(name):
        ask = "import socket, sys; socket.socket(type=2).sendto(%r, ('198.51.100.2', 53))"
        sandbox.python(ask % wire.dns_query(name))
        daemon.wait_for(name, lambda: name in daemon.documents.values("dns.question.name"))

    make()
    scraper = Scraper(sandbox)
    daemon = start_daemon("-i", "v0", "--events", "--metrics", scraper.port, sandbox=sandbox)
    for outage, repair in [("link set v0 down", bring_up), ("link delete v0", make)]:
        sandbox.ip(outage)
        wait_until(up=0)
        repair()
        wait_until(up=1)
        look_up(f"{repair.__name__}.example")
    assert scraper.counters()["capture_outages"] == 2


@pytest.mark.parametrize(("step", "said"), [(7200, "forward"), (-7200, "back")])
def test_a_correlation_spans_a_step_of_the_clock(app, strayflow, step, said):
    offset = strayflow.write("offset", "+0")
    env = {
        "LD_PRELOAD": glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")[0],
        "FAKETIME_TIMESTAMP_FILE": str(offset),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "NO_FAKE_STAT": "1",
        "ASAN_OPTIONS": "verify_asan_link_order=0",
    }
    app.configure(PAIR)
    daemon = app.start(env=env)
    app.write(step="x")
    strayflow.write("next", f"{step:+}").rename(offset)
    app.wait_for_counter("clock_steps", 1)
    assert f"the clock was set {said} by 7200 s" in daemon.stderr
    app.write(note="from before the step")
    app.write(ahead=step, note="after it")
    app.write(ahead=step, step="x")
    app.write(ahead=step, step="x")
    app.write(ahead=step + 700, step="x")  # and windows still end
    assert app.titles() == ["pair"]
    assert daemon.stats["correlation_late_events"] == 0
    first, *_ = daemon.documents.alerts()
    assert first["strayflow"]["record"] == 4
