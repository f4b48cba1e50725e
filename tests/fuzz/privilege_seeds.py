"""Seeds for the privileged process's requests, and for the reader of a library's symbols."""

import os
import struct


def request(name, text=b"", more=b"", number=0):
    return struct.pack("=3I24s3Q", 1, len(text), len(more), name, number, 0, 0) + text + more


def library():
    """A header, one segment, three sections, the symbols and their names."""
    names, symbols = b"\0", b""
    for at, name in enumerate((b"SSL_free", b"SSL_do_handshake", b"SSL_write", b"SSL_read")):
        symbols += struct.pack("<IBBHQQ", len(names), 0x12, 0, 1, 0x1010 + at, 1)
        names += name + b"\0"
    start = 64 + 56 + 3 * 64

    def section(kind, offset, size, link):
        return struct.pack("<IIQQQQIIQQ", 0, kind, 0, 0, offset, size, link, 0, 0, 0)

    header = (b"\x7fELF\2\1\1", 3, 62, 1, 0, 64, 120, 0, 64, 56, 1, 64, 3, 0)
    return b"".join(
        [
            struct.pack("<16sHHIQQQIHHHHHH", *header),
            struct.pack("<IIQQQQQQ", 1, 5, 0, 0x1000, 0, 64, 64, 0),
            section(0, 0, 0, 0),
            section(11, start, len(symbols), 2),
            section(3, start + len(symbols), len(names), 0),
            symbols,
            names,
        ]
    )


def seeds():
    yield "symbols", library()
    for content in (
        request(b"file_open", b"/site/rules/a/b.yml"),
        request(b"file_open", b"/logs/web/access.log.1"),
        request(b"file_open", b"/logs/../access-2026.log"),
        request(b"file_open", b"/out/./alerts.json", number=os.O_WRONLY | os.O_CREAT),
        request(b"file_stat", b"/logs/web/other", number=1),
        request(b"file_list", b"/logs"),
        request(b"file_rename", b"/out/alerts.json", b"/out/alerts.json.1"),
        request(b"file_unlink", b"/out/alerts.json.7"),
        request(b"memory_scan", b"json.decoder\0", number=1),
    ):
        yield "privilege", content
