"""
Runs the daemon under light mixed load, with reloads, log rotation and Redis kills, in a network
namespace and cgroup of its own. Fails unless memory and descriptors are flat and all adds up.
"""

import collections
import contextlib
import json
import os
import re
import shutil
import sys
import tempfile
import time
from pathlib import Path

from support.daemon import Daemon
from support.metrics import Scraper
from support.mock_http import MockHttp
from support.product import ROOT, Product, field
from support.redis_server import RedisServer
from support.samples import SECRET, rule
from support.sandbox import Sandbox

RULES = [
    rule("request", "proxy", "c-uri|contains: /soak/"),
    rule("line", "webserver", "c-uri|contains: /line/"),
    rule("hidden", "process_creation", "Image|endswith: /true", level="informational"),
    "title: first\nname: first\nlogsource: {category: webserver}\n"
    "detection: {s: {c-uri|contains: /first/}, condition: s}\n",
    "title: second\nname: second\nlogsource: {category: webserver}\n"
    "detection: {s: {c-uri|contains: /second/}, condition: s}\n",
    "title: pair\ncorrelation: {type: temporal_ordered, rules: [first, second], timespan: 1m}\n",
]
# Each stage's input, and the counters that share it.
STAGES = {
    "capture": ("capture_received", "capture_read capture_dropped"),
    "decoding": ("capture_read tap_packets", "packets packets_filtered"),
    "throttle": ("alerts_raised", "alerts_reported alerts_hidden throttle_lost alerts_held"),
    "output": (
        "output_records spool_recovered",
        "alerts_delivered events_delivered alerts_dropped events_dropped output_queued"
        " spool_records",
    ),
}
GROWTH_ALLOWED_KIB = 1024
# A reload, a scrape, a rotated log and a spool each hold a few for a while.
DESCRIPTORS_ALLOWED = 2


def family_of(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *map(int, children)]


def footprint(pid):
    """Of the daemon and its privileged child. The kernel's rings are no part of RssAnon."""
    memory = descriptors = 0
    for member in family_of(pid):
        memory += int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{member}/status").read_text())[1])
        descriptors += len(os.listdir(f"/proc/{member}/fd"))
    return memory, descriptors


def balances(counters):
    def total(names):
        return int(sum(counters[name] for name in names.split()))

    return {stage: (total(into), total(out)) for stage, (into, out) in STAGES.items()}


