"""A real rsyslogd of a test's own, on loopback, and the certificates for its TLS."""

import json
import socket
import subprocess
import tempfile
from pathlib import Path

from support.product import ROOT, environment, wait_for
from support.redis_server import free_port

PLAIN = """
template(name="parts" type="list" option.jsonf="on") {
  property(outname="facility" name="syslogfacility-text" format="jsonf")
  property(outname="severity" name="syslogseverity-text" format="jsonf")
  property(outname="time" name="timereported" dateFormat="rfc3339" format="jsonf")
  property(outname="host" name="hostname" format="jsonf")
  property(outname="app" name="app-name" format="jsonf")
  property(outname="kind" name="msgid" format="jsonf")
  property(outname="record" name="msg" format="jsonf")
}
ruleset(name="keep") { action(type="omfile" file="@FOLDER@/records" template="parts") }
module(load="imudp")
module(load="imtcp")
input(type="imudp" address="127.0.0.1" port="@PORT@" ruleset="keep")
input(type="imtcp" address="127.0.0.1" port="@PORT@" ruleset="keep")
"""


def make_certificate(folder, name, signer=None, address="127.0.0.1"):
    """Writes NAME.pem and NAME.key. With no signer it is an authority."""
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-nodes", "-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
    if signer:
        command += ["-CA", f"{signer}.pem", "-CAkey", f"{signer}.key"]
        command += ["-addext", f"subjectAltName=IP:{address}"]
        command += ["-addext", "basicConstraints=CA:FALSE"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def shipped_configuration(certificates):
    """deploy/siem/rsyslog.conf, with a test's own paths and address."""
    text = (ROOT / "deploy/siem/rsyslog.conf").read_text()
    for shipped, own in {
        "/etc/rsyslog.d/tls": str(certificates),
        "/var/log/strayflow-records.log": "@FOLDER@/records",
        'address="0.0.0.0" port="6514"': 'address="127.0.0.1" port="@PORT@"',
    }.items():
        assert shipped in text
        text = text.replace(shipped, own)
    return text


class Rsyslog:
    """After close(), start() brings it back with the same port and file."""

    def __init__(self, scratch, configuration=PLAIN):
        self.folder = Path(tempfile.mkdtemp(prefix="rsyslog-", dir=scratch))
        self.port = free_port()
        self.process = None
        text = configuration.replace("@FOLDER@", str(self.folder))
        (self.folder / "conf").write_text(text.replace("@PORT@", str(self.port)))

    def url(self, transport, query=""):
        return f"syslog+{transport}://127.0.0.1:{self.port}?{query}"

    def start(self):
        log = self.folder / "log"
        command = ["rsyslogd", "-n", "-iNONE", "-f", self.folder / "conf"]
        with log.open("wb") as out:
            self.process = subprocess.Popen(command, stdout=out, stderr=out, env=environment())

        def ready():
            assert self.process.poll() is None, log.read_text()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        wait_for("rsyslogd", ready)
        return self

    @property
    def lines(self):
        path = self.folder / "records"
        # The last line may be half written, even within a character.
        lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
        return [line.decode() for line in lines]

    def messages(self, count):
        """Waits for that many lines, and returns all as JSON."""
        wait_for(f"{count} messages", lambda: len(self.lines) >= count)
        return [json.loads(line) for line in self.lines]

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()
