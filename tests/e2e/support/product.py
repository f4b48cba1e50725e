"""Runs the binary, and reads what it writes."""

import json
import os
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
E2E = ROOT / "tests/e2e"
BINARY = Path(os.environ.get("STRAYFLOW", ROOT / "build/strayflow")).resolve()
SHARED = ROOT.parent / "shared"
TIMEOUT = 60

# Sanitizers exit with 1 by default, which a test of bad input would take for success.
SANITIZER_EXIT = 99
SANITIZER_REPORT = re.compile(r"==\d+==.*Sanitizer|SUMMARY: \w+Sanitizer|: runtime error: ")


def environment(extra=None):
    """The same on every machine: no proxy, and none of the user's settings."""
    return {
        "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin",
        "LANG": "C.UTF-8",
        "TZ": "UTC",
        "ASAN_OPTIONS": f"exitcode={SANITIZER_EXIT}",
        "UBSAN_OPTIONS": f"exitcode={SANITIZER_EXIT}:print_stacktrace=1",
        **(extra or {}),
    }


def assert_no_sanitizer_report(code, stderr):
    assert code != SANITIZER_EXIT and not SANITIZER_REPORT.search(stderr), stderr


def wait_for(what, holds, seconds=20):
    """Returns the first true value of holds()."""
    deadline = time.monotonic() + seconds
    while not (value := holds()):
        assert time.monotonic() < deadline, f"no {what} within {seconds} s"
        time.sleep(0.01)
    return value


def field(document, path, default=None):
    """field(alert, "process.parent.pid")"""
    for key in path.split("."):
        if not isinstance(document, dict) or key not in document:
            return default
        document = document[key]
    return document


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


class Documents(list):
    """ECS documents."""

    def where(self, path, value):
        return Documents(document for document in self if field(document, path) == value)

    def alerts(self, tag=None):
        found = self.where("event.kind", "alert")
        return Documents(a for a in found if tag is None or tag in a.get("tags", []))

    def events(self, action=None):
        found = self.where("event.kind", "event")
        return found.where("event.action", action) if action else found

    def values(self, *paths):
        """Of each document, one field, or a tuple of several."""
        rows = [tuple(field(document, path) for path in paths) for document in self]
        return rows if len(paths) > 1 else [value for (value,) in rows]


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str

    @property
    def documents(self):
        return Documents(json_lines(self.stdout))


class Product:
    """The binary, run in a scratch folder."""

    def __init__(self, binary, scratch):
        self.binary = binary
        self.scratch = scratch

    def write(self, name, content):
        """Puts text or bytes into the scratch folder, and returns the path."""
        path = self.scratch / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def run(self, *args, code=0, stdin=b"", env=None, **popen):
        """Runs a command, which must exit with `code` unless that is None."""
        done = subprocess.run(
            [self.binary, *map(str, args)],
            input=stdin.encode() if isinstance(stdin, str) else stdin,
            env=environment(env),
            timeout=TIMEOUT,
            **{"cwd": self.scratch, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **popen},
        )
        result = Result(done.returncode, (done.stdout or b"").decode(), done.stderr.decode())
        assert_no_sanitizer_report(result.code, result.stderr)
        assert result.code >= 0, f"killed by signal {-result.code}: {result.stderr}"
        assert code is None or result.code == code, result.stderr
        return result

    def replay(self, *args, **keywords):
        """The ECS documents of a replay."""
        return self.run("replay", "-f", "ecs", *args, **keywords).documents

    def replay_with_stats(self, *args, **keywords):
        """The documents, and the counters."""
        stats = self.scratch / "stats.json"
        return self.replay("--stats", stats, *args, **keywords), json.loads(stats.read_text())
