"""Containers by name, and whose they are. The engines' files are in a private /run and /var."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import threading

import pytest

from support.product import TIMEOUT, field
from support.sandbox import LIBC

CLONE_NEWNS = 0x20000
PORT = 7000
CONNECT = f"""
import socket
socket.create_connection(("127.0.0.1", {PORT})).send(b"GET / HTTP/1.0\\r\\n\\r\\n")
"""
IN_SHOP = """
title: In the shop
logsource: {category: proxy}
detection: {pod: {PodNamespace: shop}, condition: pod}
"""
NAMES = "container.name container.image.name orchestrator.resource.name orchestrator.namespace"
IN_POD = ("app", "example/app:1", "web-0", "shop")
CONTAINERD = "run/containerd/io.containerd.runtime.v2.task/k8s.io"
STORAGE = "containers/storage/overlay-containers"


def annotated(prefix, keys, **more):
    return {
        "annotations": {prefix + k: v for k, v in zip(keys.split(), IN_POD, strict=True)} | more
    }


CRI = annotated("io.kubernetes.cri.", "container-name image-name sandbox-name sandbox-namespace")
CRIO = annotated("io.kubernetes.", "container.name cri-o.ImageName pod.name pod.namespace")
DOCKER = {"Name": "/box", "Config": {"Image": "a:1", "Labels": {"io.kubernetes.pod.name": "no"}}}


class Host:
    def __init__(self, sandbox, start_daemon, keep):
        self.sandbox, self._start_daemon = sandbox, start_daemon
        self.root = sandbox.scratch / "host"
        for folder in "run", "var/lib", "var/log":
            (self.root / folder).mkdir(parents=True)
        with sandbox.network():
            keep(socket.create_server(("127.0.0.1", PORT)))

    def write(self, name, content):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(json.dumps(content))
        return self.root / name

    def private_folders(self):
        assert LIBC.unshare(CLONE_NEWNS) == 0
        subprocess.run(["mount", "--make-rprivate", "/"], check=True)
        for folder in "run", "var/lib", "var/log":
            subprocess.run(["mount", "-n", "--bind", self.root / folder, f"/{folder}"], check=True)

    def watch(self, *options):
        self.daemon = self._start_daemon(
            "--events", *options, sandbox=self.sandbox, preexec_fn=self.private_folders
        )

    def run_in(self, cgroup, source=CONNECT):
        """Returns the event of the process's request."""
        folder = self.sandbox.cgroup / cgroup
        folder.mkdir(parents=True, exist_ok=True)
        join = ["sh", "-c", 'echo $$ > "$0" && exec "$@"', folder / "cgroup.procs"]
        return self.request(
            "process.pid", self.sandbox.run(*join, sys.executable, "-c", source).pid
        )

    def request(self, path, value):
        documents = lambda: self.daemon.documents.events("http").where(path, value)  # noqa: E731
        return self.daemon.wait_for(f"a request with {path} {value}", documents)[0]


@pytest.fixture
def host(sandbox, start_daemon, keep):
    return Host(sandbox, start_daemon, keep)


def names(event):
    return tuple(field(event, path) for path in NAMES.split())


