"""Which Python processes are agents, by what they import. The packages are dummies."""

import os
import shutil
import socket
import sys
import textwrap

import pytest

from support.product import ROOT, field

PORT = 7000
MARKER = "smolagents.local_python_executor"
IMPORTED = ("smolagents", "imported smolagents")
IN_MEMORY = ("smolagents", f"{MARKER} in memory")
NO_AGENT = (None, None)
FILES = {
    "smolagents/__init__.py": "from . import local_python_executor",
    "smolagents/local_python_executor.py": "",
    "smolagents-1.0.dist-info/METADATA": "Name: smolagents\nVersion: 1.0\n",
    "langchain_core/__init__.py": "from . import _api",
    "langchain_core/_api/__init__.py": "",
    "google/adk/__init__.py": "",
    "google/auth/__init__.py": "",
    "adk/__init__.py": "",
    "agents/__init__.py": "",
    "openai/__init__.py": "",
    "not_smolagents/__init__.py": "",
    "smolagents_extra/__init__.py": "",
    "tracer/__init__.py": "",
    "tracer/smolagents/__init__.py": "",
    "homemade/__init__.py": "",
}
PRELUDE = f"""
import os, socket, subprocess, sys
held = []

def connect():
    held.append(socket.create_connection(("127.0.0.1", {PORT})))
    held[-1].sendall(b"GET / HTTP/1.1\\r\\nHost: a\\r\\n\\r\\n")

def pause():
    print(flush=True)
    sys.stdin.readline()
"""
both_backends = pytest.mark.parametrize("backend", ["ebpf", "procfs"])


class Host:
    """The sandbox, with the packages and a listener that is not watched."""

    def __init__(self, sandbox, start_daemon, keep):
        self.sandbox, self._start_daemon = sandbox, start_daemon
        self.daemon = None
        self.install("site-packages")
        with sandbox.network():
            keep(socket.create_server(("127.0.0.1", PORT)))

    def install(self, folder):
        self.packages = self.sandbox.scratch / folder
        for name, text in FILES.items():
            (self.packages / name).parent.mkdir(parents=True, exist_ok=True)
            (self.packages / name).write_text(text)

    def watch(self, *options, backend="ebpf"):
        self.daemon = self._start_daemon(
            "--events", "--attribution", backend, *options, sandbox=self.sandbox
        )

    def start(self, source, *args, python=(sys.executable,), **env):
        """Runs the source up to its first pause(), or its end."""
        script = self.sandbox.scratch / "app.py"
        script.write_text(PRELUDE + textwrap.dedent(source) + "\npause()\n")
        env = {"PYTHONPATH": str(self.packages), "PYTHONDONTWRITEBYTECODE": "", **env}
        return await_pause(self.sandbox.start(*python, script, *args, env=env))

    def requests(self, count):
        def found():
            events = self.daemon.documents.events("connection").where("network.transport", "tcp")
            return events if len(events) >= count else None

        return self.daemon.wait_for(f"{count} connections", found)

    def agents(self, count):
        """The framework and the evidence of each connection so far."""
        return [
            (field(e, "strayflow.agent.framework"), field(e, "strayflow.agent.evidence"))
            for e in self.requests(count)
        ]


def await_pause(child):
    assert child.stdout.readline(), child.stderr.read()
    return child


def resume(child):
    print(file=child.stdin, flush=True)
    await_pause(child)


@pytest.fixture
def host(sandbox, start_daemon, keep):
    return Host(sandbox, start_daemon, keep)


@pytest.mark.parametrize("folder", ["site-packages", "my.app/lib"])
def test_every_kind_of_cache(host, scratch, folder):
    host.install(folder)
    host.watch()
    source = "import smolagents; connect()"
    host.start(source, python=(sys.executable, "-B"))
    for env in ({"PYTHONPYCACHEPREFIX": str(scratch / "cache")}, {}):
        assert not (host.packages / "smolagents/__pycache__").exists()
        host.start(source, **env)
        host.start(source, **env)
    assert (host.packages / "smolagents/__pycache__").exists()
    host.start(source, python=(sys.executable, "-OO"))
    assert host.agents(6) == [IMPORTED] * 6


@pytest.mark.parametrize("folder", ["site-packages", "lib"])
def test_names_match_whole_and_from_their_root(host, folder):
    host.install(folder)
    host.watch()
    host.start(
        """
        import openai, agents, adk, google.auth, not_smolagents, smolagents_extra
        import importlib.util
        importlib.util.find_spec("smolagents")
        import tracer.smolagents
        connect()
        import google.adk
        connect()
        """
    )
    assert host.agents(2) == [NO_AGENT, ("google-adk", "imported google.adk")]


def test_handling_a_package_is_no_import(host):
    host.watch()
    for source in (
        "import compileall; assert compileall.compile_dir('site-packages', quiet=1)",
        "import compileall; assert compileall.compile_dir('site-packages', quiet=1)",
        "import importlib.util; assert importlib.util.find_spec('smolagents')",
        "import importlib.metadata; assert importlib.metadata.version('smolagents')",
        "import shutil; shutil.copytree('site-packages', 'copy')",
        "subprocess.run(['cp', '-r', 'site-packages', 'other'], check=True)",
    ):
        host.start(f"{source}; connect()")
    assert host.agents(6) == [NO_AGENT] * 6
    host.daemon.stop()
    assert host.daemon.stats["framework_imports"] == 0


