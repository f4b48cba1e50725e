"""The daemon under load, between namespaces of the benchmark's own. Needs root."""

import json
import os
import re
import secrets
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from live_rig import SERVER, STREAM, Rig, namespace_path, output_when_done
from measure import WORK, print_table

from support.product import field
from support.sandbox import Unavailable

RATE, ALERT_EVERY = 5000, 50
QUIET_RATE = 23  # no multiple of any of the daemon's timers
MEGABITS = 1000
TARGET = re.compile(r"/item/(\d+)/at/(\d+)")
LOSS = re.compile("dropped|lost|evicted|gaps|shed|failures|no_memory")


def figure(name, text, goal="", met=None):
    return f"  {name}", text, goal, {None: "", True: "met", False: "MISSED"}[met]


def at_most(name, value, goal, unit):
    return figure(name, f"{value:.2f} {unit}", f"{goal} {unit}", value <= goal)


def offered(name, value, goal):
    """A load that falls short says that the machine is too busy, not that the daemon is."""
    return figure(name, f"{value:,.0f}", f"{goal:,}", value >= goal * 0.98)


def all_of(name, count, total):
    return figure(name, f"{count:,}", f"{total:,}", count == total)


def cpu(usage):
    return figure("daemon's CPU", f"{usage.percent_of_core():.1f} % of a core")


def losses(counters):
    lost = {name: count for name, count in counters.items() if LOSS.search(name) and count}
    yield figure("dropped, lost or evicted", f"{sum(lost.values()):,}", "0", not lost)
    yield from (figure(f"  {name}", f"{count:,}") for name, count in lost.items())


def latencies(rig, planted):
    """From the time in a request's target to the one in its stream entry's id, rounded up."""
    waits = {}
    for entry, (_, text, *_) in rig.redis.command("XRANGE", STREAM, "-", "+"):
        alert = json.loads(text)
        target = TARGET.match(field(alert, "url.original", ""))
        if target and field(alert, "strayflow.agent.id"):
            arrival = int(entry.partition("-")[0]) + 1
            waits.setdefault(target[1], arrival - int(target[2]) / 1000)
    yield all_of("agent's alerts in Redis", len(waits), planted)
    if len(waits) > 1:
        percentiles = statistics.quantiles(waits.values(), n=100, method="inclusive")
        yield figure("request to Redis, median", f"{percentiles[49]:.2f} ms")
        yield at_most("request to Redis, 99th percentile", percentiles[98], 100, "ms")


def attributed(rig, pid, total):
    connections, requests = 0, set()
    with rig.events_file.open() as lines:
        for event in map(json.loads, lines):
            if field(event, "event.kind") == "event" and field(event, "process.pid") == pid:
                connections += field(event, "event.action") == "connection"
                if field(event, "event.action") == "http":
                    requests.add(TARGET.match(field(event, "url.original"))[1])
    yield all_of("connections with the right process", connections, total)
    yield all_of("requests with the right process", len(requests), total)


def idle(seconds):
    """Idle"""
    with Rig(seconds) as rig:
        time.sleep(1)
        usage = rig.usage()
        time.sleep(seconds)
        yield at_most("daemon's CPU", usage.percent_of_core(), 0.5, "%")
        yield at_most("resident memory", usage.mebibytes("VmRSS"), 40, "MiB")


def quiet(seconds):
    """A few requests, each an alert"""
    with Rig(seconds) as rig:
        total, _ = rig.start_requests(QUIET_RATE, 1).finish()
        rig.stop()
        yield from latencies(rig, total)


