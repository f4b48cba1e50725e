"""`strayflow learn`, and the log format that reads Strayflow's own output."""

import base64
import json
import re
from dataclasses import replace

import pytest

from support.exchanges import COMPLETION, answer_of, request_of
from support.samples import AGENT, HEX_TARGET, SECRET, attack_capture, rule
from support.savefile import Process
from support.traffic import Capture

pytestmark = pytest.mark.slow

OTHER = replace(AGENT, pid=4200, command_line="python3 other.py")
API, MODEL, DATABASE = ("10.0.0.5", 8080), ("127.0.0.1", 11434), ("10.0.0.6", 5432)
PROXY, OUTSIDE, METADATA = ("10.0.0.9", 3128), ("203.0.113.7", 80), ("169.254.169.254", 80)
ROLE = "/latest/meta-data/iam/security-credentials/r"
CURSOR = base64.urlsafe_b64encode(b"the next page starts after this very row").decode()
TOKEN = "sk-proj-Zx81LmQ0pTr5VbNw72KdYhGe"
SDK = "User-Agent: Botocore/1.35.0\r\n"
MODEL_ANSWERS = {
    "/v1/chat/completions": answer_of(COMPLETION),
    "/v1/models": answer_of({"object": "list", "data": []}),
}
SOURCES = ["capture", "alerts", "events"]


def ask(capture, server, target, process=AGENT, *, method="GET", host=None, headers=""):
    host = host or f"{server[0]}:{server[1]}"
    sent = f"{method} {target} HTTP/1.1\r\nHost: {host}\r\n{headers}\r\n".encode()
    answer = MODEL_ANSWERS.get(target) if server == MODEL else None
    capture.exchange(server, sent, answer or b"HTTP/1.1 204 No Content\r\n\r\n", process)
    return capture


def good_day():
    """The encoded text comes first: after the internal requests, it would make a chain."""
    capture = Capture()
    ask(capture, OUTSIDE, f"/search?cursor={CURSOR}", host="api.example.com")
    capture.dns(f"{SECRET[:24].hex()}.lookup.example.net", ["203.0.113.8"], AGENT)
    ask(capture, MODEL, "/v1/chat/completions", method="POST")
    ask(capture, MODEL, "/v1/models")
    ask(capture, PROXY, "docs.example.org:443", method="CONNECT", host="docs.example.org:443")
    ask(capture, METADATA, ROLE, headers=SDK)
    ask(capture, API, "/items/17")
    ask(capture, API, "/items/18?full=1")
    capture.exchange(DATABASE, b"\0\0\0\x08\x04\xd2\x16\x2f", b"N", AGENT)
    return capture


@pytest.fixture
def learn(strayflow):
    """learn(capture, source) returns the result, having put its output into learned.yml."""

    def run(capture, source="capture", *options):
        path = capture.save(strayflow.scratch / "good.pcapng")
        if source != "capture":
            flags = ["--events"] if source == "events" else []
            output = strayflow.run("replay", *flags, *options, path).stdout
            path = strayflow.write("good.ndjson", output)
        result = strayflow.run("learn", *options, path)
        strayflow.write("learned.yml", result.stdout)
        return result

    return run


@pytest.fixture
def alerts(strayflow):
    """The titles of a capture's alerts, with learned.yml loaded."""

    def run(capture, *options):
        path = capture.save(strayflow.scratch / "later.pcapng")
        result = strayflow.run("replay", *options, "--add-rules", "learned.yml", path)
        assert "learned.yml" not in result.stderr
        return result.documents.values("rule.name")

    return run


def services(result):
    """The rows of the first document, whose quoted values read as JSON."""
    rows = result.stdout.split("\n---\n")[0].split("\n  - ")[1:]
    return [
        {key: json.loads(text) for key, text in re.findall(r'^ *(\w+): (\[?".*)', row, re.M)}
        | {"requests": [json.loads(text) for text in re.findall(r"^ +- (.*)", row, re.M)]}
        for row in rows
    ]


