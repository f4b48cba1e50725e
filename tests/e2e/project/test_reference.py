"""The manual's options, keys and fields are those of the binary."""

import re
import subprocess
import sys
from fnmatch import fnmatch

from support.log_samples import SAMPLES
from support.reference import DOCS, HEAD, fields_table

OPTION = r"--[a-z][a-z-]*"
PAGES = sorted(DOCS.rglob("*.md"))


def table_rows(page):
    lines = page.read_text().splitlines()
    return [re.split(r" *(?<!\\)\| *", line)[1:-1] for line in lines if line.startswith("|")]


def option_rows(pages=PAGES):
    return [row for page in pages for row in table_rows(page) if re.match("`-[a-z-]", row[0])]


def commands(strayflow):
    listing = strayflow.run("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return [re.split("  +", line)[1] for line in listing.splitlines()]


def options_of(strayflow, command):
    text = strayflow.run(*command.split(), "--help").stdout
    return set(re.findall(rf"^  (?:-\w, |    )({OPTION})", text, re.MULTILINE)) - {"--help"}


def test_each_command_is_listed(strayflow):
    listed = " ".join(
        row[0] for row in table_rows(DOCS / "reference/usage.md") if "`strayflow " in row[0]
    )
    words = {word for command in commands(strayflow) for word in command.split()}
    assert set(re.findall(r"(?<![-\w])[a-z]+", listed)) == words | {"strayflow"}


def test_the_tables_have_each_option_and_no_other(strayflow):
    real = set().union(*(options_of(strayflow, command) for command in commands(strayflow)))
    assert {name for row in option_rows() for name in re.findall(OPTION, row[0])} == real


def test_the_table_says_which_command_takes_an_option(strayflow):
    for command in ("run", "replay", "learn"):
        rows = option_rows([DOCS / "reference/usage.md"])
        rows = [row for row in rows if {command, "all"} & set(row[2].split(", "))]
        assert {re.search(OPTION, row[0])[0] for row in rows} == options_of(strayflow, command)


def test_the_tables_have_each_key_and_no_other(strayflow):
    refusal = strayflow.run("replay", "-c", strayflow.write("c.yml", "none: 1"), "-", code=2)
    real = set(refusal.stderr.split("the keys are ")[1].strip().split(", "))
    assert {key for row in option_rows() for key in re.findall(r"^`(\w+)`$", row[1])} == real


def test_the_table_of_fields(strayflow):
    table = HEAD + (DOCS / "reference/fields.md").read_text().split(HEAD)[1]
    assert table == fields_table(strayflow.binary), "write it again with 'make docs'"


def paths(value, prefix=""):
    if not isinstance(value, dict):
        return {prefix[:-1]}
    return set().union(*(paths(inner, f"{prefix}{key}.") for key, inner in value.items()))


def test_each_field_that_is_written_is_described(strayflow, scratch):
    demo = [sys.executable, "-B", "-m", "support.attack", scratch / "a"]
    subprocess.run(demo, cwd=DOCS.parent / "tests/e2e", check=True)
    logs = [strayflow.write(f"{n}.log", sample) for n, sample in enumerate(SAMPLES.values())]
    written = set().union(*map(paths, strayflow.replay("--events", scratch / "a", *logs)))
    cells = [row[1] for row in table_rows(DOCS / "reference/fields.md")]
    cells += [row[0] for row in table_rows(DOCS / "outputs/formats.md")]
    described = re.findall("`([^`]+)`", " ".join(cells))
    assert len(written) > 60
    assert {p for p in written if not any(fnmatch(p + ".", d + ".*") for d in described)} == set()
