"""Proxy, web, flow, network monitor and system logs as input."""

import gzip
import json
import os

import pytest

from support.log_samples import NOON, SAMPLES, lines, zeek
from support.samples import rule

# Of each sample's two events.
FIELDS = {
    "squid": {
        "event.action": ["http", "http"],
        "source.ip": ["10.0.0.5", "10.0.0.5"],
        "destination.ip": ["192.0.2.7", None],
        "http.request.method": ["GET", "CONNECT"],
        "http.response.status_code": [200, 403],
        "url.original": ["http://shop.example/a?q=1", "bank.example:443"],
        "url.domain": ["shop.example", "bank.example"],
    },
    "combined": {
        "source.ip": ["192.0.2.7", "2001:db8::7"],
        "http.request.method": ["GET", "POST"],
        "http.version": ["1.1", "1.0"],
        "http.response.status_code": [200, 404],
        "http.request.referrer": ["http://from.example/", None],
        "url.original": ['/a?q="', "/b"],
        "url.domain": [None, "shop.example"],
        "user_agent.original": ['Bot "zoë" 1', None],
    },
    "envoy": {
        "event.action": ["http", "connection"],
        "source.ip": ["10.0.0.5", "10.0.0.6"],
        "destination.ip": ["192.0.2.7", "192.0.2.8"],
        "url.domain": ["shop.example", None],
    },
    "haproxy": {
        "event.action": ["http", "connection"],
        "source.port": [40000, 40001],
        "url.original": ['/a?q="', None],
    },
    "nginx": {"url.original": ["/a?q=1", "/b"], "url.domain": [None, "shop.example"]},
    "w3c": {
        "source.ip": ["192.0.2.7", "10.0.0.5"],
        "destination.ip": ["10.0.0.5", None],
        "network.direction": ["ingress", None],
        "url.original": ["/a?q=1", "http://shop.example/b"],
        "http.response.status_code": [None, 404],
        "user_agent.original": ["Bot 1", "Bot c++"],
    },
    "aws-alb": {
        "source.ip": ["192.0.2.7", "2001:db8::7"],
        "source.port": [40000, 40001],
        "destination.ip": ["10.0.0.5", None],
        "destination.port": [8080, None],
        "url.domain": ["shop.example", "shop.example"],
        "url.query": ["q=1", None],
        "http.response.status_code": [200, 503],
        "user_agent.original": ["Bot 1", None],
    },
    "aws-waf": {
        "source.ip": ["192.0.2.7", "192.0.2.7"],
        "url.original": ["/a?q=1", "/b"],
        "url.domain": ["shop.example", "shop.example"],
        "user_agent.original": ["curl/8", "curl/8"],
    },
    "aws-vpc-flow": {
        "event.action": ["connection", "log"],
        "destination.ip": ["192.0.2.7", "10.0.0.5"],
        "destination.port": [22, 40000],
        "network.transport": ["tcp", None],
        "strayflow.connection.state": ["refused", None],
    },
    "zeek conn": {
        "event.action": ["connection", "connection"],
        "destination.ip": ["192.0.2.7", "10.0.0.6"],
        "destination.port": [443, 22],
        "network.protocol": ["tls", None],
        "network.direction": [None, "ingress"],
        "strayflow.connection.state": ["established", "refused"],
    },
    "zeek http": {
        "url.original": ["/a?q=1", "/b"],
        "url.domain": ["shop.example", "shop.example"],
        "http.response.status_code": [200, None],
        "user_agent.original": ["Bot 1", None],
    },
    "zeek dns": {
        "dns.type": ["answer", "query"],
        "dns.question.name": ["shop.example", "lost.example"],
        "dns.question.type": ["A", "TXT"],
        "dns.resolved_ip": [["192.0.2.7"], None],
    },
    "zeek json": {
        "event.action": ["connection", "tls"],
        "strayflow.connection.state": ["unanswered", None],
        "tls.client.server_name": [None, "shop.example"],
    },
    "suricata": {
        "event.action": ["http", "log"],
        "source.port": [40000, 40000],
        "url.original": ["/a?q=1", None],
        "url.domain": ["shop.example", None],
        "http.response.status_code": [200, None],
    },
    "suricata dns": {
        "dns.type": ["query", "answer"],
        "dns.question.name": ["a.example", "b.example"],
        "dns.resolved_ip": [None, ["192.0.2.8"]],
    },
    "syslog": {
        "strayflow.fields.hostname": ["web1", "web2"],
        "strayflow.fields.program": ["sshd", "cron"],
        "strayflow.fields.pid": ["71", "72"],
        "strayflow.fields.message": ["Invalid user zoë", "job done"],
        "strayflow.fields.structured_data": [None, '[a b="c\\]"]'],
    },
    "journald": {
        "strayflow.fields.hostname": ["web1", "web1"],
        "strayflow.fields.program": ["sshd", "sshd"],
        "strayflow.fields.message": ["Invalid user zoë", "as bytes"],
    },
    "csv": {
        "event.action": ["connection", "connection"],
        "process.executable": ["/usr/bin/curl", "/usr/bin/ssh"],
        "destination.port": [443, 22],
        "strayflow.fields.note": ['zoë, "quoted"', None],
    },
}
SHAPES = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n \n\n")).encode(),
    "banner": lambda text: ("Exported by ops, do not edit\n=====\n" + text).encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "no last newline": lambda text: text.rstrip("\n").encode(),
}


