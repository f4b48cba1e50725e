"""Replays an agent host's traffic from a file, beside Suricata."""

import json
import os
import re
from collections import Counter
from pathlib import Path

import packet_loads
import suricata
from measure import (
    STRAYFLOW,
    WORK,
    compare,
    describe_machine,
    output_of,
    print_table,
    run_once,
)

HERE = Path(__file__).parent
RULES = HERE / "three_rules"
FLOWS = int(os.environ.get("FLOWS", "28000"))
AGENT = "/usr/bin/python3 -m smolagents.cli"
THREE, SHIPPED, PEER = "three rules", "shipped rules", "suricata"
TENTH = " on a tenth"


def agent_host_capture(flows):
    """The file, and the alerts that each of the three rules must raise. Both are kept."""
    path = WORK / f"agent-host-{flows}-{packet_loads.EDITION}.pcap"
    expected = path.with_suffix(".json")
    if not (path.exists() and expected.exists()):
        expected.write_text(json.dumps(packet_loads.write_agent_host(path, flows)))
    return path, json.loads(expected.read_text())


def stats_file(name):
    return output_of(name).with_suffix(".stats")


def replay(name, capture, *options):
    command = [STRAYFLOW, "replay", "-f", "ecs", "--assume-process", AGENT]
    return [*command, "--stats", stats_file(name), *options, capture]


def peer_replay(command, capture):
    files = ["-c", HERE / "suricata.yaml", "-S", HERE / "suricata.rules"]
    # It would append each round's alerts to one file. This sends them, alone, to standard output.
    command = ["sh", "-c", 'exec "$@" 3>&1 >&2', "sh", *command]
    output = ["-l", WORK, "--set", "outputs.0.eve-log.filename=/dev/fd/3"]
    return [*command, *files, *output, "--runmode", "single", "-k", "none", "-r", capture]


def documents(name):
    with output_of(name).open() as lines:
        return [json.loads(line) for line in lines]


def alerts_by_rule(name):
    """In the order of the Sigma rules' files, which is that of Suricata's numbers."""
    if name.startswith(PEER):
        found = Counter(alert["alert"]["signature_id"] for alert in documents(name))
        return [found[number] for number in (1, 2, 3)]
    found = Counter(alert["rule"]["id"] for alert in documents(name))
    rules = sorted(RULES.glob("*.yml"))
    return [found[re.search(r"^id: (\S+)", rule.read_text(), re.M)[1]] for rule in rules]


def describe(name, capture):
    packets = json.loads(stats_file(name).read_text())["packets"]
    return f"{packets:,} packets, {capture.stat().st_size / 1e6:.0f} MB"


def print_goals(costs):
    goals = [
        ("CPU, three rules", costs[THREE].seconds / costs[PEER].seconds, 1 / 4),
        ("memory, three rules", costs[THREE].mebibytes / costs[PEER].mebibytes, 1 / 2),
        ("CPU, shipped rules", costs[SHIPPED].seconds / costs[PEER].seconds, 1 / 3),
    ]
    print_table(
        ("as a share of Suricata's", "measured", "goal", ""),
        *((n, f"{r:.2f}", f"{goal:.2f}", "met" if r <= goal else "MISSED") for n, r, goal in goals),
    )


def agent_host(peer):
    """Returns whether both engines raised the alerts that were planted."""
    commands, expected = {}, {}
    for suffix, flows in ("", FLOWS), (TENTH, FLOWS // 10):
        capture, planted = agent_host_capture(flows)
        commands[THREE + suffix] = replay(THREE + suffix, capture, "-r", RULES)
        commands[SHIPPED + suffix] = replay(SHIPPED + suffix, capture)
        expected[THREE + suffix] = planted
        if peer:
            commands[PEER + suffix] = peer_replay(peer, capture)
            expected[PEER + suffix] = planted
    costs = compare(commands)
    found = {name: alerts_by_rule(name) for name in expected}
    if not all("agent" in alert["strayflow"] for alert in documents(SHIPPED)):
        raise SystemExit(f"'{AGENT}' was not taken for an agent")

    size = describe(THREE, agent_host_capture(FLOWS)[0])
    print(f"An agent host: {FLOWS:,} flows, {size}; every flow is an agent's.")
    rows = [("", "CPU s", "peak MiB", "alerts", "planted")]
    for name, cost in costs.items():
        counts = found.get(name) or [len(documents(name))], expected.get(name, [])
        texts = (", ".join(map(str, numbers)) for numbers in counts)
        rows.append((name, f"{cost.seconds:.2f}", f"{cost.mebibytes:.1f}", *texts))
    print_table(*rows)
    if peer:
        print_goals(costs)
    return found == expected


def other_protocols():
    name, capture = "other protocols", WORK / f"other-protocols-{FLOWS}-{packet_loads.EDITION}.pcap"
    if not capture.exists():
        packet_loads.write_other_protocols(capture.with_suffix(".part"), FLOWS)
        capture.with_suffix(".part").rename(capture)
    run_once(replay("labels", capture, "--events"), output_of("labels"))
    events = [event for event in documents("labels") if event["event"]["kind"] == "event"]
    labels = Counter(event["network"].get("protocol", "unknown") for event in events)
    cost = compare({name: replay(name, capture)})[name]
    print("nDPI is loaded above but has next to no work: it only sees flows that Strayflow's own")
    print(f"parsers do not claim. Here it must label all {FLOWS:,} ({describe(name, capture)}).")
    each = cost.seconds / FLOWS * 1e6
    print_table(
        ("", "CPU s", "peak MiB", "µs a flow"),
        (SHIPPED, f"{cost.seconds:.2f}", f"{cost.mebibytes:.1f}", f"{each:.0f}"),
    )
    print("Labels:", ", ".join(f"{label} {count:,}" for label, count in labels.most_common()), "\n")


def main():
    WORK.mkdir(parents=True, exist_ok=True)
    peer, version = suricata.find() or (None, None)
    print(f"Packets: replay from a file{f', beside Suricata {version}' if peer else ''}.")
    print(f"{describe_machine()}\n", flush=True)
    right = agent_host(peer)
    other_protocols()
    if not right:
        raise SystemExit("The alerts differ from those that were planted.")


if __name__ == "__main__":
    main()
