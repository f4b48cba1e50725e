"""`strayflow run` in the background."""

import json
import signal
import subprocess
import tempfile
from pathlib import Path

from support.product import (
    TIMEOUT,
    Documents,
    assert_no_sanitizer_report,
    environment,
    json_lines,
    wait_for,
)
from support.sandbox import inside


def checkpointed(scratch):
    """How many records the saved checkpoints cover, over all logs."""
    rows = (scratch / "state/checkpoints").read_text().splitlines()[1:]
    return sum(int(row.split()[4]) for row in rows)


class Daemon:
    """
    Watches the sandbox's cgroup and, unless the options have -i, its loopback. With no sandbox
    it must capture nothing. All daemons of one test share their state folder.
    """

    def __init__(self, product, *options, sandbox=None, env=None, **popen):
        options = list(map(str, options))
        assert sandbox or "--no-capture" in options, "a test must not watch the whole host"
        folder = Path(tempfile.mkdtemp(prefix="daemon-", dir=product.scratch))
        folder.chmod(0o777)
        self._stdout, self._stderr = folder / "stdout", folder / "stderr"
        self._stats = folder / "stats.json"
        defaults = {"--state-dir": product.scratch / "state", "--stats": self._stats}
        if sandbox and "--no-capture" not in options:
            defaults |= {"--cgroup": sandbox.cgroup, "-i": "lo"}
        for option, value in defaults.items():
            if option not in options:
                options += [option, str(value)]
        with self._stdout.open("wb") as out, self._stderr.open("wb") as err, inside(sandbox):
            self.process = subprocess.Popen(
                [product.binary, "run", *options],
                cwd=product.scratch,
                env=environment(env),
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                **popen,
            )

    @property
    def stdout(self):
        return self._stdout.read_text(errors="replace")

    @property
    def stderr(self):
        return self._stderr.read_text(errors="replace")

    @property
    def documents(self):
        """The whole lines that are on stdout so far."""
        return Documents(json_lines(self._stdout.read_bytes().rpartition(b"\n")[0].decode()))

    @property
    def stats(self):
        """The counters, once it has stopped."""
        return json.loads(self._stats.read_text())

    def wait_for(self, what, holds):
        """Returns the first true value of holds(). Fails at once if the daemon ends."""

        def holds_while_running():
            assert self.process.poll() is None, f"exit {self.process.returncode}: {self.stderr}"
            return holds()

        return wait_for(what, holds_while_running)

    def wait_until_ready(self):
        self.wait_for("ready line", lambda: "strayflow: ready" in self.stderr)
        return self

    def limit_files(self, size):
        """A number of bytes, or "unlimited". Only its own user may, without CAP_SYS_RESOURCE."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        user, group = (int(status.split(f"\n{key}:")[1].split()[0]) for key in ("Uid", "Gid"))
        command = ["prlimit", f"--pid={self.process.pid}", f"--fsize={size}:"]
        subprocess.run(command, user=user, group=group, check=True)

    def reload(self):
        self.process.send_signal(signal.SIGHUP)

    def stop(self, code=0):
        """Sends SIGTERM, expects the exit code, and returns the documents."""
        self.process.terminate()
        assert self.process.wait(TIMEOUT) == code, self.stderr
        return self.documents

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        """Stops it gently if the test has not, so that leaks are looked for."""
        try:
            if self.process.returncode is None:
                self.stop()
        finally:
            self.kill()
            print(self.stderr)  # shown if the test fails
        assert_no_sanitizer_report(self.process.returncode, self.stderr)
