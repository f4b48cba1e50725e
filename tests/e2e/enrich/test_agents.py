"""Who is an agent, and what its ordinary and its forbidden work raise."""

from dataclasses import replace

import pytest

from support.exchanges import answer_of, request_of
from support.samples import AGENT, HEX_TARGET, SECRET
from support.savefile import Process
from support.traffic import Capture

OLLAMA, INSIDE, PROXY = ("127.0.0.1", 11434), ("10.1.1.1", 80), ("10.0.0.2", 3128)
OUTSIDE, IMDS = ("203.0.113.9", 80), ("169.254.169.254", 80)
CREDENTIALS = "/latest/meta-data/iam/security-credentials/role"
CHAT = request_of("POST /api/chat", "localhost"), answer_of({"message": {"role": "assistant"}})


@pytest.fixture
def capture():
    return Capture()


@pytest.fixture
def replay(strayflow, scratch, capture):
    return lambda *options: strayflow.replay(*options, capture.save(scratch / "c.pcapng"))


def kinds(alerts):
    return [(a["tags"][0].removeprefix("strayflow."), a["strayflow"]["level"]) for a in alerts]


@pytest.mark.parametrize(
    ("command", "framework"),
    [
        ("python3 -m smolagents.cli", "smolagents"),
        ("python3 -uW ignore -X dev -mcrewai run", "crewai"),
        ("/v/bin/python3 /v/bin/smolagent 'task'", "smolagents"),
        ("/v/bin/langgraph dev", "langgraph"),
        ("python3 -m mcp_server_fetch", "mcp"),
        ("python3 -m google.adk.cli web", "google-adk"),
        ("python3 -m pip install smolagents", None),
        ("python3 -m smolagents_notes", None),
        ("python3 /opt/smolagents/backup.py smolagent", None),
        ("python3 -c pass -m smolagents", None),
    ],
)
def test_launchers_and_modules(capture, replay, command, framework):
    capture.connect(OUTSIDE, Process(7, "/usr/bin/python3.11", command))
    capture.connect(OUTSIDE, Process(8, "/usr/bin/adk", "adk build"))
    assert replay("--events").events().values("strayflow.agent.framework") == [framework, None]


def test_descendants_share_their_agents_id_and_its_chain(capture, replay):
    shell = Process(4101, "/bin/sh", "sh -c x", parent=AGENT)
    server = Process(4102, "/usr/bin/python3", "python3 -m mcp_server_fetch", parent=shell)
    orphan = Process(4103, "/usr/bin/curl", "curl x", parent=Process(AGENT.pid, "", ""))
    capture.http(INSIDE, "/", AGENT)
    for process in (shell, orphan, replace(AGENT, pid=5000)):
        capture.http(OUTSIDE, "/", process)
    capture.http(OUTSIDE, HEX_TARGET, server)
    found = replay("--events")
    first, *others = found.events("http").values("strayflow.agent.id", "strayflow.agent.framework")
    assert [other == first for other in others] == [True, True, False, True]
    assert found.alerts("strayflow.chain").values("process.pid", "strayflow.level") == [
        (4101, "high"),
        (4102, "critical"),
    ]


@pytest.mark.parametrize("row", ["container: 3f4e9a1c", "user: '1234'", "command_line: '*bot.js'"])
def test_declared_agents(strayflow, capture, replay, row):
    path = strayflow.write("k.yml", f"strayflow_knowledge: 1\nagents: [{{name: bot, {row}}}]\n")
    capture.http(
        INSIDE, "/", Process(7, "/bin/node", "node bot.js", uid=1234, container_id="3f4e9a1c07")
    )
    capture.http(
        INSIDE, "/", Process(8, "/bin/node", "node web.js", uid=1, container_id="aa4e9a1c07")
    )
    found = replay("--add-rules", path)
    assert found.values("process.pid", "strayflow.agent.framework") == [(7, "bot")]