def test_each_engine_names_its_containers(host, strayflow, scratch):
    docker, cri, crio, podman, kubelet, writable, pipe, forged = (
        secrets.token_hex(32) for _ in range(8)
    )
    host.write(f"var/lib/docker/containers/{docker}/config.v2.json", DOCKER)
    host.write(f"{CONTAINERD}/{cri}/config.json", CRI)
    managed = {"annotations": CRIO["annotations"] | {"io.container.manager": "cri-o"}}
    host.write(f"run/{STORAGE}/{crio}/userdata/config.json", managed)
    host.write(f"run/{STORAGE}/{podman}/userdata/config.json", CRIO)
    row = {"id": podman, "names": ["pet"], "metadata": json.dumps({"image-name": "b:2"})}
    host.write(f"var/lib/{STORAGE}/containers.json", [{"id": docker[::-1], "names": ["no"]}, row])
    host.write(f"var/log/containers/web-0_shop_my-app-{kubelet}.log", "")
    host.write(f"{CONTAINERD}/{writable}/config.json", CRI).chmod(0o666)
    (host.root / CONTAINERD / pipe).mkdir()
    os.mkfifo(host.root / CONTAINERD / pipe / "config.json")
    expected = {
        f"docker-{docker}.scope": ("box", "a:1", None, None),
        f"docker-{docker}.scope/{cri}": ("box", "a:1", None, None),
        cri: IN_POD,
        f"crio-{crio}.scope": IN_POD,
        f"libpod-{podman}.scope": ("pet", "b:2", None, None),
        kubelet: ("my-app", None, "web-0", "shop"),
        **dict.fromkeys((writable, pipe, forged), (None,) * 4),
    }
    host.watch("--record", scratch / "recorded.pcapng")
    assert {cgroup: names(host.run_in(cgroup)) for cgroup in expected} == expected
    host.daemon.stop()
    assert host.daemon.stats["container_lookups_missed"] == 3

    replayed = strayflow.replay("--events", scratch / "recorded.pcapng").events("http")
    assert [names(e) for e in replayed] == list(expected.values())
    rule = strayflow.write("rule.yml", IN_SHOP)
    for encoding in "text", "ocsf", "cef":
        text = strayflow.run(
            "replay", "-r", rule, "-f", encoding, scratch / "recorded.pcapng"
        ).stdout
        assert all(name in text for name in IN_POD), encoding


def test_the_inventory_names_the_container(host, strayflow, scratch):
    id = secrets.token_hex(32)
    host.write(f"{CONTAINERD}/{id}/config.json", CRI)
    (host.sandbox.cgroup / id).mkdir()
    agent = host.sandbox.start("sh", "-c", "echo; read line")
    agent.stdout.readline()
    (host.sandbox.cgroup / id / "cgroup.procs").write_text(str(agent.pid))
    rules = strayflow.write(
        "a.yml", f"strayflow_knowledge: 1\nagents: [{{name: a, container: {id}}}]"
    )
    options = ("--cgroup", host.sandbox.cgroup, "--state-dir", scratch, "--add-rules", rules)
    table = subprocess.check_output(
        [strayflow.binary, "agents", *options], preexec_fn=host.private_folders, text=True
    )
    _, row, *details = (line.split() for line in table.splitlines())
    assert row[5] == "app"
    assert details[2:6] == [
        ["container", id[:12]],
        ["image", "example/app:1"],
        ["pod", "web-0"],
        ["namespace", "shop"],
    ]


def answer(server, count):
    """As an engine that refuses each request whose query says so."""
    server.settimeout(TIMEOUT)
    for _ in range(count):
        with server.accept()[0] as client:
            status = b"403 Forbidden" if b"?refused" in client.recv(4096) else b"200 OK"
            client.sendall(b"HTTP/1.1 %s\r\nContent-Length: 0\r\n\r\n" % status)


def ask_engine(host, keep, *paths):
    """An agent posts to a stand-in for the engine's socket. Returns the agent's id."""
    server = keep(
        socket.create_server(str(host.sandbox.scratch / "docker.sock"), family=socket.AF_UNIX)
    )
    (host.sandbox.scratch / "smolagents").mkdir()
    (host.sandbox.scratch / "smolagents/__init__.py").touch()
    source = f"""
        import smolagents, socket
        for path in {(*paths, "/_ping")}:
            engine = socket.socket(socket.AF_UNIX)
            engine.connect({server.getsockname()!r})
            engine.send(f"POST {{path}} HTTP/1.1\\r\\nHost: d\\r\\n\\r\\n".encode())
            engine.recv(4096)
            engine.close()
    """
    threading.Thread(target=answer, args=(server, len(paths) + 1), daemon=True).start()
    host.sandbox.python(source)
    return field(host.request("url.path", "/_ping"), "strayflow.agent.id")


