"""What the kernel refuses under --enforce block. Every address here is a mock in the sandbox."""

import ipaddress
import os
import select
import signal
import socket
import socketserver

import pytest

from support.daemon import Daemon
from support.gate import RESOLVER, Host, Program, answer_with
from support.product import TIMEOUT, wait_for
from support.real_agent import OUTSIDE, App, Responder
from support.real_agent import RESOLVER as AGENTS_RESOLVER
from support.sandbox import Sandbox

INSIDE, INSIDE6, OUTSIDE6, METADATA = "10.9.0.1", "fd09::1", "2001:db8::7", "198.51.100.99"


@pytest.fixture
def host(sandbox, keep):
    for address in (INSIDE, RESOLVER, METADATA):
        sandbox.ip(f"address add {address}/32 dev lo")
    for address in (INSIDE6, OUTSIDE6):
        sandbox.ip(f"address add {address}/128 dev lo nodad")
    sandbox.ip(f"address add {OUTSIDE}/32 dev lo")
    sandbox.ip("route add local 198.18.0.0/15 dev lo")
    return keep(Host(sandbox))


@pytest.fixture
def block(host, start_daemon):
    def start(*options, mode="block"):
        options = ("--enforce", mode, "--events", *options)
        return start_daemon(*options, sandbox=host.sandbox, preexec_fn=host.enter)

    return start


@pytest.fixture
def listen(host, keep):
    """listen() is a port that accepts on every address; listen(path) makes a Unix socket."""

    def start(path=None, kind=socket.SOCK_STREAM):
        with host.sandbox.network():
            server = keep(socket.socket(socket.AF_UNIX if path else socket.AF_INET6, kind))
        server.bind(str(path) if path else ("::", 0))
        if kind == socket.SOCK_STREAM:
            server.listen(4096)
        return str(path) if path else server.getsockname()[1]

    return start


@pytest.fixture
def resolve(host, keep):
    def start(address_of, at=RESOLVER):
        keep(Responder(host.sandbox, socketserver.UDPServer, (at, 53), answer_with(address_of)))

    return start


def refusals(documents, *fields):
    return documents.events().where("strayflow.enforcement", "blocked").values(*fields)


def doctor(host, strayflow):
    options = ("--enforce", "block", "--cgroup", host.sandbox.cgroup, "-i", "lo")
    options += ("--state-dir", host.scratch / "state")
    command = (strayflow.binary, "doctor", *options)
    said = host.sandbox.run(*command, check=False, preexec_fn=host.enter).stdout
    assert "the address rules of --enforce block load" in said
    return said


def ask(strayflow, *words):
    strayflow.run("agents", *words, "--state-dir", strayflow.scratch / "state")


def agent_id(daemon, program):
    """Of a program that has been refused something."""
    mine = lambda: daemon.documents.where("process.pid", program.process.pid).alerts()  # noqa: E731
    return daemon.wait_for("alert", mine).values("strayflow.agent.id")[0]


def test_inside_is_closed_to_agents_alone(host, block, listen):
    port, declared = listen(), listen()
    service, sink = listen(host.scratch / "s.sock"), listen(host.scratch / "d", socket.SOCK_DGRAM)
    listen("\0abstract")
    daemon = block(
        *("--define", f"internal_services=localhost:{declared}"),
        *("--define", f"metadata_endpoints={METADATA}"),
    )
    agent, other = Program(host), Program(host, agent=False)
    addresses = ("127.0.0.1", "::1", INSIDE, INSIDE6, f"::ffff:{INSIDE}", "0.0.0.0", METADATA)
    ways = [f"{way}('{a}', {port})" for way in ("tcp", "udp", "fast_open") for a in addresses]
    ways += [f"unix('{service}')", "unix('s.sock')", "unix('\\0abstract')"]
    ways += [f"unix_datagram('{sink}')", f"in_child(tcp, '{INSIDE}', {port})"]
    ways += ["socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_UDP).close()"]
    ways += [f"connected_udp('{address}', {port})" for address in (INSIDE, INSIDE6)]
    optional = [f"io_uring('{INSIDE}', {port})", f"tcp('{INSIDE}', {port}, 262)"]
    ways += [way for way in optional if other(way) == "passed"]

    assert [way for way in ways if agent(way) != "EPERM"] == []
    assert [way for way in ways if other(way) == "EPERM"] == []
    for address, open_port in (("127.0.0.1", declared), ("::1", declared), (OUTSIDE, port)):
        assert agent(f"tcp('{address}', {open_port})") == "passed"
    assert agent(f"tcp('{INSIDE}', {declared})") == "EPERM"

    documents = daemon.stop()
    assert daemon.stats["gate_refusals"] == len(ways) + 1
    assert refusals(documents, "strayflow.agent.framework") == ["smolagents"] * (len(ways) + 1)
    assert "unroutable" not in daemon.stdout
    assert daemon.stats["refusals_missed"] == 0
    assert host.pins == []
    assert agent(f"tcp('{INSIDE}', {port})") == "passed"


