"""ECS, OCSF and CEF as a SIEM reads them. `make check-schemas` holds them against the schemas."""

import json
import socket

import pytest

from support.cef import read_cef
from support.product import Documents, field
from support.samples import AGENT, SECRET, attack_capture, rule
from support.traffic import Capture

RULE_ID = "0c1b6c0e-5d0c-4a53-9d5e-6f1f4b1f0a11"
TAGGED = rule("request", "proxy", "cs-uri|startswith: /", level="high") + (
    f"id: {RULE_ID}\nauthor: Someone\n"
    "tags: [attack.credential-access, attack.t1552.005, attack.g0016, other.tag]\n"
)
HOSTILE = b'a\nCEF:0|x|y| src=6.6.6.6 \\= \\n\r"}\t\x1b[2J\xff\xc0\xaf\xe2\x80\xa8\xc3\xa9\\'
AS_JSON = 'a\nCEF:0|x|y| src=6.6.6.6 \\= \\n\r"}\t\x1b[2J\ufffd\\xff\ufffd\\xc0\ufffd\\xaf\u2028é\\'
AS_CEF = (
    'a\nCEF:0|x|y| src=6.6.6.6 \\= \\n\r"}\\x09\\x1b[2J\ufffd\\xff\ufffd\\xc0\ufffd\\xaf\\u2028é\\'
)


@pytest.fixture
def lines(strayflow, scratch):
    """lines(format, *options) for the attack's capture and one rule, unless others are given."""

    def run(name, *options, source=None, rules=TAGGED):
        source = source or attack_capture()
        if isinstance(source, Capture):
            source = source.save(scratch / "in.pcapng")
        chosen = ["-r", strayflow.write("rule.yml", rules)] if rules else []
        return strayflow.run("replay", "-f", name, *chosen, *options, source).stdout.splitlines()

    return run


def documents(lines):
    return Documents(map(json.loads, lines))


def test_ecs_has_what_elastic_promotes(lines):
    alert = documents(lines("ecs"))[0]
    assert alert["event"]["dataset"] == "strayflow.alert"
    assert alert["threat"] == {
        "framework": "MITRE ATT&CK",
        "tactic": {"id": ["TA0006"], "name": ["Credential Access"]},
        "technique": {"id": ["T1552"], "subtechnique": {"id": ["T1552.005"]}},
        "group": {"id": ["G0016"]},
    }


def test_an_alert_is_a_detection_finding(lines):
    ecs, finding = documents(lines("ecs"))[0], documents(lines("ocsf"))[0]
    assert (finding["type_uid"], finding["severity_id"], finding["is_alert"]) == (200401, 4, True)
    info = finding["finding_info"]
    assert info["uid"] == finding["metadata"]["uid"] == ecs["event"]["id"]
    assert info["analytic"] == {"type_id": 1, "type": "Rule", "name": "request", "uid": RULE_ID}
    assert info["attacks"] == [
        {"tactic": {"uid": "TA0006", "name": "Credential Access"}},
        {"technique": {"uid": "T1552"}, "sub_technique": {"uid": "T1552.005"}},
    ]
    (evidence,) = finding["evidences"]
    assert field(evidence, "process.pid") == AGENT.pid
    assert field(evidence, "dst_endpoint.port") == 8081
    assert field(evidence, "http_request.url.path") == "/flag.txt"
    assert field(evidence, "data.agent_framework") == "smolagents"
    assert field(finding, "unmapped.rule_author") == "Someone"


def test_an_event_takes_the_class_of_its_activity(lines):
    capture = Capture()
    capture.dns("example.org", ["192.0.2.1"], AGENT)
    capture.connect(("192.0.2.1", 81), AGENT, outcome="refused")
    capture.tls(("192.0.2.1", 443), "example.org", AGENT)
    capture.http(("192.0.2.1", 80), "/", AGENT, method="POST")
    capture.http(("192.0.2.1", 80), "/", AGENT, method="PROPFIND")
    events = documents(lines("ocsf", "--events", source=capture))
    for kind in (400301, 400302, 400101, 400105, 400106, 400206):
        assert set(events.where("type_uid", kind).values("actor.process.pid")) == {AGENT.pid}
    assert events.where("type_uid", 400302).values("answers") == [[{"rdata": "192.0.2.1"}]]
    unlisted = events.where("type_uid", 400299)
    assert unlisted.values("activity_name") == ["PROPFIND"]
    assert unlisted.values("http_request.http_method", "unmapped.http_request_method") == [
        (None, "PROPFIND")
    ]


