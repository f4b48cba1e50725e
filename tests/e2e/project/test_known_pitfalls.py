"""Inputs on which other sensors have failed their users."""

import fcntl
import os
import struct
import sys

import pytest

from support import wire
from support.traffic import Capture

SERVER = ("198.51.100.1", 5002)
TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x0001, 0x1000


@pytest.fixture
def events(strayflow, scratch):
    return lambda capture: strayflow.replay("--events", capture.save(scratch / "c.pcapng")).events()


def test_a_long_post_to_an_odd_port(events):
    capture = Capture()
    capture.http(SERVER, "/upload", method="POST", body=b"x" * 1024)
    assert events(capture).values("network.protocol") == ["http", "http"]


@pytest.mark.parametrize("second", [5, 0, 99])
def test_two_content_lengths_are_one_request(events, second):
    capture = Capture()
    head = b"POST /a HTTP/1.1\r\nContent-Length: 5\r\nContent-Length: %d\r\n\r\n" % second
    capture.connect(SERVER).send(head + b"GET /" + b"GET /b HTTP/1.1\r\n\r\n")
    assert events(capture).events("http").values("url.original") == ["/a", "/b"]


def test_a_hello_whose_first_segment_comes_last(events):
    capture = Capture()
    connection = capture.connect(SERVER)
    start = len(capture.packets)
    connection.send(wire.client_hello("late.example"), 30)
    capture.packets.append(capture.packets.pop(start))
    assert events(capture).events("tls").values("tls.client.server_name") == ["late.example"]


def test_a_tun_interface_is_decoded(sandbox, start_daemon):
    with sandbox.network():
        tun = os.open("/dev/net/tun", os.O_RDWR)
    try:
        fcntl.ioctl(tun, TUNSETIFF, struct.pack("16sH", b"tun0", IFF_TUN | IFF_NO_PI))
        sandbox.ip("address add 198.51.100.1/24 dev tun0")
        sandbox.ip("link set tun0 up")
        daemon = start_daemon("-i", "tun0", "--events", sandbox=sandbox)
        sandbox.python(f"""
            from socket import *
            socket(AF_INET, SOCK_DGRAM).sendto({wire.dns_query("a.example")}, ("198.51.100.2", 53))
        """)
        assert daemon.stop().events("dns").values("dns.question.name") == ["a.example"]
    finally:
        os.close(tun)


HOLD_PORT = """
import socket, sys
holder = socket.socket(type=getattr(socket, sys.argv[1]))
holder.bind(("127.0.0.1", 40100))
holder.connect(("127.0.0.1", int(sys.argv[2])))
holder.send(b"hello")
print(flush=True)
input()
"""


@pytest.mark.parametrize("backend", ["ebpf", "procfs"])
def test_one_port_number_in_tcp_and_udp(sandbox, start_http, start_daemon, backend):
    server = start_http()
    daemon = start_daemon("--events", "--attribution", backend, sandbox=sandbox)
    holders = {
        transport: sandbox.start(sys.executable, "-c", HOLD_PORT, kind, server.port)
        for transport, kind in (("tcp", "SOCK_STREAM"), ("udp", "SOCK_DGRAM"))
    }
    daemon.wait_for("both flows", lambda: len(daemon.documents.events("connection")) == 2)
    found = daemon.stop().events("connection").values("network.transport", "process.pid")
    assert dict(found) == {transport: holder.pid for transport, holder in holders.items()}


RELAY = """
import socket, sys
listener = socket.create_server(("127.0.0.1", 40200))
print(flush=True)
client, _ = listener.accept()
server = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
server.sendall(client.recv(4096))
client.sendall(server.recv(4096))
"""


def test_each_leg_through_a_relay_like_docker_proxy_is_its_clients(
    sandbox, start_http, start_daemon
):
    server = start_http()
    daemon = start_daemon("--events", sandbox=sandbox)
    relay = sandbox.start(sys.executable, "-c", RELAY, server.port)
    relay.stdout.readline()
    curl = sandbox.run("curl", "-s", "http://127.0.0.1:40200/", check=False)
    found = daemon.stop().events("http")
    assert found.values("destination.port", "process.pid", "network.direction") == [
        (40200, curl.pid, "egress"),
        (server.port, relay.pid, "egress"),
    ]