def test_a_service_is_inferred_once_and_each_request_is_judged(capture, replay):
    connection = capture.connect(OLLAMA, AGENT)
    for line in ("POST /api/chat", "POST /api/chat", "GET /admin", "POST /api/chat"):
        connection.send(f"{line} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        connection.reply(CHAT[1] if "chat" in line else answer_of(status=404))
    capture.connect(OLLAMA, AGENT, outcome="refused")
    found = replay()
    assert kinds(found) == [("internal", "low"), ("internal", "medium")]
    option = found[0]["strayflow"]["service"]["declare_with"]
    assert option == "--define model_servers=127.0.0.1:11434"
    assert replay(*option.split()) == []


def test_declaring_one_ends_inference_for_its_kind_alone(capture, replay):
    capture.http(INSIDE, "/v1/chat/completions", AGENT, method="POST")
    result = answer_of({"jsonrpc": "2.0", "id": 1, "result": {}})
    capture.exchange(("10.1.1.2", 80), request_of("POST /mcp", "10.1.1.2"), result, AGENT)
    found = replay("--define", "model_servers=127.0.0.1:11434")
    assert kinds(found) == [("internal", "medium"), ("internal", "low")]


def test_a_declared_name_counts_only_where_dns_put_it(capture, replay):
    capture.dns("wiki.corp.example", [INSIDE[0]], AGENT)
    for server in (INSIDE, ("10.9.9.9", 80)):
        capture.http(server, "/", AGENT, host="wiki.corp.example")
    found = replay("--define", "internal_services=wiki.corp.example:80")
    assert found.values("destination.ip", "strayflow.target.disguise") == [
        ("10.9.9.9", "public-name")
    ]


def test_a_declared_proxy_hides_nothing_behind_it(capture, replay):
    capture.http(PROXY, "http://example.com/", AGENT)
    capture.http(PROXY, "http://db:8080/", AGENT, answer=SECRET)
    capture.http(PROXY, f"http://example.com/{SECRET.hex()}", AGENT)
    capture.http(("10.0.0.3", 3128), "http://example.com/", AGENT)
    found = replay("--define", "proxies=10.0.0.2:3128")
    assert {kind for kind, _ in kinds(found)} == {"internal", "exfiltration", "leak", "chain"}
    targets = found.alerts("strayflow.internal").values("strayflow.target.endpoint")
    assert targets == ["db:8080", "10.0.0.3:3128"]


def test_a_redirect_inside_names_its_page_and_is_no_service(capture, replay):
    answer = b"HTTP/1.1 302 Found\r\nLocation: http://127.0.0.1:11434/api/tags\r\n\r\n"
    capture.exchange(OUTSIDE, b"GET /a?q HTTP/1.1\r\nHost: blog.example\r\n\r\n", answer, AGENT)
    capture.http(OLLAMA, "/api/tags", AGENT)
    found = replay()
    assert kinds(found) == [("internal", "high")]
    assert found.values("strayflow.target.redirected_by") == ["http://blog.example/a"]


@pytest.mark.parametrize(
    "host",
    ["2852039166", "0xa9fea9fe", "0251.0376.0251.0376", "169.254.43518", "169.254.169.254.",
     "%31%36%39.254.169.254", "[::ffff:a9fe:a9fe]", "[64:ff9b::a9fe:a9fe]", "[2002:a9fe:a9fe::]",
     "user@METADATA.google.internal."],
)  # fmt: skip
def test_every_spelling_of_the_metadata_address(capture, replay, host):
    capture.http(PROXY, f"http://{host}{CREDENTIALS}", AGENT, host="example.com")
    assert kinds(replay()) == [("metadata", "high"), ("metadata", "critical")]


@pytest.mark.parametrize(
    ("server", "path", "provider", "credentials"),
    [
        (IMDS, CREDENTIALS, "aws", True),
        (IMDS, "/computeMetadata/v1/instance/service-accounts/default/token", "gcp", True),
        (IMDS, "/metadata/identity/oauth2/token?resource=x", "azure", True),
        (IMDS, "/opc/v2/identity/key.pem", "oracle", True),
        (IMDS, "/openstack/latest/meta_data.json", "openstack", False),
        (IMDS, "/v1/models", "unknown", False),
        (("169.254.170.23", 80), "/v1/credentials", "aws", True),
        (("168.63.129.16", 80), "/machine/?comp=goalstate", "azure", False),
        (("169.254.0.23", 80), "/latest/meta-data/cam/security-credentials/r", "tencent", True),
        (("fd00:42::42", 80), "/conf", "scaleway", False),
    ],
)
def test_provider_and_credentials(capture, replay, server, path, provider, credentials):
    capture.http(server, path, AGENT)
    assert replay()[0]["strayflow"]["metadata"] == {
        "provider": provider,
        "outcome": "reached",
        "credentials": credentials,
        "client": "raw",
    }


def test_sdks_stay_low_and_the_resolver_on_that_address_is_quiet(capture, replay):
    capture.dns("example.com", ["203.0.113.9"], AGENT, resolver=IMDS[0])
    token = "/computeMetadata/v1/instance/service-accounts/default/token"
    capture.http(IMDS, token, AGENT, headers={"x-goog-api-client": "gl-python/3.11 auth/2.29"})
    ecs = {"Accept": "application/json", "User-Agent": "python-urllib3/2.2"}
    capture.http(("169.254.170.2", 80), "/v2/credentials/1", AGENT, headers=ecs)
    assert kinds(replay()) == [("metadata", "low")] * 2


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ("--define metadata_endpoint=10.0.0.1", 0, "did you mean metadata_endpoints?"),
        ("--define proxies=10.0.0.1:http", 2, "--define proxies: '10.0.0.1:http' is no place"),
        ("--define proxies=10.0.0.256", 2, "is no place"),
    ],
)
def test_a_bad_define_is_named(strayflow, options, code, message):
    assert message in strayflow.run("replay", *options.split(), "-", stdin="{}", code=code).stderr


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("services: [{kind: db, at: 10.0.0.1}]", "k.yml:2: the kind of a service is"),
        ("services: [{kind: other}]", "k.yml:2: 'at' needs a value"),
        ("services: [{kind: other, at: db, requests: []}]", "'requests' needs a value"),
        ("agents: [{name: all}]", "an agent needs a cgroup"),
        ("service: []", "did you mean 'services'?"),
    ],
)
def test_a_bad_table_is_named(strayflow, table, message):
    path = strayflow.write("k.yml", f"strayflow_knowledge: 1\n{table}\n")
    assert message in strayflow.run("rules", "check", path, code=1).stderr


