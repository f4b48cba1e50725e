"""Packets as pcap and pcapng files, the latter with process comments."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from support.wire import Link

SECOND = 10**9
SNAP_LENGTH = 262144

ByteOrder = Literal["<", ">"]


@dataclass(frozen=True)
class Process:
    pid: int
    executable: str
    command_line: str
    parent: "Process | None" = None
    framework: str | None = None
    uid: int | None = None
    container_id: str | None = None

    def comments(self) -> Iterator[str]:
        """In ptcpdump's layout."""
        yield f"PID: {self.pid}\nCmd: {self.executable}\nArgs: {self.command_line}"
        if self.uid is not None:
            yield f"UserId: {self.uid}"
        if parent := self.parent:
            yield (
                f"ParentPID: {parent.pid}\nParentCmd: {parent.executable}\n"
                f"ParentArgs: {parent.command_line}"
            )
        if self.container_id:
            yield f"ContainerId: {self.container_id}"
        if self.framework:
            yield f"AgentFramework: {self.framework}"


@dataclass(frozen=True)
class Packet:
    time: int  # nanoseconds since 1970
    data: bytes  # from the link header on
    link: int = Link.ETHERNET
    outbound: bool | None = None
    process: Process | None = None


def pcap(packets: Sequence[Packet], order: ByteOrder = "<", *, nano: bool = False) -> bytes:
    """This format has one link type, and neither directions nor processes."""
    (link,) = {packet.link for packet in packets} or {Link.ETHERNET}
    magic, tick = (0xA1B23C4D, 1) if nano else (0xA1B2C3D4, 1000)
    parts = [struct.pack(order + "IHHIIII", magic, 2, 4, 0, 0, SNAP_LENGTH, link)]
    for packet in packets:
        seconds, rest = divmod(packet.time, SECOND)
        size = len(packet.data)
        parts += [struct.pack(order + "4I", seconds, rest // tick, size, size), packet.data]
    return b"".join(parts)


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def _block(order: ByteOrder, kind: int, body: bytes, options: Sequence[tuple[int, bytes]]) -> bytes:
    body = _padded(body)
    for code, value in [*options, (0, b"")] if options else []:
        body += struct.pack(order + "HH", code, len(value)) + _padded(value)
    length = struct.pack(order + "I", len(body) + 12)
    return struct.pack(order + "I", kind) + length + body + length


def _packet_block(order: ByteOrder, interface: int, packet: Packet) -> bytes:
    comments = packet.process.comments() if packet.process else iter(())
    options = [(1, comment.encode()) for comment in comments]
    if packet.outbound is not None:
        options.append((2, struct.pack(order + "I", 2 if packet.outbound else 1)))
    size = len(packet.data)
    header = struct.pack(order + "5I", interface, *divmod(packet.time, 2**32), size, size)
    return _block(order, 6, header + packet.data, options)


def pcapng(packets: Sequence[Packet], order: ByteOrder = "<") -> bytes:
    """One section, with an interface for each link type. Sections may be joined."""
    links = list(dict.fromkeys(packet.link for packet in packets))
    parts = [_block(order, 0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1), [])]
    for link in links:
        nanoseconds = (9, bytes([9]))
        description = struct.pack(order + "HHI", link, 0, SNAP_LENGTH)
        parts.append(_block(order, 1, description, [nanoseconds]))
    parts += [_packet_block(order, links.index(packet.link), packet) for packet in packets]
    return b"".join(parts)
