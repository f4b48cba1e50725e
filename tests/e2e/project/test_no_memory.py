"""Allocations fail, one after the other: no crash, no leak, and nothing is lost in silence."""

import gzip
import json
import os
import re

import pytest

from support import auditd as audit
from support import http2 as h2
from support import quic, sysmon, wire
from support.layers import fragment
from support.log_samples import SAMPLES, lines
from support.product import Product
from support.samples import AGENT, SECRET, attack_capture, rule

pytestmark = pytest.mark.slow

# Otherwise a sample of the call stacks that allocate, which keeps the test short.
EVERY_ALLOCATION = bool(os.environ.get("STARVE_ALL"))
SAMPLE = 12
# A redaction's hash has a new key in each run.
HASH = re.compile(r"(redacted:\d+):\w+")
RULES = """title: one
name: one
logsource: {category: proxy}
detection:
  a: {c-uri|re: 'fl.g', cs-method|base64offset|contains: xyz, DestinationIp|cidr: 10.0.0.0/8}
  b: {c-uri|contains: ['/a*b', flag, data]}
  words: [meta-data]
  condition: 1 of them
---
title: two
correlation: {type: value_count, rules: [one], timespan: 1m, condition: {field: c-uri, gte: 2}}
"""


def rules(product):
    product.write("own/r.yml", RULES + "---\n" + rule("three", "proxy", "c-uri|expand: '%a%'"))
    settings = product.write("c.yml", "rules: [own]\ndefine: {a: [/flag.txt]}\nthrottle: 1m\n")
    return "-c", settings, attack_capture().save(product.scratch / "c.pcapng")


def packets(product):
    capture, peers = attack_capture(), h2.Peers()
    capture.dns("a.example", ["192.0.2.1"], AGENT)
    capture.tls(("192.0.2.1", 443), "a.example", AGENT)
    capture.udp(quic.SERVER, quic.initial(quic.crypto(0, quic.hello("q.example"))))
    capture.exchange(h2.INSIDE, h2.PREFACE + peers.request(1, "/2"), peers.answer(1, "200"), AGENT)
    query = wire.udp(("10.0.0.1", 40000), ("10.0.0.2", 53), wire.dns_query("f.example"))
    capture.add(fragment(query, 16))
    capture.add(fragment(query, 0, 16))
    body, packed = gzip.compress(SECRET), {"Content-Encoding": "gzip"}
    connection = capture.connect(h2.OUTSIDE, AGENT)
    connection.send(wire.http_request("/", "h", "POST", packed, body), 3)
    capture.packets[-40:-38] = capture.packets[-39], capture.packets[-40]
    return "--events", capture.save(product.scratch / "c.pcapng")


def log_files(product):
    calls = audit.execve(1, audit.AGENT) + audit.connect(2, audit.PROXY)
    texts = [
        *SAMPLES.values(),
        "".join(calls),
        audit.squid(2.1, "http://10.1.1.1/a"),
        lines(sysmon.syslog(*sysmon.start()), sysmon.syslog(*sysmon.connect())),
        gzip.compress(lines(sysmon.evtx(*sysmon.start()), sysmon.ecs(*sysmon.connect())).encode()),
        json.dumps([{"a": {"b": ["é\n", 1]}}]).encode("utf-16"),
    ]
    return [product.write(f"{n}.log", text) for n, text in enumerate(texts)]


def logs(product):
    return "--events", "--year", "2026", *log_files(product)


def threads(product):
    return "--events", "--jobs", "2", product.write("a.log", SAMPLES["suricata"])


def output_in(name):
    def make(product):
        return (
            "-f",
            name,
            "-o",
            "-",
            "-o",
            "out",
            attack_capture().save(product.scratch / "c.pcapng"),
        )

    return make


CASES = {make.__name__: make for make in (rules, packets, logs, threads)}
CASES |= {name: output_in(name) for name in ("text", "ocsf", "cef")}


@pytest.fixture
def starved(strayflow, scratch):
    return Product(strayflow.binary.with_name("strayflow-starved"), scratch)


def run(product, args, **variables):
    result = product.run("replay", *args, code=None, env=variables)
    assert result.code in (0, 1), result.stderr
    if "text" not in args and "cef" not in args:
        assert all(result.documents)
    assert SECRET[12:30].hex() not in result.stdout
    return result


def records(result):
    return HASH.sub(r"\1", result.stdout)


def logged(log):
    return [(int(number), stack) for number, stack in map(str.split, log.read_text().splitlines())]


def allocations(product, args):
    """A run in which none fails, and the numbers of those to fail."""
    log = product.scratch / "allocations"
    product.run("rules", "check", env={"STARVE_LOG": str(log)})
    loading = 0 if "-c" in args else len(logged(log))  # one case is enough for that
    whole = run(product, args, STARVE_LOG=str(log))
    rows = logged(log)[loading:]
    assert whole.code == 0 and whole.stdout and "refused" not in whole.stderr
    if EVERY_ALLOCATION:
        return whole, [number for number, _ in rows]
    firsts = sorted({stack: number for number, stack in reversed(rows)}.values())
    return whole, firsts[:: len(firsts) // SAMPLE + 1]


def says_so(result, whole):
    """An error, or the warning that names a counter of losses."""
    news = set(result.stderr.splitlines()) - set(whole.stderr.splitlines())
    return any(re.search(r"memory|\(\w+_\w+\)", line) for line in news)


@pytest.mark.parametrize("later", ["", "+"], ids=["alone", "with all later ones"])
@pytest.mark.parametrize("case", CASES)
def test_an_allocation_fails(starved, case, later):
    args = CASES[case](starved)
    whole, numbers = allocations(starved, args)
    noticed, silent = 0, []
    for number in numbers:
        result = run(starved, args, STARVE_AT=f"{number}{later}")
        if says_so(result, whole):
            noticed += 1
        elif result.code or records(result) != records(whole):
            silent.append(number)
    assert not silent, "with STARVE_SHOW=1, the ASan build shows where each of these is"
    assert noticed