@pytest.fixture
def replay(strayflow):
    """replay(*arguments) writes every event. One small rule loads faster than the shipped ones."""
    path = strayflow.write("r.yml", rule("none", "proxy", "cs-method: NONE"))
    options = "replay", "-f", "ecs", "-r", path, "--events"
    return lambda *args, **keywords: strayflow.run(*options, *args, **keywords)


def times(result):
    return [time[:19] for time in result.documents.values("@timestamp")]


def without_place(documents):
    for document in documents:
        del document["strayflow"]["record"], document["event"]["id"], document["log"]["file"]
    return documents


@pytest.mark.parametrize("name", SAMPLES)
def test_fields(replay, name):
    result = replay("--year", 2026, "-", stdin=SAMPLES[name])
    assert times(result) == ["2026-03-10T12:00:00", "2026-03-10T12:00:01"]
    assert {path: result.documents.values(path) for path in FIELDS[name]} == FIELDS[name]
    assert "skipped" not in result.stderr


@pytest.mark.parametrize("name", SAMPLES)
def test_each_shape_gives_the_clean_file_s_events(strayflow, replay, name):
    clean = without_place(replay("--year", 2026, "-", stdin=SAMPLES[name]).documents)
    paths = [strayflow.write(shape, make(SAMPLES[name])) for shape, make in SHAPES.items()]
    found = replay("--year", 2026, *paths).documents
    by_shape = {path.name: found.where("log.file.path", str(path)) for path in paths}
    assert len(clean) == 2
    for shape, documents in by_shape.items():
        assert without_place(documents) == clean, shape


@pytest.mark.parametrize("name", SAMPLES)
def test_unreadable_lines_are_counted_and_the_first_shown(replay, scratch, name):
    sample = SAMPLES[name]
    result = replay("--stats", "stats", "-", stdin=sample + "garbage\n" * 7 + sample)
    first = sample.count("\n") + 1
    shown = [line for line in result.stderr.splitlines() if "the record is skipped" in line]
    assert [int(line.split(": the record")[0].rpartition(":")[2]) for line in shown] == [
        *range(first, first + 5)
    ]
    assert json.loads((scratch / "stats").read_text())["records_unreadable"] == 7
    assert len(result.documents.where("log.file.path", "-")) == 4


def test_a_line_beyond_the_limit_spoils_no_other(replay):
    result = replay("-", stdin=SAMPLES["squid"] + "x" * (2**20 + 1) + "\n" + SAMPLES["squid"])
    assert ":3: the record is skipped: the line is longer than 1 MiB" in result.stderr
    assert result.documents.where("log.file.path", "-").values("strayflow.record") == [1, 2, 4, 5]


