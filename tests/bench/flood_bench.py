"""Time and memory under hostile floods, and under ten times as much."""

import sys

from measure import ROOT, STRAYFLOW, WORK, compare, describe_machine, output_of, print_table

sys.path += [str(ROOT / "tests/e2e")]

from support import floods

COUNTS = 100_000, 1_000_000


def main():
    print(f"Floods, each with one attack in it.\n{describe_machine()}\n")
    WORK.mkdir(parents=True, exist_ok=True)
    rows = [("", "packets", "µs a packet", "peak MiB", "attack found")]
    for name in floods.FLOODS:
        for count in COUNTS:
            path = floods.write(WORK / "flood.pcap", name, count)
            cost = compare({"flood": [STRAYFLOW, "replay", path]})["flood"]
            found = "strayflow.exfiltration" in output_of("flood").read_text()
            each = f"{cost.seconds / count * 1e6:.1f}"
            rows.append(
                (name, f"{count:,}", each, f"{cost.mebibytes:.0f}", "yes" if found else "NO")
            )
    path.unlink()
    print_table(*rows)


if __name__ == "__main__":
    main()