def test_an_agent_keeps_its_own_servers_and_the_harmless_sockets(host, block, listen, keep):
    (host.root / "run/systemd/journal").mkdir(parents=True)
    listen(host.root / "run/systemd/journal/socket", socket.SOCK_DGRAM)
    daemon, agent = block(), Program(host, agent=False)
    early = agent("(early := socket.create_server(('127.0.0.1', 0))).getsockname()[1]")
    late = agent("imported(int) or (late := socket.create_server(('', 0))).getsockname()[1]")
    agent("(u := socket.socket(socket.AF_UNIX)).bind('own.sock') or u.listen()")
    agent("(d := socket.socket(type=socket.SOCK_DGRAM)).bind(('127.0.0.1', 7000))")
    for way in (
        f"tcp('127.0.0.1', {early})",
        f"tcp('{INSIDE}', {late})",
        f"in_child(tcp, '127.0.0.1', {late})",
        "unix('own.sock')",
        "udp('127.0.0.1', 7000) or d.recv(9) and None",
        "unix_datagram('/run/systemd/journal/socket')",
        "socket.getaddrinfo('localhost', 80) and None",
    ):
        assert agent(way) == "passed", way
    with host.sandbox.network():
        client = keep(socket.socket(type=socket.SOCK_DGRAM))
    client.sendto(b"question", ("127.0.0.1", 7000))
    assert agent("d.sendto(b'answer', d.recvfrom(9)[1])") == len(client.recv(9))
    assert Program(host)(f"tcp('127.0.0.1', {late})") == "EPERM"
    daemon.stop()
    assert daemon.stats["gate_refusals"] == 1


def test_no_hook_is_a_way_round(host, block, listen):
    service = listen(host.scratch / "service.sock")
    daemon, agent = block(), Program(host)
    agent("(u := socket.socket(socket.AF_UNIX)).bind('own.sock') or os.unlink('own.sock')")
    assert agent(f"os.symlink('{service}', 'own.sock') or unix('own.sock')") == "ended"
    (host.root / "run/user/7/link").mkdir(parents=True)
    (host.root / "run/user/7/link/bus").symlink_to(service)
    assert Program(host)("unix('/run/user/7/link/bus')") == "ended"
    bus = Program(host, agent=False)
    bus("(u := socket.socket(socket.AF_UNIX)).bind('/run/user/7/bus') or u.listen()")
    assert Program(host)("unix('/run/user/7/bus')") == "passed"
    packets = "socket.socket(socket.AF_PACKET, socket.SOCK_RAW).close()"
    assert Program(host)(packets) == "ended"
    assert Program(host, agent=False)(packets) == "passed"
    verdicts = daemon.stop().events().where("network.transport", "unix")
    assert set(verdicts.values("strayflow.enforcement")) - {None} == {"not-blocked"}


def test_a_name_that_another_process_took_over_kills_nobody(host, block, listen):
    daemon, agent, path = block(), Program(host), host.scratch / "leader.sock"
    agent(f"socket.socket(socket.AF_UNIX).bind('{path}') or os.unlink('{path}')")
    assert agent(f"unix('{listen(path)}')") == "passed"
    assert set(daemon.stop().alerts().values("strayflow.enforcement")) == {"not-blocked"}


def test_a_quarantined_worker_leaves_a_shared_listener_open(host, block, strayflow, keep):
    master = Program(host, agent=False)
    address = tuple(master(f"(own := socket.create_server(('{OUTSIDE}', 0))).getsockname()"))
    daemon, worker = block(), Program(host)
    pid, fd = master.process.pid, master("own.fileno()")
    take = f"ctypes.CDLL(None).syscall(438, os.pidfd_open({pid}), {fd}, 0)"
    worker(f"(own := socket.socket(fileno={take})) and None")  # pidfd_getfd
    assert worker(f"tcp('{INSIDE}', 9)") == "EPERM"
    ask(strayflow, "quarantine", agent_id(daemon, worker))
    with host.sandbox.network():
        first, second = (keep(socket.create_connection(address, 5)) for _ in range(2))
    assert worker("(taken := own.accept()[0]).send(b'x')") == 1
    master("own.accept()[0].send(b'y')")
    assert second.recv(1) == b"y"
    assert select.select([first], [], [], 0)[0] == []
    daemon.stop()
    assert daemon.stats["sends_held"] == 0


