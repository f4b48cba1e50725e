"""Which code made an agent's call, from the frames of real interpreters and real frameworks."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.mock_https import MockHttps, make_certificate
from support.product import TIMEOUT
from support.real_agent import App, start_python

ORIGIN, TOOL, FRAMES, LOST = (
    f"strayflow.code.{name}" for name in ("origin", "tool", "frames", "caller_lost")
)


def completion(*lines):
    message = {"role": "assistant", "content": "\n".join(["<code>", *lines, "</code>"])}
    answer = {
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 9, "completion_tokens": 9, "total_tokens": 18},
    }
    return 200, {"Content-Type": "application/json"}, json.dumps(answer).encode()


def test_smolagents_generated_code_tool_and_model_client(sandbox, start_daemon, start_http):
    daemon = start_daemon("--events", "--throttle", "0", sandbox=sandbox)
    app = App(sandbox, "app.py")
    site = start_http({"/tool": b"a page", "/generated": b"a page"})
    step = completion(f"visit_webpage('{site.url}/tool')", "final_answer('done')")
    model = start_http({"/v1/chat/completions": step})
    app.do("served_agent", f"{model.url}/v1")
    steps = [f"import requests\nrequests.get('{site.url}/generated')\nfinal_answer('done')"]
    app.do("scripted_agent", steps, ["requests"])

    found = daemon.stop()
    causes = [("model-client", None), ("tool", "visit_webpage"), ("generated", None)]
    assert found.events("http").values(ORIGIN, TOOL) == causes
    assert found.events("connection").values(ORIGIN, TOOL) == causes
    alerts = found.alerts("strayflow.internal")
    assert set(alerts.values(ORIGIN, TOOL)) >= set(causes[1:])
    by_tool = found.events("http").values(FRAMES)[1]
    assert any(frame.endswith(" in VisitWebpageTool.forward") for frame in by_tool)


# One connection serves all callers. Each request's path is what the interpreter itself says of
# the frame that sends it.
CALLERS = (
    """
import asyncio, socket, sys, threading
import smolagents

port = int(sys.argv[1])
def ask(name):
    line = sys._getframe(1).f_lineno
    pool.sendall(f"GET /{name}/{line} HTTP/1.1\\r\\nHost: x\\r\\n\\r\\n".encode())
    answer = b""
    while not answer.endswith(b"fine"):
        answer += pool.recv(4096)

pool = socket.create_connection(("127.0.0.1", port))
class Weather(smolagents.Tool):
    def forward(self):
        for _ in range(1):
            try:
                pass
            finally:
                pass
"""
    + "\n" * 300
    + """
        ask("tool")
def in_thread():
    ask("thread")
async def in_task():
    ask("task")
def deep(n):
    return deep(n - 1) if n else ask("deep")

ask("main")
Weather()()
thread = threading.Thread(target=in_thread)
thread.start()
thread.join()
asyncio.run(in_task())
deep(100)
exec(compile("ask('odd')", "\\u65e5\\n\\x1b[2J\\ud800.py", "exec"))
"""
)
TOOLS = "class Tool:\n    def __call__(self):\n        return self.forward()\n"


def interpreter(version):
    """One of this version on PATH, in pyenv, or in the folders of $STRAYFLOW_TEST_PYTHONS."""
    folders = os.environ.get("STRAYFLOW_TEST_PYTHONS", "").split(":")
    folders += map(str, Path.home().glob(f".pyenv/versions/{version}.*/bin"))
    for path in (":".join(folders), os.defpath, None):
        found = shutil.which(f"python{version}", path=path)
        if found and not subprocess.run([found, "-V"], capture_output=True, check=False).returncode:
            return found
    return pytest.skip(f"needs Python {version}")


class Fine:
    def get(self, _path, _default):
        return b"fine"


def run_with_tools(sandbox, python, source, port):
    """With a smolagents that has only Tool, and so suits every version."""
    package = sandbox.scratch / "site-packages/smolagents"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("from .tools import Tool\n")
    (package / "tools.py").write_text(TOOLS)
    (sandbox.scratch / "callers.py").write_text(source)
    sandbox.run(python, "callers.py", str(port), env={"PYTHONPATH": str(package.parent)})


def run_callers(version, sandbox, start_daemon, start_http):
    python = interpreter(version)
    daemon = start_daemon("--events", sandbox=sandbox)
    server = start_http(Fine())
    run_with_tools(sandbox, python, CALLERS, server.port)
    return daemon, daemon.stop()


@pytest.mark.parametrize(
    "version", ["3.10", "3.11", "3.12", "3.13", pytest.param("3.14", marks=pytest.mark.toolchain)]
)
def test_each_caller_of_one_connection(version, sandbox, start_daemon, start_http):
    _, found = run_callers(version, sandbox, start_daemon, start_http)
    [connect] = found.events("connection").values(FRAMES)
    assert connect[0].endswith(" in create_connection")
    assert connect[1].endswith("callers.py:13 in <module>")

    requests = found.events("http")
    assert requests.values(ORIGIN, TOOL, LOST) == [
        ("application", None, None),
        ("tool", "Weather", None),
        ("application", None, None),
        (None, None, "asyncio"),
        (None, None, "depth"),
        ("application", None, None),
    ]
    callers = ["<module>", "Weather.forward", "in_thread", "in_task", "deep", "<module>"]
    for caller, (path, frames) in zip(callers, requests.values("url.path", FRAMES), strict=True):
        assert frames[0].endswith("callers.py:8 in ask")
        assert frames[1].endswith(f".py:{path.split('/')[2]} in {caller}")
        assert len(frames) <= 16
    assert requests.values(FRAMES)[-1][1] == "\u65e5??[2J?.py:1 in <module>"


def test_an_unknown_build_gives_no_frames_and_is_counted(sandbox, start_daemon, start_http):
    daemon, found = run_callers("3.9", sandbox, start_daemon, start_http)
    assert found.events("http").values(ORIGIN, FRAMES) == [(None, None)] * 6
    assert daemon.stats["code_stacks"] == 0
    assert daemon.stats["code_stacks_unread"] >= 7


POOLED_TLS = """
import asyncio, http.client, ssl, sys
import smolagents