def test_an_alert_in_cef(lines):
    ecs, cef = documents(lines("ecs"))[0], read_cef(lines("cef")[0])
    assert (cef.product, cef.class_id, cef.name) == ("Strayflow", RULE_ID, "request")
    assert cef.severity == "8"
    expected = {
        "rt": str(documents(lines("ocsf"))[0]["time"]),
        "externalId": ecs["event"]["id"],
        "spid": str(AGENT.pid),
        "dst": "127.0.0.1",
        "dpt": "8081",
        "request": ecs["url"]["full"],
        "cs2": "smolagents",
        "cs2Label": "Agent Framework",
        "cs5": "TA0006, T1552.005, G0016",
        "StrayflowNetworkCommunityId": ecs["network"]["community_id"],
    }
    assert {key: cef.extension.get(key) for key in expected} == expected


def test_cef_keeps_ipv6_out_of_its_ipv4_keys(lines):
    capture = Capture()
    capture.http(("2001:db8::1", 80), "/", AGENT)
    extension = read_cef(*lines("cef", source=capture)).extension
    assert extension["c6a3"] == "2001:db8::1"
    assert not {"src", "dst"} & extension.keys()


def test_a_correlation_has_its_span_and_its_events(lines):
    (ecs,) = documents(lines("ecs", rules=None)).alerts("strayflow.chain")
    same = ecs["event"]["id"]
    (finding,) = documents(lines("ocsf", rules=None)).where("metadata.uid", same)
    (cef,) = (read_cef(line).extension for line in lines("cef", rules=None) if same in line)
    assert len(finding["evidences"]) == 1 + len(ecs["strayflow"]["correlation"]["events"])
    info = finding["finding_info"]
    assert int(cef["start"]) == info["first_seen_time"] <= info["last_seen_time"] == int(cef["end"])
    assert cef["type"] == "2"


@pytest.mark.parametrize("name", ["ecs", "ocsf", "cef"])
def test_stolen_data_is_redacted(lines, name):
    printed = "".join(lines(name, "--events", rules=None))
    assert "[redacted:" in printed
    assert not any(SECRET[at : at + 8].hex() in printed for at in range(len(SECRET) - 7))
    assert SECRET.hex() in "".join(lines(name, "--no-redact", rules=None))


@pytest.mark.parametrize("name", ["ecs", "ocsf", "cef"])
def test_hostile_text_stays_one_value_of_one_record(lines, strayflow, name):
    text = HOSTILE.decode(errors="surrogateescape")
    event = {
        "event": {"module": "strayflow", "kind": "event", "action": "process"},
        "process": {"pid": 7, "executable": "/bin/x", "command_line": text},
        "strayflow": {"fields": {text: 1}},
    }
    record = json.dumps(event, ensure_ascii=False).encode(errors="surrogateescape")
    log = strayflow.write("in.json", record + b"\n")
    rules = rule(r'"a|b\\ c=d\ne"', "process_creation", "Image: /bin/x")
    (line,) = lines(name, "--no-redact", source=log, rules=rules)
    assert line.isprintable()
    if name == "cef":
        cef = read_cef(line)
        assert cef.name == "a|b\\ c=d\\x0ae"
        assert "src" not in cef.extension
        assert json.loads(cef.extension["StrayflowFields"])[AS_JSON] == 1
        assert cef.extension["cs1"] == AS_CEF
        return
    document = json.loads(line)
    assert document["message"] == "a|b\\ c=d\ne"
    if name == "ecs":
        assert document["process"]["command_line"] == AS_JSON
    else:
        assert document["evidences"][0]["process"]["cmd_line"] == AS_JSON


@pytest.mark.parametrize("name", ["ocsf", "cef"])
def test_the_sensor_reports_on_itself(strayflow, start_daemon, name):
    log, out = strayflow.write("in.json", '{"a":1}\n{broken\n{"a":2}\n'), strayflow.write("out", "")
    options = ["--follow", log, "--log-format", "json", "--heartbeat", "1s", "--events"]
    daemon = start_daemon("--no-capture", "-f", name, "-o", out, *options)
    daemon.wait_for("notices", lambda: all(w in out.read_text() for w in ("eartbeat", "osses")))
    daemon.stop()
    lines = out.read_text().splitlines()
    if name == "cef":
        beat = next(read_cef(line) for line in lines if "Heartbeat" in line)
        assert (beat.class_id, beat.extension["dvchost"]) == ("health", socket.gethostname())
        assert beat.extension["StrayflowHeartbeatIntervalMs"] == "1000"
        assert any(
            read_cef(line).extension.get("StrayflowLosses", "")[-2:] == "=1" for line in lines
        )
        return
    beat = documents(lines).where("unmapped.heartbeat_interval_ms", 1000)[0]
    assert (beat["type_uid"], beat["activity_name"]) == (99, "health")
    assert beat["device"]["hostname"] == socket.gethostname()
    assert any(
        losses[0].endswith("=1")
        for losses in filter(None, documents(lines).values("unmapped.losses"))
    )