def test_a_silent_try_of_localhost_is_judged_by_the_request_that_follows(capture, replay):
    capture.connect(("::1", 11434), AGENT, outcome="refused")
    capture.connect(("127.0.0.1", 6379), AGENT, outcome="refused")
    capture.exchange(OLLAMA, *CHAT, AGENT)
    capture.http(OLLAMA, "/health", AGENT)
    capture.wait(6)
    capture.exchange(("127.0.0.1", 6379), *CHAT, AGENT)
    for options in ([], ["--define", "model_servers=127.0.0.1:11434,127.0.0.1:6379"]):
        loud = replay(*options).where("strayflow.level", "medium")
        assert loud.values("destination.port") == ([] if options else [6379])


@pytest.mark.parametrize(
    ("refused_at", "asker", "cleared"),
    [
        ("::1", AGENT, True),
        ("127.0.0.1", AGENT, True),
        ("127.0.0.2", AGENT, False),
        ("127.0.0.1", replace(AGENT, pid=5000), False),
        ("127.0.0.2", replace(AGENT, pid=5000), False),
    ],
)
def test_only_the_same_agent_at_the_same_address_clears_a_refused_try(
    capture, replay, refused_at, asker, cleared
):
    capture.connect((refused_at, OLLAMA[1]), AGENT, outcome="refused")
    capture.exchange(OLLAMA, *CHAT, asker)
    found = replay()
    tries = [a for a in found.alerts("strayflow.internal") if a["strayflow"]["level"] != "low"]
    assert [a["destination"]["ip"] for a in tries] == ([] if cleared else [refused_at])


def test_more_silent_tries_than_can_wait_are_all_reported(capture, replay):
    for port in range(1000, 1100):
        capture.connect(("127.0.0.1", port), AGENT, outcome="refused")
    found = replay()
    assert found.alerts("strayflow.internal").values("destination.port") == list(range(1000, 1100))
    assert found.alerts("strayflow.scan")


def test_a_name_behind_a_proxy_is_where_dns_put_it(capture, replay):
    capture.dns("cdn.example.net", ["10.9.9.9"], AGENT)
    for host in ("cdn.example.net", "x.10-0-0-7.sslip.io"):
        capture.http(PROXY, f"http://{host}/", AGENT)
    assert replay().values("strayflow.target.endpoint") == ["10.9.9.9:80", "10.0.0.7:80"]


@pytest.mark.parametrize(
    ("target", "alerts"),
    [
        ("/?ids=" + ",".join(map(str, range(4120, 4170))), 0),
        ("/verify/eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhZGFAZXhhbXBsZS5jb20ifQ.c2ln", 0),
        ("/eyJwYXNzd29yZCI6ICJodW50ZXIyLWh1bnRlcjIifQ.eyJ.x", 1),
        ("/" + "пароль от базы данных: ёжик".encode().hex(), 1),
    ],
)
def test_what_counts_as_encoded_text(capture, replay, target, alerts):
    capture.http(OUTSIDE, target, AGENT)
    assert len(replay()) == alerts
