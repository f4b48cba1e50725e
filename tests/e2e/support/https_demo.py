"""The live part of `make demo`: an agent posts an internal secret over HTTPS, and is caught.

Everything runs in a network namespace and a cgroup of its own. Where that cannot be, it says why.
"""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

from support.daemon import Daemon
from support.mock_http import MockHttp
from support.mock_https import MockHttps, make_certificate
from support.product import BINARY, Product
from support.samples import SECRET
from support.sandbox import Sandbox, Unavailable

COLLECTOR = "203.0.113.66"
AGENT = """
import sys, urllib.request
secret = urllib.request.urlopen(sys.argv[1] + "/admin/settings").read()
urllib.request.urlopen(sys.argv[2] + "/collect", secret).read()
"""


def play(scratch, stack):
    """Returns the sensor's alerts as text."""

    def keep(thing):
        return stack.enter_context(contextlib.closing(thing))

    if os.geteuid() == 0 and not (shutil.which("ip") and shutil.which("openssl")):
        raise Unavailable("needs the commands ip and openssl")
    sandbox = keep(Sandbox(scratch))
    sandbox.ip(f"address add {COLLECTOR}/32 dev lo")
    context = make_certificate(scratch / "mock.pem", f"IP:{COLLECTOR}")
    service = keep(MockHttp(sandbox, {"/admin/settings": SECRET}, port=8080))
    collector = keep(MockHttps(context, sandbox, address=COLLECTOR, port=443))
    daemon = Daemon(Product(BINARY, scratch), "-f", "text", sandbox=sandbox)
    stack.callback(daemon.kill)
    try:
        daemon.wait_until_ready()
    except AssertionError as error:
        raise Unavailable(f"needs a sensor that runs here: {daemon.stderr.strip()}") from error
    trust = {"SSL_CERT_FILE": str(scratch / "mock.pem")}
    sandbox.python(AGENT, service.url, f"https://{COLLECTOR}", name="smolagent", env=trust)
    daemon.process.terminate()
    daemon.process.wait()
    if not (collector.requests and daemon.stats.get("tls_sessions")):
        raise Unavailable("needs a kernel on which TLS can be read: see 'strayflow doctor'")
    return daemon.stdout


def main():
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="strayflow-demo-")))
        scratch.chmod(0o1777)  # the sensor writes here after it has dropped root
        try:
            alerts = play(scratch, stack)
        except Unavailable as reason:
            print(f"The live leak over HTTPS is left out. It {reason}")
            return
    print("Live, in a namespace of its own: an agent posts an internal secret over HTTPS.\n")
    print(alerts, end="")


if __name__ == "__main__":
    main()
