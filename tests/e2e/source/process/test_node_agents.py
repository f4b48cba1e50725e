"""Which Node processes are agents. Node is real, and the packages are dummies."""

import json
import shutil
import socket

import pytest

from support.product import field

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="needs node")

CORE = "@langchain/core"
BASE = "dist/messages/base"
FILE = f"node_modules/{CORE}/{BASE}.cjs"
CONNECT = "require('net').connect(%d, '127.0.0.1', () => process.exit())"
LOADS = {"cjs": f"require('{CORE}')", "js": f"await import('{CORE}')"}


def install(folder):
    exports = {"import": "./dist/index.js", "require": "./dist/index.cjs"}
    files = {
        "package.json": json.dumps({"name": CORE, "type": "module", "exports": exports}),
        "dist/index.js": "import './messages/base.js'",
        "dist/index.cjs": "require('./messages/base.cjs')",
        f"{BASE}.js": "import './utils.js'",
        f"{BASE}.cjs": "require('./utils.cjs')",
        "dist/messages/utils.js": "",
        "dist/messages/utils.cjs": "",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


class Host:
    """Each process connects to a port of its own, and is expected to be what `expected` says."""

    def __init__(self, sandbox, keep):
        self.sandbox, self.keep, self.expected, self.waiting = sandbox, keep, {}, []
        self.npm, self.pnpm = sandbox.scratch / "npm", sandbox.scratch / "pnpm"
        install(self.npm / "node_modules" / CORE)
        store = self.pnpm / "node_modules/.pnpm/@langchain+core@1.0.0/node_modules" / CORE
        install(store)
        (self.pnpm / "node_modules/@langchain").mkdir()
        (self.pnpm / "node_modules" / CORE).symlink_to(store)

    def start(self, source, expected=(None, None), folder=None, name="app.js"):
        with self.sandbox.network():
            port = self.keep(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        self.expected[port] = expected
        script = (folder or self.npm) / name
        script.write_text(
            f"(async () => {{ const fs = require('fs'); {source}; console.log();"
            f"process.stdin.once('data', () => {CONNECT % port}) }})()"
        )
        self.waiting.append(self.sandbox.start("node", script, cwd=script.parent))
        assert self.waiting[-1].stdout.readline(), self.waiting[-1].stderr.read()

    def check(self, daemon):
        def found():
            paths = "strayflow.agent.framework", "strayflow.agent.evidence"
            seen = {
                field(e, "destination.port"): tuple(field(e, path) for path in paths)
                for e in daemon.documents.events("connection")
            }
            return seen if len(seen) >= len(self.expected) else None

        for child in self.waiting:
            child.communicate("\n")
        assert daemon.wait_for("every connection", found) == self.expected
        daemon.stop()
        assert daemon.stats["agent_marks_failed"] == 0


@pytest.fixture
def host(sandbox, keep):
    return Host(sandbox, keep)


def test_loading_makes_an_agent_and_reading_does_not(host, start_daemon):
    daemon = start_daemon("--events", "--attribution", "ebpf", sandbox=host.sandbox)
    for folder in host.npm, host.pnpm:
        for ending, source in LOADS.items():
            host.start(source, ("langchain-js", f"imported {CORE}/{BASE}.{ending}"), folder)
    host.start(f"require.resolve('{CORE}')")
    host.start(f"fs.statSync('{FILE}'); fs.readFileSync(fs.realpathSync.native('{FILE}'))")
    host.start(f"fs.lstatSync('{FILE}'); fs.writeFileSync('{FILE}', fs.readFileSync('{FILE}'))")
    host.start(f"{LOADS['cjs']}", ("gemini-cli", "program gemini"), name="gemini")
    host.check(daemon)


def test_older_processes(host, start_daemon):
    for ending, source in LOADS.items():
        host.start(source, ("langchain-js", f"{CORE}/{BASE}.{ending} in memory"), host.pnpm)
    host.start(f"global.kept = fs.realpathSync.native('{FILE}'); fs.readFileSync(kept)")
    host.start("process.title = 'claude'", ("claude-code", "program claude"))
    host.check(start_daemon("--events", sandbox=host.sandbox))
