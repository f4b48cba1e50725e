"""`strayflow agents`: running agents, files on disk, advisories, and the daemon's inventory."""

import json
import os
import random
import shutil
import subprocess
import sys
import time

import pytest

from support.product import ROOT

CVE = "CVE-2026-2654"
VERSION, AFFECTED = "strayflow.agent.version", "strayflow.agent.affected"
# It runs each line that it reads, and prints the value.
AGENT = """
import subprocess, sys, urllib.request
import smolagents
print("ready", flush=True)
for line in sys.stdin:
    print(eval(line), flush=True)
"""


def install(folder, version):
    """A stand-in for smolagents. Returns its metadata's folder."""
    (folder / "smolagents").mkdir(parents=True)
    (folder / "smolagents/__init__.py").write_text("from . import local_python_executor\n")
    (folder / "smolagents/local_python_executor.py").touch()
    info = folder / f"smolagents-{version}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: smolagents\nVersion: {version}\n")
    return info


def start_agent(sandbox, path, *arguments):
    agent = sandbox.start(sys.executable, "-c", AGENT, *arguments, env={"PYTHONPATH": path})
    assert agent.stdout.readline() == "ready\n"
    return agent


def do(agent, code):
    print(code, file=agent.stdin, flush=True)
    return agent.stdout.readline().strip()


def running(strayflow, sandbox, *options, **keywords):
    where = ("--cgroup", sandbox.cgroup, "--state-dir", strayflow.scratch / "state")
    return strayflow.run("agents", *where, *options, **keywords)


def on_disk(strayflow, *arguments, **keywords):
    found = strayflow.run("agents", "-f", "ecs", *arguments, **keywords).documents
    return found.values("package.name", "package.version", AFFECTED)


def advisory(name, events, ecosystem="PyPI", **more):
    ranges = [{"type": "ECOSYSTEM", "events": events}]
    package = {"ecosystem": ecosystem, "name": name}
    return json.dumps({"id": "X-1", "affected": [{"package": package, "ranges": ranges}], **more})


def test_the_version_is_the_one_that_was_loaded(strayflow, scratch, sandbox):
    install(scratch / "old", "1.9.2")
    install(scratch / "new", "99.0")
    install(scratch / "josé ☃", "1.24.0")
    upgraded = install(scratch / "upgraded", "99.0")
    install(scratch / "twice", "99.0")
    (scratch / "twice/smolagents-1.2.dist-info").mkdir()
    shutil.rmtree(install(scratch / "bare", "99.0"))
    pipe = install(scratch / "pipe", "x") / "METADATA"
    pipe.unlink()
    os.mkfifo(pipe)
    expected = {
        f"{scratch}/old:{scratch}/new": ("1.9.2", "yes"),
        f"{scratch}/new:{scratch}/old": ("99.0", "no"),
        f"{scratch}/josé ☃": ("1.24.0", "yes"),
        **{f"{scratch}/{n}": (None, "unknown") for n in ("upgraded", "twice", "bare", "pipe")},
    }
    agents = {path: start_agent(sandbox, path, "--password=hunter2hunter2") for path in expected}
    os.utime(upgraded, (time.time() + 60,) * 2)
    first = next(iter(agents.values()))
    child = do(first, "subprocess.Popen(['sleep', '60']).pid")
    sandbox.start(sys.executable, "-c", "input('smolagents')")

    found = running(strayflow, sandbox, "-f", "ecs").documents
    assert found.values("process.pid", VERSION, AFFECTED) == [
        (agents[path].pid, *expected[path]) for path in expected
    ]
    assert found.values("strayflow.agent.children", "strayflow.agent.state")[0] == (
        [child],
        "unwatched",
    )
    table = running(strayflow, sandbox, "--fail-on", "high", code=3).stdout
    assert table.splitlines()[1].split()[:4] == [str(first.pid), "smolagents", "1.9.2", "yes"]
    assert "CVE-2025-5120 (high; fixed in smolagents 1.17.0)" in table
    assert "hunter2" not in table + json.dumps(found)

    binary = shutil.copy(strayflow.binary, strayflow.write("bin/strayflow", b""))
    shutil.copytree(ROOT / "rules", scratch / "rules")
    blind = subprocess.run(
        [binary, "agents", "--cgroup", sandbox.cgroup, "--state-dir", scratch],
        user=65534,
        capture_output=True,
        text=True,
    )
    assert "without root" in blind.stderr and "may be agents: 9" in blind.stderr


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_the_version_of_a_running_node_agent(strayflow, scratch, sandbox):
    """It is started as npm installs it, by a link in another folder."""
    folder = "lib/node_modules/@google/gemini-cli"
    strayflow.write(f"{folder}/package.json", '{"name": "@google/gemini-cli", "version": "0.1.2"}')
    strayflow.write(f"{folder}/dist/index.js", 'console.log("ready"); process.stdin.resume()')
    (scratch / "gemini").symlink_to(f"{folder}/dist/index.js")
    agent = sandbox.start("node", "gemini")
    assert agent.stdout.readline() == "ready\n"
    own = strayflow.write("x.json", advisory("@google/gemini-cli", [{"introduced": "0"}], "npm"))
    found = running(strayflow, sandbox, "-f", "ecs", "--add-rules", own).documents
    assert found.values("strayflow.agent.framework", VERSION, AFFECTED) == [
        ("gemini-cli", "0.1.2", "yes")
    ]


