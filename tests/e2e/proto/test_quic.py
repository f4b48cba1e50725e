"""The ClientHello in QUIC Initials. tshark vouches for the packets that are built here."""

import random
import subprocess

import pytest

from support import wire
from support.quic import CLIENT, SERVER, VERSIONS, crypto, hello, initial
from support.traffic import Capture


@pytest.fixture
def read(strayflow, scratch):
    def run(*datagrams):
        capture = Capture()
        for datagram in datagrams:
            capture.add(wire.udp(CLIENT, SERVER, datagram))
            capture.wait(0.02)
        found, stats = strayflow.replay_with_stats("--events", capture.save(scratch / "c.pcapng"))
        return found.events("tls").values("tls.client.server_name"), found, stats

    return run


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.slow
def test_each_version(read, scratch, version):
    names, found, _ = read(initial(crypto(0, hello("a.example")), version=version))
    assert names == ["a.example"]
    assert found.values("network.protocol") == ["quic", "quic"]
    fields = ["-Tfields", "-e", "tls.handshake.extensions_server_name"]
    tshark = subprocess.run(["tshark", "-r", scratch / "c.pcapng", *fields], capture_output=True)
    assert tshark.stdout.split() == [b"a.example"]


@pytest.mark.parametrize("seed", range(3))
def test_frames_in_any_order_over_several_packets(read, seed):
    message, ack = hello("scattered.example"), b"\3\0\0\1\0\0\0\0\0\0"
    frames = [b"\1\0" + crypto(at, message[at : at + 9]) for at in range(0, len(message), 7)]
    random.Random(seed).shuffle(frames)
    later = [initial(ack + f, n, present_id=b"servers-id") for n, f in enumerate(frames[1:], 1)]
    assert read(initial(frames[0]), later[0] + later[1], *later[2:])[0] == ["scattered.example"]


def test_one_event_for_each_connection_of_a_socket(read):
    first = crypto(0, hello("a.example"))
    again, retried = initial(first, 1), initial(first, 2, first_id=b"after-retry")
    second = initial(crypto(0, hello("b.example", 1)), first_id=b"second-id")
    assert read(initial(first), again, retried, b"\x40data", second)[0] == [
        "a.example",
        "b.example",
    ]


def test_broken_and_unfinished_initials_are_counted(read):
    whole = initial(crypto(0, hello("a.example")))
    cut = [whole[:length] for length in range(1, 60)]
    names, _, stats = read(*cut, whole[:-1] + b"?", initial(crypto(1 << 29, b"far")), whole)
    assert (names, stats["tls_malformed"]) == (["a.example"], 1)
    names, _, stats = read(initial(crypto(0, hello("a.example")[:-3])))
    assert (names, stats["tls_malformed"]) == (["a.example"], 1)


def test_a_packet_bears_only_the_low_bytes_of_its_number(read):
    message = hello("a.example")
    pieces = crypto(0, message[:20]), crypto(20, message[20:40]), crypto(40, message[40:])
    assert read(*map(initial, pieces, (0xFFFE, 0x10001, 0xFFFF)))[0] == ["a.example"]


@pytest.mark.parametrize("first_id", [b"first-id", b"other-id"])
@pytest.mark.parametrize("cut", [None, -3])
def test_a_decoy_with_the_same_id_or_random_hides_no_hello(read, first_id, cut):
    decoy = initial(crypto(0, hello("decoy.example")[:cut]))
    real = initial(crypto(0, hello("real.example")), first_id=first_id)
    assert read(decoy, real)[0] == ["decoy.example", "real.example"]


def test_a_repeat_of_part_of_a_hello_is_no_fault(read):
    message = hello("a.example")
    names, _, stats = read(initial(crypto(0, message)), initial(crypto(0, message[:-3]), 1))
    assert (names, stats["tls_malformed"]) == (["a.example"], 0)


def test_an_initial_hides_no_query_on_the_same_ports(read):
    _, found, _ = read(initial(crypto(0, hello("a.example"))), wire.dns_query("q.example"))
    assert found.events("dns").values("dns.question.name") == ["q.example"]
