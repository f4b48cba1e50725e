"""Run this to write the table of docs/reference/fields.md from what the binary says."""

import re
import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).resolve().parents[3] / "docs"
HEAD = "| In rules | In the output | Meaning |\n|---|---|---|\n"


def code(names):
    return ", ".join(f"`{name}`" for name in names if name != "-")


def fields_table(binary):
    listing = subprocess.run(
        [binary, "rules", "fields"], check=True, capture_output=True, text=True
    )
    rows = []
    for line in listing.stdout.splitlines():
        parts = re.fullmatch(r"(\S+) +(.+?)\.(?: Also: (.+?)\.)?(?: Output: (\S+))?", line)
        name, meaning, others, path = parts.groups("")
        rows.append(f"| {code([name, *others.split()])} | {code(path.split())} | {meaning} |\n")
    return HEAD + "".join(rows)


if __name__ == "__main__":
    page = DOCS / "reference/fields.md"
    page.write_text(page.read_text().split(HEAD)[0] + fields_table(sys.argv[1]))
