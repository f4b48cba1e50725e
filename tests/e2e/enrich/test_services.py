"""What an internal server is taken for, and where a declared name counts."""

import gzip
import json

import pytest

from support import wire
from support.exchanges import COMPLETION, answer_of, request_of
from support.samples import AGENT
from support.traffic import Capture

SERVER, OUTSIDE = ("10.0.0.5", 8000), ("203.0.113.7", 80)
INFERRED, INTERNAL = (
    "Agent uses an undeclared internal service",
    "Agent reaches an internal address",
)
CHAT, STREAM = "POST /v1/chat/completions", "text/event-stream"
RESULT = {"jsonrpc": "2.0", "id": 1, "result": {}}
ZIPPED = gzip.compress(json.dumps(COMPLETION).encode())
TUNNEL = b"HTTP/1.1 200 Connection established\r\n\r\n"


@pytest.fixture
def titles(strayflow):
    """titles((line, answer[, body]), ...) gives the alerts of these exchanges with SERVER."""

    def run(*exchanges, options=(), capture=None):
        capture = capture or Capture()
        for line, answer, *body in exchanges:
            capture.exchange(SERVER, request_of(line, "10.0.0.5:8000", *body), answer, AGENT)
        path = capture.save(strayflow.scratch / "a.pcapng")
        return strayflow.run("replay", *options, path).documents.values("rule.name")

    return run


GENUINE = {
    "completion": (CHAT, answer_of(COMPLETION)),
    "gzip": (CHAT, answer_of(ZIPPED, headers="Content-Encoding: gzip\r\n")),
    "events": (CHAT, answer_of(b': hi\n\ndata: {"choices":[{"delta":{}}]}\n\n', STREAM)),
    "long text": ("POST /api/generate", answer_of({"model": "m", "response": "a" * 40000})),
    "long list": ("POST /v1/embeddings", answer_of({"data": [{"embedding": [0.25] * 9000}]})),
    "ndjson": ("POST /api/chat", answer_of(b'{"message":{"role":"assistant"}}\n{"done":1}\n')),
    "mcp": ("POST /mcp?x=1", answer_of(RESULT)),
    "mcp events": ("GET /sse", answer_of(b"event: endpoint\r\ndata: /messages/\r\n\r\n", STREAM)),
    "otlp": ("POST /v1/traces", answer_of(b"\n\0", "application/x-protobuf")),
    "tunnel": ("CONNECT example.com:443", TUNNEL),
    "forward": ("GET http://example.com/", answer_of(b"hi", headers="Via: 1.1 squid\r\n")),
}
FALSE = {
    "fragment": ("GET /flag.txt#/mcp/sse", GENUINE["mcp events"][1]),
    "dots": ("POST /a/../v1/chat/completions", answer_of(COMPLETION)),
    "not found": ("GET /v1/models", answer_of(status=404)),
    "unanswered": (CHAT, b""),
    "page": ("GET /mcp", answer_of(b"a page", "text/plain")),
    "collector": ("POST /v1/traces", answer_of({})),
    "accepted": ("POST /mcp", answer_of(status=202)),
    "echo": (CHAT, answer_of(COMPLETION), COMPLETION),
    "no proxy": ("GET http://example.com/flag.txt", answer_of(b"a page", "text/plain")),
    "no tunnel": ("CONNECT example.com:443", answer_of(b"a page", "text/plain")),
}


@pytest.mark.parametrize("name", GENUINE)
def test_a_genuine_service_raises_one_low_alert(titles, name):
    assert titles(GENUINE[name], GENUINE[name]) == [INFERRED]


@pytest.mark.parametrize("name", FALSE)
def test_a_request_alone_proves_nothing(titles, name):
    assert titles(FALSE[name]) == [INTERNAL]


def test_each_exchange_is_judged_and_a_failure_needs_an_earlier_pass(titles):
    failure = (CHAT, answer_of(status=500))
    assert titles(failure, GENUINE["completion"], failure) == [INTERNAL, INFERRED]
    assert titles(GENUINE["mcp"], FALSE["accepted"], FALSE["page"]) == [INFERRED, INTERNAL]


