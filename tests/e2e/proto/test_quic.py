"""The ClientHello in QUIC Initials. tshark vouches for the packets that are built here."""

import hmac
import random
import struct
import subprocess

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from support import wire
from support.traffic import Capture

CLIENT, SERVER = ("10.0.4.17", 40000), ("198.51.100.4", 443)
VERSIONS = {
    1: ("38762cf7f55934b34d179ae6a4c80cadccbb7f0a", "quic", 0),
    0x6B3343CF: ("0dede3def700a6db819381be6e269dcbf9bd2ed9", "quicv2", 1),
    0xFF00001D: ("afbfec289993d24c9e9786f19c6111e04390a899", "quic", 0),
}


def expand(secret, label, size):
    label = f"tls13 {label}".encode()
    return hmac.digest(secret, bytes([0, size, len(label)]) + label + b"\0\1", "sha256")[:size]


def varint(number):
    return struct.pack("!I", number | 1 << 31)


def crypto(offset, data):
    return b"\6" + varint(offset) + varint(len(data)) + data


def initial(frames, number=0, version=1, first_id=b"first-id", present_id=None):
    salt, label, kind = VERSIONS[version]
    secret = expand(hmac.digest(bytes.fromhex(salt), first_id, "sha256"), "client in", 32)
    present_id, frames = present_id or first_id, frames.ljust(1150, b"\0")
    header = struct.pack("!BIB", 0xC1 | kind << 4, version, len(present_id)) + present_id
    header += b"\0\0" + varint(2 + len(frames) + 16) + struct.pack("!H", number & 0xFFFF)
    nonce = (int.from_bytes(expand(secret, f"{label} iv", 12)) ^ number).to_bytes(12)
    sealed = AESGCM(expand(secret, f"{label} key", 16)).encrypt(nonce, frames, header)
    masker = Cipher(algorithms.AES(expand(secret, f"{label} hp", 16)), modes.ECB()).encryptor()
    mask = masker.update(sealed[2:18])
    masked_number = bytes(a ^ b for a, b in zip(header[-2:], mask[1:3], strict=True))
    return bytes([header[0] ^ mask[0] & 15]) + header[1:-2] + masked_number + sealed


def hello(name, nonce=0):
    message = wire.client_hello(name, ["h3"])[5:]
    return message[:6] + bytes([nonce]) + message[7:]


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
