"""`tail` and `forward` over TLS, on a Cluster, and through a Sentinel's failover."""

import pytest

from support.feed import Reader, alert, numbers, publish, unacknowledged
from support.redis_rigs import Cluster, ReplicaSet
from support.redis_server import free_port
from support.rsyslog import make_certificate


@pytest.fixture
def start(strayflow, keep):
    return lambda *args: keep(Reader(strayflow, *args)).wait_until_ready()


@pytest.mark.parametrize("structure", ["list", "stream"])
def test_tls(strayflow, scratch, start_redis, start, structure):
    for name, signer in [("ca", None), ("server", "ca"), ("client", "ca")]:
        make_certificate(scratch, name, signer)
    port = free_port()
    redis = start_redis(
        *("--tls-port", port, "--tls-ca-cert-file", scratch / "ca.pem"),
        *("--tls-cert-file", scratch / "server.pem", "--tls-key-file", scratch / "server.key"),
        password="sesame",
    )
    unverified = f"rediss://:sesame@127.0.0.1:{port}?{structure}=alerts"
    url = unverified + "&ca=ca.pem&cert=client.pem&key=client.key"
    for command in [["tail"], ["forward", "-o", "-"]]:
        said = strayflow.run(*command, unverified, code=1).stderr
        assert "certificate is refused" in said and "sesame" not in said
    tail = start("tail", "--monitor", "-f", "ecs", url)
    forward = start("forward", "-o", "-", url)
    publish(redis, structure, map(alert, range(1200)))
    for reader in [tail, forward]:
        reader.wait_for("alerts", lambda reader=reader: len(reader.documents) >= 1200)
        assert numbers(reader.stop()) == list(range(1200))
        assert "sesame" not in reader.stderr


def test_a_cluster_by_a_node_that_lacks_the_key(strayflow, start_redis, start):
    cluster = Cluster(start_redis)
    for structure in ["list", "stream"]:
        owner = cluster.first_owner(structure)
        url = next(n for n in cluster.nodes if n is not owner).url(f"{structure}={structure}")
        tail = start("tail", "--monitor", "-f", "ecs", url)
        publish(owner, structure, [alert(0), alert(1)], key=structure)
        tail.wait_for("alerts", lambda tail=tail: len(tail.documents) == 2)
        assert numbers(tail.stop()) == [0, 1]
        publish(owner, structure, [""], key=structure)
        assert numbers(strayflow.run("forward", "--drain", "-o", "-", url).documents) == [0, 1]
        assert owner.command("LLEN", f"{{{structure}}}:dead") == 1


def test_a_failover(start_redis, start):
    servers = ReplicaSet(start_redis)
    tail = start("tail", "-f", "ecs", servers.url("list=watched"))
    forward = start("forward", "-o", "-", servers.url("stream=alerts"))
    for number, master in enumerate([servers.master, servers.replica]):
        if number:
            servers.fail_over()
        publish(master, "list", [alert(number)], key="watched")
        publish(master, "stream", [alert(number)])
        tail.wait_for("the alert", lambda n=number: n in numbers(tail.documents))
        forward.wait_for("the end", lambda m=master: unacknowledged(m, "stream") == 0)
    assert numbers(tail.stop()) == numbers(forward.stop()) == [0, 1]