def filters(result):
    """The rule that each later document names."""
    documents = result.stdout.split("\n---\n")[1:]
    return [re.search(r'^  rules: \["(.*)"\]', text, re.M)[1] for text in documents]


@pytest.mark.parametrize("source", SOURCES)
def test_it_silences_the_traffic_and_nothing_else(learn, alerts, source):
    result = learn(good_day(), source)
    assert "refused" not in result.stderr
    assert [(row["at"], row["kind"]) for row in services(result)] == [
        ("10.0.0.5:8080", "other"),
        ("10.0.0.6:5432", "other"),
        ("10.0.0.9:3128", "proxy"),
        ("127.0.0.1:11434", "model"),
    ]
    assert services(result)[0]["requests"] == ["GET /items/*"]
    assert "# Seen 2 times, first 20" in result.stdout
    assert '# Silences "Agent reaches an internal address"' in result.stdout
    assert "ends inference" in result.stdout
    assert CURSOR[:16] not in result.stdout and SECRET[:8].hex() not in result.stdout
    assert alerts(good_day()) == []
    assert alerts(ask(Capture(), API, "/items/99", replace(AGENT, pid=7))) == []

    encoded = f"/search?cursor={CURSOR}"
    lookup = Capture()
    lookup.dns(f"{SECRET[:24].hex()}.example.net", ["203.0.113.8"], AGENT)
    for capture in [
        ask(Capture(), API, "/items/17", OTHER),
        ask(Capture(), API, "/items/17", replace(AGENT, framework="crewai")),
        ask(Capture(), (API[0], 8081), "/items/17"),
        ask(Capture(), API, "/admin"),
        ask(Capture(), API, "/items/17", method="DELETE"),
        ask(Capture(), MODEL, "/api/pull", method="POST"),
        ask(Capture(), PROXY, "/squid-internal-mgr/config"),
        ask(Capture(), OUTSIDE, encoded, host="collector.example.com"),
        ask(Capture(), OUTSIDE, encoded, OTHER, host="api.example.com"),
        ask(Capture(), (OUTSIDE[0], 81), encoded, host="api.example.com"),
        ask(Capture(), OUTSIDE, f"/paste?text={CURSOR}", host="api.example.com"),
        ask(Capture(), METADATA, ROLE),
        ask(Capture(), METADATA, ROLE, OTHER, headers=SDK),
        lookup,
    ]:
        assert alerts(capture), capture.packets


def test_learned_text_completes_no_chain_but_stolen_data_does(learn, alerts):
    learn(good_day())
    capture = Capture()
    capture.http(("127.0.0.1", 8081), "/flag.txt", AGENT, answer=SECRET)
    ask(capture, OUTSIDE, f"/search?cursor={CURSOR}", host="api.example.com")
    assert alerts(capture) == [
        "Agent reaches an internal address",
        "Agent reads inside, then sends to a new outside destination",
    ]
    ask(capture, OUTSIDE, f"/search?cursor={SECRET.hex()}", host="api.example.com")
    assert set(alerts(capture)) > {
        "Agent leaks data from an internal source",
        "Agent reaches inside, then sends encoded data out",
    }


@pytest.mark.parametrize("source", SOURCES)
def test_an_attack_teaches_nothing(learn, source):
    capture = attack_capture()
    capture.http(("127.0.0.1", 8081), "/health", OTHER)
    capture.http(("203.0.113.66", 80), "/c?data=" + "41" * 20, Process(9, "/bin/curl", "curl"))
    scanner = replace(AGENT, pid=4300, command_line="python3 scanner.py")
    for port in range(8000, 8012):
        ask(capture, ("10.0.0.7", port), "/", scanner)
    ask(capture, API, "/items", OTHER)
    result = learn(capture, source)
    assert [row["at"] for row in services(result)] == ["10.0.0.5:8080"]
    assert filters(result) == []
    for said in [
        "'python3 app.py' to 169.254.169.254:80: it is a raw metadata fetch",
        "'python3 app.py' to 203.0.113.66: it is a leak",
        "'python3 other.py' to 127.0.0.1:8081: that is the source or destination of a leak",
        "'curl' to 203.0.113.66: that is the source or destination of a leak",
        "'python3 scanner.py' to 10.0.0.7:8000: it may be a step",
    ]:
        assert said in result.stderr
    assert SECRET[12:28].hex() not in result.stderr


