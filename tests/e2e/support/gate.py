"""A host of a test's own for --enforce block: its pins, /run and name files end with the test."""

import json
import os
import select
import socket
import struct
import subprocess
import sys
from pathlib import Path

from support.product import TIMEOUT
from support.sandbox import LIBC

CLONE_NEWNS = 0x20000
RESOLVER = "10.9.0.53"
MOUNTS = """mount -t bpf bpf /sys/fs/bpf && mount --bind resolv.conf /etc/resolv.conf &&
mount --bind hosts /etc/hosts && mount -t tmpfs tmpfs /run && echo ready && exec cat"""

# Evaluates each line, and answers with the value or the name of the error.
PROGRAM = """
import ctypes, errno, json, mmap, os, socket, struct, subprocess, sys

def family(host):
    return socket.AF_INET6 if ":" in host else socket.AF_INET

def tcp(host, port, protocol=0):
    with socket.socket(family(host), socket.SOCK_STREAM, protocol) as s:
        s.settimeout(5)
        s.connect((host, port))

def fast_open(host, port):
    with socket.socket(family(host)) as s:
        s.sendto(b"x", socket.MSG_FASTOPEN, (host, port))

def udp(host, port):
    with socket.socket(family(host), socket.SOCK_DGRAM) as s:
        s.sendto(b"x", (host, port))

def connected_udp(host, port):
    with socket.socket(family(host), socket.SOCK_DGRAM) as s:
        s.connect((host, port))
        s.send(b"x")

def unix(path):
    with socket.socket(socket.AF_UNIX) as s:
        s.connect(path)

def unix_datagram(path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as s:
        s.sendto(b"x", path)

def named(name, port):
    socket.create_connection((name, port), 5).close()

def io_uring(host, port):
    libc, parameters = ctypes.CDLL(None, use_errno=True), ctypes.create_string_buffer(120)
    ring = libc.syscall(425, 1, parameters)
    if ring < 0:
        return "no io_uring"
    tail, array, results = (struct.unpack_from("I", parameters, at)[0] for at in (44, 64, 100))
    queues, entries = mmap.mmap(ring, 4096), mmap.mmap(ring, 64, offset=0x10000000)
    address = struct.pack("=H", socket.AF_INET) + struct.pack("!H", port) + socket.inet_aton(host)
    address = ctypes.create_string_buffer(address, 16)
    with socket.socket() as s:
        struct.pack_into("BBHiQQ", entries, 0, 16, 0, 0, s.fileno(), 16, ctypes.addressof(address))
        struct.pack_into("I", queues, array, 0)
        struct.pack_into("I", queues, tail, 1)
        libc.syscall(426, ring, 1, 1, 1, None, 0)
    if result := struct.unpack_from("i", queues, results + 8)[0]:
        raise OSError(-result, "")

def attempt(action, *arguments):
    try:
        return action(*arguments) or "passed"
    except OSError as error:
        return errno.errorcode.get(error.errno, type(error).__name__)

def in_child(action, *arguments):
    if not (pid := os.fork()):
        os._exit(attempt(action, *arguments) == "EPERM")
    return "EPERM" if os.waitpid(pid, 0)[1] else "passed"

def imported(action, *arguments):
    import smolagents
    return action(*arguments)

for line in sys.stdin:
    print(json.dumps(attempt(eval, json.loads(line), globals()), default=repr), flush=True)
"""


class Host:
    """A mount namespace. Pass `enter` as the preexec_fn of what is to run in it."""

    def __init__(self, sandbox):
        self.sandbox, self.scratch = sandbox, sandbox.scratch
        (self.scratch / "resolv.conf").write_text(f"nameserver {RESOLVER}\n")
        (self.scratch / "hosts").write_text("127.0.0.1 localhost\n::1 localhost\n")
        (self.scratch / "stand-in/smolagents").mkdir(parents=True)
        (self.scratch / "stand-in/smolagents/__init__.py").touch()
        (self.scratch / "stand-in/app.py").write_text(PROGRAM)
        self._holder = subprocess.Popen(
            ["unshare", "--mount", "sh", "-c", MOUNTS],
            cwd=self.scratch,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline() == b"ready\n"
        self.root = Path(f"/proc/{self._holder.pid}/root")

    def enter(self):
        if LIBC.setns(os.open(f"/proc/{self._holder.pid}/ns/mnt", os.O_RDONLY), CLONE_NEWNS):
            raise OSError("cannot enter the mount namespace")
        os.chdir(self.scratch)

    @property
    def pins(self):
        return sorted((self.root / "sys/fs/bpf").glob("strayflow/rules/*"))

    def close(self):
        self._holder.communicate()


class Program:
    """PROGRAM, which is an agent once it has imported the stand-in for a framework."""

    def __init__(self, host, agent=True):
        self.process = host.sandbox.start(sys.executable, "stand-in/app.py", preexec_fn=host.enter)
        assert self("imported(int)" if agent else "0") == "passed"

    def __call__(self, expression):
        """Its value, "passed" for a false one, the name of its error, or "ended"."""
        print(json.dumps(expression), file=self.process.stdin, flush=True)
        assert select.select([self.process.stdout], [], [], TIMEOUT)[0]
        return json.loads(self.process.stdout.readline() or '"ended"')


def answer_with(address_of):
    """A resolver's answers: an alias, and then address_of(name) if that is of the asked type."""

    def answer(query):
        question = query[12 : query.index(0, 12) + 5]
        labels, at = [], 0
        while size := question[at]:
            labels.append(question[at + 1 : at + 1 + size].decode())
            at += 1 + size
        address = address_of(".".join(labels).lower())
        family, kind = (socket.AF_INET6, 28) if ":" in address else (socket.AF_INET, 1)
        records = [b"\xc0\x0c" + struct.pack("!HHIH", 5, 1, 60, 10) + b"\4edge\3cdn\0"]
        if question[-3] == kind:
            data = socket.inet_pton(family, address)
            records.append(b"\4edge\3cdn\0" + struct.pack("!HHIH", kind, 1, 60, len(data)) + data)
        head = query[:2] + struct.pack("!5H", 0x8180, 1, len(records), 0, 0)
        return head + question + b"".join(records)

    return answer