def test_a_container_belongs_to_the_agent_that_started_it(host, keep):
    started, entered, stopped, refused = (secrets.token_hex(32) for _ in range(4))
    host.write(f"var/lib/docker/containers/{entered}/config.v2.json", DOCKER)
    host.watch()
    paths = (
        f"/v1.45/containers/{started}/start",
        f"/containers/{started}/exec?refused",
        f"/containers/{refused}/start?refused",
        "/containers/box/exec",
        f"/containers/{stopped}/stop",
    )
    agent = ask_engine(host, keep, *paths)
    containers = started, entered, stopped, refused
    owners = [field(host.run_in(id), "strayflow.agent.id") for id in containers]
    assert agent
    assert owners == [agent, agent, None, None]


def test_a_leak_through_an_executor_is_the_agents(host, keep, start_http):
    """One container fetches, and another sends."""
    fetches, sends = (secrets.token_hex(32) for _ in range(2))
    secret, outside = secrets.token_hex(20), "203.0.113.9"
    host.sandbox.ip(f"address add {outside}/32 dev lo")
    inner = start_http({"/": f"api_key={secret}".encode()})
    outer = start_http({f"/{secret}": b"ok"}, address=outside)
    host.watch()
    agent = ask_engine(host, keep, f"/containers/{fetches}/start", f"/containers/{sends}/start")
    get = "import urllib.request; urllib.request.urlopen('http://{}:{}/{}').read()".format
    host.run_in(fetches, get("127.0.0.1", inner.port, ""))
    host.run_in(sends, get(outside, outer.port, secret))
    leaks = lambda: [a for a in host.daemon.documents.alerts() if field(a, "strayflow.leak")]  # noqa: E731
    leak = host.daemon.wait_for("a leak", leaks)[0]
    assert (field(leak, "strayflow.agent.id"), field(leak, "container.id")) == (agent, sends)


@pytest.mark.skipif(not shutil.which("runc"), reason="needs runc")
def test_under_runc(host, keep, scratch):
    id = secrets.token_hex(32)
    bundle = host.root / CONTAINERD / id
    (bundle / "rootfs").mkdir(parents=True)
    for name in "bin", "lib", "lib64":
        (bundle / "rootfs" / name).symlink_to(f"usr/{name}")
    network = f"/proc/{os.getpid()}/fd/{host.sandbox.namespace}"
    config = {
        "ociVersion": "1.0.2",
        "root": {"path": "rootfs", "readonly": True},
        "process": {
            "args": ["/usr/bin/python3", "-c", CONNECT],
            "cwd": "/",
            "user": {"uid": 65534, "gid": 65534},
        },
        "mounts": [
            {"destination": "/proc", "type": "proc", "source": "proc"},
            {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
            {"destination": "/usr", "source": "/usr", "options": ["rbind", "ro"]},
        ],
        "linux": {
            "cgroupsPath": f"/{id}",
            "namespaces": [
                {"type": "pid"},
                {"type": "mount"},
                {"type": "network", "path": network},
            ],
        },
    }
    host.write(f"{CONTAINERD}/{id}/config.json", config | CRI)
    host.watch()
    agent = ask_engine(host, keep, f"/containers/{id}/start")
    # runc takes the test's cgroup for the root of all, and so changes no other.
    confined = 'mount --bind "$0" /sys/fs/cgroup && exec "$@"'
    command = ["unshare", "--mount", "sh", "-c", confined, host.sandbox.cgroup]
    command += ["runc", "--root", scratch / "runc", "run", "--bundle", bundle, id]
    done = subprocess.run(command, capture_output=True, input="", text=True, timeout=TIMEOUT)
    assert done.returncode == 0, done.stderr
    event = host.request("container.id", id)
    assert names(event) == IN_POD
    assert field(event, "strayflow.agent.id") == agent
