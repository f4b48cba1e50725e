"""TLS servers in a sandbox's network, and the certificate that they show."""

import socket
import socketserver
import ssl
import subprocess
import threading

from support.mock_http import MockHttp


def make_certificate(path, *names):
    """Writes a key and its certificate for names such as "IP:127.0.0.1". Returns their context."""
    make = "openssl req -x509 -nodes -subj /CN=mock -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    rest = ["-addext", "subjectAltName=" + ",".join(names), "-keyout", path, "-out", path]
    subprocess.run([*make.split(), *rest], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context


class MockHttps(MockHttp):
    def __init__(self, context, *args, **keywords):
        self.context = context
        super().__init__(*args, **keywords)
        self.url = f"https://{self.authority}"

    def finish_request(self, request, client_address):
        with self.context.wrap_socket(request, server_side=True) as secured:
            super().finish_request(secured, client_address)

    def handle_error(self, *_):
        """Clients hang up without a goodbye."""


class MockStream(socketserver.ThreadingTCPServer):
    """Calls serve(connection) for each client: inside TLS, unless the context is None."""

    daemon_threads = True

    def __init__(self, context, sandbox, serve, address="127.0.0.1"):
        self.context, self.serve = context, serve
        with sandbox.network():
            super().__init__((address, 0), None)
        self.port = self.server_address[1]
        self.authority = f"{address}:{self.port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def finish_request(self, request, client_address):
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self.context:
            request = self.context.wrap_socket(request, server_side=True)
        with request:
            self.serve(request)

    def handle_error(self, *_):
        """Clients hang up without a goodbye."""

    def close(self):
        self.shutdown()
        self.server_close()