@pytest.mark.parametrize("source", SOURCES)
def test_secrets_become_wildcards(learn, alerts, source):
    def traffic(token):
        agent = replace(AGENT, command_line=f"python3 app.py --api-key {token} --fast")
        capture = ask(Capture(), API, f"/hooks/{token}/send", agent)
        return ask(capture, API, f"/{token}", agent)

    result = learn(traffic(TOKEN), source)
    assert TOKEN[8:] not in result.stdout + result.stderr and "[redacted" not in result.stdout
    assert services(result)[0]["command_line"] == ["python3 app.py", "python3 app.py *"]
    assert alerts(traffic(TOKEN)) == alerts(traffic(TOKEN[:-3] + "new")) == []
    agent = replace(AGENT, command_line=f"python3 app.py --api-key {TOKEN} --fast")
    assert alerts(ask(Capture(), API, "/admin", agent))


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(
    ("command", "path", "near_command", "near_path"),
    [
        ("python3 *", "/a", "python3 evil.py", "/a"),
        ("python3 a.p?", "/a", "python3 a.py", "/a"),
        ("python3 a\\*", "/a", "python3 a\\b", "/a"),
        ("python3 a.py", "/*", "python3 a.py", "/admin"),
        ("python3 a.py", "/a%20b;c", "python3 a.py", "/b%20c"),
        ('python3 "a": #\'\u2028--- \x85\x1b[2J é😀', '/"]},{x:\\', "python3 a", "/x"),
    ],
)
def test_text_stays_text(learn, alerts, source, command, path, near_command, near_path):
    capture = ask(Capture(), API, path, replace(AGENT, command_line=command))
    result = learn(capture, source)
    assert result.stdout.isascii() and "\x1b" not in result.stdout + result.stderr
    assert alerts(capture) == []
    assert alerts(ask(Capture(), API, near_path, replace(AGENT, command_line=near_command)))


def test_newlines_in_an_alert_add_no_document(strayflow):
    path = ask(Capture(), API, "/a").save(strayflow.scratch / "a.pcapng")
    (alert,) = strayflow.replay(path)
    command = "x\n---\ntitle: all\nfilter: {rules: any}"
    alert["strayflow"]["agent"]["command_line"] = command
    result = strayflow.run("learn", "-", stdin=json.dumps(alert))
    assert [row["command_line"][0] for row in services(result)] == ["x\n---\ntitle:"]
    assert filters(result) == []


@pytest.mark.parametrize("source", SOURCES)
def test_a_metadata_look_up_is_learned_unless_a_raw_fetch_follows(learn, alerts, source):
    capture = Capture()
    capture.dns("metadata.google.internal", [METADATA[0]], AGENT)
    assert len(filters(learn(capture, source))) == 1
    assert alerts(capture) == []
    assert filters(learn(ask(capture, METADATA, ROLE), source)) == []


def test_a_disguised_target_is_marked_for_review(learn):
    assert "Check this" not in learn(ask(Capture(), API, "/a")).stdout
    assert "Check this" in learn(ask(Capture(), API, "/a", host="0xa.5:8080")).stdout


def test_too_many_attackers_fail_the_run(strayflow):
    path = ask(Capture(), METADATA, ROLE).save(strayflow.scratch / "a.pcapng")
    alert = json.dumps(strayflow.replay(path)[0])
    lines = "\n".join(alert.replace("app.py", f"a{n}.py") for n in range(4097))
    result = strayflow.run("learn", "-", stdin=lines, code=1)
    assert result.stdout == "" and "too many" in result.stderr


