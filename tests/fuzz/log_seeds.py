"""Seeds for each log format, from the samples of the end-to-end tests."""

import gzip
import json
from pathlib import Path

from support import auditd as audit
from support import aws, envelopes, sysmon
from support.log_samples import SAMPLES, lines

NESTED = {
    "eventTime": "2026-03-10T12:00:00Z",
    "a": {"b": [1, -2.5e3, None, True, {"c": 'zoë 😀\n"'}], "password": "hunter2"},
}
TIMES = [
    "2026-03-10 12:00:00.123456789 +01:00",
    "1773144000.5",
    "/Date(1773144000000)/",
    "Tue, 10 Mar 2026 12:00:00 GMT",
    "3/25/2026 1:00:00 PM",
]
OWN_ALERT = {
    "@timestamp": "2026-03-10T12:00:00.000000Z",
    "ecs": {"version": "8.11.0"},
    "observer": {"product": "Strayflow"},
    "event": {"kind": "alert", "action": "http", "module": "strayflow", "id": "1"},
    "rule": {"name": "A rule"},
    "tags": ["strayflow.internal"],
    "destination": {"ip": "10.0.0.1", "port": 80},
    "url": {"original": "/a"},
    "process": {"pid": 7, "executable": "/usr/bin/python3"},
    "strayflow": {"level": "high", "agent": {"framework": "smolagents", "id": "a"}},
}
FORMAT_STRINGS = [
    (
        """log_format a '$remote_addr - $remote_user [$time_local] ' '"$request" $status $uri';""",
        "combined",
    ),
    (r'LogFormat "%h %l %u %t \"%r\" %>s %b \"%{Referer}i\" \"%{User-Agent}i\"" a', "combined"),
    ("logformat a %ts.%03tu %6tr %>a %Ss/%03>Hs %<st %rm %ru %[un %Sh/%<a %mt", "squid"),
]


def logs():
    yield "aws-cloudtrail", lines(aws.call(0, "198.51.100.7"))
    yield "aws-route53", lines(aws.LOOKUP)
    for name, text in SAMPLES.items():
        yield name.split()[0], text
    yield "auditd", "".join(audit.execve(1, [*audit.AGENT, "a b"]) + audit.connect(2, audit.PROXY))
    yield "auditd", "".join(audit.call(1, 57, exit=51) + audit.connect(2, ("fd00::7", 443), pid=51))
    for name, wrap in envelopes.WRAPPERS.items():
        yield name.split()[0], wrap([*SAMPLES["squid"].splitlines(), "ready", json.dumps(NESTED)])
    yield "syslog", envelopes.syslog("".join(audit.connect(2, audit.PROXY)).splitlines())
    yield "json", json.dumps({"Records": [NESTED, {"n": float("nan")}], "next": "a"}, indent=1)
    events = sysmon.start(), sysmon.connect(), sysmon.start(pid=71, **sysmon.child_of(70))
    for name, spell in [
        ("syslog", sysmon.syslog),
        ("journald", sysmon.journal),
        ("evtx", sysmon.evtx),
        ("winlogbeat", sysmon.winlogbeat),
        ("winlogbeat", sysmon.ecs),
    ]:
        yield name, lines(*(spell(*event) for event in events))
    yield "json", lines(NESTED, *({"timestamp": time} for time in TIMES))
    yield "json", json.dumps({"Records": [NESTED, NESTED]}, indent=1)
    yield "json", json.dumps([NESTED, NESTED])
    yield "csv", lines("time;note", *(f'{time};"a\nb"' for time in TIMES))
    yield "strayflow", lines(OWN_ALERT)
    yield "aws-vpc-flow", lines("srcaddr dstaddr dstport protocol start", "::1 ::2 80 6 1773144000")


def seeds():
    for name, text in logs():
        yield f"log-{name}", text
        yield "logs", text
        yield "log-blocks", text * 2
    for layout, name in FORMAT_STRINGS:
        yield "log-template", f"{layout}\n{SAMPLES[name]}"
    yield "logs", SAMPLES["csv"].encode("utf-16")
    yield "logs", gzip.compress(SAMPLES["squid"].encode(), mtime=0)
    yield "json", json.dumps(NESTED)
    yield "json", json.dumps([OWN_ALERT, "\ud800", []], indent=1)
    for path in sorted(Path(__file__).parent.glob("inputs/stored/*.json")):
        yield "fleet-entry", path.read_bytes()
        yield "log-strayflow", path.read_bytes()
