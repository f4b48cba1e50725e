"""The quarantine of a live daemon: by hand, across a crash, and out of an agent's reach."""

import socket
import subprocess
import sys

from support.daemon import Daemon

# It runs each line that it reads, and prints the value.
AGENT = """
import socket, subprocess, sys
import smolagents

def talk_to_itself():
    with socket.create_server(("127.0.0.1", 0)) as server:
        with socket.create_connection(server.getsockname()) as client, server.accept()[0] as end:
            client.sendall(b"GET / HTTP/1.1\\r\\nHost: me\\r\\n\\r\\n")
            return len(end.recv(99))

def knock(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port))

for line in sys.stdin:
    print(eval(line), flush=True)
"""

CLIENT = """
import os, socket
os.setuid(12345)
with socket.socket(socket.AF_UNIX) as client:
    client.connect("control")
    client.sendall(b"1 release any\\n")
    os.write(1, client.recv(99))
"""


def test_quarantine_by_hand(strayflow, scratch, sandbox, start_daemon):
    state = ("--state-dir", scratch / "state")
    strayflow.write("smolagents/__init__.py", "")
    daemon = start_daemon("--enforce", "audit", sandbox=sandbox)
    agent = sandbox.start(sys.executable, strayflow.write("app.py", AGENT))

    def do(code):
        print(code, file=agent.stdin, flush=True)
        return agent.stdout.readline().strip()

    def knock(port):
        do(f"knock({port})")
        found = daemon.wait_for(
            "refusal", lambda: daemon.documents.alerts().where("destination.port", port)
        )
        return found.values("strayflow.refusal.reason", "strayflow.agent.id")[0]

    def ask(*words, code=0):
        done = strayflow.run("agents", *words, *state, code=code)
        return done.stderr if code else done.stdout

    do("talk_to_itself()")
    do("socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', 7))")
    do("subprocess.run(['true']).returncode")
    reason, agent_id = knock(9)
    assert reason == "undeclared-inside"
    refused = daemon.documents.where("strayflow.enforcement", "would-block")
    assert set(refused.values("destination.port")) == {7, 9}

    assert "no running agent" in ask("quarantine", "nobody", code=1)
    assert "is in quarantine" in ask("release", agent_id, code=1)
    with socket.socket(socket.AF_UNIX) as silent:
        silent.connect(str(scratch / "state/control"))
        assert "is quarantined" in ask("quarantine", agent_id)

    release = [str(word) for word in (strayflow.binary, "agents", "release", agent_id, *state)]
    assert "an agent may not" in do(f"subprocess.run({release}, capture_output=True).stderr")

    daemon.kill()
    assert "no daemon" in ask("release", agent_id, code=1)
    daemon = start_daemon("--enforce", "audit", sandbox=sandbox)
    assert "is released" in ask("release", agent_id)
    assert (scratch / "state/quarantine.audit").read_text() == "strayflow quarantine 1\n"


def test_the_state_folder(strayflow, scratch, start_daemon, keep):
    options = ("--enforce", "audit", "--no-capture", "--follow", strayflow.write("a.log", ""))
    daemon = start_daemon(*options)
    assert (scratch / "state/control").stat().st_mode & 0o777 == 0o600
    (scratch / "state/control").chmod(0o666)
    (scratch / "state").chmod(0o755)
    client = subprocess.run(
        [sys.executable, "-c", CLIENT], cwd=scratch / "state", capture_output=True, check=True
    )
    assert client.stdout == b"error\nonly root may ask the daemon; use sudo"
    daemon.stop()
    assert not (scratch / "state/control").exists()

    strayflow.write("state/quarantine.audit", "strayflow quarantine 2\n")
    daemon = keep(Daemon(strayflow, *options))
    assert daemon.process.wait(20) == 1
    assert "quarantine.audit: line 1" in daemon.stderr