def test_a_path_means_what_it_means_to_the_agent(strayflow, scratch, sandbox):
    """In a mount namespace of its own, as in a container, another folder has the same name."""
    install(scratch / "site", "99.0")
    metadata = install(scratch / "image", "x") / "METADATA"
    metadata.rename(scratch / "image/real")
    (scratch / "image/real").write_text("Version: 1.20.0\n")
    (scratch / "site/real").write_text("Version: 98.0\n")
    metadata.symlink_to(scratch / "site/real")
    mount = 'mount --bind image site && cd site && exec "$@"'
    agent = sandbox.start("unshare", "-m", "sh", "-c", mount, "sh", sys.executable, "-c", AGENT)
    assert agent.stdout.readline() == "ready\n"
    assert running(strayflow, sandbox, "-f", "ecs").documents.values(VERSION) == ["1.20.0"]


def test_the_daemon_knows_versions_and_places(
    strayflow, scratch, sandbox, start_daemon, start_http
):
    install(scratch / "site", "1.24.0")
    model, wiki = start_http({"/": b"a"}), start_http({"/": b"b"})
    own = advisory("smolagents", [{"introduced": "1.24"}])
    rules = ("--add-rules", strayflow.write("rules.d/x.json", own).parent)
    rules += ("--define", f"model_servers=127.0.0.1:{model.port}")
    recording = scratch / "r.pcapng"
    daemon = start_daemon("--inventory", "--record", recording, *rules, sandbox=sandbox)
    agent = start_agent(sandbox, str(scratch / "site"))
    for server in (model, wiki):
        do(agent, f"urllib.request.urlopen('http://127.0.0.1:{server.port}/').read()")

    def internal(documents):
        found = documents.alerts().where("destination.port", wiki.port)
        return [(version, set(ids)) for version, ids in found.values(VERSION, "vulnerability.id")]

    live = daemon.wait_for("alert", lambda: internal(daemon.documents))
    assert live[0] == ("1.24.0", {CVE, "X-1"})
    listed = running(strayflow, sandbox, "-f", "ecs").documents
    fields = (f"strayflow.agent.{name}" for name in ("state", "services", "destinations"))
    assert listed.values(*fields) == [
        ("watched", [f"model 127.0.0.1:{model.port}"], [f"127.0.0.1:{wiki.port}"])
    ]
    refusal = strayflow.run("agents", "quarantine", "x", "--state-dir", scratch / "state", code=1)
    assert "without --enforce" in refusal.stderr

    agent.stdin.close()
    daemon.wait_for("end", lambda: daemon.documents.where("strayflow.agent.change", "ended"))
    daemon.stop()
    events = daemon.documents.events("agent")
    assert events.values("strayflow.agent.change", "process.pid", VERSION, AFFECTED) == [
        (change, agent.pid, "1.24.0", "yes") for change in ("started", "ended")
    ]
    assert set(events.values("strayflow.agent.id")) == set(listed.values("strayflow.agent.id"))
    assert internal(strayflow.replay(*rules, recording))[0] == live[0]