context = ssl.create_default_context(cafile="server.pem")
address = "127.0.0.1", int(sys.argv[1])
pool = http.client.HTTPSConnection(*address, context=context)
def ask():
    pool.request("GET", "/")
    pool.getresponse().read()

async def in_task():
    reader, writer = await asyncio.open_connection(*address, ssl=context)
    def send():
        writer.write(b"GET / HTTP/1.1\\r\\nHost: x\\r\\n\\r\\n")
    for work in (send, lambda: smolagents.Tool.__call__(Once(send)), send):
        work()
        await reader.readuntil(b"fine")
class Once:
    def __init__(self, work):
        self.work = work
    def forward(self):
        self.work()

ask()
smolagents.Tool.__call__(Once(ask))
ask()
asyncio.run(in_task())
"""


def test_each_caller_of_one_tls_session(sandbox, start_daemon, keep):
    context = make_certificate(sandbox.scratch / "server.pem", "IP:127.0.0.1")
    daemon = start_daemon("--events", sandbox=sandbox)
    server = keep(MockHttps(context, sandbox, Fine()))
    run_with_tools(sandbox, interpreter("3.11"), POOLED_TLS, server.port)
    requests = daemon.stop().events("http")
    assert len(set(requests.values("source.port"))) == 2
    assert requests.values(ORIGIN, LOST) == [
        *[("application", None), ("tool", None), ("application", None)],
        *[(None, "asyncio"), ("tool", None), (None, "asyncio")],
    ]


MCP_CLIENT = """
import asyncio, os, sys
from mcp import Client, StdioServerParameters, stdio_client

async def main():
    command = {"command": sys.executable, "args": ["mcp_server.py"], "env": dict(os.environ)}
    async with Client(stdio_client(StdioServerParameters(**command))) as client:
        await client.call_tool("fetch", {"url": sys.argv[1]})
asyncio.run(main())
"""


@pytest.mark.parametrize(
    ("form", "parts"),
    [
        ("ecs", ['"origin":"tool"', '"tool":"fetch"', ' in fetch"']),
        ("ocsf", ['origin":"tool"', 'tool":"fetch"', ' in fetch"']),
        ("cef", ["CodeOrigin=tool", "CodeTool=fetch", " in fetch"]),
        ("text", [" tool fetch\n", " in fetch\n"]),
    ],
)
def test_an_mcp_server_names_its_tool(form, parts, sandbox, start_daemon, start_http):
    daemon = start_daemon("-f", form, sandbox=sandbox)
    site = start_http({"/": b"a page"})
    client = start_python(sandbox, "-c", MCP_CLIENT, site.url)
    assert client.wait(TIMEOUT) == 0, client.stderr.read()
    daemon.process.terminate()
    assert daemon.process.wait(TIMEOUT) == 0
    for part in parts:
        assert part in daemon.stdout
