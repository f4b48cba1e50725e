"""The ways to a real Redis: TLS, logins, a Unix socket, Sentinel and Cluster."""

import contextlib
import json

import pytest

from support.fleet import Fleet, sighting
from support.product import Documents, wait_for
from support.redis_rigs import Cluster, ReplicaSet, command_anywhere, over_tls
from support.redis_server import free_port
from support.rsyslog import make_certificate
from support.samples import rule
from support.traffic import Capture


@pytest.fixture
def replay(strayflow, scratch):
    """replay(url, requests=N) sends one alert a request, each to a site of its own."""
    rules = strayflow.write("rule.yml", rule("request", "proxy", "cs-uri|startswith: /"))

    def run(url, requests=3, **keywords):
        capture = Capture()
        for n in range(requests):
            capture.http(("192.0.2.1", 80), f"/{n}", host=f"site{n}.example")
        path = capture.save(scratch / "in.pcapng")
        return strayflow.run("replay", "-r", rules, "-o", url, path, **keywords)

    return run


class Writer:
    """A daemon that makes one alert of each number that it is given."""

    def __init__(self, start_daemon, strayflow, url):
        self.log = strayflow.write("in.log", "")
        rules = strayflow.write("any.yml", rule("any", "app", "n|exists: true"))
        self.daemon = start_daemon(
            *("--no-capture", "--follow", self.log, "--logsource", "category=app"),
            *("-r", rules, "-o", url),
        )

    def send(self, numbers):
        with open(self.log, "a") as log:
            log.writelines(json.dumps({"n": n}) + "\n" for n in numbers)

    def wait_for(self, documents, numbers):
        self.daemon.wait_for("alerts", lambda: set(numbers) <= set(numbers_in(documents())))


def numbers_in(documents):
    return [document["strayflow"]["fields"]["n"] for document in documents]


def in_stream(entries):
    return Documents(json.loads(fields[1]) for _, fields in entries)


TRUST = "&ca=ca.pem&cert=client.pem&key=client.key"


@pytest.fixture
def certificates(scratch):
    for name, signer in [("ca", None), ("other", None), ("server", "ca"), ("client", "ca")]:
        make_certificate(scratch, name, signer)
    make_certificate(scratch, "stranger", "other")
    return scratch


@pytest.fixture
def secure(start_redis, scratch, certificates):
    """Its TLS port wants a client certificate. Its plain port shows a fall-back."""
    port = free_port()
    redis = start_redis(
        *("--tls-port", port, "--tls-ca-cert-file", scratch / "ca.pem"),
        *("--tls-cert-file", scratch / "server.pem", "--tls-key-file", scratch / "server.key"),
        password="other",
    )
    redis.command("ACL", "SETUSER", "al", "on", ">ses ame", "~alerts", "+rpush")
    (scratch / "password").write_text("ses ame\r\n")
    redis.tls_port = port
    redis.tls_url = f"rediss://al:@127.0.0.1:{port}?list=alerts&password_file={scratch}/password"
    return redis


def test_tls_with_a_client_certificate_and_an_acl_user(replay, secure):
    replay(secure.tls_url + "&ca=ca.pem&cert=client.pem&key=client.key", requests=1500)
    assert secure.documents().values("url.original") == [f"/{n}" for n in range(1500)]


def test_tls_fails_with_its_cause_and_never_falls_back(replay, secure):
    good = secure.tls_url + "&cert=client.pem&key=client.key"
    for url, why in [
        (good, "certificate is refused"),
        (good + "&ca=other.pem", "certificate is refused"),
        (good + "&ca=ca.pem&server_name=redis.example", "hostname mismatch"),
        (good + "&ca=ca.pem&server_name=127.0.0.2", "IP address mismatch"),
        (secure.tls_url + "&ca=ca.pem", "certificate required"),
        (secure.tls_url + "&ca=ca.pem&cert=stranger.pem&key=stranger.key", "unknown ca"),
        (secure.tls_url + "&cert=client.pem&key=server.key", "server.key: cannot use it"),
        (secure.tls_url + "&ca=absent.pem", "absent.pem: cannot use it"),
        (f"rediss://:other@127.0.0.1:{secure.port}?list=alerts", "TLS handshake failed"),
    ]:
        said = replay(url, code=1).stderr
        assert why in said and "ses ame" not in said
    assert not secure.documents()


def test_files_are_read_once_so_that_a_reconnect_needs_none(
    secure, start_daemon, strayflow, scratch
):
    url = secure.tls_url + "&ca=ca.pem&cert=client.pem&key=client.key"
    writer = Writer(start_daemon, strayflow, url)
    for name in ("ca.pem", "client.pem", "client.key", "password"):
        (scratch / name).unlink()
    for n in range(2):
        writer.send([n])
        writer.wait_for(secure.documents, [n])
        assert secure.command("CLIENT", "KILL", "USER", "al") == 1