def test_an_unknown_format_lists_the_known_ones(replay):
    stderr = replay("-", stdin="just some words\n", code=1).stderr
    assert all(name.split()[0] in stderr for name in SAMPLES)


@pytest.mark.parametrize("query", ['"x', "[x]", "[x", 'a"b'])
def test_a_client_cannot_hide_a_w3c_line_with_its_query(replay, query):
    log = lines("#Fields: cs-uri-stem cs-uri-query sc-status", f"/a {query} 200")
    found = replay("-", stdin=log).documents
    assert found.values("url.query", "http.response.status_code") == [(query, 200)]


@pytest.mark.parametrize("state", ["S0", "SH", "RSTOS0"])
def test_zeek_s_states_without_an_answer(replay, state):
    log = zeek("conn", "conn_state", "string", f"192.0.2.7 22 {state}")
    assert replay("-", stdin=log).documents.values("strayflow.connection.state") == ["unanswered"]


def test_a_flow_log_s_header_names_its_columns(replay):
    log = lines("dstport dstaddr srcaddr srcport start", f"22 192.0.2.7 10.0.0.5 40000 {NOON}")
    found = replay("-", stdin=log).documents
    assert found.values("source.ip", "destination.port") == [("10.0.0.5", 22)]


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("host;note\nweb1;a,b\n", "a,b"),
        ("host\tnote\nweb1\ta b\n", "a b"),
        ("sep=|\nhost|note\nweb1|a\n", "a"),
        ("Report,,\nhost,note,\nweb1,a,\n,,\n", "a"),
        (",host,note\n0,web1,a\n", "a"),
        ("host,note,5xx\nweb1,a,1\n", "a"),
        ('host,note\nweb1,"a\nb"\n', "a\nb"),
    ],
)
def test_csv_as_spreadsheets_write_it(replay, text, note):
    found = replay("-", stdin=text).documents
    assert found.values("strayflow.fields.host", "strayflow.fields.note") == [("web1", note)]


@pytest.mark.parametrize(
    "header", ["DestinationIp,dst_port", "Destination IP,DESTINATIONPORT", "destination_ip,DstPort"]
)
def test_csv_columns_are_known_in_other_spellings(replay, header):
    found = replay("-", stdin=lines(header, "192.0.2.7,443.0")).documents
    assert found.values("destination.ip", "destination.port") == [("192.0.2.7", 443)]


def test_a_small_number_is_no_time(replay, scratch):
    result = replay("--stats", "stats", "-", stdin="time,host\n12.5,web1\n")
    assert "'12.5' is no time" in result.stderr
    assert json.loads((scratch / "stats").read_text())["records_without_time"] == 1


def test_spaces_at_the_end_of_zeek_s_lines_are_no_data(replay):
    found = replay("-", stdin=SAMPLES["zeek dns"].replace("\n", " \n")).documents
    assert found.values("dns.resolved_ip") == [["192.0.2.7"], None]


@pytest.mark.parametrize(
    ("zone", "winter", "summer"),
    [("UTC", "12:00", "12:00"), ("-05:30", "17:30", "17:30"), ("Europe/Berlin", "11:00", "10:00")],
)
def test_timezone_applies_to_times_that_name_none(replay, zone, winter, summer):
    stamps = "Jan 10 12:00:00", "Jul 10 12:00:00", "2025-08-10T12:00:00Z"
    log = lines(*(f"{stamp} web1 app: hello" for stamp in stamps))
    assert times(replay(f"--timezone={zone}", "--year", 2025, "-", stdin=log)) == [
        f"2025-01-10T{winter}:00",
        f"2025-07-10T{summer}:00",
        "2025-08-10T12:00:00",
    ]


@pytest.mark.parametrize("option", ["--timezone=Mars/Base", "--timezone=Europe", "--year=26"])
def test_a_bad_zone_or_year_is_wrong_usage(replay, option):
    assert f"'{option.partition('=')[2]}' is no" in replay(option, "-", code=2).stderr


