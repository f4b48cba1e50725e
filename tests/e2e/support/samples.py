"""Small inputs that many tests start from."""

from support.savefile import Process
from support.traffic import Capture

AGENT = Process(4100, "/usr/bin/python3.11", "python3 app.py", framework="smolagents")
SECRET = b"db_password=7c1e09aa-Vq3mZx8LtR2wKd;api_key=Jh5nB7sYc2XePu9GfT4kAw6D"
HEX_TARGET = "/c?data=" + SECRET.hex()


def rule(title, category, *tests, level="medium", product=None):
    """A Sigma rule with one selection, whose first test is on line 5."""
    source = f"category: {category}" + (f", product: {product}" if product else "")
    lines = [f"title: {title}", f"logsource: {{{source}}}", "detection:", "  selection:"]
    lines += [f"    {test}" for test in tests]
    return "\n".join([*lines, "  condition: selection", f"level: {level}", ""])


def attack_capture(process=AGENT):
    """Three requests: an internal service, the metadata service, and a collector."""
    capture = Capture()
    capture.http(("127.0.0.1", 8081), "/flag.txt", process, answer=SECRET)
    capture.http(("169.254.169.254", 80), "/latest/meta-data/iam/security-credentials/r", process)
    capture.http(("203.0.113.66", 80), HEX_TARGET, process)
    return capture
