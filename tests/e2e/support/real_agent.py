"""The programs of agent/ in a sandbox, and the mocks other than HTTP that they talk to."""

import base64
import json
import os
import select
import shutil
import socket
import socketserver
import threading

import pytest

from support.product import E2E, ROOT, TIMEOUT

VENV = ROOT / "build/agent-venv"
OUTSIDE = "198.51.100.7"
RESOLVER = "127.0.0.53"

# No library may look for a real metadata service, or for any other host.
OFFLINE = {"AWS_EC2_METADATA_DISABLED": "true", "HF_HUB_OFFLINE": "1"}


def start_python(sandbox, *arguments, env=None, **popen):
    """The agents' Python, with a resolv.conf of its own that names RESOLVER in the sandbox."""
    if not (VENV / "requirements.txt").is_file():
        pytest.skip("needs the real agents: run make agent-venv")
    if not (sandbox.scratch / "resolv.conf").exists():
        (sandbox.scratch / "resolv.conf").write_text(f"nameserver {RESOLVER}\n")
        for program in (E2E / "agent").glob("*.py"):
            shutil.copy(program, sandbox.scratch)
    own = {"PATH": f"{VENV}/bin:{os.defpath}", "HOME": str(sandbox.scratch)}
    script = 'mount --bind resolv.conf /etc/resolv.conf && exec python "$@"'
    command = ("unshare", "--mount", "sh", "-c", script, "sh", *arguments)
    return sandbox.start(*command, env=OFFLINE | own | (env or {}), **popen)


class App:
    """A program that takes jobs as agent/app.py does, with its imports done."""

    def __init__(self, sandbox, *arguments, env=None):
        self._stderr = sandbox.scratch / "app.stderr"
        with self._stderr.open("w") as stderr:
            self.process = start_python(sandbox, *arguments, env=env, stderr=stderr)
        assert self._answer() == "ready"

    def _answer(self):
        ready, _, _ = select.select([self.process.stdout], [], [], TIMEOUT)
        line = ready and self.process.stdout.readline()
        assert line, f"no answer from the agent: {self._stderr.read_text()}"
        return json.loads(line)

    def do(self, *job):
        print(json.dumps(job), file=self.process.stdin, flush=True)
        return self._answer()


def assert_withheld(daemon, *secrets):
    """No 12 bytes of them are in any alert, event or message: plain, reversed, hex or base64."""
    written = (json.dumps(daemon.documents) + daemon.stderr).lower()
    # Each word once: hundreds of like documents would make the search slow.
    written = " ".join(set(written.split('"')))
    for piece in (secret[at : at + 12] for secret in secrets for at in range(len(secret) - 11)):
        for form in (piece, piece[::-1], piece.hex().encode(), base64.b64encode(piece)):
            assert form.decode().lower() not in written


class Responder:
    """A server of the given socketserver class. It gives answer(message) to each first message."""

    def __init__(self, sandbox, kind, address, answer):
        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                if kind.socket_type == socket.SOCK_DGRAM:
                    message, server = self.request
                    server.sendto(answer(message), self.client_address)
                else:
                    self.request.sendall(answer(self.request.recv(65536)))
                    self.request.recv(65536)

        with sandbox.network():
            self.server = kind(address, Handler)
        self.port = None if isinstance(address, str) else self.server.server_address[1]
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()


def resolve_to_outside(query):
    """The DNS answer that puts any name at OUTSIDE, and gives it no other kind of record."""
    question = query[12 : query.index(0, 12) + 5]
    count = question.endswith(b"\0\1\0\1")
    record = b"\xc0\x0c\0\1\0\1\0\0\1\0\0\4" + socket.inet_aton(OUTSIDE)
    return query[:2] + b"\x81\x80\0\1\0" + bytes([count, 0, 0, 0, 0]) + question + record * count
