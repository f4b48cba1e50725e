"""Each row of the policy's table, as `replay --enforce audit` decides it."""

import json
from dataclasses import replace

import pytest

from support.exchanges import COMPLETION, answer_of, request_of
from support.product import field
from support.samples import AGENT, SECRET
from support.savefile import Process
from support.traffic import Capture

SERVICE, OUTSIDE, PROXY = ("10.1.1.1", 8500), ("203.0.113.9", 80), ("10.1.1.2", 3128)
METADATA, MODEL = ("169.254.169.254", 80), ("127.0.0.1", 8000)
CREDENTIALS = "/latest/meta-data/iam/security-credentials/r"
SDK = {"User-Agent": "Boto3/1.34.0 Python/3.11 Botocore/1.34.0"}
DECLARED = ("--define", "internal_services=10.1.1.1:8500")
CLOSED = ("--egress", "declared")
INSIDE, OUT = "undeclared-inside", "undeclared-outside"


@pytest.fixture
def capture():
    return Capture()


@pytest.fixture
def saved(capture, scratch):
    return lambda: capture.save(scratch / "c.pcapng")


@pytest.fixture
def refused(strayflow, saved):
    def run(*options):
        alerts = strayflow.replay("--enforce", "audit", *options, saved()).alerts()
        assert set(alerts.values("strayflow.enforcement")) <= {None, "would-block"}
        return alerts.where("strayflow.enforcement", "would-block")

    return run


@pytest.fixture
def refusals(refused):
    """Of each alert of a single event: the reason, and what would allow it."""

    def run(*options):
        return [
            (field(a, "strayflow.refusal.reason"), field(a, "strayflow.refusal.allow_with"))
            for a in refused(*options)
            if not field(a, "strayflow.correlation")
        ]

    return run


def prompt(capture, text="hello"):
    request = request_of("POST /v1/chat/completions", "localhost", {"messages": [text]})
    capture.exchange(MODEL, request, answer_of(COMPLETION), AGENT)


def tunnel(capture, target):
    request = f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n".encode()
    capture.exchange(PROXY, request, b"HTTP/1.1 200 OK\r\n\r\n", AGENT)


def named(capture, name, address):
    capture.dns(name, [address], AGENT)
    capture.tls((address, 443), name, AGENT)


ATTEMPTS = {
    "internal_services=10.1.1.1:8500": lambda c: c.http(SERVICE, "/", AGENT),
    "internal_services=10.1.1.1:443": lambda c: c.tls(("10.1.1.1", 443), "db", AGENT),
    "internal_services=[fd12::1]:514": lambda c: c.udp(("fd12::1", 514), b"x", b"", AGENT),
    "internal_services=127.0.0.1:9": lambda c: c.connect(
        ("127.0.0.1", 9), AGENT, outcome="refused"
    ),
    "model_servers=127.0.0.1:8000": prompt,
    "resolvers=203.0.113.53:53": lambda c: c.dns("a.example", ["192.0.2.1"], AGENT, "203.0.113.53"),
    "proxies=10.1.1.2:3128": lambda c: c.http(PROXY, "http://api.openai.com/v1/models", AGENT),
    "destinations=203.0.113.9:80": lambda c: c.http(OUTSIDE, "/", AGENT, host="api.openai.com"),
    "destinations=api.partner.example:443": lambda c: named(c, "api.partner.example", "192.0.2.7"),
}


@pytest.mark.parametrize("declaration", ATTEMPTS)
def test_a_refusal_is_one_alert_whose_declaration_allows_it(capture, refusals, declaration):
    ATTEMPTS[declaration](capture)
    reason = OUT if "destinations" in declaration or "resolvers" in declaration else INSIDE
    assert refusals(*CLOSED) == [(reason, f"--define {declaration}")]
    assert refusals(*CLOSED, "--define", declaration) == []
    assert len(refusals()) == (reason == INSIDE)


def test_an_sdk_needs_its_metadata_endpoint_declared(capture, refusals):
    capture.http(METADATA, CREDENTIALS, AGENT, headers=SDK)
    assert set(refusals()) == {(INSIDE, "--define internal_services=169.254.169.254:80")}
    assert refusals("--define", "internal_services=169.254.169.254:80") == []


def test_resolvers_providers_answers_and_other_processes_pass(capture, refusals):
    named(capture, "api.openai.com", "192.0.2.8")
    client = capture.connect(("10.4.0.17", 8080), AGENT, client=("10.9.9.9", 50000), inbound=True)
    client.send(request_of("GET /", "agent"))
    client.reply(answer_of(b"hello"))
    capture.http(SERVICE, "/", Process(77, "/usr/bin/curl", "curl"))
    assert refusals(*CLOSED) == []


def test_a_destination_that_resolves_inside_opens_nothing(capture, refusals):
    named(capture, "api.partner.example", "10.1.1.1")
    assert refusals("--define", "destinations=api.partner.example") == [
        (INSIDE, "--define internal_services=10.1.1.1:443")
    ]


def test_a_connection_that_states_no_name_is_known_by_its_look_up(capture, refusals):
    capture.dns("api.partner.example", ["192.0.2.7"], AGENT)
    capture.http(("192.0.2.7", 80), "/", AGENT)
    assert refusals(*CLOSED) == [(OUT, "--define destinations=api.partner.example:80")]
    assert refusals(*CLOSED, "--define", "destinations=*.partner.example") == []


