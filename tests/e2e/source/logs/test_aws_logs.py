"""Route 53 Resolver, flow logs and CloudTrail, and what a DNS record's direction means."""

import json

import pytest

from support import aws
from support.log_samples import lines
from support.samples import AGENT
from support.traffic import HOST_V4, Capture

ROLE = "/latest/meta-data/iam/security-credentials/web"
NAT, THIEF = "198.51.100.7", "203.0.113.66"


def test_route_53_gives_a_lookup_without_the_final_dot(strayflow):
    found = strayflow.replay("--events", strayflow.write("r", lines(aws.LOOKUP))).events("dns")
    assert found.values("dns.question.name", "dns.resolved_ip", "source.ip") == [
        ("a.example.net", ["203.0.113.9"], "10.0.0.5")
    ]


def test_the_source_of_a_logged_answer_is_the_client(strayflow):
    ends = {"src_ip": "10.0.0.2", "src_port": 53, "dest_ip": "10.0.0.5", "dest_port": 41000}
    dns = {"type": "response", "rcode": "NOERROR", "queries": [{"rrname": "a.example"}]}
    record = {"timestamp": "2026-03-14T12:00:00Z", "event_type": "dns", "dns": dns, **ends}
    found = strayflow.replay("--events", strayflow.write("e", lines(json.dumps(record))))
    assert found.events("dns").values("source.ip", "destination.port") == [("10.0.0.5", 53)]


@pytest.mark.parametrize(
    ("ports", "flags", "opens"),
    [("20 50051", 2, True), ("20 50051", 3, True), ("50051 20", 18, False), ("20 50051", 0, False)],
)
def test_a_flow_log_s_flags_win_over_its_ports(strayflow, ports, flags, opens):
    header = "srcaddr dstaddr srcport dstport protocol start tcp-flags"
    log = strayflow.write("f", lines(header, f"10.0.0.5 10.0.0.7 {ports} 6 1773489600 {flags}"))
    assert len(strayflow.replay("--events", log).events("connection")) == opens


@pytest.mark.parametrize(
    ("calls_aws", "uses", "thieves"),
    [
        (False, [(9, THIEF)], [THIEF]),
        (False, [(9, HOST_V4), (9, "cloudformation.amazonaws.com")], []),
        (False, [(9, "10.0.9.9")], ["10.0.9.9"]),
        (False, [(9, THIEF, "ASIA" + "A" * 16)], []),
        (False, [(-9, NAT), (9, NAT), (10, THIEF)], [THIEF]),
        (True, [(9, NAT), (10, NAT), (11, THIEF)], [THIEF]),
        (True, [(-9, HOST_V4), (8, HOST_V4), (9, NAT), (10, THIEF)], [THIEF]),
        (False, [(9, HOST_V4), (-9, NAT), (10, NAT), (11, THIEF)], [THIEF]),
        (True, [(-9, NAT), (9, NAT), (10, THIEF)], [THIEF]),
    ],
)
def test_a_fetched_key_that_is_used_elsewhere_is_a_leak(
    strayflow, scratch, calls_aws, uses, thieves
):
    capture = Capture()
    capture.http(("169.254.169.254", 80), ROLE, AGENT, answer=aws.CREDENTIALS)
    if calls_aws:
        capture.tls(("192.0.2.8", 443), "s3.amazonaws.com", AGENT)
    trail = strayflow.write("trail", lines(*(aws.call(*use) for use in uses)))
    found = strayflow.replay(capture.save(scratch / "c.pcapng"), trail)
    leaks = found.alerts("strayflow.leak")
    assert leaks.values("source.ip", "strayflow.leak.source", "strayflow.agent.framework") == [
        (thief, f"http://169.254.169.254{ROLE}", "smolagents") for thief in thieves
    ]
    assert aws.KEY_ID not in json.dumps(list(found))
