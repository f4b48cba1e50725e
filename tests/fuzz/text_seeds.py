"""Seeds for rules, configuration and the smaller parsers."""

import base64
import json
from urllib.parse import quote

from seeds import pieces

from support.product import ROOT
from support.samples import HEX_TARGET, SECRET, rule

# A test, and an event that passes it.
TESTS = [
    (r"A|contains|all: ['b*c', 'd?\*']", "A=xbxcde*"),
    ("A|re|i|m: '^a(b|c)+[0-9]{2}$'", "A=abc12"),
    ("A|cidr: [10.0.0.0/8, 'fd00::/8']", "A=10.1.2.3"),
    ("A|base64offset|contains: secret", "A=c2VjcmV0"),
    ("A|wide|base64: ab", "A=YQBiAA=="),
    ("A|windash|endswith: ' -x'", "A=a /x"),
    ("A|gte: 1.5", "A=2\nA=x"),
    ("A|fieldref|startswith: B", "A=ab\nB=a"),
    ("A|expand: '%hosts%'", "A=abc"),
    ("A|exists: true", "A"),
    ("A|cased|neq: [Zoë, null, '']", "A=zoë"),
    ("A|hour: 12", "A=2026-03-10T12:00:00Z"),
]
BASE = """title: base
name: base
logsource: {category: test}
detection:
  s1: [{A: &x 1}, {B: *x}]
  s2: {C: null}
  words: ['*key*', other]
  condition: (1 of s* or words) and not all of them
"""
CORRELATION = """---
title: correlation
name: inner
correlation: {{type: {}, rules: [{}], group-by: [G], timespan: 10s, condition: {}}}
"""
CORRELATIONS = [
    ("event_count", "base", "{gte: 2}"),
    ("event_count", "base", "{lt: 9}"),
    ("value_count", "base", "{field: V, gt: 1}"),
    ("value_sum", "base", "{field: V, gt: 1}"),
    ("value_percentile", "base", "{field: V, percentile: 50, gte: 1}"),
    ("temporal_ordered", "base, next", "{gte: 2}"),
    ("temporal", "base, next", "base and not next"),
]
OUTER = """---
title: outer
correlation:
  type: temporal
  rules: [inner, next]
  aliases: {H: {inner: G, next: G}}
  group-by: [H]
  timespan: 1m
---
title: filter
logsource: {category: test}
filter: {rules: [base], selection: {V: 9}, condition: not selection}
"""
CONFIGURATION = """output: [-, 'redis://127.0.0.1:6379?list=a', alerts.ndjson]
add_rules: rules.d
define: {metadata_endpoints: [192.0.2.10]}
logsource: {category: proxy}
events: true
redact: false
throttle: 5m
min_level: low
year: 2026
jobs: 2
attribution: procfs
record_size: 64M
"""
JWT = b".".join(base64.urlsafe_b64encode(p) for p in (b'{"alg":"none"}', b'{"a":"bc"}', SECRET))


def sigma():
    for test, event in TESTS:
        yield pieces((0, rule("r", "test", test)), (0, event))
    events = [(second, f"A=1\nG=g\nV={second}\nN={second // 3}") for second in (1, 3, 2, 30)]
    following = "---\nname: next\n" + rule("next", "test", "N: 1")
    for correlation in CORRELATIONS:
        yield pieces((0, BASE + following + CORRELATION.format(*correlation) + OUTER), *events)
    for path in sorted(ROOT.glob("rules/detections/*.yml")):
        if not path.name.endswith(".tests.yml"):
            yield pieces((0, path.read_text()), (0, f"AgentFramework=a\nc-uri={HEX_TARGET}"))


