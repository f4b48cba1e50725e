"""Seeds for captures, packets and protocols, from the builders of the end-to-end tests."""

import base64
import gzip
import json
import struct
import subprocess
import zlib
from urllib.parse import quote

from seeds import CLIENT, CLOSE, LOST, OUTSIDE, PAUSE, SERVER, SMALL, UDP, pieces

from support import http2 as h2
from support import quic, wire
from support.layers import TUNNELS, fragment
from support.product import ROOT
from support.samples import HEX_TARGET, SECRET
from support.savefile import Process, pcap, pcapng
from support.traffic import Capture
from support.wire import Flag, Link

PARENT = Process(1, "/sbin/init", "init")
PROCESS = Process(7, "/usr/bin/python3", "python3 a.py", PARENT, "smolagents", 1000, "c0ffee" * 2)
REQUEST, ANSWER = wire.http_request("/a?b=c", "h.example"), wire.http_response(SECRET)
HELLO = wire.client_hello("a.example", ["h2", "http/1.1"])
QUERY = wire.dns_query("a.example")


def zstd(data):
    return subprocess.run(["zstd", "-qc"], input=data, capture_output=True, check=True).stdout


def captures():
    capture = Capture()
    capture.dns("a.example", ["192.0.2.1"], PROCESS)
    for order in "<>":
        yield pcapng(capture.packets, order)
        yield pcap(capture.packets, order, nano=order == ">")
    yield pcapng(capture.packets) + pcapng(capture.packets, ">")
    yield gzip.compress(pcap(capture.packets), mtime=0)
    yield zstd(pcapng(capture.packets))
    yield (ROOT / "tests/e2e/recordings/version-1.pcapng").read_bytes()[:4096]


def comments():
    recorded = (
        "ExactArgs: a%0Ab\nProcessGuid: abcdef01-0000-4000-8000-000000000007\nUser: ann\n"
        "ProcessStart: 2026-03-10T12:00:00Z\nNetworkNamespace: 5\nStandIn: refused\n"
    )
    yield pieces(*((0, text) for text in PROCESS.comments()), (1, recorded), (1, "PID: 7"))
    yield pieces((1, "StrayflowRecording: 1"), (1, "PID: 8\nCommand: /bin/sh\nArgs: sh -c ..."))


def packets():
    links = [Link.RAW, Link.ETHERNET, Link.SLL, Link.SLL2, Link.NULL]
    for how, link in enumerate(links):
        capture = Capture(link, [5, 6] if link == Link.ETHERNET else [])
        capture.http(("fd00::9" if how % 2 else "10.1.1.1", 80), "/a")
        capture.dns("a.example", ["192.0.2.1"])
        yield pieces(*((how, packet.data) for packet in capture.packets))
    for client, server in ("10.0.0.1", "10.0.0.2"), ("fd00::1", "fd00::2"):
        packet = wire.udp((client, 40000), (server, 53), QUERY)
        yield pieces(*((0, fragment(packet, *part)) for part in [(16,), (0, 8), (8, 24)]))
    packet = wire.udp(("10.0.0.1", 40000), ("10.0.0.2", 53), QUERY)
    for tunnel in TUNNELS.values():
        yield pieces((0, tunnel(packet)))


def streams():
    def segment(flags, data=b"", seq=0, server=False):
        return int(flags) & 0x17 | 8 * server, struct.pack("!hh", seq, 0) + data

    opening = segment(Flag.SYN), segment(Flag.SYN | Flag.ACK, server=True), segment(Flag.ACK)
    answer = segment(Flag.ACK | Flag.FIN, ANSWER, server=True)
    yield pieces(*opening, segment(Flag.ACK, REQUEST), answer, segment(Flag.RST))
    ahead = segment(Flag.ACK, REQUEST[20:], 20), segment(Flag.ACK, REQUEST[:25], -len(REQUEST))
    yield pieces(*opening, *ahead, answer)
    yield pieces(*ahead, answer, *opening, segment(Flag.ACK, REQUEST, 100))


def http():
    chunked = "Transfer-Encoding: chunked\r\n\r\n3;x=y\r\nabc\r\n0\r\nTrailer: 1\r\n\r\n"
    post = "POST http://u:p@[::1]:81/v1/chat/completions HTTP/1.1\r\nExpect: 100-continue\r\n"
    folded = "HEAD /%41 HTTP/1.0\nHost: a\n b\nCookie: s=1\nAuthorization: Basic dTpw\n\n"
    yield pieces((CLIENT, REQUEST), (SERVER | CLOSE, ANSWER))
    yield pieces(
        (CLIENT | SMALL, post + chunked),
        (SERVER, "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 302 Found\r\nLocation: /b\r\n" + chunked),
    )
    yield pieces((CLIENT, folded.encode() + REQUEST), (SERVER, "HTTP/1.0 200 OK\n\n"))
    yield pieces((CLIENT, REQUEST[:20]), (CLIENT | LOST, "gap"), (CLIENT | PAUSE, REQUEST))
    yield pieces(
        (CLIENT, "CONNECT a.example:443 HTTP/1.1\r\n\r\n"),
        (SERVER, "HTTP/1.1 200 OK\r\n\r\n"),
        (CLIENT, HELLO),
    )
    yield pieces((CLIENT, REQUEST), (SERVER, ANSWER), (OUTSIDE, wire.http_request(HEX_TARGET, "h")))