class Soak:
    def __init__(self, binary, scratch, stack):
        def keep(thing):
            return stack.enter_context(contextlib.closing(thing))

        self.product = Product(binary, scratch)
        self.done = collections.Counter()  # what the load did
        self.arrived = collections.Counter()  # by rule, in Redis
        self.ids, self.samples = set(), []
        self.log = self.product.write("access.log", "")
        sandbox = keep(Sandbox(scratch))
        sandbox.ip("address add 203.0.113.66/32 dev lo")
        service = keep(MockHttp(sandbox, {"/flag.txt": SECRET}))
        collector = keep(MockHttp(sandbox, address="203.0.113.66"))
        durable = ("--appendonly", "yes", "--appendfsync", "always")
        self.redis = keep(RedisServer(scratch, *durable, sandbox=sandbox)).start()
        self.scraper = Scraper(sandbox)
        self.configure()
        options = ["-c", "soak.yml", "-o", self.redis.url(), "--follow", self.log]
        options += ["--metrics", self.scraper.port, "--filter", f"not port {self.scraper.port}"]
        self.daemon = Daemon(self.product, *options, sandbox=sandbox)
        stack.callback(self.daemon.kill)
        self.daemon.wait_until_ready()
        shutil.copy(Path(__file__).with_name("agent.py"), scratch / "smolagent")
        command = (sys.executable, "-B", "smolagent", service.url, collector.url)
        self.agent = sandbox.start(*command, env={"PYTHONPATH": str(ROOT / "tests/e2e")})
        assert self.agent.stdout.readline() == "warm\n", self.agent.communicate("")[1]

    def configure(self, broken=False):
        count = self.done["reloads"]
        changing = rule(f"r{count}", "proxy", f"c-uri|{'sounds' if broken else 're'}: /r{count}x")
        self.product.write("rules.yml", "---\n".join([*RULES, changing]))
        keys = {"add_rules": "rules.yml", "min_level": "low", "throttle": f"{1 + count % 3}s"}
        self.product.write("soak.yml", json.dumps(keys))

    def write_line(self, kind):
        now = time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime())
        with self.log.open("a") as log:
            print(f'192.0.2.7 - - [{now}] "GET /{kind}/{self.done[kind]} HTTP/1.1" 200 5', file=log)
        self.done[kind] += 1

    def wait_for_log(self):
        lines = sum(self.done[kind] for kind in ("line", "first", "second"))
        self.daemon.wait_for("the log", lambda: self.scraper.counters()["records"] == lines)

    def reload(self):
        """Every fourth is refused. Each comes between the two halves of a correlation."""
        self.write_line("first")
        self.wait_for_log()
        self.done["reloads"] += 1
        broken = self.done["reloads"] % 4 == 0
        self.done["broken"] += broken
        self.configure(broken)
        self.daemon.reload()

        def ended():
            counters = self.scraper.counters()
            return counters["reloads"] + counters["reload_failures"] == self.done["reloads"]

        self.daemon.wait_for("the reload", ended)
        self.write_line("second")

    def collect(self):
        """Empties Redis's list. After a kill a record may come twice, with one id."""
        documents = self.redis.documents()
        self.redis.command("LTRIM", "alerts", len(documents), -1)
        for document in documents:
            if document["event"]["id"] not in self.ids:
                self.ids.add(document["event"]["id"])
                self.arrived[field(document, "rule.name")] += field(document, "strayflow.count", 1)

    def tick(self, second):
        for _ in range(20):
            self.write_line("line")
        if second % 7 == 3:
            self.reload()
        if second % 23 == 11:
            self.log.rename(f"{self.log}.1")
            self.log.touch()
        if second % 20 == 10:
            self.collect()
            self.redis.kill()
            self.done["kills"] += 1
        elif second % 20 == 15:
            self.redis.start()
        raised, accounted = balances(self.scraper.counters())["throttle"]
        assert raised == accounted, f"{raised} alerts were raised, {accounted} accounted for"
        self.samples.append(footprint(self.daemon.process.pid))
        if second % 60 == 0:
            print(f"{second // 60:3} min: %d KiB, %d descriptors" % self.samples[-1], flush=True)

    def settle(self):
        """Ends the load, and returns the counters once nothing is under way."""
        out, errors = self.agent.communicate("")
        assert self.agent.returncode == 0, errors
        self.done["request"] = int(out)
        if self.redis.process.poll() is not None:
            self.redis.start()
        time.sleep(10)  # longer than any stage holds an event back
        for _ in range(60):
            counters = self.scraper.counters()
            waiting = (
                counters["alerts_held"] + counters["output_queued"] + counters["spool_records"]
            )
            if not waiting and all(into == out for into, out in balances(counters).values()):
                break
            time.sleep(1)
        self.collect()
        return counters

    def checks(self, counters):
        """Each is a name, what was expected, what was found, and whether that passes."""
        done, arrived = self.done, self.arrived
        equal = {f"{stage}: in, accounted for": pair for stage, pair in balances(counters).items()}
        losses = self.scraper.samples("strayflow_losses_total")
        lost = {sample.labels["cause"]: sample.value for sample in losses if sample.value}
        equal |= {
            "logs: written, read": (done["line"] + 2 * done["first"], counters["records"]),
            "requests: made, in Redis": (done["request"], arrived["request"]),
            "lines: written, in Redis": (done["line"], arrived["line"]),
            "pairs across a reload: written, in Redis": (done["second"], arrived["pair"]),
            "alerts: reported, in Redis": (
                counters["alerts_reported"],
                sum(count for title, count in arrived.items() if title),
            ),
            "connections: all, attributed": (
                counters["connections"],
                counters["connections_attributed"],
            ),
            "bad reloads: made, refused": (done["broken"], counters["reload_failures"]),
            f"losses {lost or ''}": (0, sum(lost.values())),
        }
        for name, (expected, found) in equal.items():
            yield name, expected, found, expected == found
        quarter = len(self.samples) // 4
        early, late = self.samples[quarter : 2 * quarter], self.samples[-quarter:]
        for column, name, allowed in [
            (0, "KiB", GROWTH_ALLOWED_KIB),
            (1, "descriptors", DESCRIPTORS_ALLOWED),
        ]:
            before, after = (min(sample[column] for sample in part) for part in (early, late))
            yield f"{name}: least in 2nd, 4th quarter", before, after, after <= before + allowed


def main():
    binary, seconds = Path(sys.argv[1]).resolve(), max(20, int(float(sys.argv[2]) * 60))
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="strayflow-soak-")))
        scratch.chmod(0o777)
        soak, start = Soak(binary, scratch, stack), time.monotonic()
        for second in range(seconds):
            soak.tick(second)
            time.sleep(max(0, start + second + 1 - time.monotonic()))
        rows = list(soak.checks(soak.settle()))
        soak.daemon.stop()
    print(f"\n{soak.done['reloads']} reloads, {soak.done['kills']} kills of Redis")
    for name, expected, found, passed in rows:
        print(f"{'ok' if passed else 'FAIL':5}{name:45}{expected:10.0f}{found:10.0f}")
    return not all(passed for *_, passed in rows)


if __name__ == "__main__":
    sys.exit(main())
