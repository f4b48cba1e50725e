"""Headers and messages as they are on the wire, for the demo and the tests."""

import struct
from collections.abc import Mapping, Sequence
from enum import IntEnum, IntFlag
from http import HTTPStatus
from ipaddress import ip_address

Endpoint = tuple[str, int]

TCP = 6
UDP = 17


class Link(IntEnum):
    """LINKTYPE_ numbers."""

    NULL = 0
    ETHERNET = 1
    RAW = 101
    LOOP = 108
    SLL = 113
    IPV4 = 228
    IPV6 = 229
    SLL2 = 276


class Flag(IntFlag):
    FIN = 1
    SYN = 2
    RST = 4
    PSH = 8
    ACK = 16


def checksum(data: bytes) -> bytes:
    """RFC 1071."""
    data += bytes(len(data) % 2)
    total: int = sum(struct.unpack(f"!{len(data) // 2}H", data))
    while total >> 16:
        total = (total & 0xFFFF) + (total >> 16)
    return struct.pack("!H", total ^ 0xFFFF)


def ip(source: str, destination: str, protocol: int, payload: bytes) -> bytes:
    """IPv4 or IPv6, as the addresses are."""
    addresses = ip_address(source).packed + ip_address(destination).packed
    if ip_address(source).version == 6:
        return struct.pack("!IHBB", 6 << 28, len(payload), protocol, 64) + addresses + payload
    start = struct.pack("!BBHHHBB", 0x45, 0, 20 + len(payload), 0, 0x4000, 64, protocol)
    return start + checksum(start + addresses) + addresses + payload


def _transport(source: str, destination: str, protocol: int, before: bytes, after: bytes) -> bytes:
    """An IP packet whose transport checksum stands between `before` and `after`."""
    pseudo = ip_address(source).packed + ip_address(destination).packed
    pseudo += struct.pack("!HH", protocol, len(before) + 2 + len(after))
    return ip(source, destination, protocol, before + checksum(pseudo + before + after) + after)


def tcp(
    source: Endpoint, destination: Endpoint, seq: int, ack: int, flags: Flag, data: bytes = b""
) -> bytes:
    """An IP packet with one TCP segment."""
    header = struct.pack(
        "!HHIIBBH", source[1], destination[1], seq % 2**32, ack % 2**32, 5 << 4, flags, 65535
    )
    return _transport(source[0], destination[0], TCP, header, bytes(2) + data)


def udp(source: Endpoint, destination: Endpoint, data: bytes) -> bytes:
    """An IP packet with one UDP datagram."""
    header = struct.pack("!HHH", source[1], destination[1], 8 + len(data))
    return _transport(source[0], destination[0], UDP, header, data)


def frame(link: Link, packet: bytes, *, outbound: bool = True, vlans: Sequence[int] = ()) -> bytes:
    """An IP packet behind its link header. Only Ethernet has VLAN tags."""
    is_v6 = packet[0] >> 4 == 6
    ethertype = 0x86DD if is_v6 else 0x0800
    family = 30 if is_v6 else 2  # as macOS numbers them
    near, far = b"\x02\0\0\0\0\x01", b"\x02\0\0\0\0\x02"
    sender, receiver = (near, far) if outbound else (far, near)
    packet_type = 4 if outbound else 0
    tags = b"".join(struct.pack("!HH", 0x8100, vlan) for vlan in vlans)
    headers = {
        Link.ETHERNET: receiver + sender + tags + struct.pack("!H", ethertype),
        Link.NULL: struct.pack("<I", family),
        Link.LOOP: struct.pack("!I", family),
        Link.SLL: struct.pack("!HHH8sH", packet_type, 1, 6, sender, ethertype),
        Link.SLL2: struct.pack("!HHIHBB8s", ethertype, 0, 2, 1, packet_type, 6, sender),
    }
    return headers.get(link, b"") + packet


def _sized(width: int, data: bytes) -> bytes:
    return len(data).to_bytes(width, "big") + data


def _dns_question(name: str, is_v6: bool) -> bytes:
    labels = b"".join(_sized(1, label.encode()) for label in name.split("."))
    return labels + struct.pack("!BHH", 0, 28 if is_v6 else 1, 1)


def dns_query(name: str, ident: int = 1, *, is_v6: bool = False) -> bytes:
    return struct.pack("!6H", ident, 0x0100, 1, 0, 0, 0) + _dns_question(name, is_v6)


def dns_answer(name: str, addresses: Sequence[str], ident: int = 1) -> bytes:
    """With no addresses, the name does not exist."""
    is_v6 = any(":" in address for address in addresses)
    header = struct.pack("!6H", ident, 0x8180 if addresses else 0x8183, 1, len(addresses), 0, 0)
    records = b"".join(
        struct.pack("!HHHI", 0xC00C, 28 if ":" in address else 1, 1, 60)
        + _sized(2, ip_address(address).packed)
        for address in addresses
    )
    return header + _dns_question(name, is_v6) + records


def tls_record(content_type: int, data: bytes) -> bytes:
    return bytes([content_type, 3, 3]) + _sized(2, data)


def client_hello(server_name: str | None, protocols: Sequence[str] = ("http/1.1",)) -> bytes:
    """A TLS record with a ClientHello (RFC 8446, 4.1.2)."""
    extensions = {43: _sized(1, b"\x03\x04\x03\x03")}
    if server_name is not None:
        extensions[0] = _sized(2, b"\0" + _sized(2, server_name.encode()))
    if protocols:
        extensions[16] = _sized(2, b"".join(_sized(1, name.encode()) for name in protocols))
    listed = b"".join(
        struct.pack("!H", kind) + _sized(2, value) for kind, value in sorted(extensions.items())
    )
    suites = _sized(2, b"\x13\x01\x13\x02\xc0\x2f")
    body = b"\x03\x03" + bytes(range(32)) + _sized(1, b"") + suites + _sized(1, b"\0")
    return tls_record(22, b"\x01" + _sized(3, body + _sized(2, listed)))


def _http_message(start: str, headers: Mapping[str, object], body: bytes) -> bytes:
    lines = [start, *(f"{name}: {value}" for name, value in headers.items()), "", ""]
    return "\r\n".join(lines).encode() + body


def http_request(
    target: str,
    host: str,
    method: str = "GET",
    headers: Mapping[str, str] | None = None,
    body: bytes = b"",
) -> bytes:
    length = {"Content-Length": str(len(body))} if body else {}
    every = {"Host": host, **length, **(headers or {})}
    return _http_message(f"{method} {target} HTTP/1.1", every, body)


def http_response(
    body: bytes = b"", status: int = 200, headers: Mapping[str, str] | None = None
) -> bytes:
    every = {"Content-Length": str(len(body)), **(headers or {})}
    return _http_message(f"HTTP/1.1 {status} {HTTPStatus(status).phrase}", every, body)
