"""The drop of root: the credentials that are left, and that all still works without more."""

import ctypes
import json
import os
import pwd
import signal
import stat
import sys
from pathlib import Path

import pytest

from support.daemon import Daemon
from support.product import Product, json_lines, wait_for

USER = 4242  # has no account
NONE = "0000000000000000"
DAC_OVERRIDE, DAC_READ_SEARCH, SYS_PTRACE = 1 << 1, 1 << 2, 1 << 19
TO_READ_TLS = 1 << 21 | 1 << 40  # SYS_ADMIN, CHECKPOINT_RESTORE
TO_WATCH = "+net_raw,+bpf,+perfmon,+net_admin,+sys_ptrace,+dac_read_search"
LINE = '192.0.2.7 - - [10/Mar/2026:12:00:00 +0000] "GET /{} HTTP/1.1" 200 5\n'

pytestmark = [pytest.mark.daemon, pytest.mark.skipif(os.geteuid() != 0, reason="needs root")]


def status(path):
    lines = Path(path, "status").read_text().splitlines()
    return {key: " ".join(value.split()) for key, _, value in (x.partition(":") for x in lines)}


def threads(daemon):
    return [status(task) for task in Path(f"/proc/{daemon.process.pid}/task").iterdir()]


def privileged(daemon):
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if status(folder)["PPid"] == str(daemon.process.pid):
                return int(folder.name)
        except OSError:
            continue
    return None


def has_ended(pid):
    try:
        return status(f"/proc/{pid}")["State"].startswith("Z")
    except OSError:
        return True


def assert_powerless(daemon, uid):
    assert len(threads(daemon)) > 1
    for thread in threads(daemon):
        assert thread["Uid"].split() == [str(uid)] * 4
        assert "0" not in thread["Gid"].split() + thread["Groups"].split()
        assert {thread[key] for key in ("CapInh", "CapPrm", "CapEff", "CapAmb")} == {NONE}
        assert (thread["NoNewPrivs"], thread["Seccomp"]) == ("1", "2")
    # A process that cannot dump core has root's files in /proc.
    assert Path(f"/proc/{daemon.process.pid}/mem").stat().st_uid == 0
    limits = Path(f"/proc/{daemon.process.pid}/limits").read_text()
    assert limits.split("Max core file size")[1].split()[:2] == ["0", "0"]


def rule(title):
    return json.dumps(
        {
            "title": title,
            "logsource": {"category": "webserver"},
            "detection": {"any": {"cs-method": "GET"}, "condition": "any"},
        }
    )


@pytest.fixture
def roots(scratch):
    """Only root may enter it, or read what the test puts in it."""
    before = os.umask(0o077)
    (scratch / "roots").mkdir()
    yield scratch / "roots"
    os.umask(before)


@pytest.fixture
def start_through(strayflow, sandbox, keep):
    """Starts the daemon through setpriv, with its options."""

    def start(setpriv, *options):
        script = strayflow.write("start", f'#!/bin/sh\nexec setpriv {setpriv} "$BINARY" "$@"\n')
        script.chmod(0o755)
        product, env = Product(script, strayflow.scratch), {"BINARY": str(strayflow.binary)}
        return keep(Daemon(product, *options, sandbox=sandbox, env=env)).wait_until_ready()

    return start


def test_every_thread_is_left_with_nothing(sandbox, start_daemon, roots):
    options = ("--record", roots / "r.pcapng", "-o", roots / "alerts", "-o", "-")
    daemon = start_daemon(*options, sandbox=sandbox)
    users = {account.pw_name: account.pw_uid for account in pwd.getpwall()}
    assert_powerless(daemon, users.get("strayflow", users["nobody"]))
    assert {thread["CapBnd"] for thread in threads(daemon)} == {NONE}

    pid = privileged(daemon)
    other = status(f"/proc/{pid}")
    assert int(other["CapPrm"], 16) == DAC_OVERRIDE | DAC_READ_SEARCH | SYS_PTRACE | TO_READ_TLS
    assert (other["NoNewPrivs"], other["Seccomp"]) == ("1", "2")
    # Three streams, its socket, four maps and a program.
    assert len(os.listdir(f"/proc/{pid}/fd")) == 9
    for name in ("r.pcapng", "alerts"):
        info = (roots / name).stat()
        assert (info.st_uid, stat.S_IMODE(info.st_mode)) == (0, 0o600)


