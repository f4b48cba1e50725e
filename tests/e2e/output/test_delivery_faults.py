"""What a checkpoint waits for, and faults of the disk and of output files."""

import ctypes
import json
import os
import shutil
import subprocess
import time

import pytest

from support.daemon import checkpointed
from support.product import E2E, Documents, json_lines

REQUESTS = """title: Request
name: request
logsource: {category: proxy}
detection: {s: {cs-method: GET}, condition: s}
"""
LOGINS = """title: Login
name: login
logsource: {category: test}
detection: {s: {K: login}, condition: s}
---
title: Logins
correlation: {type: event_count, rules: [login], group-by: [U], WINDOW}
---
title: Other
logsource: {category: test}
detection: {s: {K: other}, condition: s}
"""
# Checkpoints are saved twice a second. A longer wait only makes a test stricter.
A_FEW_SAVES = 1.5


class Log:
    def __init__(self, product, rules, *options):
        self.path = product.write("input.log", "")
        self.options = ["--no-capture", "--follow", self.path, *options]
        self.options += ["-r", product.write("rules.yml", rules)]
        self.scratch = product.scratch
        self.lines = 0

    def add(self, line, count=1):
        with self.path.open("a") as out:
            out.write(f"{line}\n" * count)
        self.lines += count

    def request(self, second, host="a.example"):
        self.add(
            f"{1773144000 + second}.000 5 10.0.0.1 TCP_MISS/200 9 GET http://{host}/ - "
            "HIER_DIRECT/192.0.2.1 text/html"
        )

    def record(self, kind, second, user="ann", count=1):
        self.add(json.dumps({"@timestamp": 1773144000 + second, "K": kind, "U": user}), count)

    def checkpoint(self):
        return checkpointed(self.scratch)


def login_log(product, window="timespan: 10m, condition: {gte: 3}"):
    options = ["--log-format", "json", "--logsource", "category=test"]
    return Log(product, LOGINS.replace("WINDOW", window), *options)


def alerts_in(file):
    return Documents(json_lines(file.read_text().rpartition("\n")[0])).alerts()


def test_a_kill_loses_no_repeat_that_the_throttle_holds(strayflow, start_daemon):
    log = Log(strayflow, REQUESTS, "--throttle", "10m")
    for second in range(5):
        log.request(second)
    first = start_daemon(*log.options)
    first.wait_for("the first alert", lambda: first.documents.alerts())
    time.sleep(A_FEW_SAVES)
    first.kill()

    second = start_daemon(*log.options)
    log.request(700, "b.example")
    second.wait_for("the checkpoint", lambda: log.checkpoint() == log.lines)
    alerts = second.stop().alerts()
    assert alerts.values("strayflow.count") == [1, 1, 4]
    assert alerts.values("event.id")[0] == first.documents.alerts().values("event.id")[0]


def test_a_kill_loses_no_open_correlation(strayflow, start_daemon):
    log = login_log(strayflow)
    log.record("login", 0, count=2)
    log.record("other", 1)
    first = start_daemon(*log.options)
    first.wait_for("the last record", lambda: first.documents.alerts())
    time.sleep(A_FEW_SAVES)
    first.kill()

    log.record("login", 2)
    log.record("login", 3, "bob")
    second = start_daemon(*log.options)
    second.wait_for("it", lambda: "Logins" in second.documents.values("rule.name"))
    # Bob's window ends, and the checkpoint moves although another is open by then.
    time.sleep(A_FEW_SAVES)
    log.record("login", 700, "eve")
    log.record("other", 701)
    second.wait_for("the checkpoint", lambda: log.checkpoint() >= 5)


def test_windows_stay_open_while_a_log_waits_for_an_output(strayflow, start_daemon, start_redis):
    redis = start_redis()
    redis.kill()
    log = login_log(strayflow, "timespan: 1s, condition: {lt: 3}")
    log.record("login", 0, count=2)
    log.record("other", 0, count=1200)
    log.record("login", 0)
    daemon = start_daemon(*log.options, "-o", redis.url(), "--spool-size", "2M")
    time.sleep(7)  # the span, and what a window allows for disorder
    redis.start()
    log.record("other", 0, "last")
    daemon.wait_for("the end", lambda: "last" in str(redis.command("LINDEX", "alerts", -1)))
    daemon.stop()
    assert set(redis.documents().values("rule.name")) == {"Other"}