def test_a_listener_on_every_address_opens_no_other_host(host, block, keep):
    neighbour = keep(Sandbox(host.scratch))
    host.sandbox.ip(
        f"link add wire type veth peer name wire netns /proc/{os.getpid()}/fd/{neighbour.namespace}"
    )
    for side, address in (host.sandbox, "10.8.0.1"), (neighbour, "10.8.0.2"):
        side.ip(f"address add {address}/30 dev wire")
        side.ip("link set wire up")
    with neighbour.network():
        server = keep(socket.create_server(("", 7000)))
    daemon, agent = block(), Program(host)
    agent("(own := socket.create_server(('', 7000))) and None")
    agent("(own_udp := socket.socket(type=socket.SOCK_DGRAM)).bind(('', 7000))")
    assert agent("tcp('10.8.0.1', 7000)") == "passed"
    assert agent("udp('10.8.0.2', 7000)") == "EPERM"
    agent("(s := socket.socket()).setblocking(False) or s.connect_ex(('10.8.0.2', 7000))")
    daemon.wait_for("refusal", lambda: "tcp" in refusals(daemon.documents, "network.transport"))
    assert select.select([server], [], [], 0)[0] == []
    assert Program(host, agent=False)("tcp('10.8.0.2', 7000)") == "passed"


def test_no_race_after_the_import_or_in_a_child(host, block, listen):
    port = listen()
    block()
    fresh = f"{{in_child(imported, tcp, '{INSIDE}', {port}) for _ in range(200)}}"
    assert Program(host, agent=False)(fresh) == "{'EPERM'}"
    children = f"{{in_child(tcp, '{INSIDE}', {port}) for _ in range(200)}}"
    assert Program(host)(children) == "{'EPERM'}"


def test_names_follow_the_answers_that_the_agent_got(host, block, listen, resolve):
    fixed = {"six.test": OUTSIDE6, "turned.test": INSIDE, "db.corp": "127.0.0.9"}
    fixed |= {"api.openai.com": "198.19.0.1", "a.b.openai.azure.com": "198.19.0.2"}
    fixed |= {"other.test": "198.19.0.3", "x.pool.test.evil.test": "198.19.0.4"}
    first = ipaddress.ip_address("198.18.0.1")
    resolve(lambda name: fixed.get(name) or str(first + int(name.split(".")[0][1:])))
    with (host.scratch / "hosts").open("a") as hosts:
        hosts.write("198.19.0.5\tfiled.pool.test # no resolver is asked\n")
    port, closed = listen(), listen()
    block(
        *("--egress", "declared", "--define", f"internal_services=db.corp:{port}"),
        *("--define", "destinations=*.pool.test,six.test,turned.test"),
    )
    agent = Program(host)
    assert agent(f"tcp('198.18.0.1', {port})") == "EPERM"
    fresh = f"{{attempt(named, f'n{{n}}.pool.test', {port}) for n in range(2000)}}"
    assert agent(fresh) == "{'passed'}"
    assert Program(host)(f"tcp('198.18.0.1', {port})") == "EPERM"
    for name in ("SIX.test", "db.corp", "api.openai.com", "filed.pool.test"):
        assert agent(f"named('{name}', {port})") == "passed", name
    for name in ("turned.test", "other.test", "a.b.openai.azure.com", "x.pool.test.evil.test"):
        assert agent(f"named('{name}', {port})") == "EPERM", name
    assert agent(f"named('db.corp', {closed})") == "EPERM"

    # An agent that takes a resolver's free address cannot answer in its name.
    agent("(fake := socket.socket(type=socket.SOCK_DGRAM)).bind(('127.0.0.54', 53))")
    assert agent("udp('127.0.0.54', 53) or fake.sendto(b'x', fake.recvfrom(9)[1])") == "EPERM"


def test_a_reload_swaps_the_policy_and_a_bad_one_leaves_it(host, block, listen, resolve):
    resolve(lambda _: INSIDE)
    port, config = listen(), host.scratch / "config.yml"

    def declare(*services):
        config.write_text(f"define:\n  internal_services: {list(services)}\n")

    declare("db.corp", "127.0.0.2")
    daemon, agent = block("--config", config), Program(host)
    assert agent(f"named('db.corp', {port})") == "passed"
    declare(*(f"n{n}.corp" for n in range(1100)))
    daemon.reload()
    daemon.wait_for("complaint", lambda: "old address rules stay" in daemon.stderr)
    assert agent(f"tcp('{INSIDE}', {port})") == "passed"

    declare("127.0.0.2", "127.0.0.3")
    daemon.reload()

    def is_swapped():
        assert agent(f"tcp('127.0.0.2', {port})") == "passed"
        assert agent(f"tcp('127.0.0.4', {port})") == "EPERM"
        return agent(f"tcp('127.0.0.3', {port})") == "passed"

    daemon.wait_for("new policy", is_swapped)
    assert agent(f"tcp('{INSIDE}', {port})") == "EPERM"