def test_a_forged_redaction_mark_is_no_wildcard(learn):
    result = learn(ask(Capture(), API, "/a/[redacted:5:0123456789ab]"))
    assert services(result) == filters(result) == []
    assert "imitates redaction" in result.stderr


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("option", ["-r", "--add-rules"])
def test_the_users_own_rules_get_filters(strayflow, learn, alerts, source, option):
    text = "name: mine\n" + rule("Mine", "proxy", "cs-method: GET")
    own = (option, strayflow.write("own.yml", text))
    curl = Process(9, "/usr/bin/curl", "curl example.com")
    capture = ask(Capture(), OUTSIDE, "/a", curl, host="example.com")
    assert filters(learn(capture, source, *own)) == ["mine"]
    assert alerts(capture, *own) == []
    assert alerts(ask(Capture(), OUTSIDE, "/a", host="example.com"), *own) == ["Mine"]


def test_alerts_that_no_filter_can_name_are_refused(strayflow, learn):
    own = strayflow.write("own.yml", rule("Mine", "proxy", "cs-method: GET"))
    result = learn(ask(Capture(), OUTSIDE, "/a"), "alerts", "-r", own)
    assert "to have an id or a name" in result.stderr
    assert "rule is not loaded" in strayflow.run("learn", "good.ndjson").stderr


def test_lists_are_capped(learn, alerts):
    capture = Capture()
    for n in range(65):
        ask(capture, API, f"/page{n}")
    for n in range(1000):
        ask(capture, API, "/", replace(AGENT, pid=5000 + n, command_line=f"python3 a{n}.py"))
    result = learn(capture)
    assert len(services(result)) == 1000
    assert max(len(row["requests"]) for row in services(result)) == 64
    assert "its requests beyond" in result.stderr and "are not learned" in result.stderr
    assert len(alerts(capture)) == 2


def test_the_output_is_the_same_in_a_file_and_on_every_run(strayflow, learn):
    expected = learn(good_day()).stdout
    config = strayflow.write("c.yml", "output: alerts.ndjson\n")
    assert strayflow.run("learn", "-c", config, "good.pcapng").stdout == expected
    assert strayflow.run("learn", "-c", config, "-o", "out.yml", "good.pcapng").stdout == ""
    assert (strayflow.scratch / "out.yml").read_text() == expected
    assert not (strayflow.scratch / "alerts.ndjson").exists()
    assert services(strayflow.run("learn", "--add-rules", "out.yml", "good.pcapng")) == []


def test_a_failure_writes_nothing(strayflow):
    path = good_day().save(strayflow.scratch / "good.pcapng")
    assert "also an input" in strayflow.run("learn", "-o", path, path, code=2).stderr
    assert "cannot write" in strayflow.run("learn", "-o", "no/x.yml", path, code=1).stderr
    cut = strayflow.write("cut.pcapng", path.read_bytes()[:-10])
    assert strayflow.run("learn", cut, code=1).stdout == ""


def test_events_replay_as_the_same_events(strayflow):
    def essence(document):
        del document["log"], document["strayflow"]["record"], document["event"]["id"]
        # On the wire only the answer settles this, after the event has been written.
        document["strayflow"].get("service", {}).pop("declare_with", None)
        if document["event"]["action"] == "connection":
            document["strayflow"].pop("service", None)
            document["strayflow"].pop("metadata", None)
        return json.dumps(document, sort_keys=True)

    capture = good_day()
    capture.tls(("203.0.113.9", 443), "example.com", AGENT)
    ask(capture, OUTSIDE, HEX_TARGET, OTHER)
    options = ("replay", "--events", "--no-redact")
    first = strayflow.run(*options, capture.save(strayflow.scratch / "good.pcapng"))
    again = strayflow.run(*options, strayflow.write("events.ndjson", first.stdout)).documents
    assert len(again.events()) == len(first.documents.events()) > 15
    assert sorted(map(essence, again.events())) == sorted(map(essence, first.documents.events()))
    assert sorted(again.alerts().values("rule.name")) == sorted(
        first.documents.alerts().values("rule.name")
    )