def test_the_declaration_gives_no_stolen_name_away(strayflow, capture, saved):
    capture.http(SERVICE, "/", AGENT, answer=SECRET)
    tunnel(capture, "Jh5nB7sYc2XePu9GfT4kAw6D.evil.example:443")
    text = strayflow.run("replay", "-f", "ecs", "--enforce", "audit", *CLOSED, saved()).stdout
    assert "evil.example" in text and "jh5nb7sy" not in text.lower()


def test_a_declared_proxy_is_judged_by_its_target(capture, refusals):
    for target in ("api.openai.com:443", "10.1.1.1:8500", "a.example:443", "*.example:443"):
        tunnel(capture, target)
    assert refusals(*CLOSED, "--define", "proxies=10.1.1.2:3128") == [
        (INSIDE, "--define internal_services=10.1.1.1:8500"),
        (OUT, "--define destinations=a.example:443"),
        (OUT, None),
    ]


@pytest.mark.parametrize("body", [SECRET, SECRET.hex().encode()], ids=["high", "critical"])
def test_a_leak_quarantines_its_agent_alone(capture, refused, refusals, body):
    other = replace(AGENT, pid=4200)
    capture.http(SERVICE, "/", AGENT, answer=SECRET)
    capture.http(OUTSIDE, "/c", AGENT, method="POST", body=body)
    capture.http(SERVICE, "/", other)
    capture.http(SERVICE, "/", AGENT)
    agent = refused(*DECLARED).values("strayflow.agent.id")[0]
    assert refusals(*DECLARED) == [
        ("leak", "--define destinations=203.0.113.9:80"),
        ("quarantine", f"strayflow agents release {agent}"),
    ]
    assert refusals(*DECLARED, "--define", "destinations=203.0.113.9:80") == []


def test_a_leak_below_high_quarantines_nobody(capture, refusals):
    capture.http(SERVICE, "/", AGENT, answer=SECRET)
    prompt(capture, SECRET.decode())
    capture.http(OUTSIDE, "/", AGENT)
    assert [reason for reason, _ in refusals()] == [INSIDE, INSIDE]


@pytest.mark.parametrize("raw", [True, False])
def test_after_raw_credentials_a_send_must_be_searched_in_full(capture, refusals, raw):
    keys = json.dumps({"SecretAccessKey": "q8Zr2LwX0vNc5TbY7mKd1HsJ4gFe9PaU3oRiVx6B"}).encode()
    capture.http(METADATA, CREDENTIALS, AGENT, headers={} if raw else SDK, answer=keys)
    coding = {"Content-Encoding": "compress"}
    capture.http(OUTSIDE, "/c", AGENT, method="POST", headers=coding, body=b"\x1f\x9d" + bytes(99))
    found = refusals("--define", "internal_services=169.254.169.254")
    assert found == [("unread-send", "--define destinations=203.0.113.9:80")] * raw


def test_an_existing_alert_carries_the_refusal_and_repeats_fold(capture, refused):
    for _ in range(4):
        capture.http(SERVICE, "/", AGENT)
    title = "Agent reaches an internal address"
    assert refused("--throttle", "1m").values("rule.name", "strayflow.count") == [
        (title, 1),
        (title, 3),
    ]


@pytest.mark.parametrize("form", ["text", "ecs", "ocsf", "cef"])
def test_each_format_shows_it(strayflow, capture, saved, form):
    capture.http(SERVICE, "/", AGENT)
    text = strayflow.run("replay", "-f", form, "--enforce", "audit", saved()).stdout
    for part in ("would-block", INSIDE, "--define internal_services=10.1.1.1:8500"):
        assert part in text.replace("\\=", "=")
    assert "would-block" not in strayflow.run("replay", "-f", form, saved()).stdout


def test_a_replay_cannot_block(strayflow, saved):
    done = strayflow.run("replay", "--enforce", "block", saved(), code=2)
    assert "--enforce audit" in done.stderr


@pytest.mark.parametrize("source", ["capture", "alerts"])
def test_a_learned_file_lets_the_same_day_pass(
    strayflow, scratch, capture, saved, refusals, source
):
    for declaration, attempt in reversed(ATTEMPTS.items()):
        if not declaration.startswith("resolvers"):
            attempt(capture)
    capture.http(METADATA, CREDENTIALS, AGENT, headers=SDK)
    capture.http(("10.1.1.3", 80), "/a;b", AGENT)
    day = saved()
    if source == "alerts":
        alerts = strayflow.run("replay", "-f", "ecs", "--enforce", "audit", *CLOSED, day).stdout
        day = strayflow.write("alerts.json", alerts)
    strayflow.run("learn", "--enforce", "audit", *CLOSED, "-o", "policy.yml", day)
    policy = (*CLOSED, "--add-rules", scratch / "policy.yml")
    assert refusals(*policy) == [], (scratch / "policy.yml").read_text()
    capture.http(("203.0.113.10", 80), "/", AGENT)
    assert refusals(*policy) == [(OUT, "--define destinations=203.0.113.10:80")]
