"""Two namespaces joined by a veth pair: a watched host, and the servers that it talks to."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from measure import STRAYFLOW, WORK

from support.daemon import Daemon
from support.gate import Host
from support.product import Product
from support.redis_server import RedisServer
from support.sandbox import Sandbox

# Documentation addresses (RFC 5737). Neither namespace has a route to anything else.
CLIENT, SERVER = "198.51.100.1", "198.51.100.2"
STREAM = "alerts"


def namespace_path(sandbox):
    return f"/proc/{os.getpid()}/fd/{sandbox.namespace}"


def output_when_done(child):
    """Every load program has a time limit of its own."""
    stdout, stderr = child.communicate()
    if child.returncode:
        raise SystemExit(f"A load program ended with {child.returncode}. {stderr}")
    return stdout


@dataclass
class Load:
    client: subprocess.Popen
    server: subprocess.Popen

    def finish(self):
        """Waits for its end. Returns the requests or bytes, and how many came a second."""
        amount, nanoseconds = map(int, output_when_done(self.client).split())
        output_when_done(self.server)
        return amount, amount / nanoseconds * 1e9


class Usage:
    """Of a process and its children, from now on."""

    def __init__(self, pid):
        lists = Path(f"/proc/{pid}/task").glob("*/children")
        self.pids = [pid, *(int(child) for path in lists for child in path.read_text().split())]
        self.began, self.cpu_before = time.monotonic(), self._cpu()

    def _cpu(self):
        # The clock that clock_getcpuclockid(3) gives, which Python does not offer.
        return sum(time.clock_gettime(~pid << 3 | 2) for pid in self.pids)

    def percent_of_core(self):
        return (self._cpu() - self.cpu_before) / (time.monotonic() - self.began) * 100

    def mebibytes(self, field):
        texts = (Path(f"/proc/{pid}/status").read_text() for pid in self.pids)
        return sum(int(text.partition(f"{field}:")[2].split()[0]) for text in texts) / 1024


class Rig(contextlib.ExitStack):
    """The daemon has the shipped rules, captures on `any`, and publishes to a Redis stream."""

    def __init__(self, seconds, *, events=False, enforce=None):
        super().__init__()
        self.seconds, self.enforce = seconds, enforce
        with contextlib.ExitStack() as half_built:
            half_built.push(self)
            self.scratch = Path(self.enter_context(tempfile.TemporaryDirectory()))
            self.scratch.chmod(0o755)
            self.events_file = self.scratch / "events.ndjson" if events else None
            self._join_namespaces()
            self._start_daemon()
            half_built.pop_all()

    def _own(self, thing):
        return self.enter_context(contextlib.closing(thing))

    def _join_namespaces(self):
        self.host, self.outside = self._own(Sandbox(self.scratch)), self._own(Sandbox(self.scratch))
        self.host.ip(f"link add wire type veth peer name wire netns {namespace_path(self.outside)}")
        for sandbox, address in (self.host, CLIENT), (self.outside, SERVER):
            sandbox.ip(f"address add {address}/30 dev wire")
            sandbox.ip("link set wire up")

    def _start_daemon(self):
        if self.events_file:
            options = ["--events", "-o", self.events_file]
        else:
            self.redis = self._own(RedisServer(self.scratch, sandbox=self.host)).start()
            options = ["-o", self.redis.url(f"stream={STREAM}")]
        product = Product(STRAYFLOW, self.scratch)
        options += ["-i", "any", "--throttle", "0"]
        enter = None
        if self.enforce:
            options += ["--enforce", self.enforce, "--define", "internal_services=127.0.0.1"]
            enter = self._own(Host(self.host)).enter
        self.daemon = Daemon(product, *options, sandbox=self.host, preexec_fn=enter)
        self.callback(self.daemon.kill)
        self.daemon.wait_until_ready()

    def _start_load(self, program, port, *arguments):
        arguments = SERVER, port, self.seconds, *arguments
        server = self.outside.start(WORK / program, "server", *arguments)
        if server.stdout.readline() != "ready\n":
            output_when_done(server)
        # Under these two names the client passes for an agent, whose traffic costs the most.
        agent = self.scratch / program / "smolagent"
        if not agent.exists():
            agent.parent.mkdir()
            agent.symlink_to(shutil.copy(WORK / program, agent.with_name("python3")))
        return Load(self.host.start(agent, "client", *arguments), server)

    def start_requests(self, rate, alert_every):
        return self._start_load("http_load", 80, rate, alert_every)

    def start_download(self, megabits, record_size=16384, port=443):
        pem = self.scratch / "tls.pem"
        command = [
            "openssl",
            "req",
            "-x509",
            "-newkey",
            "ed25519",
            "-nodes",
            "-subj",
            "/CN=files.example.org",
        ]
        subprocess.run([*command, "-keyout", pem, "-out", pem], check=True, capture_output=True)
        return self._start_load("tls_load", port, megabits, pem, record_size)

    def usage(self):
        return Usage(self.daemon.process.pid)

    def stop(self):
        """Returns the daemon's counters. The wait keeps its last flush out of any latency."""
        time.sleep(1)
        self.daemon.stop()
        return self.daemon.stats