def seeds():
    yield from (("sigma", content) for content in sigma())
    for path in sorted([*ROOT.glob("rules/mappings/*"), *ROOT.glob("rules/knowledge/*")]):
        yield "tables", path.read_text()
    yield "config", CONFIGURATION
    yield "config", "logsource: category=a,product=b\ntimezone: '+02:00'\nfollow:\n- &a x\n- *a\n"
    yield "checkpoints", f"strayflow checkpoints 1\n1 2 3 4 5 6 {b'/var/log/a'.hex()}\n"
    yield (
        "lock-files",
        "a[b]==1!2.0rc1 ; c \\\n --hash=0\n-r d\n-e git+x://y/z.git#egg=e\n./f-1-2.whl",
    )
    yield "lock-files", '[[package]]\nname = "a"\nversion = "1.0"\n'
    yield "lock-files", '{"_meta": {}, "default": {"a": {"version": "==1.post2"}}}'
    yield "lock-files", '{"packages": {"node_modules/@a/b": {"version": "1.2.3-a.1+b"}}}'
    yield "lock-files", "dependencies:\n- c::a=1.2=b\n- pip: [a==1]\npackage: [{name: a}]\n"
    yield "package-metadata", "Name: a\nVersion: 1.0.dev1+b\n\n"
    yield "package-metadata", "a_b-1.0-py3.12.egg-info"
    yield (
        "advisories",
        "id: A\nseverity: [{score: 'CVSS:3.1/AV:N/AC:L/PR:L/UI:N/S:C/C:L/I:L/A:L'}]\naffected:\n"
        "- package: {ecosystem: PyPI, name: a}\n  versions: [1]\n"
        "  ranges: [{events: [{introduced: 0}, {fixed: 2}, {last_affected: 3}, {limit: 4}]}]\n",
    )
    yield "import-roots", "\1" + "\0" * 15 + "\4" + "\0" * 15 + "d" + "\0" * 7 + "/a/b\0"
    yield "quarantine", "strayflow quarantine 1\n5f0c2a1e-7b39-4d68-a2c4-90e1b7d3f655\n"
    yield "frames", "a.py T.forward\n/smolagents/tools.py Tool.__call__\n2\xe9\x1b ab\n4abc abcd\n"
    yield "frames", "/site-packages/openai/a.py f\n/asyncio/events.py _run\n" + "a.py f\n" * 70
    yield "redis-url", "redis://us%65r\1[::1]:6380/2?stream=a%20b"
    yield "redis-url", "redis://h.example?list=k"
    yield "redis-url", "redis://\1a:1,b?sentinel=m&stream=s&shards=4&group=g&lease=5s&maxlen=9"
    yield "redis-url", "redis+unix://\1/run/r.sock?channel=k&db=1"
    yield "redis-redirect", "MOVED 3999 ::1:6381"
    yield "redis-redirect", "ASK 1 :6381 {tag}"
    yield "siem-url", "splunk://h.example:8088/a?token_env=T&index=a%20b"
    yield "siem-url", "opensearch+http://[::1]?user=u&token_file=t&pipeline=p"
    yield "syslog-url", "syslog+tls://[::1]:6514?facility=local3&max_size=2048&server_name=a%2eb"
    yield "service-answer", '{"choices": [{"message": {"content": "cut sho'
    yield "service-answer", ': hi\n\ndata: {"models": []}\n\n'
    yield "syslog-url", "syslog+udp://h.example"
    yield "containers", '\0{"Name": "/a", "Config": {"Image": "b"}}'
    yield "containers", '\1{"annotations": {"io.kubernetes.cri.sandbox-name": "a"}}'
    manager = '"io.container.manager": "cri-o"'
    yield "containers", '\2{"annotations": {' + manager + ', "io.kubernetes.pod.name": "a"}}'
    yield "containers", '\3[{"id": "ab", "names": ["a"], "metadata": "{}"}]'
    yield "containers", "\4pod_space_name-ab.log"
    yield "procfs", "7 (a) b) S 1 7 7 0 -1 4 0 0 0 0 0 0 0 0 20 0 1 0 12345 0 0\n"
    yield "procfs", f"1:cpu:/a\n0::/system.slice/docker-{'ab' * 32}.scope\n"
    for text in [
        HEX_TARGET,
        f"https://ann:hunter2@h.example/a?token=abc&next={quote(SECRET)}#x",
        "curl -u ann:hunter2 --password 'a b' -H 'Authorization: Bearer abcdef123456' KEY=x",
        json.dumps({"secret": 'a"b', "inner": json.dumps({"api_key": "c"})}),
        b"x " + JWT + b" " + base64.b64encode(SECRET),
        base64.b32encode(SECRET)[:60] + b".a.example",
    ]:
        yield "redact", text
