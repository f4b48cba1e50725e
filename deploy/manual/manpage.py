"""Manual pages: strayflow(1), and one for each command."""

import itertools
from collections.abc import Iterator

from helptext import Command, Program

FILES = {
    "@SYSCONFDIR@/strayflow/strayflow.yml": "The configuration that strayflow.service reads.",
    "@SYSCONFDIR@/strayflow/rules.d": "Your own rules, filters and mappings.",
    "@PREFIX@/share/strayflow/rules": "The shipped rules.",
    "@PREFIX@/share/doc/strayflow": "The full manual. Start at docs/README.md.",
    "/var/lib/strayflow": "The daemon's state.",
    "/var/log/strayflow": "The alerts of strayflow.service.",
}


def page_name(command: Command) -> str:
    return "-".join(["strayflow", *command.name.split()])


def _escaped(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    return r"\&" + text if text.startswith(".") else text


def _entry(term: str, text: str) -> list[str]:
    return [".TP", term, _escaped(text)]


def _prose(lines: list[str]) -> Iterator[str]:
    """Indented lines are kept as they are."""
    for indented, run in itertools.groupby(lines, lambda line: line.startswith(" ")):
        if indented:
            yield from [".RS 2", ".nf", *(_escaped(line.removeprefix("  ")) for line in run)]
            yield from [".fi", ".RE"]
        else:
            yield from (_escaped(line) if line else ".PP" for line in run)


def _head(program: Program, command: Command, date: str) -> list[str]:
    name = _escaped(page_name(command))
    prose = "\n".join(command.prose).strip().replace("\n\n\n", "\n\n").split("\n")
    return [
        f'.TH {name.upper()} 1 {date} "Strayflow {program.version}" "Strayflow Manual"',
        *(".nh", ".ad l"),
        *(".SH NAME", rf"{name} \- {_escaped(command.summary)}"),
        *(".SH SYNOPSIS", _escaped(command.usage)),
        *(".SH DESCRIPTION", *_prose(prose)),
    ]


def command_page(program: Program, command: Command, date: str) -> str:
    lines = [*_head(program, command, date), ".SH OPTIONS"]
    for option in command.options:
        term = ", ".join(rf"\fB{_escaped(word)}\fR" for word in option.spellings)
        lines += _entry(
            term + rf" \fI{_escaped(option.value)}\fR" * bool(option.value), option.text
        )
    return "\n".join([*lines, ".SH SEE ALSO", ".BR strayflow (1)", ""])


def main_page(program: Program, date: str) -> str:
    lines = [*_head(program, program.top, date), ".SH COMMANDS"]
    for command in program.commands:
        lines += _entry(rf"\fB{_escaped(page_name(command))}\fR(1)", command.summary)
    lines.append(".SH FILES")
    for path, text in FILES.items():
        lines += _entry(rf"\fI{_escaped(path)}\fR", text)
    return "\n".join([*lines, ""])
