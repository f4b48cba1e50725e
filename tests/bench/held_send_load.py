"""
Times sends from the call to their arrival. The client prints three medians, in milliseconds: of
TCP and of UDP with no answer, and of TCP whose every send is answered.
"""

import select
import socket
import statistics
import struct
import sys
import time

PORT, SIZE = 7000, 200
SENDS, ANSWERED_SENDS = 2000, 100
MESSAGE = struct.Struct(f"=cq{SIZE - 9}s")
TEXT = b"the tide turns about every six hours " * 6
TIMED, ANSWERED, LAST = b"t", b"a", b"l"


def serve(address):
    listener, datagrams = socket.create_server(address), socket.socket(type=socket.SOCK_DGRAM)
    datagrams.bind(address)
    print("ready", flush=True)
    while True:
        stream, waits = listener.accept()[0], []
        while True:
            ready = select.select([datagrams, stream], [], [])[0][0]
            if not (data := ready.recv(SIZE, socket.MSG_WAITALL)):
                break
            kind, sent_at, _ = MESSAGE.unpack(data)
            waits.append(time.monotonic_ns() - sent_at)
            if kind == ANSWERED:
                stream.send(b".")
            elif kind == LAST:
                stream.send(f"{statistics.median(waits) / 1e6}".encode())
                waits.clear()


def send(through, kind):
    through.send(MESSAGE.pack(kind, time.monotonic_ns(), TEXT))


def measure(address):
    stream, datagrams = socket.create_connection(address, 10), socket.socket(type=socket.SOCK_DGRAM)
    stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    datagrams.connect(address)
    for through, kind, count in (
        (stream, TIMED, SENDS),
        (datagrams, TIMED, SENDS),
        (stream, ANSWERED, ANSWERED_SENDS),
    ):
        time.sleep(0.1)
        for _ in range(count):
            send(through, kind)
            if kind == ANSWERED:
                stream.recv(1)
            else:
                time.sleep(0.001)
        send(stream, LAST)
        print(stream.recv(SIZE).decode())


if __name__ == "__main__":
    {"server": serve, "client": measure}[sys.argv[1]]((sys.argv[2], PORT))