@pytest.fixture
def full_disk(scratch):
    """A folder, and a function with which a child enters the namespace where that is full."""
    folder = scratch / "disk"
    folder.mkdir()
    script = """mount -t tmpfs -o size=256k,mode=755 tmpfs "$0" &&
        head -c 256k /dev/zero >"$0/filler" && echo full && read _"""
    command = ["unshare", "--mount", "sh", "-c", script, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"full\n"
        setns = ctypes.CDLL(None).setns

        def enter():
            assert setns(os.open(f"/proc/{holder.pid}/ns/mnt", os.O_RDONLY), 0) == 0

        yield folder, enter


def test_the_daemon_starts_and_delivers_on_a_full_disk(
    strayflow, start_daemon, start_redis, full_disk
):
    folder, enter = full_disk
    log, redis = login_log(strayflow), start_redis()
    log.record("other", 0, count=100)
    options = ["-o", redis.url(), "--state-dir", folder / "state"]
    daemon = start_daemon(*log.options, *options, preexec_fn=enter)
    daemon.wait_for("delivery", lambda: redis.command("LLEN", "alerts") == 100)
    daemon.stop()
    for warning in ("hashes will change", "wait only in memory", "a restart will repeat records"):
        assert daemon.stderr.count(warning) == 1


def test_a_removed_output_file_is_made_again(strayflow, start_daemon, scratch):
    log, file = login_log(strayflow), scratch / "out/alerts.ndjson"
    file.parent.mkdir()
    log.record("other", 0)
    daemon = start_daemon(*log.options, "-o", file)
    daemon.wait_for("delivery", lambda: alerts_in(file))
    file.unlink()
    log.record("other", 1)
    daemon.wait_for("a new file", lambda: file.exists() and alerts_in(file))
    assert alerts_in(file).values("strayflow.record") == [2]
    assert "was removed" in daemon.stderr


def test_the_state_of_version_1_is_taken_up(strayflow, start_daemon, scratch):
    """Never remake the sample: users have such files. It was left by a run with these options."""
    shutil.copytree(E2E / "recordings/state-version-1", scratch, dirs_exist_ok=True)
    scratch.chmod(0o755)
    # The checkpoint's inode is another machine's, so the log must be known by its first bytes.
    (scratch / "input.log").rename(scratch / "input.log.old")
    with (scratch / "input.log.old").open("a") as out:
        out.write('{"K": "critical"}\n')
    options = ["--no-capture", "--follow", "input.log", "-r", "rules.yml", "--log-format", "json"]
    daemon = start_daemon(*options, "--logsource", "category=test", "-o", "alerts.ndjson")
    daemon.wait_for("delivery", lambda: len(alerts_in(scratch / "alerts.ndjson")) >= 4)
    daemon.stop()
    alerts = alerts_in(scratch / "alerts.ndjson")
    assert alerts.values("strayflow.record") == [1, 2, 3, 4]
    assert alerts.values("event.id")[1] == "2542a089d8d71d803798585b4f95f9fe"
    assert (daemon.stats["spool_recovered"], daemon.stats["alerts"]) == (3, 1)
    assert "the output has changed" not in daemon.stderr and "damaged" not in daemon.stderr


@pytest.mark.parametrize("user", [[], ["--user", "daemon"]])
def test_a_second_daemon_that_is_refused_changes_nothing(user, strayflow, start_daemon, scratch):
    def state():
        return {path: path.stat().st_uid for path in (scratch / "state/spool").rglob("*")}

    log = login_log(strayflow)
    log.record("other", 0)
    earlier = start_daemon(*log.options, "-o", f"redis+unix://{scratch}/gone")
    earlier.wait_for("the checkpoint", log.checkpoint)
    earlier.stop()
    start_daemon(*log.options)
    before = state()
    options = ["--state-dir", scratch / "state", "-o", f"redis+unix://{scratch}/other", *user]
    assert "another daemon" in strayflow.run("run", *log.options, *options, code=1).stderr
    assert state() == before


@pytest.mark.parametrize(
    "output", ["bob:hunter2@localhost", ":hunter2@localhost:1", "a:hunter2@b/1"]
)
def test_a_login_with_no_scheme_is_neither_a_file_nor_printed(output, strayflow):
    log = login_log(strayflow)
    stderr = strayflow.run("replay", "-o", output, log.path, code=2).stderr
    assert "redis:// before it" in stderr and "hunter2" not in stderr
