"""Sensors that publish to sharded streams, and the workers that share them."""

import ctypes
import json
import random
import re
import signal
import socket
import time

import pytest

from support.fleet import COLLECTOR, Fleet, sighting
from support.product import ROOT, wait_for
from support.redis_rigs import Cluster, ReplicaSet
from support.samples import AGENT, HEX_TARGET, rule
from support.traffic import Capture

CLONE_NEWUTS = 0x04000000


@pytest.fixture
def fleet(start_redis, start_daemon, scratch):
    return Fleet([start_redis()], start_daemon, scratch)


def hosts_of(alert):
    return [event["host"]["name"] for event in alert["strayflow"]["correlation"]["events"]]


def test_sensors_shard_by_site_and_a_worker_finds_their_collector(fleet, strayflow, scratch):
    capture = Capture()
    for n, host in enumerate(["a.Collector.example", "collector.example", "b.collector.example"]):
        capture.http((f"203.0.113.{n + 1}", 80), HEX_TARGET, AGENT, host=host)
    for n in range(20):
        capture.http(("203.0.113.9", 80), HEX_TARGET, AGENT, host=f"site{n}.co.uk")
    strayflow.run("replay", "-o", fleet.url(), capture.save(scratch / "in.pcapng"))
    shards = [[json.loads(e[1][1]) for e in fleet.entries(i)] for i in range(fleet.shards)]
    assert all(shards)
    ours = [[d for d in s if "collector" in d["url"]["domain"].lower()] for s in shards]
    assert sorted(map(len, ours)) == [0, 0, 0, 3]

    # A replay names no host, so the same documents come again as from three.
    shard = [bool(documents) for documents in ours].index(True)
    for n, document in enumerate(ours[shard]):
        document["host"] = {"name": f"web-{n}"}
        document["event"]["id"] += "-live"
        fleet.add(shard, document)
    worker = fleet.start_worker()
    fleet.wait_until_settled()
    [alert] = worker.stop()
    assert alert["rule"]["name"] == COLLECTOR
    assert hosts_of(alert) == ["web-0", "web-1", "web-2"]
    assert alert["host"]["name"] == "web-2"
    assert alert["strayflow"]["correlation"]["group"] == [
        {"field": "DestinationSite", "value": "collector.example"}
    ]
    assert worker.stats["fleet_entries"] == 26
    assert fleet.owners() == [None] * 4


def test_three_running_sensors_reach_a_worker(fleet, start_daemon, strayflow, scratch):
    line = f'192.0.2.1 - - [10/Mar/2026:10:00:00 +0000] "GET {HEX_TARGET} HTTP/1.1" 200 2\n'
    log = strayflow.write("proxy.log", "")
    worker = fleet.start_worker()
    for host in "abc":

        def rename(host=host):
            assert ctypes.CDLL(None).unshare(CLONE_NEWUTS) == 0
            socket.sethostname(host)

        options = ("--no-capture", "--follow", log, "--state-dir", scratch / host)
        start_daemon(*options, "-o", fleet.url() + "&maxlen=1000", preexec_fn=rename)
    log.write_text(line.replace("GET ", "GET http://x.collector.example"))
    worker.wait_for("the alert", lambda: worker.documents)
    assert [sorted(hosts_of(alert)) for alert in worker.stop()] == [list("abc")]


def test_the_documented_acl_is_enough_and_text_names_each_host(fleet, scratch):
    [acl] = re.findall("ACL is `(.*)`", (ROOT / "docs/operate/fleet.md").read_text())
    fleet.command("ACL", "SETUSER", "w", "on", ">pw", *acl.replace("KEY", "fleet").split())
    fleet.add(0, *(sighting(host, "x.example") for host in "abc"))
    worker = fleet.start_worker(
        "-f", "text", "-o", scratch / "text", url=fleet.url() + "&user=w&password=pw"
    )
    fleet.wait_until_settled()
    worker.stop()
    assert re.findall(r"\d  (\w): \S", (scratch / "text").read_text()) == list("abc")
    assert fleet.command("ACL", "LOG") == []


def test_workers_share_the_shards_and_hand_them_on(fleet):
    workers = [fleet.start_worker() for _ in range(3)]
    wait_for("a fair share", lambda: fleet.shares() == [1, 1, 2])
    for shard in range(4):
        fleet.add(shard, sighting("a", f"s{shard}.example"), sighting("b", f"s{shard}.example"))
    fleet.wait_until_settled()
    assert not workers[0].stop() and not workers[1].stop()
    for shard in range(4):
        fleet.add(shard, sighting("c", f"s{shard}.example"))
    fleet.wait_until_settled()
    assert [hosts_of(alert) for alert in workers[2].stop()] == [["a", "b", "c"]] * 4


