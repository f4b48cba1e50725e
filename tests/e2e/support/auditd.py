"""Builds auditd's records, and the lines of Squid that they are joined with."""

import socket

T0 = 1773144000
AGENT = ["/usr/bin/python3", "-m", "smolagents.cli"]
PROXY = ("127.0.0.1", 3128)


def record(kind, serial, body, at=None):
    return f"type={kind} msg=audit({T0 + (serial if at is None else at):.3f}:{serial}): {body}\n"


def call(serial, number, *middle, pid=50, ppid=1, argv=AGENT, exit=0, arch="c000003e", at=None):
    success = "no" if exit < 0 else "yes"
    body = (
        f"arch={arch} syscall={number} success={success} exit={exit} a0=3 a1=7ffc10 a2=10 a3=0 "
        f'ppid={ppid} pid={pid} uid=1001 euid=1001 exe="{argv[0]}" key=6E6574016F7574'
    )
    title = "\0".join(argv).encode()[:128].hex().upper()
    parts = [("SYSCALL", body), *middle, ("PROCTITLE", f"proctitle={title}")]
    return [record(kind, serial, text, at) for kind, text in parts]


def connect(serial, server, number=42, **keywords):
    host, port = server
    if ":" in host:
        raw = f"0A00{port:04X}00000000{socket.inet_pton(socket.AF_INET6, host).hex()}00000000"
    else:
        raw = f"0200{port:04X}{socket.inet_aton(host).hex()}{'00' * 8}"
    return call(serial, number, ("SOCKADDR", f"saddr={raw.upper()}"), **keywords)


def execve(serial, argv, **keywords):
    words = [f"a{i}=" + (a.encode().hex() if " " in a else f'"{a}"') for i, a in enumerate(argv)]
    middle = [("EXECVE", f"argc={len(argv)} {' '.join(words)}"), ("CWD", 'cwd="/srv"')]
    return call(serial, 59, *middle, argv=argv, **keywords)


def squid(at, url, client="127.0.0.1", elapsed=40):
    return f"{T0 + at:.3f} {elapsed} {client} TCP_MISS/200 9 GET {url} - HIER_NONE/- text/html\n"