def test_a_user_with_capabilities_loses_them_too(sandbox, start_http, start_through):
    caps = f"--inh-caps=-all,{TO_WATCH} --ambient-caps=-all,{TO_WATCH}"
    daemon = start_through(f"--reuid={USER} --regid={USER} --clear-groups {caps}", "--events")
    assert_powerless(daemon, USER)
    client = sandbox.run("curl", "-s", start_http().url)
    assert daemon.stop().events("http").values("process.pid") == [client.pid]


def test_the_service_s_capabilities_are_enough(sandbox, scratch, start_http, start_through):
    for name in ("state", "log"):
        (scratch / name).mkdir(0o700)
        os.chown(scratch / name, USER, USER)
    output = scratch / "log/alerts"
    options = ("--user", USER, "--events", "-o", output, "--record", scratch / "log/r.pcapng")
    daemon = start_through(f"--bounding-set=-all,{TO_WATCH},+setuid,+setgid", *options)
    assert_powerless(daemon, USER)
    output.rename(scratch / "log/old")
    daemon.reload()
    daemon.wait_for("new file", output.exists)
    sandbox.run("curl", "-s", start_http().url + "/after")
    daemon.stop()
    assert "/after" in output.read_text()


def test_root_s_files_are_still_followed_reloaded_and_rotated(start_daemon, roots):
    def titles():
        files = roots.glob("alerts*")
        texts = (path.read_text().rpartition("\n")[0] for path in files)
        return sorted((d["url"]["path"], d["message"]) for t in texts for d in json_lines(t))

    (roots / "rules/sub").mkdir(parents=True)
    (roots / "rules/a.yml").write_text(rule("first"))
    (roots / "logs").mkdir()
    (roots / "logs/a.log").write_text(LINE.format(1))
    (roots / "config.yml").write_text(f"rules: [{roots}/rules]\n")
    daemon = start_daemon(
        *("-c", roots / "config.yml", "--no-capture", "--follow", roots / "logs/*.log"),
        *("-o", roots / "alerts", "--state-dir", roots / "state"),
    )
    daemon.wait_for("alert", titles)

    (roots / "rules/a.yml").unlink()
    (roots / "rules/sub/b.yml").write_text(rule("second"))
    (roots / "alerts").rename(roots / "alerts.old")
    daemon.reload()
    daemon.wait_for("reload", lambda: "reloaded 1 " in daemon.stderr)
    # copytruncate, with a line that only the copy has
    (roots / "logs/a.log.1").write_text(LINE.format(1) + LINE.format(2))
    (roots / "logs/a.log").write_text("")
    (roots / "logs/b.log").write_text(LINE.format(3))
    daemon.wait_for("alerts", lambda: len(titles()) == 3)

    (roots / "other.yml").write_text(rule("not named at the start"))
    (roots / "config.yml").write_text(f"rules: [{roots}/other.yml]\n")
    daemon.reload()
    daemon.wait_for("refusal", lambda: "other.yml: Permission denied" in daemon.stderr)
    daemon.stop()
    assert titles() == [("/1", "first"), ("/2", "second"), ("/3", "second")]
    assert "/3" in (roots / "alerts").read_text()
    assert (roots / "state/checkpoints").read_text().count("\n") == 4


