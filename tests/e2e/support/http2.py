"""Builds HTTP/2 frames. The hpack package compresses the headers."""

import struct

import hpack

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
DATA, HEADERS, RESET, SETTINGS, PROMISE, CONTINUATION = 0, 1, 3, 4, 5, 9
END_STREAM, END_HEADERS, PADDED, PRIORITY = 1, 4, 8, 0x20
INSIDE, OUTSIDE = ("10.1.1.1", 8500), ("203.0.113.9", 80)


def frame(kind, flags=0, stream=0, payload=b""):
    return len(payload).to_bytes(3, "big") + struct.pack("!BBI", kind, flags, stream) + payload


class Peers:
    def __init__(self):
        self.client, self.server = hpack.Encoder(), hpack.Encoder()

    def block(self, path, method="GET", **more):
        pseudo = {":method": method, ":scheme": "http", ":authority": "h.example", ":path": path}
        return self.client.encode(pseudo | more)

    def request(self, stream, path, flags=END_STREAM, **more):
        return frame(HEADERS, END_HEADERS | flags, stream, self.block(path, **more))

    def answer(self, stream, status, body=b""):
        head = frame(HEADERS, END_HEADERS, stream, self.server.encode({":status": status}))
        return head + frame(DATA, END_STREAM | PADDED, stream, b"\3" + body + bytes(3))