def test_the_next_owner_leaves_out_what_a_firing_has_spent(fleet):
    """The window starts after a, so a plain second reading would fire at d and miss f."""
    now = int(time.time() * 1000)
    for host, minutes in zip("abcde", (20, 10, 9, 2, 1), strict=True):
        at = now - minutes * 60_000
        fleet.add(0, sighting(host, "x.example", at), at=at)
    first = fleet.start_worker(lease="1s")
    fleet.wait_until_settled()
    first.kill()
    fleet.add(0, sighting("f", "x.example"))
    second = fleet.start_worker()
    fleet.wait_until_settled()
    assert [hosts_of(alert) for alert in first.documents] == [["a", "b", "c"]]
    assert [hosts_of(alert) for alert in second.stop()] == [["d", "e", "f"]]
    assert second.stats["fleet_recalled"] == 4


@pytest.mark.parametrize("heads", [["title: same"] * 2, [f"title: {t}\nid: copied" for t in "ab"]])
def test_a_firing_spends_nothing_of_a_copied_rule(fleet, strayflow, heads):
    detection = rule("seen", "x", "cs-host: x.example", product="strayflow")
    texts = [detection.replace("category: x", "service: fleet") + "name: seen"]
    texts += [
        f"{head}\ncorrelation: {{type: event_count, rules: [seen], timespan: 10m,"
        f" group-by: [DestinationSite], condition: {{gte: {least}}}}}"
        for head, least in zip(heads, (2, 3), strict=True)
    ]
    rules = strayflow.write("own.yml", "\n---\n".join(texts))
    for hosts, want in [("ab", ["a", "b"]), ("c", ["a", "b", "c"])]:
        fleet.add(0, *(sighting(host, "x.example") for host in hosts))
        worker = fleet.start_worker("-r", rules)
        fleet.wait_until_settled()
        assert [hosts_of(alert) for alert in worker.stop()] == [want]


def test_the_collector_needs_three_hosts_and_a_worker(fleet, strayflow):
    fleet.add(0, *(sighting(host, "x.example") for host in "aaaaabbbbb"))
    worker = fleet.start_worker()
    fleet.wait_until_settled()
    assert not worker.stop()
    lines = (json.dumps(sighting(host, "x.example")) + "\n" for host in "abc")
    log = strayflow.write("alerts.json", "".join(lines))
    for options in ([], ["--any-product"]):
        assert COLLECTOR not in strayflow.run("replay", *options, log).stdout


def test_an_entry_is_not_acknowledged_before_its_alert_is_safe(fleet, keep):
    fleet.add(0, *(sighting(h, f"s{n}.example") for n in range(60) for h in "abc"))
    unread = keep(fleet.unread_pipe())
    stuck = fleet.start_worker(preexec_fn=unread.become_stdout, lease="2s")
    stuck.wait_for("delivery", lambda: fleet.group(0).get("pending") == 180)
    # Later entries show that it went on taking turns, in which it could have acknowledged.
    for n in range(3):
        fleet.add(0, sighting("a", f"late{n}.example"))
        stuck.wait_for("a turn", lambda n=n: fleet.group(0)["pending"] == 181 + n)
    stuck.kill()
    heir = fleet.start_worker()
    fleet.wait_until_settled()
    ids = heir.stop().values("event.id")
    assert len(set(ids)) == len(ids) == 60
    assert json.loads(unread.first_line())["event"]["id"] == ids[0]


def test_a_paused_worker_cannot_take_entries_from_its_successor(fleet):
    paused = fleet.start_worker(lease="1s")
    fleet.add(0, sighting("a", "x.example"))
    fleet.wait_until_settled()
    wait_for("all shards", lambda: fleet.shares() == [4])
    before = fleet.owners()[0]
    paused.process.send_signal(signal.SIGSTOP)
    try:
        heir = fleet.start_worker()
        wait_for("the takeover", lambda: fleet.shares() == [4] and before not in fleet.owners())
        fleet.add(0, sighting("b", "x.example"))
    finally:
        paused.process.send_signal(signal.SIGCONT)
    wait_for("a fair share", lambda: fleet.shares() == [2, 2])
    fleet.add(0, sighting("c", "x.example"))
    fleet.wait_until_settled()
    assert [hosts_of(alert) for alert in [*paused.stop(), *heir.stop()]] == [["a", "b", "c"]]
    assert paused.stats["fleet_leases_lost"] >= 4


def test_kills_and_reloads_change_no_alert(start_redis, start_daemon, scratch):
    redis = start_redis("--appendonly", "yes", "--appendfsync", "always")
    fleet = Fleet([redis], start_daemon, scratch)
    chance = random.Random(7)
    workers = [fleet.start_worker(lease="1s") for _ in range(2)]
    gone, seen, want = [], {}, []
    for turn in range(8):
        for shard in range(4):
            batch = []
            for _ in range(100):
                site, host = f"s{shard}-{chance.randrange(30)}.example", f"h{len(want)}"
                host += f"-{chance.random()}"
                batch.append(sighting(host, site))
                seen.setdefault(site, []).append(host)
                if len(seen[site]) == 3:
                    want.append(seen.pop(site))
            fleet.add(shard, *batch)
        if turn % 2:
            fleet.wait_until_settled()
        if turn == 3:
            redis.kill()
            redis.start()
        workers[0].reload()
        gone.append(workers.pop(chance.randrange(2)))
        gone[-1].kill()
        workers.append(fleet.start_worker(lease="1s"))
    fleet.wait_until_settled()
    alerts = [a for w in gone for a in w.documents] + [a for w in workers for a in w.stop()]
    by_id = {alert["event"]["id"]: sorted(hosts_of(alert)) for alert in alerts}
    assert sorted(by_id.values()) == sorted(map(sorted, want))


