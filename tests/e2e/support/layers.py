"""Fragments and tunnels around an IP packet."""

import struct

from support import wire

OUTER = "192.0.2.1", "192.0.2.2"


def payload_of(packet):
    return packet[40 if packet[0] >> 4 == 6 else 20 :]


def fragment(packet, start, end=None, *, ident=7, data=None):
    """The bytes from `start` to `end` of the packet's payload, or `data` in their place."""
    payload = payload_of(packet)
    more = end is not None and end < len(payload)
    data = payload[start:end] if data is None else data
    if packet[0] >> 4 == 6:
        header = struct.pack("!BBHI", packet[6], 0, start | more, ident)
        return packet[:4] + struct.pack("!HB", 8 + len(data), 44) + packet[7:40] + header + data
    sizes = struct.pack("!HHH", 20 + len(data), ident, start // 8 | more << 13)
    return packet[:2] + sizes + packet[8:20] + data


def _ethernet(packet):
    return wire.frame(wire.Link.ETHERNET, packet)


def _gre(header, inner):
    return wire.ip(*OUTER, 47, bytes.fromhex(header) + inner)


def _overlay(port, header, packet):
    return wire.udp((OUTER[0], 50000), (OUTER[1], port), bytes.fromhex(header) + _ethernet(packet))


TUNNELS = {
    "ip in ip": lambda packet: wire.ip(*OUTER, 41 if packet[0] >> 4 == 6 else 4, packet),
    "gre": lambda packet: _gre("0000 0800", packet),
    "gre with all options": lambda packet: _gre("b000 6558" + "00" * 12, _ethernet(packet)),
    "erspan 2": lambda packet: _gre("1000 88be" + "00" * 12, _ethernet(packet)),
    "erspan 3": lambda packet: _gre("1000 22eb" + "00" * 15 + "01" + "00" * 8, _ethernet(packet)),
    "vxlan": lambda packet: _overlay(4789, "08000000 00000100", packet),
    "geneve": lambda packet: _overlay(6081, "02006558 00000100" + "00" * 8, packet),
}
