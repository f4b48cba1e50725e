"""`strayflow tail` on a real Redis."""

import json
import re
import subprocess
from datetime import UTC, datetime

import pytest

from support.feed import Reader, alert, numbers, publish
from support.product import TIMEOUT, environment
from support.samples import attack_capture


@pytest.fixture
def redis(start_redis):
    return start_redis()


@pytest.fixture
def follow(strayflow, keep, redis):
    return lambda *args: keep(Reader(strayflow, "tail", "-f", "ecs", *args)).wait_until_ready()


def shown(tail, last):
    tail.wait_for(f"alert {last}", lambda: last in numbers(tail.documents))
    return numbers(tail.documents)


@pytest.mark.parametrize("name", ["text", "ecs", "ocsf", "cef"])
def test_it_shows_what_the_sensor_would_have(strayflow, scratch, redis, name):
    capture = attack_capture().save(scratch / "in.pcapng")
    log = strayflow.write("in.json", '{"a": [1, "x"], "b": null, "c": true, "time": 1767323045}\n')
    strayflow.run("replay", "--events", "-o", redis.url(), capture, log)
    before = redis.documents()
    assert any("correlation" in document["strayflow"] for document in before)
    direct = strayflow.run("replay", "--events", "-f", name, capture, log).stdout
    seen = strayflow.run("tail", "-n", "all", "--no-follow", "-f", name, redis.url()).stdout
    # Each run hashes what it withholds with a key of its own.
    assert re.sub(r":\w+\]", "]", seen) == re.sub(r":\w+\]", "]", direct)
    assert redis.documents() == before


@pytest.mark.parametrize("structure", ["list", "stream"])
def test_the_last_entries(strayflow, redis, structure):
    publish(redis, structure, map(alert, range(1300)))
    url = redis.url(f"{structure}=alerts")
    for last, count in [(0, 0), (1, 1), (512, 512), (1100, 1100), (5000, 1300), ("all", 1300)]:
        result = strayflow.run("tail", "--no-follow", "-f", "ecs", "-n", last, url)
        assert numbers(result.documents) == list(range(1300 - count, 1300))


def test_filters_find_the_last_matches(strayflow, redis):
    now = {"@timestamp": datetime.now(UTC).isoformat()}
    agent = {"strayflow": {"level": "low", "agent": {"framework": "smolagents"}}}
    rare = [alert(0, "critical"), alert(1, host="DB-2"), alert(2, title="Leak of a key")]
    rare += [alert(3, tags=["a", "strayflow.leak"]), alert(4, **agent), alert(5, **now)]
    rare += [alert(6, process={"pid": 42})]
    publish(redis, "list", rare + [alert(n, "low") for n in range(7, 700)])
    for options, expected in [
        ("--min-level critical", [0]),
        ("--min-level high -n 2", [5, 6]),
        ("--host db-* --host none", [1]),
        ("--rule leak*", [2]),
        ("--tag *.leak", [3]),
        ("--agent smolagents", [4]),
        ("--since 1h", [5]),
        ("--where process.pid=42", [6]),
        ("--where strayflow.level=high --where host.name!=web-1", [1]),
        ("--host db-2 --rule leak*", []),
    ]:
        result = strayflow.run("tail", "--no-follow", "-f", "ecs", *options.split(), redis.url())
        assert numbers(result.documents) == expected, options
    assert "no match in the last 700 entries" in result.stderr
    settings = strayflow.write("c.yml", "tail_host: [db-2, x]\ntail_follow: false\n")
    assert "  host     DB-2\n" in strayflow.run("tail", "-c", settings, redis.url()).stdout


@pytest.mark.parametrize("name", ["text", "ecs"])
def test_text_stays_text(strayflow, redis, name):
    hostile = "\x1b]0;x\x07\n\u009b2J\u202e\0end"
    document = alert(0, title=hostile, host=hostile, log={"file": {"path": hostile}})
    raw = json.dumps(json.loads(document), ensure_ascii=False, indent=1)
    odd = alert(1, tags=7, rule=[], strayflow={"matches": [1], "fields": 2, "correlation": [[]]})
    publish(redis, "list", [document, raw, odd, hostile.encode() + b"\xff", "[" * 999, ""])
    text = strayflow.run("tail", "--no-follow", "-f", name, redis.url()).stdout
    assert text.replace("\n", "").isprintable()
    assert text.count("end") == 7
    assert "end\ufffd\\xff\n" in text