def test_a_unix_socket_with_a_login_from_the_environment(replay, start_redis):
    redis = start_redis(password="other")
    redis.command("ACL", "SETUSER", "al", "on", ">sesame", "~*", "+rpush", "+select")
    url = f"redis+unix://{redis.socket}?db=3&user_env=WHO&password_env=WORD"
    replay(url, env={"WHO": "al", "WORD": "sesame"})
    assert "db3:keys=1" in redis.command("INFO", "keyspace")
    said = replay(url, env={"WHO": "al", "WORD": "sesame2"}, code=1).stderr
    assert "WRONGPASS" in said and "sesame" not in said
    assert "password_env= names is not set" in replay(url, env={"WHO": "al"}, code=2).stderr


def test_a_capped_stream_keeps_the_newest(replay, start_redis):
    redis = start_redis()
    replay(redis.url("stream=s&maxlen=100"), requests=1000)
    kept = in_stream(redis.command("XRANGE", "s", "-", "+")).values("url.original")
    assert 100 <= len(kept) <= 200
    assert kept == [f"/{n}" for n in range(1000 - len(kept), 1000)]


def test_the_first_server_that_answers_is_used(replay, start_redis):
    dead, redis = start_redis(), start_redis()
    dead.kill()
    replay(f"redis://127.0.0.1:{dead.port},127.0.0.1:{redis.port}?list=alerts")
    assert len(redis.documents()) == 3


def test_sentinel_leads_to_the_new_master_while_the_old_takes_writes(
    start_redis, start_daemon, strayflow, replay
):
    servers = ReplicaSet(start_redis)
    url = servers.url("list=alerts")
    assert "no master named 'none'" in replay(url.replace("=main", "=none"), code=1).stderr
    assert "sentinel_password_file" in replay(url.rpartition("&")[0], code=1).stderr
    writer = Writer(start_daemon, strayflow, url)
    writer.send(range(10))
    writer.wait_for(servers.master.documents, range(10))
    servers.fail_over()
    writer.send(range(10, 20))
    writer.wait_for(servers.replica.documents, range(20))
    assert numbers_in(servers.replica.documents()) == list(range(20))


def test_with_replicas_nothing_written_during_a_failover_is_lost(
    start_redis, start_daemon, strayflow
):
    servers = ReplicaSet(start_redis)
    writer = Writer(start_daemon, strayflow, servers.url("list=alerts&replicas=1"))
    writer.send(range(10))
    writer.wait_for(servers.replica.documents, range(10))
    servers.start_failover()
    # It cannot be asked: a promotion ends its clients' connections.
    log = servers.replica.folder / "log"
    wait_for("the promotion", lambda: "MASTER MODE enabled" in log.read_text())
    writer.send(range(10, 20))
    servers.wait_for_failover()
    servers.master.command("REPLICAOF", "127.0.0.1", servers.replica.port)
    writer.wait_for(servers.replica.documents, range(20))
    assert len(servers.replica.documents()) <= 30


def test_a_missing_replica_holds_a_batch_back_without_copies(replay, start_redis):
    redis = start_redis()
    assert "0 of 1 replicas" in replay(redis.url("list=alerts&replicas=1"), code=1).stderr
    assert len(redis.documents()) == 3


def test_shards_spread_over_a_cluster_in_order(replay, start_redis):
    nodes = Cluster(start_redis).nodes
    replay(nodes[0].url("stream=s&shards=8"), requests=2000)
    shards = [
        [int(t[1:]) for t in in_stream(entries).values("url.original")]
        for entries in (command_anywhere(nodes, "XRANGE", f"s:{{{i}}}", "-", "+") for i in range(8))
    ]
    assert sorted(n for shard in shards for n in shard) == list(range(2000))
    assert all(shard == sorted(shard) and len(shard) > 150 for shard in shards)
    assert all(node.command("DBSIZE") for node in nodes)
    # It learns where the slots are: only its first batch is redirected.
    moved = nodes[0].command("INFO", "errorstats").split("MOVED:count=")[1].split()[0]
    assert int(moved) < 600


def test_a_slot_that_migrates_is_followed(start_redis, start_daemon, strayflow):
    cluster = Cluster(start_redis)
    slot, old = cluster.slot("alerts"), cluster.first_owner("alerts")
    new, seed = (node for node in cluster.nodes if node is not old)
    writer = Writer(start_daemon, strayflow, seed.url())
    writer.send(range(10))
    writer.wait_for(old.documents, range(10))

    new_id = new.command("CLUSTER", "MYID")
    new.command("CLUSTER", "SETSLOT", slot, "IMPORTING", old.command("CLUSTER", "MYID"))
    old.command("CLUSTER", "SETSLOT", slot, "MIGRATING", new_id)
    old.command("MIGRATE", "127.0.0.1", new.port, "alerts", 0, 20000)
    writer.send(range(10, 20))
    wait_for("a write after ASK", lambda: "cmdstat_rpush" in new.command("INFO", "commandstats"))
    assert "errorstat_ASK" in old.command("INFO", "errorstats")

    for node in (new, old, seed):
        node.command("CLUSTER", "SETSLOT", slot, "NODE", new_id)
    writer.send(range(20, 30))
    writer.wait_for(new.documents, range(30))
    assert numbers_in(new.documents()) == list(range(30))
    warnings = [line for line in writer.daemon.stderr.splitlines() if "warning" in line]
    assert [line for line in warnings if "the record has no time" not in line] == []