def test_files_rotate_by_size_in_root_s_folder(sandbox, start_http, start_daemon, roots):
    daemon = start_daemon(
        *("--record", roots / "r.pcapng", "--record-size", "8M"),
        *("--events", "-o", roots / "alerts", "--rotate-size", "1M"),
        sandbox=sandbox,
    )
    server = start_http({"/big": bytes(600_000)})
    for _ in range(3):
        sandbox.run("curl", "-so", "/dev/null", server.url + "/big")
    sandbox.run("curl", "-s", f"{server.url}/{'a/' * 500}[1-1000]")
    daemon.stop()
    assert {"alerts.1", "r.pcapng.1"} <= set(os.listdir(roots))
    assert daemon.stats["recording_unwritten"] == 0


def test_a_kill_takes_the_hooks_and_the_privileged_process(sandbox, start_http, start_daemon):
    def is_loaded(program):
        fd = ctypes.CDLL("libbpf.so.1").bpf_prog_get_fd_by_id(int(program))
        if fd >= 0:
            os.close(fd)
        return fd >= 0

    daemon = start_daemon("--read-tls", sandbox=sandbox)
    infos = [path.read_text() for path in Path(f"/proc/{daemon.process.pid}/fdinfo").iterdir()]
    programs = {text.split("prog_id:")[1].split()[0] for text in infos if "link_id:" in text}
    assert len(programs) > 5 and all(map(is_loaded, programs))
    pid, server = privileged(daemon), start_http({"/": b"untouched"})

    daemon.process.send_signal(signal.SIGSTOP)
    assert sandbox.run("curl", "-s", server.url).stdout == "untouched"
    daemon.kill()
    wait_for("the end of the privileged process", lambda: has_ended(pid))
    wait_for("the end of the hooks", lambda: not any(map(is_loaded, programs)))
    assert sandbox.run("curl", "-s", server.url).stdout == "untouched"


def test_the_daemon_does_not_outlive_its_privileged_process(start_daemon, scratch):
    daemon = start_daemon("--no-capture", "--follow", scratch / "a.log")
    pid = privileged(daemon)
    assert int(status(f"/proc/{pid}")["CapPrm"], 16) == DAC_OVERRIDE | DAC_READ_SEARCH
    os.kill(pid, signal.SIGKILL)
    assert daemon.process.wait(20) == 1
    assert "the privileged process has ended" in daemon.stderr


def test_the_state_goes_to_a_new_user_and_nothing_else_does(start_daemon, scratch, roots):
    state, options = scratch / "state", ("--no-capture", "--follow", scratch / "a.log")
    state.mkdir()
    state.chmod(0o755)
    start_daemon(*options, "--user", "root").stop()
    key = (state / "redaction.key").read_text()
    (roots / "secret").write_text("")
    (state / "checkpoints.soft").symlink_to(roots / "secret")
    os.link(roots / "secret", state / "checkpoints.hard")

    start_daemon(*options, "--user", USER).stop()
    assert (state / "redaction.key").read_text() == key
    for path, mode in ((state, 0o700), (state / "redaction.key", 0o600)):
        assert (path.stat().st_uid, stat.S_IMODE(path.stat().st_mode)) == (USER, mode)
    assert (roots / "secret").stat().st_uid == 0


def test_a_folder_with_other_files_or_an_unknown_user_is_refused(strayflow, scratch, roots):
    options = ("run", "--no-capture", "--follow", scratch / "a.log", "--state-dir", roots)
    (roots / "secret").write_text("")
    assert "holds other files, such as 'secret'" in strayflow.run(*options, code=1).stderr
    assert roots.stat().st_uid == 0
    assert "no user 'no-such'" in strayflow.run(*options, "--user", "no-such", code=2).stderr


def test_a_password_leaves_the_arguments_and_still_works(start_redis, start_daemon, scratch):
    server = start_redis(password="hunter22")
    (scratch / "a.log").write_text(LINE.format(1))
    other = f"redis://127.0.0.1:{server.port}?password=hunter22&list=two"
    daemon = start_daemon(
        *("--no-capture", "--events", "--follow", scratch / "a.log"),
        *("-o", server.url("list=one"), "-o", other),
    )
    for pid in (daemon.process.pid, privileged(daemon)):
        arguments = Path(f"/proc/{pid}/cmdline").read_text()
        assert "hunter22" not in arguments and "list=one" in arguments and "list=two" in arguments
    daemon.wait_for("records", lambda: server.documents("one") and server.documents("two"))