LOCKED = {
    "requirements.txt": "# a\n--index-url https://x.example\nSmolAgents[a] == 1.24.0 ; a=='b' \\\n"
    "  --hash=sha256:00  # via x\nrequests>=2\n",
    "requirements-utf16.txt": "smolagents==1.24.0\r\n".encode("utf-16"),
    "requirements/wheel.txt": "./w/smolagents-1.24.0-py3-none-any.whl\n",
    "uv.lock": 'version = 1\n[[package]]\nname = "smolagents"\nversion = "1.24.0"\n'
    'dependencies = [\n  { name = "mcp" },\n]\n',
    "poetry.lock": '[[package]]\nname = "smolagents"\nversion = "1.24.0"\n'
    '[package.dependencies]\nversion = "9"\n',
    "pylock.toml": "lock-version = '1.0'\n[[packages]]\nname = 'smolagents'\nversion = '1.24.0'\n"
    "[[packages.wheels]]\nname = 'mcp'\n",
    "Pipfile.lock": '{"_meta": {}, "default": {"smolagents": {"version": "==1.24.0"}}}',
    "environment.yml": "dependencies:\n- python=3.12\n- conda-forge::smolagents=1.24.0=py_0\n",
    "environment-pip.yml": "dependencies:\n- pip:\n  - smolagents==1.24.0\n",
    "conda-lock.yml": "package:\n" + "- {name: smolagents, version: 1.24.0}\n" * 2,
    "conda-linux-64.lock": "@EXPLICIT\nhttps://x.example/smolagents-1.24.0-py_0.conda#00\n",
}


def test_lock_files_and_environments(strayflow, scratch):
    for name, text in LOCKED.items():
        strayflow.write(f"project/{name}", text)
    info = install(scratch / "project/.venv/lib/python3.12/site-packages", "1.24.0")
    (scratch / "project/.venv/lib64").symlink_to("lib")
    found = strayflow.run("agents", "-f", "ecs", "project").documents
    assert sorted(found.values("package.path", "package.version", "vulnerability.id")) == sorted(
        (f"project/{name}", "1.24.0", [CVE])
        for name in (*LOCKED, info.relative_to(scratch / "project"))
    )


def test_npm_packages(strayflow):
    package = {"name": "@openai/codex", "version": "1.0.0-rc.10"}
    strayflow.write("a/node_modules/@openai/codex/package.json", json.dumps(package))
    locked = {"packages": {"node_modules/x/node_modules/@openai/codex": {"version": "1.0.0-rc.9"}}}
    strayflow.write("a/package-lock.json", json.dumps(locked))
    events = [{"introduced": "0"}, {"fixed": "1.0.0-rc.10"}]
    rules = strayflow.write("x.json", advisory("@openai/codex", events, "npm"))
    assert on_disk(strayflow, "--add-rules", rules, "a") == [
        ("@openai/codex", "1.0.0-rc.10", "no"),
        ("@openai/codex", "1.0.0-rc.9", "yes"),
    ]


@pytest.mark.parametrize(
    "line", ["smolagents", "smolagents>=99", "smolagents==99.*", "-e git+https://x/smolagents.git"]
)
def test_an_unknown_version_does_not_pass(strayflow, line):
    found = on_disk(strayflow, "--fail-on", "medium", "-", stdin=line, code=3)
    assert found == [("smolagents", None, "unknown")]


def test_fail_on_judges_the_severity(strayflow):
    strayflow.write("base.txt", "smolagents==1.24.0")
    path = strayflow.write("requirements.txt", "-r base.txt")
    strayflow.run("agents", "--fail-on", "medium", path, code=3)
    strayflow.run("agents", "--fail-on", "high", path)