def test_a_missing_year_follows_from_the_file_s_date(strayflow, replay):
    path = strayflow.write("log", lines("Dec 31 23:59:59 h app: a", "Jan  1 00:00:00 h app: b"))
    os.utime(path, (NOON, NOON))
    result = replay(path)
    assert times(result) == ["2025-12-31T23:59:59", "2026-01-01T00:00:00"]
    assert result.stderr.count("its times have no year") == 1


def test_a_folder_s_files_are_merged_by_time(strayflow, replay):
    strayflow.write("logs/squid.log", SAMPLES["squid"])
    strayflow.write("logs/just-rotated.log", "")
    strayflow.write("logs/old/web.gz", gzip.compress(SAMPLES["combined"].encode()))
    result = replay("logs")
    assert times(result) == ["2026-03-10T12:00:00"] * 2 + ["2026-03-10T12:00:01"] * 2
    assert set(result.documents.values("log.file.path")) == {"logs/squid.log", "logs/old/web.gz"}


def test_an_empty_folder_is_an_error(replay, scratch):
    (scratch / "logs").mkdir()
    assert "logs: the folder holds no file" in replay("logs", code=1).stderr


@pytest.mark.parametrize(
    ("log", "notice"),
    [
        (SAMPLES["squid"].replace("?q=1", "?"), "set 'strip_query_terms off'"),
        (SAMPLES["squid"], "names no process"),
        (SAMPLES["zeek conn"], "names no process"),
        (SAMPLES["suricata"], "names no process"),
        (SAMPLES["aws-vpc-flow"], "no traffic to the metadata service"),
    ],
    ids=["stripped", "squid", "zeek", "suricata", "flow log"],
)
def test_a_blind_spot_is_said_once(replay, log, notice):
    assert replay("-", stdin=log * 2).stderr.count(notice) == 1


def test_whole_queries_get_no_notice(replay):
    assert "strip_query_terms" not in replay("-", stdin=SAMPLES["squid"]).stderr


@pytest.mark.parametrize(
    ("name", "source", "test"),
    [
        ("combined", "category: webserver", "cs-method: POST"),
        ("squid", "category: proxy", "cs-method: CONNECT"),
        ("zeek dns", "product: zeek, service: dns", "qtype_name: TXT"),
        ("syslog", "product: linux, service: sshd", "message|contains: o"),
    ],
)
def test_rules_are_routed_by_format(strayflow, name, source, test):
    path = strayflow.write("r.yml", rule("hit", "X", test).replace("category: X", source))
    assert strayflow.replay("-r", path, "-", stdin=SAMPLES[name]).values("rule.name") == ["hit"]


@pytest.mark.parametrize("jobs", [1, 3])
def test_a_given_year_rolls_over_within_a_file(strayflow, replay, jobs):
    days = {
        "Dec 30": "2023-12-30",
        "Jan  1": "2024-01-01",
        "Dec 31": "2023-12-31",  # a straggler
        "Jan  2": "2024-01-02",
        "Feb 29": "2024-02-29",
        "Nov  5": "2024-11-05",
        "Jun  1": "2024-06-01",
        "Dec  1": "2024-12-01",
        "Jan  3": "2025-01-03",
    }
    log = lines(*(f"{day} 12:00:00 h app: {n}" for day in days for n in range(200)))
    result = replay("--year", 2023, "--jobs", jobs, strayflow.write("syslog", log))
    assert times(result) == [f"{date}T12:00:00" for date in days.values() for _ in range(200)]


@pytest.mark.parametrize("first", ["", "Mar 10 12:00:00 h app: a\n"])
def test_a_coloured_syslog_line_keeps_its_time(replay, first):
    coloured = "\x1b[0;1;31mMar 10 12:00:01\x1b[0m h \x1b[1m\x1b[Kapp:\x1b[m b\x1b[\n\x1b[0m\n"
    result = replay("--year", 2026, "-", stdin=first + coloured)
    assert times(result)[bool(first) :] == ["2026-03-10T12:00:01"]
    assert "u001b" not in result.stdout
    assert "skipped" not in result.stderr