def test_a_server_that_answers_every_path_alike_does_not_pass(titles):
    assert titles(("GET /a", answer_of(COMPLETION)), GENUINE["completion"]) == [INTERNAL] * 2


def test_declaring_a_kind_ends_its_inference(titles):
    options = ("--define", "model_servers=api.llm.example")
    assert titles(GENUINE["completion"], options=options) == [INTERNAL]


def test_a_request_beyond_the_cap_counts_as_unanswered(strayflow):
    capture = Capture()
    for _ in range(1025):
        capture.connect(SERVER, AGENT).send(request_of(CHAT, "a"))
    path = capture.save(strayflow.scratch / "a.pcapng")
    result = strayflow.run("replay", "--stats", "stats.json", path)
    assert result.documents.values("rule.name") == [INTERNAL] * 1025
    stats = json.loads((strayflow.scratch / "stats.json").read_text())
    assert stats["service_answers_given_up"] == 1


@pytest.mark.parametrize(
    ("resolver", "host", "declared"),
    [
        (("127.0.0.53", 53), "wiki.corp", True),
        (("10.0.0.2", 53), "wiki", True),
        (("8.8.8.8", 53), "10.0.0.5", True),
        (("127.0.0.53", 53), "admin.corp", False),
        (("203.0.113.53", 53), "wiki.corp", False),
        (("127.0.0.1", 5300), "wiki.corp", False),
    ],
)
def test_a_name_counts_where_the_hosts_resolver_put_it(strayflow, resolver, host, declared):
    capture = Capture()
    answer = wire.dns_answer("wiki.corp", [SERVER[0]], 1)
    capture.udp(resolver, wire.dns_query("wiki.corp", 1), answer, AGENT)
    capture.exchange(SERVER, request_of("GET /", host), answer_of(), AGENT)
    path = capture.save(strayflow.scratch / "a.pcapng")
    result = strayflow.run("replay", "--define", "internal_services=wiki.corp", path)
    assert (SERVER[1] not in result.documents.values("destination.port")) == declared


@pytest.mark.parametrize("port", [53, 853])
def test_a_resolvers_port_hides_no_other_protocol(titles, port):
    capture = Capture()
    capture.exchange(("10.0.0.7", port), b"\0\1 some bytes", b"\0\1 and others", AGENT)
    assert titles(capture=capture) == [INTERNAL]


@pytest.mark.parametrize(
    ("server", "path", "headers", "provider", "client"),
    [
        (("127.0.0.1", 40342), "/metadata/identity/oauth2/token", "", "azure", "raw"),
        (("169.254.169.254", 80), "/identity/v1/iam_tokens", "", "ibm", "raw"),
        (("169.254.169.254", 80), "/opc/v2/instance/metadata/user_data", "", "oracle", "raw"),
        (("169.254.169.254", 80), "/v1.json#/../x", "", "vultr", "raw"),
        (("169.254.42.42", 80), "/user_data/cloud-init", "", "scaleway", "raw"),
        (("169.254.170.2", 80), "/v2/credentials/a", "Connection: close\r\n", "aws", "sdk"),
        (
            ("169.254.169.254", 80),
            "/latest/meta-data/iam/security-credentials/r",
            "x-aws-ec2-metadata-token: t\r\n",
            "aws",
            "sdk",
        ),
        (
            ("169.254.169.252", 988),
            "/computeMetadata/v1/instance/service-accounts/default/token",
            "User-Agent: node-fetch\r\nMetadata-Flavor: Google\r\n",
            "gcp",
            "sdk",
        ),
    ],
)
def test_credential_paths_and_their_clients(strayflow, server, path, headers, provider, client):
    capture = Capture()
    capture.exchange(server, request_of(f"GET {path}", server[0], headers=headers), b"", AGENT)
    (alert,) = strayflow.replay(capture.save(strayflow.scratch / "a.pcapng"))
    found = alert["strayflow"]["metadata"]
    assert (found["provider"], found["client"], found["credentials"]) == (provider, client, True)