def test_what_cannot_be_read_is_named(strayflow, scratch):
    strayflow.write("p/a/requirements.txt", "-r requirements.txt")
    strayflow.write("p/Pipfile.lock", '{"_meta":\n{')
    strayflow.write("outside.txt", "smolagents==1.0")
    (scratch / "p/uv.lock").symlink_to(scratch / "outside.txt")
    os.mkfifo(scratch / "p/poetry.lock")
    project = strayflow.write("pyproject.toml", '[project]\ndependencies = ["smolagents"]')
    done = strayflow.run("agents", "p", project, "missing", code=1)
    assert not done.stdout
    for part in (
        "circle",
        "Pipfile.lock: line 2",
        "uv.lock: No such file",
        "poetry.lock: it is no regular file",
        "pyproject.toml: line 1",
        "missing: No such file",
    ):
        assert part in done.stderr


def test_a_project_without_versions_does_not_pass(strayflow):
    strayflow.write("p/pyproject.toml", '[project]\ndependencies = ["smolagents==1.0"]')
    done = strayflow.run("agents", "--fail-on", "low", "p", code=1)
    assert "p: the project has no environment" in done.stderr
    strayflow.write("p/requirements.txt", "requests==2.0")
    strayflow.run("agents", "--fail-on", "low", "p")


def test_included_files_share_the_limit_on_size(strayflow):
    path = strayflow.write("requirements.txt", "-r requirements.txt\n#" + "x" * (33 << 20))
    assert "requirements.txt: File too large" in strayflow.run("agents", path, code=1).stderr


ASCENDING = """0.9 1.0.dev456 1.0a1 1.0-ALPHA.2.dev456 1.0a12.dev456 1.0a12 1.0b1.dev456 1.0beta2
1.0b2.post345.dev456 1.0b2-345 1.0c1.dev456 1.0rc1 v1.0.0+local.1 1.0.post456.dev34 1.0.rev456
1.0.15 1.1.dev1 1.9 1.10 1!0.1"""


def test_versions_are_ordered_by_pep_440(strayflow):
    order = ASCENDING.split()
    pins = "\n".join(f"x=={version}" for version in order)
    for low in range(len(order) - 1):
        high = random.Random(low).randrange(low + 1, len(order))
        end, last = ("fixed", high - 1) if low % 2 else ("last_affected", high)
        events = [{end: order[high]}, {"introduced": order[low]}]
        rules = strayflow.write("x.json", advisory("X", events))
        found = on_disk(strayflow, "--add-rules", rules, "-", stdin=pins)
        assert [version for _, version, affected in found if affected == "yes"] == order[
            low : last + 1
        ]


@pytest.mark.parametrize(
    ("more", "severity"),
    [
        ({"database_specific": {"severity": "MODERATE"}}, "medium"),
        ({"severity": [{"score": "CVSS:3.1/AV:N/AC:L/PR:L/UI:N/S:U/C:L/I:L/A:L"}]}, "medium"),
        ({"severity": [{"score": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:C/C:H/I:N/A:N"}]}, "high"),
        ({"severity": [{"score": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"}]}, "critical"),
        ({}, "high"),
        ({"withdrawn": "2026-01-01T00:00:00Z"}, None),
    ],
)
def test_an_advisorys_severity(strayflow, more, severity):
    strayflow.write("own/x.json", advisory("crewai", [{"introduced": "0"}], **more))
    strayflow.write("own/schema.json", "{}")
    done = strayflow.run("agents", "-f", "ecs", "--add-rules", "own", "-", stdin="crewai==99")
    assert done.documents.values("vulnerability.severity") == [severity]


def test_a_faulty_advisory_is_refused_with_its_line(strayflow):
    text = "id: X\naffected:\n- package: {ecosystem: PyPI, name: x}\n  ranges:\n  - events:\n"
    path = strayflow.write("x.yaml", text + "    - introduced: '>=1'\n")
    done = strayflow.run("agents", "--add-rules", path, "-", code=1)
    assert "x.yaml:6: introduced: '>=1' is no version" in done.stderr
