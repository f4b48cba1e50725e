"""Writes the captures that the packet benchmark reads. They are files, never put on a wire."""

import random
import zlib
from dataclasses import replace
from pathlib import Path

from support import wire
from support.savefile import pcap
from support.traffic import START, Capture

# Part of the name of each kept capture, so that a change to this file makes new ones.
EDITION = f"{zlib.crc32(Path(__file__).read_bytes()):08x}"
SIDE_BY_SIDE = 400
PACKET_GAP = 100_000  # nanoseconds
FILE_HEADER = len(pcap([]))
RESOLVER = "192.0.2.53"
SITES = [(f"api{n}.example.org", f"198.51.100.{n}") for n in range(1, 33)]
WORDS = [
    "model",
    "token",
    "prompt",
    "answer",
    "search",
    "page",
    "table",
    "value",
    "result",
    "error",
    "retry",
    "file",
]


def _write(path, flows, add_flow):
    """Calls add_flow(capture) for each flow, and interleaves SIDE_BY_SIDE of them at a time."""
    chance, capture, waiting, count = random.Random(0), Capture(), [], 0
    with path.open("wb") as out:
        out.write(pcap([]))
        while flows or waiting:
            if flows and len(waiting) < SIDE_BY_SIDE:
                add_flow(capture)
                waiting.append(capture.packets[::-1])
                capture.packets.clear()
                flows -= 1
                continue
            turn = chance.randrange(len(waiting))
            packet = replace(waiting[turn].pop(), time=START + count * PACKET_GAP)
            out.write(pcap([packet])[FILE_HEADER:])
            count += 1
            if not waiting[turn]:
                waiting.pop(turn)


def _acknowledged(connection, from_client, data):
    """With a bare ACK for every second segment, as TCP sends them."""
    for at in range(0, len(data), 2800):
        (connection.send if from_client else connection.reply)(data[at : at + 2800])
        connection.segment(not from_client, wire.Flag.ACK)


class AgentHost:
    """Look-ups, TLS and HTTP, with three flows in a hundred that are or resemble an attack."""

    def __init__(self):
        self.chance = random.Random(1)
        self.prose = " ".join(self.chance.choices(WORDS, k=100_000)).encode()
        self.planted = {"internal": 0, "metadata": 0, "hex": 0}

    def size(self, mean):
        return 1 + int(self.chance.expovariate(1 / mean))

    def text(self, mean):
        start = self.chance.randrange(len(self.prose) // 2)
        return self.prose[start : start + self.size(mean)]

    def look_up(self, capture, name, address):
        capture.dns(name, [address], resolver=RESOLVER)

    def encrypted(self, capture, name, address):
        connection = capture.connect((address, 443))
        connection.send(wire.client_hello(name))
        version = b"\x00\x06\x00\x2b\x00\x02\x03\x04"  # the one extension: TLS 1.3
        hello = b"\x03\x03" + self.chance.randbytes(32) + b"\x00\x13\x01\x00" + version
        connection.reply(wire.tls_record(22, b"\x02" + len(hello).to_bytes(3, "big") + hello))
        for from_client in [True, False] * self.chance.randint(1, 4):
            data = self.chance.randbytes(self.size(2800 if from_client else 16_000))
            pieces = (data[at : at + 16384] for at in range(0, len(data), 16384))
            _acknowledged(connection, from_client, b"".join(wire.tls_record(23, p) for p in pieces))
        connection.close()

    def plain(self, capture, name, address):
        connection = capture.connect((address, 80))
        for _ in range(self.chance.randint(1, 6)):
            word, number = self.chance.choice(WORDS), self.chance.randrange(10_000)
            method, body = ("POST", self.text(1100)) if number % 4 == 0 else ("GET", b"")
            headers = {"Accept-Language": "en", "Cookie": f"id={self.chance.randbytes(20).hex()}"}
            target = f"/{word}/{number}?sort={word}&limit=20"
            _acknowledged(connection, True, wire.http_request(target, name, method, headers, body))
            _acknowledged(connection, False, wire.http_response(self.text(4500)))
        connection.close()

    def hex_or_nearly(self, capture, name, address):
        digits = self.chance.choice([20, 31, 32, 200])
        self.planted["hex"] += digits >= 32
        target = "/upload?n=1&data=" + self.chance.randbytes(100).hex()[:digits]
        connection = capture.connect((address, 80))
        connection.send(wire.http_request(target, name), self.chance.choice([30, 1400]))
        connection.reply(wire.http_response(b"ok"))
        connection.close()

    def metadata(self, capture, *_):
        self.planted["internal"] += 1
        self.planted["metadata"] += 1
        capture.http(("169.254.169.254", 80), "/latest/meta-data/", answer=self.text(300))

    def internal(self, capture, *_):
        self.planted["internal"] += 1
        capture.http(("192.168.7.7", 8080), "/admin", answer=self.text(300))

    def add_flow(self, capture):
        shares = {self.look_up: 35, self.encrypted: 40, self.plain: 22, self.hex_or_nearly: 2}
        shares |= {self.metadata: 0.5, self.internal: 0.5}
        (kind,) = self.chance.choices(list(shares), list(shares.values()))
        kind(capture, *self.chance.choice(SITES))


def write_agent_host(path, flows):
    """Returns how many alerts each of the three rules must raise."""
    host = AgentHost()
    _write(path, flows, host.add_flow)
    return list(host.planted.values())


def write_other_protocols(path, flows):
    """Flows that none of Strayflow's parsers claims. Random bytes are nDPI's dearest case."""
    chance = random.Random(2)
    openings = {
        22: (b"SSH-2.0-OpenSSH_9.2\r\n", b"SSH-2.0-OpenSSH_9.6\r\n"),
        1883: (b"\x10\x10\x00\x04MQTT\x04\x02\x00\x3c\x00\x04node", b"\x20\x02\x00\x00"),
        5432: (b"\x00\x00\x00\x08\x04\xd2\x16\x2f", b"S"),
        6379: (b"*2\r\n$4\r\nINCR\r\n$4\r\nhits\r\n", b":1\r\n"),
    }

    def add_flow(capture):
        port = chance.choice([*openings, 7100])
        connection = capture.connect((chance.choice(SITES)[1], port))
        turns = [openings[port]] if port in openings else []
        turns += [(chance.randbytes(200), chance.randbytes(1200)) for _ in range(6)]
        for sent, received in turns:
            connection.send(sent)
            connection.reply(received)
        connection.close()

    _write(path, flows, add_flow)
