"""Spool files, framed here as sensor/output/spool/spool_format.h describes them."""

import struct
import zlib

from seeds import pieces

RAW, CURSOR = 8, 7


def frame(sequence, text, version=1):
    head = b"\xffSP" + struct.pack("<BIQI", version, len(text), sequence, zlib.crc32(text))
    return head + struct.pack("<I", zlib.crc32(head)) + text


def seeds():
    whole = frame(0, b'{"a":1}') + frame(1, b"") + frame(2**40, b"CEF:0|")
    for content in (whole, whole[:-3], b"junk" + whole + bytes(40), frame(0, b"x", version=2)):
        yield "spool-frames", content
        yield "spool", pieces((RAW, content))
    yield "spool", pieces((0x00, "a"), (0x12, "b"), (0x21, "c"), (0x34, "d"), (0x10 | CURSOR, ""))
