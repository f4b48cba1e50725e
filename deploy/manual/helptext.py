"""Reads the commands and options of a strayflow binary from what its --help prints."""

import re
import subprocess
from dataclasses import dataclass, field

COMMAND = re.compile(r"  ([a-z][a-z-]*(?: [a-z][a-z-]*)?)  +(\S.*)")
OPTION = re.compile(r"  (?:-(\w), |    )--([a-z0-9][a-z0-9-]*)(.*)")
HELP_COLUMN = 30  # where an option's description starts


class HelpError(Exception):
    """The help no longer has the layout that this module reads."""


@dataclass
class Option:
    letter: str
    name: str
    value: str
    text: str

    @property
    def spellings(self) -> list[str]:
        return [f"-{self.letter}"] * bool(self.letter) + [f"--{self.name}"]

    @property
    def choices(self) -> list[str]:
        """The words of `a|b`, or of a description that holds nothing but a list of them."""
        if "|" in self.value:
            return self.value.split("|")
        listed = re.match(r"(?:hide alerts below )?(\w+(?:, \w+)*) or (\w+)(?: \(|;|$)", self.text)
        return [*listed[1].split(", "), listed[2]] if listed and self.value else []

    @property
    def takes_path(self) -> bool:
        return self.value in ("FILE", "PATH", "DIR", "DEST")


@dataclass
class Command:
    name: str  # such as "rules check"; empty for the program itself
    summary: str
    usage: str = ""
    prose: list[str] = field(default_factory=list)
    options: list[Option] = field(default_factory=list)


@dataclass
class Program:
    version: str
    top: Command
    commands: list[Command]


def _output(binary: str, *words: str) -> list[str]:
    done = subprocess.run([binary, *words], capture_output=True, text=True, check=True)
    return done.stdout.splitlines()


def _options(lines: list[str]) -> list[Option]:
    options: list[Option] = []
    for line in lines:
        if found := OPTION.fullmatch(line):
            # A long option and value have the line to themselves, and end beyond the column.
            described = line[HELP_COLUMN - 2 : HELP_COLUMN] == "  "
            cut = HELP_COLUMN if described else len(line)
            options.append(Option(found[1] or "", found[2], line[found.end(2) : cut].strip(), ""))
            line = line[cut:]
        elif not options or not line.startswith(" " * HELP_COLUMN):
            raise HelpError(f"neither an option nor its description: {line!r}")
        options[-1].text = f"{options[-1].text} {line.strip()}".strip()
    return options


def _split(lines: list[str], heading: str) -> tuple[str, list[str], list[str]]:
    """The usage, what stands before the heading, and what follows it."""
    if not lines or not lines[0].startswith("Usage: ") or heading not in lines:
        raise HelpError(f"no usage line or no {heading!r} in the help that starts {lines[:1]}")
    at = lines.index(heading)
    return lines[0].removeprefix("Usage: "), lines[1:at], lines[at + 1 :]


def _command(binary: str, line: str) -> Command:
    if not (found := COMMAND.fullmatch(line)):
        raise HelpError(f"not a command and its summary: {line!r}")
    usage, prose, options = _split(_output(binary, *found[1].split(), "--help"), "Options:")
    return Command(found[1], found[2], usage, prose, _options(options))


def read(binary: str) -> Program:
    usage, before, after = _split(_output(binary, "--help"), "Commands:")
    end = after.index("")
    top = Command("", "detect AI agents that reach inside and send data out", usage)
    top.prose = before + after[end:]
    commands = [_command(binary, line) for line in after[:end]]
    return Program(_output(binary, "--version")[0].split()[-1], top, commands)