def busy(seconds):
    """Many connections, one in 50 an alert"""
    with Rig(seconds) as rig:
        load, usage = rig.start_requests(RATE, ALERT_EVERY), rig.usage()
        total, rate = load.finish()
        yield offered("connections a second", rate, RATE)
        yield cpu(usage)
        yield figure("peak memory", f"{usage.mebibytes('VmHWM'):.1f} MiB")
        yield from losses(rig.stop())
        yield from latencies(rig, total // ALERT_EVERY)


def every_event(seconds, megabits=0):
    """The same, with every event written to a file and counted"""
    with Rig(seconds, events=True) as rig:
        download = rig.start_download(megabits) if megabits else None
        load, usage = rig.start_requests(RATE, ALERT_EVERY), rig.usage()
        total, rate = load.finish()
        yield offered("connections a second", rate, RATE)
        yield cpu(usage)
        if download:
            yield offered("Mbit/s", download.finish()[1] * 8e-6, megabits)
        yield from losses(rig.stop())
        yield from attributed(rig, load.client.pid, total)


def beside_download(seconds):
    """The same, beside a TLS download"""
    return every_event(seconds, MEGABITS)


def slowed(seconds, megabits, record_size):
    """The server keeps a pace, so this shows whether the client falls behind it."""
    with Rig(seconds) as rig:
        load, usage = rig.start_download(megabits, record_size), rig.usage()
        rate = load.finish()[1]
        yield cpu(usage)
        counters = rig.stop()
        baseline = rig.start_download(megabits, record_size, port=8443).finish()[1]
    yield offered("Mbit/s with no sensor", baseline * 8e-6, megabits)
    yield at_most("slower with the sensor", (1 - rate / baseline) * 100, 3, "%")
    yield figure("packets handed to the daemon", f"{counters['packets']:,}")
    yield figure("bytes read inside TLS", f"{counters['tls_bytes']:,}")
    yield from losses(counters)


def download_alone(seconds):
    """The TLS download alone"""
    return slowed(seconds, MEGABITS, 16384)


def model_answer(seconds):
    """A streaming model answer: 625 events of 200 bytes a second"""
    return slowed(seconds, 1, 200)


def added(name, these, those, goal=None):
    differences = [(this - that) / 1000 for this, that in zip(these, those, strict=True)]
    low, median, high = statistics.quantiles(differences)
    text = f"{median:.1f} µs ({low:.1f} to {high:.1f})"
    return figure(name, text, f"{goal} µs", median <= goal) if goal else figure(name, text)


def connects(seconds):
    """Added to a connect: median and quartiles of paired rounds"""
    with Rig(seconds) as rig:
        host, outside = rig.host, rig.outside
        places = [(host, host), (outside, host), (outside, outside), (outside, outside)]
        paths = [p for c, n in places for p in (c.cgroup / "cgroup.procs", namespace_path(n))]
        output = output_when_done(host.start(WORK / "connect_load", seconds, *paths))
        counters = rig.stop()
    rounds = [map(int, line.split()) for line in output.splitlines()]
    watched, sibling, apart, apart_again = zip(*rounds, strict=True)
    yield figure("a loopback connect with no sensor", f"{statistics.median(apart) / 1000:.1f} µs")
    yield added("hooks: against a sibling cgroup", watched, sibling, 3)
    yield added("with capture: against another namespace", watched, apart, 3)
    yield added("control: no sensor on either side", apart_again, apart)
    yield from losses(counters)


def blocking(seconds):
    """Added to an allowed connect by --enforce block, against audit"""
    with Rig(seconds, enforce="block") as block, Rig(seconds, enforce="audit") as audit:
        places = block.host, audit.host, audit.host
        paths = [p for s in places for p in (s.cgroup / "cgroup.procs", namespace_path(s))]
        # Under these two names the program passes for an agent.
        agent = block.scratch / "smolagent"
        agent.symlink_to(shutil.copy(WORK / "connect_load", agent.with_name("python3")))
        for name, program, goal in ("an agent", agent, 1), ("another", WORK / "connect_load", None):
            output = output_when_done(
                block.host.start(program, seconds, *paths, env={"MEDIAN": "1"})
            )
            rounds = [map(int, line.split()) for line in output.splitlines()]
            blocked, audited, audited_again = zip(*rounds, strict=True)
            yield added(name, blocked, audited, goal)
        yield added("control: audit on either side", audited_again, audited)
        counters = block.stop()
    yield figure("processes marked as agents", f"{counters['agent_marks']}", "1")
    yield figure("refusals", f"{counters['gate_refusals']}", "0", not counters["gate_refusals"])


def tls_writes(seconds):
    """Added to a TLS write of 200 bytes"""
    script = Path(__file__).with_name("tls_write_load.py")
    with Rig(seconds) as rig:
        pem, launcher = rig.host.scratch / "write.pem", rig.host.scratch / "smolagent"
        make = "openssl req -x509 -nodes -subj /CN=bench -newkey rsa:2048 -keyout"
        subprocess.run([*make.split(), pem, "-out", pem], check=True, capture_output=True)
        launcher.write_text(script.read_text())
        places = (rig.host, launcher), (rig.host, script), (rig.outside, script)
        rounds = [
            [float(output_when_done(s.start(sys.executable, name, pem))) for s, name in places]
            for _ in range(3)
        ]
        counters = rig.stop()
    agent, other, unwatched = zip(*rounds, strict=True)
    yield figure("a write with no sensor", f"{statistics.median(unwatched) / 1000:.1f} µs")
    yield added("an agent", agent, unwatched, 5)
    yield added("another process", other, unwatched)
    yield figure("bytes read", f"{counters['tls_bytes']:,}")


def held_sends(seconds):
    """Added to a send of 200 bytes under --enforce block, until it arrives: medians"""
    script = Path(__file__).with_name("held_send_load.py")
    with Rig(seconds, enforce="block") as rig:
        launcher = rig.host.scratch / "smolagent"
        launcher.write_text(script.read_text())
        server = rig.outside.start(sys.executable, script, "server", SERVER)
        server.stdout.readline()
        token = {"GITHUB_TOKEN": "ghp_" + secrets.token_hex(18)}

        def medians(name):
            client = rig.host.start(sys.executable, name, "client", SERVER, env=token)
            return map(float, output_when_done(client).split())

        other, agent = list(medians(script)), list(medians(launcher))
        counters = rig.stop()
    yield figure("a send of another process", f"{other[0]:.3f} ms")
    yield at_most("an agent's, TCP", agent[0] - other[0], 0.2, "ms")
    yield at_most("an agent's, UDP", agent[1] - other[1], 0.2, "ms")
    yield at_most("an agent's, right after it has received", agent[2] - other[2], 0.2, "ms")
    yield figure("sends held", f"{counters['sends_held']:,}")
    yield from losses(counters)


RUNS = (
    idle,
    quiet,
    busy,
    every_event,
    beside_download,
    download_alone,
    model_answer,
    connects,
    blocking,
    tls_writes,
    held_sends,
)


def main():
    seconds = int(sys.argv[1]) if sys.argv[1:] else 30
    chosen = os.environ.get("RUNS", "").split()
    if unknown := set(chosen) - {run.__name__ for run in RUNS}:
        raise SystemExit(f"No run is named {', '.join(unknown)}.")
    cores = len(os.sched_getaffinity(0))
    print(f"Live: an agent's traffic over a veth pair, shipped rules, {seconds} s a run.")
    print(f"Linux {os.uname().release}; daemon and load share {cores} cores.\n", flush=True)
    rows = [("", "measured", "goal", "")]
    try:
        for run in RUNS:
            if not chosen or run.__name__ in chosen:
                rows += [(run.__doc__, "", "", ""), *run(seconds)]
    except Unavailable as reason:
        print(f"The live benchmark is skipped: it {reason}.\n")
    finally:
        if rows[1:]:
            print_table(*rows)


if __name__ == "__main__":
    main()
