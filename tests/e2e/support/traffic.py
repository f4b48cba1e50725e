"""Whole conversations as one host would capture them. Nothing here touches a network."""

from collections.abc import Mapping, Sequence
from ipaddress import ip_address
from pathlib import Path

from support import wire
from support.savefile import SECOND, Packet, Process, pcap, pcapng
from support.wire import Endpoint, Flag, Link

START = 1_780_000_000 * SECOND
PACKET_GAP = 200_000  # nanoseconds
SEGMENT_SIZE = 1400
HOST_V4 = "10.0.4.17"
HOST_V6 = "fd00:4::17"


class Capture:
    """Packets in order of time. `process` is always the one on the capturing host."""

    def __init__(self, link: Link = Link.ETHERNET, vlans: Sequence[int] = ()) -> None:
        self.link = link
        self.vlans = vlans
        self.time = START
        self.packets: list[Packet] = []
        self._ports_used = 0

    def wait(self, seconds: float) -> None:
        self.time += round(seconds * SECOND)

    def add(self, packet: bytes, process: Process | None = None, *, outbound: bool = True) -> None:
        """Adds an IP packet."""
        data = wire.frame(self.link, packet, outbound=outbound, vlans=self.vlans)
        self.packets.append(Packet(self.time, data, self.link, outbound, process))
        self.time += PACKET_GAP

    def client_for(self, server: Endpoint) -> Endpoint:
        """The host's address on the way to the server, and its next port."""
        address = ip_address(server[0])
        if address.version == 4:
            local = "127.0.0.1" if address.is_loopback else HOST_V4
        else:
            local = "::1" if address.is_loopback else HOST_V6
        self._ports_used += 1
        return local, 40000 + self._ports_used % 20000

    def connect(
        self,
        server: Endpoint,
        process: Process | None = None,
        *,
        client: Endpoint | None = None,
        inbound: bool = False,
        outcome: str = "accepted",
    ) -> "Connection":
        """Opens a TCP connection. Its outcome is accepted, refused or unanswered."""
        connection = Connection(self, client or self.client_for(server), server, process, inbound)
        connection.segment(True, Flag.SYN)
        if outcome == "accepted":
            connection.segment(False, Flag.SYN | Flag.ACK)
            connection.segment(True, Flag.ACK)
        elif outcome == "refused":
            connection.segment(False, Flag.RST | Flag.ACK)
        elif outcome != "unanswered":
            raise ValueError(f"unknown outcome {outcome}")
        return connection

    def exchange(
        self, server: Endpoint, sent: bytes, received: bytes, process: Process | None = None
    ) -> None:
        """One TCP connection, from its handshake to its close."""
        connection = self.connect(server, process)
        connection.send(sent)
        connection.reply(received)
        connection.close()

    def http(
        self,
        server: Endpoint,
        target: str,
        process: Process | None = None,
        *,
        host: str | None = None,
        method: str = "GET",
        headers: Mapping[str, str] | None = None,
        body: bytes = b"",
        answer: bytes = b"ok",
    ) -> None:
        if host is None:
            host = f"[{server[0]}]" if ":" in server[0] else server[0]
            host += "" if server[1] == 80 else f":{server[1]}"
        request = wire.http_request(target, host, method, headers, body)
        self.exchange(server, request, wire.http_response(answer), process)

    def tls(self, server: Endpoint, name: str | None, process: Process | None = None) -> None:
        """A ClientHello, answered by a record of filler."""
        self.exchange(server, wire.client_hello(name), wire.tls_record(23, bytes(600)), process)

    def udp(
        self, server: Endpoint, sent: bytes, received: bytes = b"", process: Process | None = None
    ) -> None:
        client = self.client_for(server)
        self.add(wire.udp(client, server, sent), process)
        if received:
            self.add(wire.udp(server, client, received), process, outbound=False)

    def dns(
        self,
        name: str,
        addresses: Sequence[str],
        process: Process | None = None,
        resolver: str = "127.0.0.53",
    ) -> None:
        ident = len(self.packets) % 65536
        query = wire.dns_query(name, ident, is_v6=any(":" in address for address in addresses))
        self.udp((resolver, 53), query, wire.dns_answer(name, addresses, ident), process)

    def save(self, path: Path) -> Path:
        """As classic pcap if the name ends in .pcap, and as pcapng otherwise."""
        path.write_bytes(pcap(self.packets) if path.suffix == ".pcap" else pcapng(self.packets))
        return path


class Connection:
    """Keeps the sequence numbers of one TCP connection. Capture.connect() makes one."""

    def __init__(
        self,
        capture: Capture,
        client: Endpoint,
        server: Endpoint,
        process: Process | None,
        inbound: bool,
    ) -> None:
        self.capture = capture
        self.client = client
        self.server = server
        self.process = process
        self.inbound = inbound
        self.next_seq = {True: 1000 * client[1], False: 7000 * client[1]}  # by `from_client`

    def segment(self, from_client: bool, flags: Flag, data: bytes = b"") -> None:
        ends = (self.client, self.server) if from_client else (self.server, self.client)
        ack = self.next_seq[not from_client] if Flag.ACK in flags else 0
        packet = wire.tcp(*ends, self.next_seq[from_client], ack, flags, data)
        self.capture.add(packet, self.process, outbound=from_client != self.inbound)
        self.next_seq[from_client] += len(data) + bool(flags & (Flag.SYN | Flag.FIN))

    def _write(self, from_client: bool, data: bytes, size: int) -> None:
        for at in range(0, len(data), size):
            self.segment(from_client, Flag.PSH | Flag.ACK, data[at : at + size])

    def send(self, data: bytes, size: int = SEGMENT_SIZE) -> None:
        """From the client, in segments of at most `size` bytes."""
        self._write(True, data, size)

    def reply(self, data: bytes, size: int = SEGMENT_SIZE) -> None:
        self._write(False, data, size)

    def close(self) -> None:
        self.segment(True, Flag.FIN | Flag.ACK)
        self.segment(False, Flag.FIN | Flag.ACK)
        self.segment(True, Flag.ACK)