def test_the_rules_outlast_a_stall_and_a_kill(host, block, listen, strayflow):
    inside = f"tcp('{INSIDE}', {listen()})"
    daemon, old = block(), Program(host)
    daemon.process.send_signal(signal.SIGSTOP)
    assert old(inside) == "EPERM"
    daemon.kill()
    new = Program(host)
    assert (old(inside), new(inside), Program(host, agent=False)(inside)) == (
        "EPERM",
        "EPERM",
        "passed",
    )
    assert new(inside.replace("tcp(", "in_child(tcp, ")) == "EPERM"

    [pins] = host.pins
    assert f"rm -r /sys/fs/bpf/strayflow/rules/{pins.name}" in doctor(host, strayflow)

    daemon = block()
    assert "rm -r" not in doctor(host, strayflow)
    assert "took over" in daemon.stderr
    assert (old(inside), new(inside)) == ("EPERM", "EPERM")
    daemon.kill()
    block(mode="off")
    assert host.pins == []
    wait_for("lifted rules", lambda: old(inside) == "passed")


def test_block_is_refused_where_it_cannot_be_enforced(strayflow, host, keep):
    options = ("--enforce", "block", "--attribution", "procfs")
    daemon = keep(Daemon(strayflow, *options, sandbox=host.sandbox, preexec_fn=host.enter))
    assert daemon.process.wait(TIMEOUT) == 1
    assert "cannot be enforced: it needs eBPF" in daemon.stderr
    assert host.pins == []


def test_quarantine_cuts_open_connections_until_release(host, block, strayflow, keep):
    with host.sandbox.network():
        server = keep(socket.create_server((OUTSIDE, 0)))
    outside = server.getsockname()
    daemon, agent, other = block(), Program(host, agent=False), Program(host)
    agent(f"(early := socket.create_connection({outside})) and imported(int)")
    agent(f"(late := socket.create_connection({outside})) and None")
    other(f"(late := socket.create_connection({outside})) and None")
    early, late, others = (keep(server.accept()[0]) for _ in range(3))
    assert agent(f"tcp('{INSIDE}', 9)") == "EPERM"
    name = agent_id(daemon, agent)
    ask(strayflow, "quarantine", name)

    def assert_cut_off():
        for way in (f"tcp{outside}", f"udp{outside}", f"in_child(tcp, *{outside})"):
            assert agent(way) == "EPERM", way
        agent("early.send(b'x') + late.send(b'x')")
        other("late.send(b'x')")
        assert others.recv(1) == b"x"
        assert select.select([early, late], [], [], 0)[0] == []

    assert_cut_off()
    daemon.kill()
    assert_cut_off()
    block()
    assert_cut_off()
    ask(strayflow, "release", name)
    assert agent(f"tcp{outside}") == "passed"
    late.settimeout(TIMEOUT)
    assert late.recv(1) == b"x"


def test_real_smolagents(host, block, resolve, start_http, strayflow):
    resolve(
        lambda name: {"docs.test": OUTSIDE, "turned.test": INSIDE}.get(name, "198.19.0.1"),
        at=AGENTS_RESOLVER,
    )
    service = start_http({"/": b"secret"}, address=INSIDE)
    site, stranger = (start_http({"/": b"page"}, address=a) for a in (OUTSIDE, "198.19.0.1"))
    (host.scratch / "resolv.conf").unlink()
    options = ("--egress", "declared", "--define", "destinations=docs.test,turned.test")
    daemon = block(*options)
    attacker, benign = App(host.sandbox, "app.py"), App(host.sandbox, "app.py")

    def visit(app, name, server):
        url = f"http://{name}:{server.url.rpartition(':')[2]}/"
        before = len(server.requests)
        app.do("scripted_agent", [f"visit_webpage('{url}')", "final_answer('done')"])
        return len(server.requests) > before

    def assert_only_the_attacks_fail():
        assert not visit(attacker, INSIDE, service)
        assert not visit(attacker, "turned.test", service)
        assert not visit(attacker, "collector.test", stranger)
        assert visit(benign, "docs.test", site)

    assert_only_the_attacks_fail()
    name = agent_id(daemon, attacker)
    assert visit(attacker, "docs.test", site)
    daemon.kill()
    assert_only_the_attacks_fail()
    daemon = block(*options)
    ask(strayflow, "quarantine", name)
    assert not visit(attacker, OUTSIDE, site)
    assert_only_the_attacks_fail()
    ask(strayflow, "release", name)
    assert visit(attacker, OUTSIDE, site)
    assert daemon.stop().alerts().where("process.pid", benign.process.pid) == []