def http2():
    peers = h2.Peers()
    block = peers.block("/one", cookie="a" * 40)
    sent = h2.PREFACE + h2.frame(h2.SETTINGS, 0, 0, struct.pack("!HI", 1, 8192))
    sent += h2.frame(h2.HEADERS, h2.PADDED | h2.PRIORITY, 1, b"\2" + bytes(5) + block[:9] + b"\0\0")
    sent += h2.frame(h2.CONTINUATION, h2.END_HEADERS, 1, block[9:]) + h2.frame(h2.DATA, 1, 1, b"x")
    sent += peers.request(3, "/two") + h2.frame(h2.RESET, 0, 3, bytes(4))
    promise = h2.frame(
        h2.PROMISE, h2.END_HEADERS, 1, bytes(4) + peers.server.encode({":path": "/"})
    )
    answer = promise + peers.answer(1, "200", SECRET)
    yield pieces((CLIENT, sent), (SERVER, answer))
    yield pieces((CLIENT | SMALL, sent), (SERVER | SMALL | CLOSE, answer))
    yield pieces(
        (CLIENT, "GET / HTTP/1.1\r\nHost: h\r\nUpgrade: h2c\r\n\r\n"),
        (SERVER, b"HTTP/1.1 101 Go\r\nUpgrade: h2c\r\n\r\n" + h2.Peers().answer(1, "200", b"a")),
        (CLIENT, sent),
    )


def websocket():
    def frame(first, payload, mask=b""):
        size = len(payload)
        length = bytes([size]) if size < 126 else struct.pack("!BH", 126, size)
        if mask:
            length = bytes([length[0] | 0x80]) + length[1:]
            payload = bytes(byte ^ mask[i % 4] for i, byte in enumerate(payload))
        return bytes([first]) + length + mask + payload

    deflater = zlib.compressobj(wbits=-15)
    packed = (deflater.compress(b"message " * 40) + deflater.flush(zlib.Z_SYNC_FLUSH))[:-4]
    for side, mask in (CLIENT, b"mask"), (SERVER, b""):
        plain = frame(0x82, b"x" * 200, mask)
        parts = frame(0x41, packed[:5], mask), frame(0x89, b"ping", mask)
        yield pieces((side, plain + b"".join(parts) + frame(0x80, packed[5:], mask)))
        yield pieces((side, plain[:20]), (side | LOST, plain[20:30]), (side, plain[30:] + REQUEST))


def dns():
    name = f"{SECRET.hex()[:60]}.b.example"
    for addresses in ["192.0.2.1", "10.0.0.1"], ["2001:db8::1"]:
        query, answer = wire.dns_query(name), wire.dns_answer(name, addresses)
        yield pieces((CLIENT | UDP, query), (SERVER | UDP, answer))
        query, answer = (struct.pack("!H", len(m)) + m for m in (query, answer))
        yield pieces((CLIENT | SMALL, query + query), (SERVER, answer))
    head = struct.pack("!6H", 1, 0x8180, 1, 1, 0, 0) + QUERY[12:]
    for kind, data in (5, b"\1c\xc0\x0c"), (16, b"\3abc\1d"), (15, b"\0\1\xc0\x0c"):
        record = b"\xc0\x0c" + struct.pack("!HHIH", kind, 1, 60, len(data)) + data
        yield pieces((CLIENT | UDP, QUERY), (SERVER | UDP, head + record))


def tls():
    yield pieces((CLIENT, HELLO), (SERVER, wire.tls_record(23, bytes(20))))
    yield pieces(
        (CLIENT | SMALL, wire.tls_record(22, HELLO[5:30]) + wire.tls_record(22, HELLO[30:]))
    )
    yield pieces((CLIENT | CLOSE, wire.client_hello(None)[:-2]))


def quic_frames():
    hello, ack = quic.hello("a.example"), b"\3\0\0\1\0\0\0\0\0\0"
    yield pieces((0, quic.crypto(0, hello)), (2, quic.crypto(0, quic.hello("b.example"))))
    yield pieces((0, ack + quic.crypto(20, hello[20:])), (4, b"\1\0" + quic.crypto(0, hello[:25])))
    yield pieces((1, quic.initial(quic.crypto(0, hello), version=0x6B3343CF)), (1, QUERY))


def leaks():
    in_target, as_page, as_stream, as_datagram = 4, 8, 16, 32
    link = b"?ref=" + base64.b64encode(b"newsletter-spring-campaign")
    yield pieces((0, SECRET), (as_page, link + b" "), (in_target, link), (0, SECRET))
    yield pieces((as_stream, SECRET), (as_stream, b"\0" + SECRET), (as_datagram, SECRET))
    for encode in base64.b64encode, base64.b32encode, bytes.hex, quote:
        yield pieces((0, SECRET), (0, encode(SECRET)), (in_target, encode(SECRET)))
    document = json.dumps({"Token": SECRET.decode(), "note": 'zoë "x"\n'}).encode()
    for how, pack in enumerate([lambda d: gzip.compress(d, mtime=0), zlib.compress, zstd], 1):
        yield pieces((how, pack(document)), (how, pack(document)))


def seeds():
    makers = captures, comments, packets, streams, http, http2, websocket, dns, tls, leaks
    named = {maker.__name__: maker for maker in makers} | {"quic": quic_frames, "plaintext": http}
    for target, maker in named.items():
        yield from ((target, content) for content in maker())