def show_another_name(server, folder):
    """The authority that the client trusts has signed it, but for 127.0.0.2."""
    make_certificate(folder, "misnamed", "ca", address="127.0.0.2")
    server.command(
        *("CONFIG", "SET", "tls-cert-file", folder / "misnamed.pem"),
        *("tls-key-file", folder / "misnamed.key"),
    )


def test_tls_covers_a_sentinel_and_the_masters_that_it_names(
    start_redis, start_daemon, strayflow, replay, certificates
):
    servers = ReplicaSet(over_tls(start_redis, certificates))
    url = servers.url("list=alerts").replace("redis:", "rediss:") + TRUST
    said = replay(url.replace("=ca.pem", "=other.pem"), code=1).stderr
    assert "the Sentinel at" in said and "certificate is refused" in said
    writer = Writer(start_daemon, strayflow, url)
    writer.send(range(10))
    writer.wait_for(servers.master.documents, range(10))
    servers.fail_over()
    writer.send(range(10, 20))
    writer.wait_for(servers.replica.documents, range(20))

    show_another_name(servers.replica, certificates)
    said = replay(url, code=1).stderr
    assert "the master at" in said and "IP address mismatch" in said
    assert numbers_in(servers.replica.documents()) == list(range(20))


def test_a_cluster_over_tls_fails_over_and_each_node_is_verified(
    start_redis, start_daemon, strayflow, replay, certificates
):
    cluster = Cluster(over_tls(start_redis, certificates))
    old = cluster.first_owner("alerts")
    seed = next(node for node in cluster.nodes if node is not old)
    heir = cluster.add_replica(old)
    url = f"rediss://127.0.0.1:{old.port},127.0.0.1:{seed.port}?list=alerts" + TRUST
    writer = Writer(start_daemon, strayflow, url)
    writer.send(range(10))
    writer.wait_for(old.documents, range(10))
    offset = old.command("ROLE")[1]
    wait_for("the copy", lambda: heir.command("ROLE")[4] >= offset)
    old.kill()
    writer.send(range(10, 20))
    heir.command("CLUSTER", "FAILOVER", "TAKEOVER")
    writer.wait_for(heir.documents, range(20))
    assert numbers_in(heir.documents()) == list(range(20))

    show_another_name(heir, certificates)
    said = replay(url, code=1).stderr
    assert "the node at" in said and "IP address mismatch" in said
    assert len(heir.documents()) == 20


def test_a_worker_follows_a_cluster_node_to_its_replica(start_redis, start_daemon, scratch):
    cluster = Cluster(start_redis)
    old = cluster.first_owner("fleet:{0}")
    heir = cluster.add_replica(old)
    others = [node for node in cluster.nodes if node is not old]
    fleet = Fleet(cluster.nodes, start_daemon, scratch)
    hosts = f"127.0.0.1:{old.port},127.0.0.1:{others[0].port}"
    worker = fleet.start_worker(url=f"redis://{hosts}?stream=fleet&shards=4")
    fleet.add(0, sighting("a", "x.example"), sighting("b", "x.example"))
    fleet.wait_until_settled()
    offset = old.command("ROLE")[1]
    wait_for("the copy", lambda: heir.command("ROLE")[4] >= offset)
    with old.paused():
        heir.command("CLUSTER", "FAILOVER", "TAKEOVER")
        fleet.servers = [heir, *others]
        fleet.add(0, sighting("c", "x.example"))
        worker.wait_for("the alert", lambda: worker.documents)
        assert len(worker.stop()) == 1


@pytest.mark.parametrize("trouble", ["hangs", "replica", "cut off"])
def test_a_first_host_that_connects_but_cannot_serve_is_passed_over(
    start_redis, start_daemon, strayflow, trouble
):
    good = start_redis()
    options = {
        "replica": ["--replicaof", "127.0.0.1", good.port],
        "cut off": ["--cluster-enabled", "yes", "--cluster-port", free_port()],
    }
    bad = start_redis(*options.get(trouble, []))
    url = f"redis://127.0.0.1:{bad.port},127.0.0.1:{good.port}?list=alerts"
    with bad.paused() if trouble == "hangs" else contextlib.nullcontext():
        writer = Writer(start_daemon, strayflow, url)
        writer.send(range(10))
        writer.wait_for(good.documents, range(10))
