"""Prints the median nanoseconds of a 200-byte TLS write into memory. Takes a PEM file."""

import contextlib
import socket
import ssl
import statistics
import sys
import time

BATCHES, WRITES = 21, 300

serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
serving.load_cert_chain(sys.argv[1])
up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
client = ssl._create_unverified_context().wrap_bio(down, up)
server = serving.wrap_bio(up, down, server_side=True)
for end in (client, server) * 3:
    with contextlib.suppress(ssl.SSLWantReadError):
        end.do_handshake()
time.sleep(0.3)  # to be marked
with socket.create_server(("127.0.0.1", 0)) as own, socket.create_connection(own.getsockname()):
    time.sleep(0.3)  # to be probed
data, times = bytes(200), []
for _ in range(BATCHES):
    began = time.thread_time_ns()
    for _ in range(WRITES):
        client.write(data)
    times.append((time.thread_time_ns() - began) / WRITES)
    up.read()
print(statistics.median(times))
