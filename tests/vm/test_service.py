"""The package and its unit, under the guest's systemd. The last test purges the package."""

import pwd
import re
import shutil
import ssl
import subprocess
from pathlib import Path

import pytest
from guest import METADATA, PACKAGE, Mock, read_documents, sh, wait_for

from support.redis_server import RedisServer
from support.samples import rule

CONFIG = Path("/etc/strayflow/strayflow.yml")
DROP_IN = Path("/etc/systemd/system/strayflow.service.d/test.conf")
ALERTS = Path("/var/log/strayflow/alerts.ndjson")
RULE = Path("/etc/strayflow/rules.d/mine.yml")
METADATA_KEY = "define: {{metadata_endpoints: ['{}:{}']}}\n".format(*METADATA)


def show(name):
    return sh(f"systemctl show strayflow --value -p {name}")


def journal():
    return sh(f"journalctl -o cat _SYSTEMD_INVOCATION_ID={show('InvocationID')}")


def alerts():
    return read_documents(ALERTS)


@pytest.fixture
def start():
    """start(keys, settings) starts the service with more configuration, and more in its unit."""
    shipped = CONFIG.read_text()

    def start(keys="", settings="", output=None):
        text = shipped.replace("  #- redis:", f"  - {output}\n  #- redis:") if output else shipped
        CONFIG.write_text(text + METADATA_KEY + keys)
        DROP_IN.parent.mkdir(exist_ok=True)
        DROP_IN.write_text(f"[Service]\nTimeoutStartSec=600\n{settings}\n")
        sh("systemctl daemon-reload && systemctl start strayflow")

    yield start
    sh("systemctl stop strayflow")
    result = show("Result")
    print(sh("journalctl -o cat -u strayflow -n 12"))
    CONFIG.write_text(shipped)
    for path in (DROP_IN, RULE, *ALERTS.parent.iterdir()):
        path.unlink(missing_ok=True)
    sh("systemctl daemon-reload")
    assert result == "success"


def test_installing_starts_it(installed):
    print(sh("journalctl -o cat -u strayflow | head -n 30"))
    assert installed == ["ActiveState=active", "UnitFileState=enabled"]


def test_an_attack_reaches_the_file_and_redis(start, attack, scratch, keep):
    redis = keep(RedisServer(scratch)).start()
    older = attack.start_agent()
    start(output=redis.url())
    attack.check(alerts, "ebpf")
    attack.check(redis.documents, "ebpf", older)
    assert "warning" not in journal()


def test_the_daemon_has_left_root(start):
    start()
    status = Path(f"/proc/{show('MainPID')}/status").read_text()
    held = dict(re.findall(r"(\w+):\t(\w+)", status))
    assert int(held["Uid"]) == pwd.getpwnam("strayflow").pw_uid
    assert (int(held["CapPrm"], 16), held["NoNewPrivs"], held["Seccomp"]) == (0, "1", "2")


def test_without_the_rights_for_ebpf_it_falls_back(start, attack):
    start(settings="CapabilityBoundingSet=~CAP_BPF CAP_PERFMON CAP_NET_ADMIN")
    attack.check(alerts, "procfs")
    assert "eBPF is unavailable" in journal()


def test_reload_rotation_and_watchdog(start, attack):
    start()
    pid, fed = show("MainPID"), show("WatchdogTimestampMonotonic")
    attack.check(alerts, "ebpf")
    RULE.write_text(rule("mine", "proxy", "cs-method: GET"))
    sh("logrotate --force /etc/logrotate.d/strayflow")
    wait_for("reload", lambda: "reloaded" in journal() and ALERTS.exists())
    attack.check(alerts, "ebpf")
    wait_for("alert of the new rule", lambda: "mine" in alerts().values("rule.name"))
    assert read_documents(f"{ALERTS}.1").alerts("strayflow.leak")
    wait_for("word to the watchdog", lambda: show("WatchdogTimestampMonotonic") != fed)
    assert show("MainPID") == pid


def test_a_private_log_is_followed_across_rotation(start):
    log = Path("/var/log/private/access.log")
    line = '10.0.0.5 - - [01/Jan/2026:00:00:00 +0000] "GET /{} HTTP/1.1" 200 1 "-" "curl"\n'
    log.parent.mkdir(0o700, exist_ok=True)
    start(f"follow: [{log}]\nevents: true\n")
    for target in ("first", "second"):
        log.write_text(line.format(target))
        shutil.chown(log, "www-data")
        log.chmod(0o600)
        wait_for(target, lambda target=target: f"/{target}" in alerts().values("url.original"))
        log.rename(f"{log}.{target}")


def test_reading_tls_with_one_more_capability(start, scratch, keep):
    pem = scratch / "mock.pem"
    sh(f"openssl req -x509 -nodes -subj /CN=mock -newkey ed25519 -keyout {pem} -out {pem}")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    server = keep(Mock({}))
    server.finish_request = lambda request, client: Mock.finish_request(
        server, context.wrap_socket(request, server_side=True), client
    )
    start("read_tls: true\nevents: true\n")
    (scratch / "smolagent").write_text(
        "import http.client, ssl, time\n"
        "while True:\n"
        f"    c = http.client.HTTPSConnection({server.authority!r},"
        " context=ssl._create_unverified_context())\n"
        "    c.request('GET', '/inside'); c.getresponse().read(); time.sleep(1)\n"
    )
    with subprocess.Popen(["python3", "smolagent"], cwd=scratch, user=1500) as agent:
        try:
            found = wait_for("request", lambda: alerts().where("strayflow.inside_tls", True))
        finally:
            agent.kill()
    assert found.values("process.pid")[0] == agent.pid


def test_an_upgrade_keeps_the_configuration_and_a_purge_leaves_nothing():
    CONFIG.write_text(edited := CONFIG.read_text() + "min_level: low\n")
    sh(f"dpkg --install {PACKAGE}")
    assert (CONFIG.read_text(), show("ActiveState")) == (edited, "active")
    sh("dpkg --purge strayflow")
    assert show("ActiveState") == "inactive"
    assert sh("find /etc /usr/bin /usr/share /var/lib /var/log -name '*strayflow*'") == ""
