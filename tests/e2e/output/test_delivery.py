"""The spool through outages and kills, rotation of output files, and the heartbeat."""

import json
import os
import random
import signal
import stat
import threading
import time

import pytest

from support.daemon import checkpointed
from support.product import Documents, field, json_lines
from support.redis_server import free_port

LEVELS = ("low", "medium", "high", "critical")
RULES = "---\n".join(
    f"title: {level}\nlevel: {level}\nlogsource: {{category: test}}\n"
    f"detection:\n  s: {{K: {level}}}\n  condition: s\n"
    for level in LEVELS
)
ENDS = ["output_queued", "spool_records"] + [
    f"{kind}_{end}"
    for kind in ("alerts", "events")
    for end in ("delivered", "dropped", "undelivered")
]


class Log:
    """Each line raises one alert, whose strayflow.record is the line's number."""

    def __init__(self, product):
        self.path = product.write("input.ndjson", "")
        self.options = ["-r", product.write("rules.yml", RULES), "--throttle", "0"]
        self.options += ["--log-format", "json", "--logsource", "category=test"]
        self.scratch = product.scratch
        self.lines = 0

    def grow(self, count):
        numbers = range(self.lines, self.lines + count)
        with self.path.open("a") as out:
            out.writelines(json.dumps({"K": LEVELS[n // 3 % 4], "N": n}) + "\n" for n in numbers)
        self.lines += count

    def checkpoint(self):
        return checkpointed(self.scratch)

    def all(self):
        return list(range(1, self.lines + 1))


@pytest.fixture
def log(strayflow):
    return Log(strayflow)


@pytest.fixture
def follow(start_daemon, log):
    return lambda *options: start_daemon(
        "--no-capture", "--follow", log.path, *log.options, *options
    )


def numbers(documents):
    return Documents(documents).alerts().values("strayflow.record")


def first_arrivals(documents):
    return list(dict.fromkeys(numbers(documents)))


def wait_for_last(daemon, redis, log, key="alerts"):
    def newest():
        return numbers(map(json.loads, redis.command("LRANGE", key, -3, -1)))

    daemon.wait_for("last alert", lambda: log.lines in newest())


def wait_for_checkpoint(daemon, log):
    daemon.wait_for("checkpoint", lambda: log.checkpoint() == log.lines)


def stop_in_balance(daemon):
    daemon.stop()
    stats = daemon.stats
    assert stats["output_records"] + stats["spool_recovered"] == sum(stats[end] for end in ENDS)
    return stats


def dead_url(key="alerts"):
    return f"redis://127.0.0.1:{free_port()}?list={key}"


def spool_for(url, follow, log, count, *options):
    daemon = follow("-o", url, *options)
    log.grow(count)
    wait_for_checkpoint(daemon, log)
    daemon.kill()


def test_the_spool_alone_carries_alerts_over_a_kill(follow, log, start_redis, scratch):
    redis = start_redis(password="hunter2")
    redis.kill()
    spool_for(redis.url(), follow, log, 3000)
    for path in (scratch / "state/spool").rglob("*"):
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600)
        assert path.is_dir() or b"hunter2" not in path.read_bytes()
    redis.start()
    daemon = follow("-o", redis.url())
    wait_for_last(daemon, redis, log)
    stats = stop_in_balance(daemon)
    assert numbers(redis.documents()) == log.all()
    assert (stats["alerts"], stats["spool_recovered"]) == (0, 3000)
    assert not list((scratch / "state/spool").rglob("*.spool"))


def config(*words):
    return lambda redis: redis.command("CONFIG", "SET", *words)


def send(number):
    return lambda redis: redis.process.send_signal(number)


FAULTS = {
    "full": (config("maxmemory", 1), config("maxmemory", 0)),
    "read-only": (
        lambda redis: redis.command("REPLICAOF", "127.0.0.1", free_port()),
        lambda redis: redis.command("REPLICAOF", "NO", "ONE"),
    ),
    "silent": (send(signal.SIGSTOP), send(signal.SIGCONT)),
    "slow": (lambda redis: redis.command("CLIENT", "PAUSE", 1500, "WRITE"), lambda redis: None),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_checkpoints_and_other_outputs_go_on_while_redis_is(
    fault, follow, log, start_redis, scratch
):
    begin, end = FAULTS[fault]
    redis, file = start_redis(), scratch / "alerts.ndjson"
    daemon = follow("-o", redis.url(), "-o", file)
    log.grow(100)
    wait_for_last(daemon, redis, log)
    begin(redis)
    log.grow(2000)
    wait_for_checkpoint(daemon, log)
    daemon.wait_for("the file", lambda: file.read_bytes().count(b"\n") >= log.lines)
    if fault != "slow":
        daemon.wait_for("warning", lambda: "retrying" in daemon.stderr)
    end(redis)
    wait_for_last(daemon, redis, log)
    stats = stop_in_balance(daemon)
    assert first_arrivals(redis.documents()) == numbers(json_lines(file.read_text())) == log.all()
    assert stats["alerts_dropped"] == stats["outputs_down"] == 0


def test_checkpoints_move_under_steady_load(follow, log):
    daemon = follow("-o", dead_url())
    done = threading.Event()

    def write():
        while not done.wait(0.005):
            log.grow(3)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        first = daemon.wait_for("a checkpoint", log.checkpoint)
        daemon.wait_for("the next", lambda: log.checkpoint() > first)
    finally:
        done.set()
        writer.join()


def test_a_log_waits_for_a_small_spool_and_loses_nothing(follow, log, start_redis):
    redis = start_redis()
    redis.kill()
    log.grow(6000)
    daemon = follow("-o", redis.url(), "--spool-size", "1M")
    assert daemon.wait_for("a checkpoint", log.checkpoint) < log.lines
    redis.start()
    wait_for_last(daemon, redis, log)
    assert stop_in_balance(daemon)["alerts_dropped"] == 0
    assert numbers(redis.documents()) == log.all()


def test_a_dead_output_with_a_full_spool_holds_up_no_other(follow, log, start_redis):
    redis = start_redis()
    log.grow(6000)
    daemon = follow("-o", dead_url(), "-o", redis.url(), "--spool-size", "4M")
    daemon.wait_for("overflow", lambda: "the spool is full" in daemon.stderr)
    wait_for_last(daemon, redis, log)
    stats = stop_in_balance(daemon)
    assert numbers(redis.documents()) == log.all()
    news = [
        loss for losses in redis.documents().events().values("strayflow.losses") for loss in losses
    ]
    assert stats["alerts_dropped"] > 0 and any(n.startswith("alerts_dropped=") for n in news)


def test_a_corrected_output_gets_what_waited(follow, log, start_redis):
    spool_for(dead_url("typo"), follow, log, 50)
    redis = start_redis()
    daemon = follow("-o", redis.url())
    wait_for_last(daemon, redis, log)
    assert numbers(redis.documents()) == log.all()
    assert "gets the 50 records spooled for 'ecs redis://" in daemon.stderr


@pytest.mark.parametrize("other", ["standard output", "a file", "a format"])
def test_what_waits_for_an_output_that_is_gone_is_kept(other, follow, log, start_redis, scratch):
    redis = start_redis()
    redis.kill()
    spool_for(redis.url(), follow, log, 50)
    options = {"a file": ["-o", scratch / "trial"], "a format": ["-o", redis.url(), "-f", "cef"]}
    daemon = follow(*options.get(other, []))
    assert stop_in_balance(daemon)["spool_orphaned"] == 50
    assert f"keeps 50 records for 'ecs {redis.url()}'" in daemon.stderr
    redis.start()
    daemon = follow("-o", redis.url())
    wait_for_last(daemon, redis, log)
    assert numbers(redis.documents()) == log.all()


def test_wrong_usage(strayflow, follow, log, scratch):
    def refusal(*options, code=2):
        start = ["run", "--no-capture", "--follow", log.path, "--state-dir", scratch / "state"]
        return strayflow.run(*start, *log.options, *options, code=code).stderr

    url = dead_url()
    assert "given twice" in refusal("-o", url, "-o", url)
    assert "at least 2M" in refusal("-o", url, "-o", scratch / "a", "--spool-size", "1M")
    assert "from 1 to 1000" in refusal("--rotate-count", "0")
    follow("-o", url)
    assert "another daemon" in refusal("-o", url, code=1)


def test_files_rotate_by_size_and_count(follow, log, scratch):
    folder = scratch / "private"  # closed to a daemon that has dropped root
    folder.mkdir(mode=0o700)
    file = folder / "alerts.ndjson"
    log.grow(8000)
    daemon = follow("-o", file, "--rotate-size", "1M", "--rotate-count", "2")
    wait_for_checkpoint(daemon, log)
    daemon.wait_for("delivery", lambda: holds_last(file, log))
    daemon.stop()
    kept = sorted(folder.glob("alerts.*"), reverse=True)
    assert [path.name for path in kept] == ["alerts.ndjson.2", "alerts.ndjson.1", "alerts.ndjson"]
    assert all(2**20 - 4096 < path.stat().st_size <= 2**20 for path in kept[:2])
    found = numbers(json_lines("".join(path.read_text() for path in kept)))
    assert found[0] > 1 and found == log.all()[found[0] - 1 :]


def holds_last(file, log):
    try:
        return b'"record":%d' % log.lines in file.read_bytes()[-8192:]
    except FileNotFoundError:
        return False


def test_a_rotation_that_fails_loses_nothing(strayflow, log, scratch):
    file = scratch / "alerts.ndjson"
    (scratch / "alerts.ndjson.1").mkdir()
    log.grow(4000)
    options = ["-o", file, "--rotate-size", "1M", "--rotate-count", "1"]
    result = strayflow.run("replay", *log.options, *options, log.path)
    assert result.stderr.count("grows beyond --rotate-size") == 1
    assert numbers(json_lines(file.read_text())) == log.all()


def test_sighup_reopens_a_renamed_file(follow, log, scratch):
    file = scratch / "alerts.ndjson"
    log.grow(1)
    daemon = follow("-o", file)
    daemon.wait_for("delivery", lambda: holds_last(file, log))
    old = file.rename(scratch / "old")
    daemon.reload()
    daemon.wait_for("a new file", file.exists)
    log.grow(1)
    daemon.wait_for("delivery", lambda: holds_last(file, log))
    assert [numbers(json_lines(path.read_text())) for path in (old, file)] == [[1], [2]]


def test_a_heartbeat_comes_only_on_request_and_has_the_losses(follow, log):
    assert follow().stop() == []
    log.grow(2)
    with log.path.open("a") as out:
        out.write('{"K": ]}\n')
    daemon = follow("--heartbeat", "200ms")

    def beats():
        return [b for b in daemon.documents.events("health").values("strayflow.heartbeat") if b]

    daemon.wait_for("heartbeats", lambda: sum(beat["lost"] for beat in beats()) >= 2)
    last = beats()[-1]
    assert (last["interval_ms"], last["lost"]) == (200, 1) and last["uptime_ms"] > 0
    assert {"alerts=2", "records_unreadable=1", "outputs_down=0"} <= set(last["counters"])
    documents = daemon.stop()
    assert len(documents.alerts()) == 2
    assert len(set(documents.values("event.id"))) == len(documents)


def test_random_kills_lose_no_alert(follow, log, start_redis):
    """`make test-faults` runs it at full size."""
    kills, alerts, seed = (
        int(os.environ.get(f"FAULT_{name}", default))
        for name, default in (("KILLS", 8), ("ALERTS", 4000), ("SEED", 1))
    )
    chance = random.Random(seed)
    redis = start_redis("--appendonly", "yes", "--appendfsync", "always")
    daemon, victims, recoveries = follow("-o", redis.url()), [], 0
    for turn in range(1, kills + 1):
        if redis.process.returncode is not None and chance.random() < 0.6:
            redis.start()
        # Some kills come after a checkpoint, when only the spool has those alerts.
        if chance.random() < 0.3:
            wait_for_checkpoint(daemon, log)
        while log.lines < alerts * turn // kills:
            log.grow(min(chance.randint(1, 400), alerts * turn // kills - log.lines))
            time.sleep(chance.uniform(0, 0.03))
        if redis.process.returncode is None and chance.random() < 0.6:
            redis.kill()
            victims.append("Redis")
        else:
            daemon.kill()
            victims.append("sensor")
            daemon = follow("-o", redis.url())
            recoveries += "of an earlier run" in daemon.stderr
    if redis.process.returncode is not None:
        redis.start()
    wait_for_checkpoint(daemon, log)
    wait_for_last(daemon, redis, log)
    stop_in_balance(daemon)

    documents = redis.documents().alerts()
    assert first_arrivals(documents) == log.all() and log.lines == alerts
    pairs = {(field(d, "strayflow.record"), field(d, "event.id")) for d in documents}
    assert len(pairs) == len({identity for _, identity in pairs}) == alerts
    assert recoveries and set(victims) == {"Redis", "sensor"}
    print(
        f"seed {seed}: {victims.count('sensor')} kills of the sensor, {victims.count('Redis')} of "
        f"Redis; {recoveries} starts found a spool; all {alerts} alerts arrived in order, with "
        f"{len(documents) - alerts} repeats"
    )