def test_no_server_or_spool_is_read_before_the_filter(start_redis, strayflow, scratch, keep):
    server = start_redis()
    tracer = 'exec strace -D -fy -o trace -e trace=seccomp,connect,openat "$BINARY" "$@"'
    script = strayflow.write("traced", f"#!/bin/sh\n{tracer}\n")
    script.chmod(0o755)
    (scratch / "a.log").write_text(LINE.format(1))
    options = ("--no-capture", "--events", "--follow", "a.log", "-o", server.url("list=one"))
    env = {"BINARY": str(strayflow.binary)}
    daemon = keep(Daemon(Product(script, scratch), *options, env=env)).wait_until_ready()
    daemon.wait_for("a record", lambda: server.documents("one"))
    lines = (scratch / "trace").read_text().splitlines()
    daemon.kill()  # the leak checker cannot work under a tracer

    pid = str(daemon.process.pid)
    at = max(i for i, line in enumerate(lines) if line.split()[0] == pid and "seccomp" in line)
    before, after = "\n".join(lines[:at]), "\n".join(lines[at:])
    assert f"htons({server.port})" in after and f"htons({server.port})" not in before
    assert "/spool" in after and "/spool" not in before


def test_a_planted_key_is_not_read_with_root_s_rights(strayflow, scratch, roots):
    state, key = scratch / "state", scratch / "state/redaction.key"
    options = ("run", "--no-capture", "--follow", "a.log", "--state-dir", state, "--user", USER)
    state.mkdir()
    os.chown(state, USER, USER)
    (roots / "token").write_text("ab" * 16)
    key.symlink_to(roots / "token")
    os.lchown(key, USER, USER)
    assert "only root's symbolic link" in strayflow.run(*options, code=1).stderr
    for plant in (os.mkfifo, lambda path: os.link(roots / "token", path)):
        key.unlink()
        plant(key)
        assert "not a regular file with one name" in strayflow.run(*options, code=1).stderr


def test_the_state_goes_back_to_root_but_not_from_a_running_daemon(
    strayflow, start_daemon, scratch
):
    state, options = scratch / "state", ("--no-capture", "--follow", scratch / "a.log")
    options += ("--events", "-o", scratch / "alerts", "--state-dir", state)
    first = start_daemon(*options, "--user", USER)
    refused = strayflow.run("run", *options, "--user", USER + 1, code=1)
    assert "another daemon uses it" in refused.stderr
    assert {path.stat().st_uid for path in (state, *state.rglob("*"))} == {USER}
    first.stop()

    second = start_daemon(*options, "--user", "root")
    (scratch / "a.log").write_text(LINE.format("as-root"))
    second.wait_for("a record", lambda: "/as-root" in (scratch / "alerts").read_text())
    second.stop()
    assert b"a.log".hex() in (state / "checkpoints").read_text()


@pytest.mark.parametrize("backend", ["ebpf", "procfs"])
def test_hidepid_hides_no_process(sandbox, start_http, start_through, backend):
    hide = """unshare --mount sh -c 'mount -t proc -o hidepid=2 proc /proc && exec "$0" "$@"'"""
    daemon = start_through(hide, "--events", "--attribution", backend, "--user", USER)
    # The connection stays open until the daemon has seen it.
    code = "import socket, sys, time; s = socket.create_connection(('127.0.0.1', sys.argv[1]))"
    code += "; s.send(b'GET / HTTP/1.1\\r\\n'b'Host: a\\r\\n\\r\\n'); time.sleep(600)"
    client = sandbox.start(sys.executable, "-c", code, start_http().port)
    events = daemon.wait_for("the request", lambda: daemon.documents.events("http"))
    assert events.values("process.pid") == [client.pid]
    assert "time.sleep(600)" in events.values("process.command_line")[0]