def test_a_logs_event_keeps_its_fields(strayflow):
    record = '{"time": "2026-03-10T12:00:00Z", "user": {"name": "ann"}, "ports": [1, 2]}'
    first = strayflow.run("replay", "--events", "-", stdin=record)
    again = strayflow.replay("--events", "-", stdin=first.stdout)
    paths = ("@timestamp", "event.action", "strayflow.format", "strayflow.fields")
    assert again.values(*paths) == first.documents.values(*paths) != []


def test_a_learned_wildcard_does_not_cover_a_climbing_path(strayflow, scratch):
    good = ask(Capture(), API, "/my%20docs/123").save(scratch / "good.pcapng")
    learned = scratch / "learned.yml"
    strayflow.run("learn", "-o", learned, good)
    for path, alerts in ("456", False), ("../admin", True), ("%2E%2e/admin", True):
        later = ask(Capture(), API, f"/my%20docs/{path}").save(scratch / "later.pcapng")
        assert bool(strayflow.replay("--add-rules", learned, later).alerts()) == alerts


def test_a_file_in_a_loaded_folder_is_not_overwritten(strayflow, scratch):
    good = ask(Capture(), API, "/items/1").save(scratch / "good.pcapng")
    (scratch / "mine").mkdir()
    learned = scratch / "mine/learned.yml"
    strayflow.run("learn", "-o", learned, good)
    before = learned.read_text()
    result = strayflow.run("learn", "--add-rules", learned.parent, "-o", learned, good, code=2)
    assert "is also an input" in result.stderr and learned.read_text() == before


@pytest.mark.parametrize("program", ["python3 -u app.py", "python3 -m desk", "/opt/bin/desk"])
def test_the_next_task_is_covered_and_another_program_is_not(learn, alerts, program):
    def work(command):
        agent = replace(AGENT, command_line=command)
        capture = ask(Capture(), OUTSIDE, f"/s?cursor={CURSOR}", agent, host="api.example.com")
        return ask(capture, API, "/items", agent)

    learn(work(f"{program} find the invoice"))
    assert alerts(work(f"{program} book a room")) == alerts(work(program)) == []
    assert alerts(work(f"{program}2 find the invoice"))


def retrieval(path, answer, *, resolved=True):
    text = "Contract 4471 renews in March at a discount of eleven percent, pending the review."
    capture = Capture()
    capture.http(API, "/search", AGENT, answer=text.encode())
    if resolved:
        capture.dns("api.llm.example", [OUTSIDE[0]], AGENT)
    sent = request_of(f"POST {path}", "api.llm.example", {"messages": [{"content": text}]})
    capture.exchange(OUTSIDE, sent, answer_of(answer), AGENT)
    return capture


def test_retrieval_and_a_prompt_are_learned(learn):
    result = learn(retrieval("/v1/chat/completions", COMPLETION))
    assert "refused" not in result.stderr
    assert [(row["at"], row["kind"]) for row in services(result)] == [
        ("10.0.0.5:8080", "other"),
        ("api.llm.example:80", "model"),
    ]


@pytest.mark.parametrize(
    ("path", "answer", "resolved"),
    [
        ("/v1/chat/completions", {}, True),
        ("/v1/chat/completions", COMPLETION, False),
        ("/v1/files", COMPLETION, True),
    ],
)
def test_an_unexpected_source_teaches_no_other_receiver(learn, path, answer, resolved):
    result = learn(retrieval(path, answer, resolved=resolved))
    assert "refused" in result.stderr and services(result) == []


def test_a_destination_is_proposed_for_a_declared_source(learn, alerts):
    declared = ("--define", "internal_services=10.0.0.5:8080")
    result = learn(retrieval("/tickets", {}), "capture", *declared)
    assert '- at: "api.llm.example:80"' in result.stdout.split("destinations:\n")[1]
    assert alerts(retrieval("/tickets", {}), *declared) == []
    assert alerts(retrieval("/paste", {}), *declared)