@pytest.mark.parametrize("how", ["list", "list --monitor", "stream", "channel"])
def test_it_follows_through_a_restart_of_redis(start_redis, follow, how):
    redis, (structure, *options) = start_redis("--appendonly", "yes"), how.split()
    tail = follow(*options, redis.url(f"{structure}=alerts"))
    publish(redis, structure, [alert(0, title='"\\ \xe9\n'), alert(1)])
    assert shown(tail, 1) == [0, 1]
    assert tail.documents[0]["rule"]["name"] == '"\\ \xe9\n'
    redis.kill()
    tail.wait_for("warning", lambda: "trying again" in tail.stderr)
    redis.start()
    if structure == "channel":
        tail.wait_for("subscription", lambda: "works again" in tail.stderr)
    publish(redis, structure, map(alert, range(2, 900)))
    assert shown(tail, 899) == list(range(900))


def test_it_does_not_monitor_the_server_unasked(redis, follow):
    tail = follow(redis.url())
    publish(redis, "list", [alert(0)])
    assert shown(tail, 0) == [0]
    assert "cmdstat_monitor" not in redis.command("INFO", "commandstats")
    assert "--monitor" in tail.stderr


def test_it_sees_what_another_client_pops_at_once(redis, follow):
    publish(redis, "list", map(alert, range(5)))
    tail = follow("--monitor", "-n", 2, redis.url())
    script = "redis.call('RPUSH', KEYS[1], ARGV[1]) redis.call('DEL', KEYS[1])"
    redis.command("RPUSH", "other", alert(999))
    redis.command("EVAL", "redis.call('SELECT', 1) " + script, 1, "alerts", alert(998))
    for number in [5, 5, *range(6, 200)]:
        redis.command("EVAL", script, 1, "alerts", alert(number))
    assert shown(tail, 199) == [3, 4, 5, *range(5, 200)]


def test_polling_keeps_its_place_in_a_list_that_shifts(redis, follow):
    reader = "ACL SETUSER reader on >pw ~alerts +@read +ping"
    redis.command(*reader.split())
    publish(redis, "list", map(alert, range(2000)))
    tail = follow("--monitor", "-n", 1, redis.url().replace("//", "//reader:pw@"))
    assert "polling" in tail.stderr
    end = 2000
    for pushed, popped in [(1, 1), (700, 1500), (3, 0), (900, 1203), (2, 900), (600, 2)]:
        script = (
            "redis.call('RPUSH', KEYS[1], unpack(ARGV, 2)) redis.call('LPOP', KEYS[1], ARGV[1])"
        )
        redis.command("EVAL", script, 1, "alerts", popped, *map(alert, range(end, end + pushed)))
        end += pushed
        assert shown(tail, end - 1) == list(range(1999, end))
    publish(redis, "list", [alert(end - 1), alert(end)])
    assert shown(tail, end)[-3:] == [end - 1, end - 1, end]


def test_shards_are_merged_by_time(strayflow, redis):
    url = redis.url("stream=alerts&shards=3")
    for n in range(6):
        time = {"@timestamp": f"2099-01-01T00:00:0{n}Z"}
        publish(redis, "stream", [alert(n, **time)], key=f"alerts:{{{n % 3}}}")
    result = strayflow.run("tail", "--no-follow", "-f", "ecs", "-n", 4, url)
    assert numbers(result.documents) == [2, 3, 4, 5]


def test_it_ends_when_its_reader_leaves(strayflow, redis):
    publish(redis, "list", [alert(0)])
    command = [strayflow.binary, "tail", redis.url()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment()) as tail:
        try:
            assert b"HIGH" in tail.stdout.readline()
            tail.stdout.close()
            assert tail.wait(TIMEOUT) == 0
        finally:
            tail.kill()


def test_mistakes(strayflow, start_redis):
    redis = start_redis(password="right-one")
    redis.command("SET", "alerts", "x")
    for options, code, why in [
        ([redis.url()], 1, "?stream=KEY"),
        ([redis.url().replace("right-one", "wrong-one")], 1, "password"),
        (["-n", "few", redis.url()], 2, "--last"),
        (["--where", "pid", redis.url()], 2, "FIELD=PATTERN"),
        (["--no-follow", redis.url("channel=c")], 2, "only be followed"),
        (["alerts.ndjson"], 2, "redis://"),
    ]:
        stderr = strayflow.run("tail", *options, code=code).stderr
        assert why in stderr and "-one" not in stderr
    redis.kill()
    assert "refused" in strayflow.run("tail", redis.url(), code=1).stderr
