"""Which process a live flow gets, for each kind of process and socket."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

from support.daemon import Daemon
from support.product import field
from support.sandbox import LIBC

CLONE_NEWPID = 0x20000000
PYTHON = os.path.realpath(sys.executable)
PORT = 7000
CLOSED = 7001
CONTAINER = "0123456789abcdef" * 4
PRELUDE = f"""
import ctypes, os, socket, subprocess, sys, threading
from socket import AF_INET, AF_INET6, SOCK_DGRAM, SOCK_STREAM
PORT, CLOSED = {PORT}, {CLOSED}

def connect(port=PORT, host="127.0.0.1"):
    s = socket.socket(AF_INET6 if ":" in host else AF_INET)
    s.connect_ex((host, port))
    return s

def say(*words):
    print(*words, flush=True)

def wait():
    sys.stdin.readline()
"""
both_backends = pytest.mark.parametrize("backend", ["ebpf", "procfs"])


class Host:
    """The sandbox, with a listener that is not watched."""

    def __init__(self, sandbox, start_daemon, keep):
        self.sandbox, self._start_daemon, self._keep = sandbox, start_daemon, keep
        self.daemon = None
        self.listener = self.socket(socket.AF_INET6)
        self.listener.bind(("::", PORT))
        self.listener.listen(1024)

    def socket(self, *kind):
        with self.sandbox.network():
            made = self._keep(socket.socket(*kind))
        made.settimeout(20)
        return made

    def watch(self, backend="ebpf"):
        self.daemon = self._start_daemon(
            "--events", "--attribution", backend, "--no-redact", sandbox=self.sandbox
        )

    def python(self, source, *args, under=()):
        (self.sandbox.scratch / "app.py").write_text(PRELUDE + textwrap.dedent(source))
        return self.sandbox.start(*under, sys.executable, "app.py", *args)

    def run(self, source, *args, **keywords):
        """The pid, and the numbers that the script printed."""
        child = self.python(source, *args, **keywords)
        stdout, stderr = child.communicate(timeout=30)
        assert child.returncode == 0, stderr
        return child.pid, [int(word) for word in stdout.split()]

    def connections(self, count):
        """Stops the daemon once it has reported that many, and expects no more."""
        self.daemon.wait_for(
            f"{count} connections", lambda: len(self.daemon.documents.events("connection")) >= count
        )
        found = self.daemon.stop().events("connection")
        assert len(found) == count, found
        return found


@pytest.fixture
def host(sandbox, start_daemon, keep):
    return Host(sandbox, start_daemon, keep)


def hear(child):
    line = child.stdout.readline()
    assert line, child.stderr.read()
    return [int(word) for word in line.split()]


def nudge(child):
    child.stdin.write("\n")
    child.stdin.flush()


@both_backends
def test_all_facts_of_a_process(host, backend, scratch):
    cgroup = host.sandbox.cgroup / f"docker-{CONTAINER}.scope"
    cgroup.mkdir()
    host.watch(backend)
    began = time.time()
    parent = host.python(
        """
        if len(sys.argv) == 2:
            subprocess.run([sys.executable, "app.py", sys.argv[1], "two words"])
            sys.exit()
        with open(sys.argv[1] + "/cgroup.procs", "w") as procs:
            procs.write("0")
        os.setuid(1)
        s = connect()
        s.sendall(b"GET / HTTP/1.1\\r\\nHost: a\\r\\n\\r\\n")
        say(os.getpid(), s.getsockname()[1])
        wait()
        """,
        cgroup,
    )
    pid, port = hear(parent)
    (event,) = host.connections(1)
    want = {
        "strayflow.attribution": backend,
        "source.port": port,
        "network.direction": "egress",
        "process.pid": pid,
        "process.executable": PYTHON,
        "process.command_line": f"{sys.executable} app.py {cgroup} two words",
        "process.working_directory": str(scratch),
        "process.parent.pid": parent.pid,
        "process.parent.command_line": f"{sys.executable} app.py {cgroup}",
        "user.id": "1",
        "user.name": pwd.getpwuid(1).pw_name,
        "container.id": CONTAINER,
    }
    assert {path: field(event, path) for path in want} == want
    assert field(event, "strayflow.cgroup").endswith(f"/{cgroup.parent.name}/{cgroup.name}")
    earliest = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(began - 1))
    assert earliest < field(event, "process.start") < event["@timestamp"]


def test_processes_that_live_a_millisecond(host):
    host.watch()
    client = f"echo $$ $0; exec 3<>/dev/tcp/127.0.0.1/{PORT}"
    done = host.sandbox.run("bash", "-c", f"for i in $(seq 300); do bash -c '{client}' c$i; done")
    got = host.connections(300).values("process.pid", "process.command_line")
    assert {f"{pid} {line.split()[-1]}" for pid, line in got} == set(done.stdout.splitlines())
    assert host.daemon.stats["kernel_records_lost"] == 0


def test_addresses_and_outcomes(host):
    host.sandbox.ip("link add near type veth peer name far")  # nobody is at the far end
    host.sandbox.ip("address add 10.9.0.1/24 dev near")
    host.sandbox.ip("link set near up")
    host.watch()
    pid, _ = host.run("""
        for address in "127.0.0.1", "::1", "::ffff:127.0.0.2":
            connect(PORT, address), connect(CLOSED, address)
        connect(80, "192.0.2.1"), connect(80, "2001:db8::1")
        silent = socket.socket()
        silent.setblocking(False)
        silent.connect_ex(("10.9.0.9", 80))
    """)
    found = host.connections(9)
    assert set(found.values("process.pid")) == {pid}
    assert set(
        found.values("destination.ip", "destination.port", "strayflow.connection.state")
    ) == {
        *((address, PORT, "established") for address in ("127.0.0.1", "::1", "127.0.0.2")),
        *((address, CLOSED, "refused") for address in ("127.0.0.1", "::1", "127.0.0.2")),
        ("192.0.2.1", 80, "unroutable"),
        ("2001:db8::1", 80, "unroutable"),
        ("10.9.0.9", 80, "unanswered"),
    }


def test_threads_forks_and_orphans(host):
    host.watch()
    pid, (child,) = host.run("""
        for _ in range(2):  # the first thread's exit is not the process's
            thread = threading.Thread(target=connect)
            thread.start()
            thread.join()
        parent_gone, held = os.pipe()
        if os.fork() == 0:
            os.close(held)
            os.read(parent_gone, 1)
            connect()
            say(os.getpid())
    """)
    found = host.connections(3)
    assert found.values("process.pid", "process.parent.pid") == [
        (pid, os.getpid()),
        (pid, os.getpid()),
        (child, pid),
    ]
    assert set(found.values("process.command_line")) == {f"{sys.executable} app.py"}
    assert len(set(found.values("process.entity_id"))) == 2


def test_exec_from_a_thread_changes_the_image_and_keeps_the_process(host):
    host.watch()
    pid, _ = host.run("""
        connect()
        again = ["bash", "-c", f"exec 3<>/dev/tcp/127.0.0.1/{PORT}"]
        threading.Thread(target=os.execvp, args=("bash", again)).start()
    """)
    found = host.connections(2)
    bash = os.path.realpath(shutil.which("bash"))
    assert found.values("process.pid", "process.executable") == [(pid, PYTHON), (pid, bash)]
    assert len(set(found.values("process.entity_id"))) == 1
    execs = host.daemon.documents.events("process").where("process.pid", pid)
    assert execs.values("process.executable") == [PYTHON, bash]


def test_long_arguments_are_cut_and_flagged(host):
    host.watch()
    host.run("connect()", "x" * 16000, "end")
    host.run("connect()", "x" * 17000, "end")
    whole, cut = host.connections(2).values(
        "process.command_line", "strayflow.command_line_truncated"
    )
    assert whole[0].endswith("x end") and not whole[1]
    assert (len(cut[0]), cut[1]) == (16384, True)


def test_executables_across_mounts_deleted_or_in_memory(host, scratch):
    (scratch / "mounted").mkdir()
    host.watch()
    host.run(
        """
        import shutil
        subprocess.run("mount -t tmpfs none mounted && mkdir mounted/bin", shell=True, check=True)
        shutil.copy(shutil.which("bash"), "mounted/bin/tool")
        os.symlink("mounted/bin/tool", "link")
        dial = f"exec 3<>/dev/tcp/127.0.0.1/{PORT}"
        subprocess.run(["./link", "-c", "rm mounted/bin/tool; " + dial])
        fd = os.memfd_create("hidden")
        os.write(fd, open(shutil.which("bash"), "rb").read())
        os.execve(fd, ["sh", "-c", dial], {})
        """,
        under=("unshare", "--mount"),
    )
    assert host.connections(2).values("process.executable") == [
        f"{scratch}/mounted/bin/tool",
        "/memfd:hidden",
    ]


def test_a_reused_pid_is_another_process(host):
    host.watch()
    _, (reused,) = host.run("""
        import signal, time
        CLONE3 = 435  # the same on all processors
        def client(name, pid=None):
            wanted = ctypes.c_int(pid or 0)
            args = (ctypes.c_uint64 * 10)(0, 0, 0, 0, signal.SIGCHLD, 0, 0, 0,
                                          ctypes.addressof(wanted) if pid else 0, bool(pid))
            pid = ctypes.PyDLL(None).syscall(CLONE3, args, ctypes.sizeof(args))
            if pid == 0:
                os.execvp("bash", ["bash", "-c", f"exec 3<>/dev/tcp/127.0.0.1/{PORT}", name])
            assert pid > 0
            return os.waitpid(pid, 0)[0]
        first = client("first")
        time.sleep(0.02)  # a GUID has the start in ticks of 10 ms
        say(client("second", first))
    """)
    found = host.connections(2)
    assert found.values("process.pid") == [reused, reused]
    assert [line.split()[-1] for line in found.values("process.command_line")] == [
        "first",
        "second",
    ]
    assert len(set(found.values("process.entity_id"))) == 2


@both_backends
def test_a_process_and_a_socket_older_than_the_sensor(host, backend):
    old = host.python("""
        s = connect()
        say(s.getsockname()[1])
        wait()
        s.sendall(b"GET /old HTTP/1.1\\r\\nHost: a\\r\\n\\r\\n")
        new = connect()
        new.sendall(b"GET /new HTTP/1.1\\r\\nHost: a\\r\\n\\r\\n")
        wait()
    """)
    hear(old)
    host.watch(backend)
    nudge(old)
    host.connections(2)
    requests = host.daemon.documents.events("http")
    got = requests.values(
        "url.original", "process.pid", "process.command_line", "process.parent.pid"
    )
    assert sorted(got) == [
        (path, old.pid, f"{sys.executable} app.py", os.getpid()) for path in ("/new", "/old")
    ]


def test_an_old_socket_whose_process_exits_at_once(host):
    old = host.python("""
        s = connect()
        say()
        wait()
        s.sendall(b"GET /last HTTP/1.1\\r\\nHost: a\\r\\n\\r\\n")
        os._exit(0)
    """)
    hear(old)
    host.watch()
    host.daemon.process.send_signal(signal.SIGSTOP)
    nudge(old)
    old.wait()
    host.daemon.process.send_signal(signal.SIGCONT)
    assert host.connections(1).values("process.pid", "network.direction") == [(old.pid, "egress")]


def test_udp_destinations(host):
    host.watch()
    pid, (child,) = host.run("""
        socket.socket(AF_INET, SOCK_DGRAM).connect(("127.0.0.1", 7009))  # sends nothing
        loose = socket.socket(AF_INET6, SOCK_DGRAM)
        for _ in range(3):
            loose.sendto(b"a", ("::1", 7010))
            loose.sendto(b"a" * 60000, ("::ffff:127.0.0.1", 7011))
        tied = socket.socket(AF_INET, SOCK_DGRAM)
        tied.connect(("127.0.0.1", 7012))
        tied.send(b"a")
        if os.fork() == 0:
            loose.sendto(b"a", ("::1", 7013))
            say(os.getpid())
    """)
    got = host.connections(4).values(
        "destination.port", "destination.ip", "process.pid", "network.direction"
    )
    assert sorted(got) == [
        (7010, "::1", pid, "egress"),
        (7011, "127.0.0.1", pid, "egress"),
        (7012, "127.0.0.1", pid, "egress"),
        (7013, "::1", child, "egress"),
    ]


@both_backends
@pytest.mark.parametrize("older", [False, True], ids=["new", "older"])
def test_inbound_flows_get_the_listener(host, backend, older):
    def serve(source):
        server = host.python(source)
        hear(server)
        return server

    if not older:
        host.watch(backend)
    tcp = serve("""
        dual = socket.create_server(("::", 7020), family=AF_INET6, dualstack_ipv6=True)
        plain = socket.create_server(("0.0.0.0", 7021))
        say()
        wait()
    """)
    udp = serve("""
        answering, silent = socket.socket(AF_INET6, SOCK_DGRAM), socket.socket(AF_INET, SOCK_DGRAM)
        answering.bind(("::", 7020))
        silent.bind(("0.0.0.0", 7021))
        say()
        while True:
            answering.sendto(*answering.recvfrom(100))
    """)
    if older:
        host.watch(backend)
    for family, address, port in [
        (socket.AF_INET, "127.0.0.1", 7020),
        (socket.AF_INET6, "::1", 7020),
        (socket.AF_INET, "127.0.0.1", 7021),
    ]:
        host.socket(family).connect((address, port))
        asker = host.socket(family, socket.SOCK_DGRAM)
        asker.sendto(b"ping", (address, port))
        assert port == 7021 or asker.recv(100) == b"ping"
    got = host.connections(6).values(
        "network.transport", "destination.port", "process.pid", "network.direction"
    )
    assert sorted(got) == [
        (transport, port, server.pid, "ingress")
        for transport, server in (("tcp", tcp), ("udp", udp))
        for port in (7020, 7020, 7021)
    ]


def test_a_listener_that_became_a_daemon(host):
    host.watch()
    server = host.python("""
        s = socket.create_server(("127.0.0.1", 7020))
        if os.fork():
            os._exit(0)
        say(os.getpid())
        wait()
    """)
    (daemon,) = hear(server)
    os.waitid(os.P_PID, server.pid, os.WEXITED | os.WNOWAIT)
    host.socket().connect(("127.0.0.1", 7020))
    assert host.connections(1).values("process.pid") == [daemon]


def test_another_network_namespace(host):
    host.watch()
    pid, _ = host.run(
        """
        subprocess.run("ip link set lo up", shell=True, check=True)
        connect()
        server, client = socket.socket(AF_INET, SOCK_DGRAM), socket.socket(AF_INET, SOCK_DGRAM)
        server.bind(("127.0.0.1", 0))
        client.sendto(b"ping", server.getsockname())
        server.sendto(*server.recvfrom(100))
        """,
        under=("unshare", "--net"),
    )
    found = host.connections(2)
    assert set(found.values("process.pid", "network.direction")) == {(pid, "egress")}
    assert found.where("network.transport", "tcp").values("strayflow.connection.state") == [
        "refused"
    ]


@both_backends
def test_only_the_cgroup_is_watched(host, backend):
    host.watch(backend)
    subprocess.run(["true"], check=True)
    host.socket().connect(("127.0.0.1", PORT))
    host.socket(socket.AF_INET, socket.SOCK_DGRAM).sendto(b"a", ("127.0.0.1", CLOSED))
    watched = host.python("s = connect(); wait()")
    assert host.connections(1).values("process.pid") == [watched.pid]
    assert set(host.daemon.documents.values("process.pid")) == {watched.pid}


def test_a_sensor_in_its_own_pid_namespace_names_no_wrong_pid(host):
    home = os.open("/proc/self/ns/pid", os.O_RDONLY)
    assert LIBC.unshare(CLONE_NEWPID) == 0
    try:
        host.watch()
    finally:
        assert LIBC.setns(home, CLONE_NEWPID) == 0
        os.close(home)
    host.run("connect()")
    assert host.connections(1).values("process.pid", "process.command_line") == [
        (None, f"{sys.executable} app.py")
    ]


def test_both_backends_give_one_guid(host, start_daemon, scratch):
    host.watch("ebpf")
    other = start_daemon(
        "--events", "--attribution", "procfs", "--state-dir", scratch / "b", sandbox=host.sandbox
    )
    host.python("s = connect(); wait()")
    seen = other.wait_for("a connection", lambda: other.documents.events("connection"))
    assert host.connections(1).values("process.entity_id") == seen.values("process.entity_id")


def test_lost_records_are_counted_and_made_good(host):
    host.watch()
    host.daemon.process.send_signal(signal.SIGSTOP)
    survivor = host.python(
        """
        if len(sys.argv) == 1:
            for _ in range(400):  # 6 MiB of arguments, for a ring of 4
                subprocess.run(["true", "x" * 16000])
            os.execv(sys.executable, [sys.executable, "app.py", "y" * 16300])
        say()
        wait()
        connect()
        """
    )
    hear(survivor)
    host.daemon.process.send_signal(signal.SIGCONT)
    host.daemon.wait_for("execs", lambda: len(host.daemon.documents.events("process")) > 100)
    nudge(survivor)
    (line,) = host.connections(1).values("process.command_line")
    assert line.endswith(" app.py " + "y" * 16300)
    assert host.daemon.stats["kernel_records_lost"] > 100


def test_without_the_right_to_load_ebpf_it_falls_back_and_says_why(host, strayflow, keep):
    def drop_bpf():
        capbset_drop, sys_admin, bpf = 24, 21, 39
        for capability in sys_admin, bpf:
            LIBC.prctl(capbset_drop, capability, 0, 0, 0)

    options = {"sandbox": host.sandbox, "preexec_fn": drop_bpf}
    strict = Daemon(strayflow, "--attribution", "ebpf", **options)
    assert strict.process.wait(20) == 1
    assert "CAP_BPF" in strict.stderr

    host.daemon = keep(Daemon(strayflow, "--events", **options)).wait_until_ready()
    client = host.python("s = connect(); wait()")
    assert host.connections(1).values("process.pid", "strayflow.attribution") == [
        (client.pid, "procfs")
    ]
    assert "CAP_BPF" in host.daemon.stderr and "libbpf" not in host.daemon.stderr


def test_a_folder_that_is_no_cgroup_is_refused(sandbox, strayflow):
    daemon = Daemon(strayflow, "--cgroup", Path.cwd(), sandbox=sandbox)
    assert daemon.process.wait(20) == 1
    assert "is not a cgroup" in daemon.stderr