def test_first_in_the_table_wins_in_either_order(host):
    host.watch()
    host.start("import langchain_core, smolagents; connect()")
    host.start("import smolagents, langchain_core; connect()")
    assert host.agents(2) == [IMPORTED] * 2


def test_import_by_a_thread_outlives_a_change_of_user(host):
    host.watch()
    host.start(
        """
        import threading
        thread = threading.Thread(target=__import__, args=["smolagents"])
        thread.start()
        thread.join()
        os.setuid(1)
        connect()
        """
    )
    assert host.agents(1) == [IMPORTED]


def test_interpreter_under_another_name(host, scratch):
    shutil.copy(os.path.realpath(sys.executable), scratch / "server")
    source = "import ssl, smolagents; pause(); connect()"
    older = host.start(source, python=(scratch / "server",), PYTHONHOME=sys.base_prefix)
    host.watch()
    resume(older)
    resume(host.start(source, python=(scratch / "server",), PYTHONHOME=sys.base_prefix))
    assert host.agents(2) == [IN_MEMORY, IMPORTED]


def test_forks_and_tools_belong_to_the_agent(host):
    host.watch()
    host.start(
        f"""
        import smolagents
        if os.fork() == 0:
            connect()
            os._exit(0)
        os.wait()
        subprocess.run(["bash", "-c", ": >/dev/tcp/127.0.0.1/{PORT}"], check=True)
        connect()
        """
    )
    assert host.agents(3) == [IMPORTED] * 3
    assert len({field(e, "strayflow.agent.id") for e in host.requests(3)}) == 1


def test_an_agent_stays_one_through_exec(host):
    host.watch()
    host.start(
        """
        if len(sys.argv) == 1:
            import smolagents
            os.execv(sys.executable, [sys.executable, sys.argv[0], "again"])
        connect()
        """
    )
    assert host.agents(1) == [IMPORTED]


@both_backends
def test_nothing_outside_the_cgroup_is_seen_or_read(host, backend):
    watched = host.sandbox.cgroup / "watched"
    watched.mkdir()
    source = f"""
        import smolagents
        join = "echo $$ > {watched}/cgroup.procs; echo; read"
        connect = "exec 3>/dev/tcp/127.0.0.1/{PORT}; echo; read"
        subprocess.run(["bash", "-c", join + ";" + connect])
        """
    older = host.start(source)
    host.watch("--cgroup", watched, backend=backend)
    resume(older)
    resume(host.start(source))
    assert host.agents(2) == [NO_AGENT] * 2


def test_reload_changes_what_is_watched(host, scratch):
    table = scratch / "mine.yml"
    head = "strayflow_knowledge: 1\nframeworks:\n  - name: mine\n    imports: "
    table.write_text(head + "openai\n")
    host.watch("-r", ROOT / "rules", "-r", table)
    host.start("import openai; connect()")
    host.requests(1)
    table.write_text(head + "homemade\n")
    host.daemon.reload()
    host.daemon.wait_for("the reload", lambda: "reloaded" in host.daemon.stderr)
    host.start("import openai; connect(); import homemade; connect()")
    assert host.agents(3) == [("mine", "imported openai"), NO_AGENT, ("mine", "imported homemade")]


@both_backends
def test_older_process_is_known_by_its_memory(host, backend):
    both = host.start("import langchain_core, smolagents; pause(); connect(); connect()")
    one = host.start("import langchain_core; pause(); connect()")
    host.watch(backend=backend)
    resume(both)
    host.requests(2)
    resume(one)
    assert host.agents(3) == [IN_MEMORY, IN_MEMORY, ("langchain", "langchain_core._api in memory")]
    host.daemon.stop()
    assert host.daemon.stats["memory_looks"] == 2


@both_backends
def test_child_of_an_older_agent(host, backend):
    older = host.start(
        f"""
        import smolagents
        pause()
        subprocess.run(["bash", "-c", "exec 3>/dev/tcp/127.0.0.1/{PORT}; echo; read"])
        """
    )
    host.watch(backend=backend)
    resume(older)
    assert host.agents(1) == [IN_MEMORY]


@both_backends
def test_mentioning_a_marker_is_no_import(host, backend):
    path = host.packages / "smolagents/local_python_executor.py"
    source = "pause(); connect()"
    older = [
        host.start(f"name = '{MARKER}'; {source}"),
        host.start(source, MARKER, NAME=MARKER),
        host.start(source, NAME=MARKER, FILE=str(path)),
        host.start(f"import compileall; compileall.compile_file(p := '{path}', quiet=1); {source}"),
    ]
    host.watch(backend=backend)
    for child in older:
        resume(child)
    assert host.agents(4) == [NO_AGENT] * 4
    host.daemon.stop()
    assert host.daemon.stats["memory_looks"] == 4


def test_look_at_a_large_process_is_cut_and_counted(host):
    host.start("data = b'x' * (513 << 20)")
    host.watch()
    host.daemon.stop()
    assert host.daemon.stats["memory_looks_cut"] == 1
