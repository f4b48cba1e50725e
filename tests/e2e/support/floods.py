"""Captures of `count` hostile packets, with one attack in their middle."""

import struct

from support.samples import HEX_TARGET
from support.traffic import Capture
from support.wire import Link

SYN, ACK = 0x02, 0x10
SERVER = bytes([198, 51, 100, 1])


def _ip(client, protocol, payload, ident=0, fragment=0):
    head = struct.pack("!BBHHHBBH", 0x45, 0, 20 + len(payload), ident, fragment, 64, protocol, 0)
    return head + struct.pack("!I", 0x0B000000 + client) + SERVER + payload


def _tcp(client, seq, flags, data=b""):
    return _ip(client, 6, struct.pack("!HHIIBBHI", 40000, 80, seq, 0, 0x50, flags, 65535, 0) + data)


def _half_open(n):
    return _tcp(n, 0, SYN)


def _endless_headers(n):
    client, turn = n % 2000, n // 2000
    line = (
        b"X-Pad: " + b"a" * 991 + b"\r\n" if turn > 1 else b"GET /" + b"a" * 984 + b" HTTP/1.1\r\n"
    )
    return _tcp(client, 1 + (turn - 1) * 1000, ACK, line) if turn else _tcp(client, 0, SYN)


def _one_byte_segments(n):
    """Every other byte, backwards, so that nothing can ever be delivered."""
    client, turn = n % 20, n // 20
    return _tcp(client, 900_000 - 2 * turn, ACK, b"x") if turn else _tcp(client, 0, SYN)


def _fragments(n):
    return _ip(n // 4000, 17, bytes(8), n // 4000 % 65536, 0x2000 | 8000 - n % 4000 * 2)


def _pointer_loops(n):
    message = struct.pack("!6H", n % 65536, 0x100, 9, 0, 0, 0) + b"\1a\0\0\1\0\1"
    message += b"\1b\xc0\x13\0\1\0\1" * 8  # the second name points to its own start
    return _ip(n % 1000, 17, struct.pack("!4H", 40000, 53, 8 + len(message), 0) + message)


# With the counter that each must raise.
FLOODS = {
    "half-open flows": (_half_open, "flows_evicted"),
    "endless headers": (_endless_headers, "flows_shed"),
    "one-byte segments": (_one_byte_segments, "tcp_gaps"),
    "fragments": (_fragments, "fragments_evicted"),
    "DNS pointer loops": (_pointer_loops, "dns_malformed"),
}


def write(path, name, count):
    """The attack's packets are spread over a fiftieth of the flood."""
    attack = Capture(Link.RAW)
    attack.connect(("203.0.113.66", 80)).send(f"GET {HEX_TARGET} HTTP/1.1\r\n\r\n".encode(), 40)
    step = count // 50 // len(attack.packets)
    planted = {count * 9 // 10 + step * n: packet.data for n, packet in enumerate(attack.packets)}
    with path.open("wb") as out:
        out.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, Link.RAW))
        for n in range(count):
            data = planted.get(n) or FLOODS[name][0](n)
            seconds, micros = divmod(1_780_000_000_000_000 + n * 10, 1_000_000)
            out.write(struct.pack("<4I", seconds, micros, len(data), len(data)) + data)
    return path