def test_wrong_clocks_repeats_and_junk_are_counted_and_hide_nothing(fleet):
    now = int(time.time() * 1000)
    twice = sighting("a", "x.example", now - 86_400_000)
    fleet.add(0, twice, twice, sighting("z", "y.example", now + 86_400_000), {"no": "ecs"}, [1])
    fleet.command("XADD", "fleet:{0}", "*", "event", "{")
    fleet.command("XADD", "fleet:{0}", "*", "other", "field")
    fleet.add(0, sighting("b", "x.example"), sighting("c", "x.example"))
    fleet.add(4, sighting("a", "x.example"))
    worker = fleet.start_worker()
    fleet.wait_until_settled()
    assert [hosts_of(a) for a in worker.stop().alerts("strayflow.exfiltration")] == [list("abc")]
    counts = [worker.stats[f"fleet_{name}"] for name in ("duplicates", "retimed", "unreadable")]
    assert counts == [1, 2, 4]
    assert worker.stderr.count("is skipped") == 1
    assert "the same shards=" in worker.stderr


def test_a_stream_that_was_trimmed_unread_is_a_counted_loss(fleet):
    fleet.add(0, sighting("a", "x.example"))
    worker = fleet.start_worker()
    fleet.wait_until_settled()
    worker.stop()
    assert worker.stats["fleet_gaps"] == 0
    fleet.add(0, sighting("b", "x.example"), sighting("c", "x.example"))
    fleet.command("XTRIM", "fleet:{0}", "MAXLEN", 1)
    worker = fleet.start_worker()
    fleet.wait_until_settled()
    worker.stop()
    assert worker.stats["fleet_gaps"] == 1


def test_own_rules_see_entries_and_a_split_group_is_warned_of(fleet, strayflow):
    detection = rule("seen", "x", "cs-host: x.example", product="strayflow")
    detection = detection.replace("category: x", "service: fleet") + "name: seen"
    correlation = (
        "title: split\ncorrelation: {type: event_count, rules: [seen], group-by: [host.name],"
        " timespan: 1m, generate: true, condition: {gte: 2}}\n"
    )
    rules = strayflow.write("own.yml", f"{detection}\n---\n{correlation}")
    # It writes to the streams that it reads, and must not feed on that.
    worker = fleet.start_worker("-r", rules, "-o", "-", "-o", fleet.url())
    fleet.add(1, *(sighting("a", site) for site in ("x.example", "y.example", "x.example")))
    wait_for("its own alerts", lambda: sum(len(fleet.entries(i)) for i in range(4)) >= 6)
    fleet.wait_until_settled()
    assert worker.stop().values("rule.name") == ["seen", "seen", "split"]
    assert "'split' does not group by DestinationSite" in worker.stderr


def test_a_worker_follows_a_cluster(start_redis, start_daemon, scratch):
    fleet = Fleet(Cluster(start_redis).nodes, start_daemon, scratch)
    worker = fleet.start_worker()
    for shard in range(4):
        fleet.add(shard, *(sighting(host, f"s{shard}.example") for host in "abc"))
    fleet.wait_until_settled()
    assert len(worker.stop()) == 4
    assert all(node.command("DBSIZE") for node in fleet.servers)


def test_a_worker_follows_a_failover(start_redis, start_daemon, scratch):
    servers = ReplicaSet(start_redis)
    fleet = Fleet([servers.master], start_daemon, scratch)
    worker = fleet.start_worker(url=servers.url("stream=fleet&shards=4"))
    fleet.add(0, sighting("a", "x.example"), sighting("b", "x.example"))
    fleet.wait_until_settled()
    servers.fail_over()
    fleet.servers = [servers.replica]
    fleet.add(0, sighting("c", "x.example"))
    fleet.wait_until_settled()
    assert [hosts_of(alert) for alert in worker.stop()] == [["a", "b", "c"]]


@pytest.mark.parametrize(
    ("query", "why"),
    [
        ("list=a", "follows streams"),
        ("stream=a&shards=2", "group=NAME"),
        ("stream=a&group=g&maxlen=5", "for the sensors"),
        ("stream=a&group=g&lease=1ms", "from 1s to 1h"),
    ],
)
def test_a_wrong_url_is_wrong_usage(strayflow, scratch, query, why):
    url = f"redis+unix://:sesame@{scratch}/none?{query}"
    said = strayflow.run("run", "--no-capture", "--follow", url, code=2).stderr
    assert why in said and "sesame" not in said
