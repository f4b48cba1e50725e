"""`doctor`. It runs in the sandbox's network, so it never opens one of the host's interfaces."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from support.product import ROOT, Product
from support.redis_server import free_port
from support.samples import rule

TAGS = ("scan", "internal", "metadata", "exfiltration", "leak", "chain")
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}


def findings(text, verdict):
    rows = [line.split(None, 1) for line in text.splitlines() if line.startswith("  ")]
    return "\n".join(finding for label, finding in rows if label == verdict)


@pytest.fixture
def installed(strayflow, scratch):
    """A copy in the layout of a package, which any user can run."""
    (scratch / "usr/bin").mkdir(parents=True)
    shutil.copy(strayflow.binary, scratch / "usr/bin/strayflow")
    shutil.copytree(ROOT / "rules", scratch / "usr/share/strayflow/rules")
    subprocess.run(["chmod", "-R", "a+rX", scratch / "usr"], check=True)
    return Product(scratch / "usr/bin/strayflow", scratch)


@pytest.fixture
def doctor(strayflow, sandbox):
    def run(*options, product=strayflow, **keywords):
        own = ("--cgroup", sandbox.cgroup, "--state-dir", "state")
        with sandbox.network():
            return product.run("doctor", *own, *options, **keywords).stdout

    return run


def test_a_sound_host_passes_and_nothing_is_written(doctor, sandbox, start_redis, scratch):
    redis = start_redis(sandbox=sandbox, password="hunter2")
    text = doctor("-o", redis.url(), "-o", "alerts.json", "--metrics", "9464")
    for finding in ("eBPF hooks load", "up now: lo", f":{redis.port}", "alerts.json", "9464"):
        assert finding in findings(text, "ok")
    assert "cannot fire" not in text and "hunter2" not in text
    assert redis.command("DBSIZE") == 0
    assert not (scratch / "alerts.json").exists() and not (scratch / "state").exists()


def test_a_state_folder_that_run_would_refuse_fails(doctor, scratch):
    state = scratch / "state"
    state.mkdir(0o755)
    (state / "redaction.key").touch()
    options = ("--no-capture", "--follow", "a.log", "--user", "65534")
    assert "the state folder" in findings(doctor(*options), "ok")

    (state / "notes").touch()
    text = doctor(*options, code=1)
    assert "holds other files, such as 'notes'" in findings(text, "FAIL")
    assert "the state folder" not in findings(text, "ok")
    assert state.stat().st_uid == 0

    os.chown(state, 65534, 65534)  # nothing is left to hand over
    assert "the state folder" in findings(doctor(*options), "ok")


def test_missing_privileges_are_named(doctor, installed):
    text = doctor(product=installed, code=1, **NOBODY)
    assert "CAP_NET_RAW" in findings(text, "FAIL")
    assert "CAP_BPF" in findings(text, "warn") and "eBPF is unavailable" in findings(text, "warn")
    assert "run it as root" in findings(text, "fix:")


def test_each_broken_output_and_interface_fails(doctor, sandbox, start_redis):
    redis = start_redis(sandbox=sandbox, password="hunter2")
    with sandbox.network():
        closed = free_port()
    outputs = [redis.url().replace("hunter2", "wrong-word"), f"syslog+tcp://127.0.0.1:{closed}"]
    outputs += ["absent/alerts.json", "kafka://127.0.0.1", redis.url("list=taken")]
    redis.command("SET", "taken", "x")
    options = ["--user", "no-such-user", "-i", "eth9"]
    text = doctor(*options, *(word for o in outputs for word in ("-o", o)), code=1)
    causes = ["no user", "no interface 'eth9'", "WRONGPASS", "refused", "absent", "unknown kind"]
    causes += ["holds a string, not a list"]
    failures = findings(text, "FAIL").splitlines()
    assert all(cause in line for cause, line in zip(causes, failures, strict=True)), text
    assert "wrong-word" not in text


def test_a_redis_that_connects_but_would_refuse_records_fails(doctor, sandbox, start_redis):
    locked = start_redis(sandbox=sandbox, password="hunter2")
    plain = start_redis("--unixsocketperm", "700", sandbox=sandbox)
    replica = start_redis("--replicaof", "127.0.0.1", locked.port, sandbox=sandbox)
    full = start_redis("--maxmemory", 1, sandbox=sandbox)
    plain.command("ACL", "SETUSER", "al", "on", ">pw", "~*", "+rpush")
    no_login = f"redis://127.0.0.1:{locked.port}?"
    broken = {
        no_login + "list=a": "wants a password",
        no_login + "channel=a": "wants a password",
        replica.url(): "READONLY",
        full.url(): "OOM",
        plain.url("stream=s&user=al&password=pw"): "NOPERM",
        f"redis+unix://{plain.socket}": "may not open the socket",
    }
    sound = [plain.url(f"{kind}=k") for kind in ("list", "stream", "channel")]
    sound += [plain.url("list=l&user=al&password=pw")]
    sound += [f"redis://127.0.0.1:{replica.port},127.0.0.1:{plain.port}"]
    text = doctor(
        *("--no-capture", "--follow", no_login + "stream=s&group=g"),
        *(word for url in [*broken, *sound] for word in ("-o", url)),
        code=1,
    )
    causes, failures = ["wants a password", *broken.values()], findings(text, "FAIL").splitlines()
    assert all(cause in line for cause, line in zip(causes, failures, strict=True)), text
    assert findings(text, "ok").count(" answers") == len(sound)
    assert plain.command("DBSIZE") == 0


def test_a_worker_is_judged_as_run_would(doctor, sandbox, start_redis, strayflow):
    url = start_redis(sandbox=sandbox).url("stream=s&group=g")
    text = doctor("--no-capture", "--follow", url)
    assert "rules are for a fleet's sensors" in text and "cannot fire" not in text
    assert "a fleet's workers" in doctor("--no-capture", "--follow", strayflow.write("a.log", ""))
    assert "needs --no-capture" in findings(doctor("--follow", url, code=1), "FAIL")
    text = doctor("--no-capture", "--follow", url, "--user", "no-such-user", code=1)
    assert "no user" in findings(text, "FAIL")


@pytest.mark.parametrize(
    ("options", "dead"),
    [
        ([], {"typo": "no input has", "file": "no log is followed"}),
        (["--follow", "r.yml"], {"typo": "no input has"}),
        (
            ["--attribution", "procfs", "--min-level", "high"],
            {"typo": "no input", "file": "no log", "exec": "execs are", "web": "--min-level"},
        ),
    ],
)
def test_rules_that_cannot_fire_are_named(doctor, strayflow, options, dead):
    rules = [
        rule("get", "proxy", "cs-method: GET", level="high"),
        rule("web", "webserver", "cs-method: GET"),
        rule("typo", "proxxy", "cs-method: GET"),
        rule("exec", "process_creation", "Image: /bin/id"),
        rule("file", "file_event", "TargetFilename: /etc/passwd"),
    ]
    text = doctor("-r", strayflow.write("r.yml", "---\n".join(rules)), *options)
    assert text.count("cannot fire") == len(dead), text
    assert all(f"'{title}' cannot fire: {why}" in text for title, why in dead.items()), text
    assert f"{5 - len(dead)} of 5 loaded rules can fire" in text


def test_the_self_test_shows_each_alert_and_leaves_nothing(installed, sandbox, scratch):
    (scratch / "tmp").mkdir()
    with sandbox.network():
        text = installed.run("doctor", "--self-test", env={"TMPDIR": f"{scratch}/tmp"}).stdout
    assert all(f"strayflow.{tag} " in findings(text, "ok") for tag in TAGS), text
    assert os.listdir(scratch / "tmp") == []


def test_the_self_test_fails_if_the_sensor_does_not_start(installed, sandbox, scratch):
    shutil.rmtree(scratch / "usr/share")
    with sandbox.network():
        result = installed.run("doctor", "--self-test", code=1)
    assert "did not start" in findings(result.stdout, "FAIL") and "shipped rules" in result.stderr


def test_it_says_which_running_agents_can_be_read(doctor, sandbox, scratch):
    def start(name, source):
        (scratch / name).write_text(source + "; print(flush=True); input()")
        child = sandbox.start(sys.executable, name)
        child.stdout.readline()
        return child.pid

    assert "no agent runs now" in findings(doctor(), "ok")
    readable, other = start("smolagent", "import ssl"), start("other.py", "import ssl")
    without = start("smolagent", "pass")
    text = doctor()
    assert re.search(f"pid {readable} .*can be read", findings(text, "ok")), text
    assert re.search(f"pid {without} .*cannot be read: ", findings(text, "warn")), text
    assert f"pid {other} " not in text
