"""Real servers on loopback that work together: a Cluster, and a master with its Sentinel."""

import tempfile
from pathlib import Path

from support.product import wait_for
from support.redis_server import RedisError, free_port

SLOTS = 16384


def command_anywhere(servers, *words):
    """Gives the command to the one of the servers that has its key."""
    for server in servers[:-1]:
        try:
            return server.command(*words)
        except RedisError as refusal:
            if not str(refusal).startswith("MOVED"):
                raise
    return servers[-1].command(*words)


def over_tls(start_redis, folder, name="server"):
    """A start_redis whose servers have only a TLS port, with NAME.pem and ca.pem of the folder."""

    def start(*options, **keywords):
        port = free_port()
        own = ["--port", 0, "--tls-port", port, "--tls-ca-cert-file", folder / "ca.pem"]
        own += ["--tls-cert-file", folder / f"{name}.pem", "--tls-key-file", folder / f"{name}.key"]
        own += ["--tls-replication", "yes", "--tls-cluster", "yes"]
        return start_redis(*own, *options, port=port, **keywords)

    return start


class Cluster:
    """Three masters, each with a third of the slots."""

    def __init__(self, start_redis, *options):
        self.nodes = []
        self._start = lambda bus: start_redis(
            "--cluster-enabled", "yes", "--cluster-port", bus, *options
        )
        for n in range(3):
            bus = free_port()
            node = self._start(bus)
            first, end = n * SLOTS // 3, (n + 1) * SLOTS // 3
            node.command("CLUSTER", "ADDSLOTSRANGE", first, end - 1)
            node.command("CLUSTER", "SET-CONFIG-EPOCH", n + 1)
            for other in self.nodes:
                other.command("CLUSTER", "MEET", "127.0.0.1", node.port, bus)
            self.nodes.append(node)
        wait_for(
            "the cluster",
            lambda: all("cluster_state:ok" in n.command("CLUSTER", "INFO") for n in self.nodes),
        )

    def add_replica(self, master):
        bus = free_port()
        replica, name = self._start(bus), master.command("CLUSTER", "MYID")
        for node in self.nodes:
            node.command("CLUSTER", "MEET", "127.0.0.1", replica.port, bus)
        wait_for("the introduction", lambda: name in replica.command("CLUSTER", "NODES"))
        master.command("CONFIG", "SET", "repl-diskless-sync-delay", 0)
        replica.command("CLUSTER", "REPLICATE", name)
        wait_for("the replica", lambda: replica.command("ROLE")[3] == "connected")
        # A greeting carries the new role at once, where gossip would take seconds.
        for node in self.nodes:
            bus = node.command("CONFIG", "GET", "cluster-port")[1]
            replica.command("CLUSTER", "MEET", "127.0.0.1", node.port, bus)
        wait_for(
            "all to know the replica",
            lambda: all(node.command("CLUSTER", "REPLICAS", name) for node in self.nodes),
        )
        wait_for("its view", lambda: "cluster_state:ok" in replica.command("CLUSTER", "INFO"))
        return replica

    def slot(self, key):
        return self.nodes[0].command("CLUSTER", "KEYSLOT", key)

    def first_owner(self, key):
        return self.nodes[sum(self.slot(key) >= n * SLOTS // 3 for n in (1, 2))]


class ReplicaSet:
    """A master named "main", its replica, and one Sentinel with a password of its own."""

    def __init__(self, start_redis):
        options = ["--masterauth", "data-secret", "--repl-diskless-sync-delay", 0]
        self.master = start_redis(*options, password="data-secret")
        self.replica = start_redis(
            *options, "--replicaof", "127.0.0.1", self.master.port, password="data-secret"
        )
        self.wait_for_replica()
        file = Path(tempfile.mkdtemp(dir=self.master.folder)) / "sentinel.conf"
        file.write_text(
            f"sentinel monitor main 127.0.0.1 {self.master.port} 1\n"
            "sentinel auth-pass main data-secret\n"
        )
        self.sentinel = start_redis(sentinel_file=file, password="watch-secret")

    def url(self, query):
        return (
            f"redis://:data-secret@127.0.0.1:{self.sentinel.port}?{query}"
            "&sentinel=main&sentinel_password=watch-secret"
        )

    def wait_for_replica(self):
        def in_step():
            offset = self.master.command("ROLE")[1]
            role = self.replica.command("ROLE")
            return role[3] == "connected" and role[4] >= offset

        wait_for("the replica", in_step)

    def start_failover(self):
        def started():
            try:
                return self.sentinel.command("SENTINEL", "FAILOVER", "main")
            except RedisError as refusal:
                assert "NOGOODSLAVE" in str(refusal)
                return False

        wait_for("Sentinel to know the replica", started)

    def wait_for_failover(self):
        def named():
            return self.sentinel.command("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main")[1]

        wait_for("the failover", lambda: int(named()) == self.replica.port)

    def fail_over(self):
        """The old master stays up, and goes on taking writes."""
        self.wait_for_replica()
        self.start_failover()
        self.wait_for_failover()
