"""The access logs of proxies and web servers, and formats given as the producer's own string."""

import json

import pytest

from support.log_samples import NOON, lines
from support.samples import rule

DATE = "10/Mar/2026:12:00:00 +0000"
GET = f'[{DATE}] "GET /a?q=1 HTTP/1.1" 200 5'
COMBINED = f'10.0.0.5 - - {GET} "-" "Bot 1"'
ENVOY = '[2026-03-10T12:00:00.000Z] "{}" {} 0 5 4 - "10.0.0.5, 10.0.0.2" "{}" "id" "{}" "{}"'
HAPROXY = "10.0.0.5:40000 [10/Mar/2026:12:00:00.250] web app/s1 "
ISTIO = '200 - via_upstream - "-"'
REQUEST = {"source.ip": "10.0.0.5", "url.original": "/a?q=1", "http.response.status_code": 200}
BOT = REQUEST | {"user_agent.original": "Bot 1"}
LEAVES, ARRIVES = {"network.direction": None}, {"network.direction": "ingress"}


def envoy(request="GET /a?q=1 HTTP/1.1", status="200 -", agent="Bot 1", host="a.example", to="-"):
    return ENVOY.format(request, status, agent, host, to)


def nginx(**time):
    return {"remote_addr": "10.0.0.5", "request": "GET /a?q=1 HTTP/1.1", "status": 200, **time}


KNOWN = {
    "forwarded list first": (
        f'unknown, 10.0.0.5, 10.0.0.2 - - {GET} "-" "Bot 1"',
        BOT | ARRIVES | {"url.domain": None},
    ),
    "host and list": (f"a.example 10.0.0.5,::1 - - {GET}", REQUEST | {"url.domain": "a.example"}),
    "user with spaces": (f"10.0.0.5 - a b [c {GET}", REQUEST | {"url.domain": None}),
    "junk in front": (f"a b c d, - - {GET}", {"url.original": "/a?q=1", "source.ip": None}),
    "forwarded list last": (
        f'{COMBINED} "192.0.2.1, 192.0.2.2" 0.012 0.011',
        BOT
        | {
            "strayflow.fields.forwarded_for": "192.0.2.1, 192.0.2.2",
            "strayflow.fields.request_time": "0.012",
        },
    ),
    "pairs": (
        f'{COMBINED} rt=0.012 host="a.example"',
        BOT | {"url.domain": "a.example", "strayflow.fields.forwarded_for": None},
    ),
    "ingress-nginx": (
        f"{COMBINED} 80 0.003 [shop-80] [] 10.1.0.1:80, 10.1.0.2:81 0, 5 0.001, 0.002 502, 200 f0",
        BOT | {"destination.ip": "10.1.0.2", "destination.port": 81},
    ),
    "squid common": (
        f'10.0.0.5 - - [{DATE}] "CONNECT a.example:443 HTTP/1.1" 200 5 TCP_TUNNEL:HIER_DIRECT',
        LEAVES | {"url.domain": "a.example", "http.request.referrer": None},
    ),
    "absolute": (COMBINED.replace("/a?", "http://a.example/a?"), LEAVES),
    "no request": (
        f'10.0.0.5 - - [{DATE}] "Mozilla/5.0 (X11)" 400 0',
        {"event.action": "log", "http.request.method": None},
    ),
    "envoy": (envoy(to="192.0.2.7:80"), BOT | LEAVES | {"destination.ip": "192.0.2.7"}),
    "envoy, forged values": (
        envoy(agent='x" "id" "good.example" "192.0.2.9:80'),
        {"url.domain": "a.example", "destination.ip": None},
    ),
    "envoy, additions": (
        envoy(to="192.0.2.7:80") + ' "-" "tenant" 7',
        BOT | {"url.domain": "a.example", "destination.ip": "192.0.2.7"},
    ),
    "envoy, quote in the path": (envoy('GET /a" HTTP/1.1'), {"url.original": '/a"'}),
    "envoy, connect": (
        envoy("CONNECT - HTTP/1.1", host="a.example:443"),
        {"url.original": "a.example:443", "url.domain": "a.example"},
    ),
    "istio, inbound": (
        envoy(status=ISTIO, to="10.1.0.1:80")
        + " inbound|80|| 127.0.0.6:4 10.1.0.1:80 10.0.0.9:40000 - default",
        ARRIVES | {"source.ip": "10.0.0.9", "source.port": 40000},
    ),
    "istio, tcp": (
        envoy("- - -", '0 - - - "-"', "-", "-", "192.0.2.7:443")
        + " PassthroughCluster 10.0.0.9:5 192.0.2.7:443 10.0.0.9:40000 a.example -",
        LEAVES | {"event.action": "connection", "destination.port": 443},
    ),
    "istio, json": (
        {
            "start_time": "2026-03-10T12:00:00.000Z",
            "method": "GET",
            "path": "/a?q=1",
            "response_code": 200,
            "authority": "a.example",
            "user_agent": "Bot 1",
            "upstream_host": None,
            "downstream_remote_address": "10.0.0.5:40000",
        },
        BOT | LEAVES | {"url.domain": "a.example"},
    ),
    "haproxy": (
        HAPROXY + '0/0/-1/-1/+3 200 +5 - - ---- 1/1/0/0/0 0/0 {a|b c} "GET /a#22 HTTP/1.1" 0/0 -/-',
        ARRIVES | {"url.original": '/a"', "source.port": 40000, "http.response.body.bytes": 5},
    ),
    "haproxy, cut and IPv6": (
        HAPROXY.replace("10.0.0.5", "2001:db8::7")
        + '0/0/0/1/1 200 5 - - ---- 1/1/0/0/0 0/0 "GET /a',
        {"url.original": "/a", "source.ip": "2001:db8::7", "source.port": 40000},
    ),
    "haproxy, tcp": (HAPROXY + "0/0/7 5 -- 1/1/0/0/0 0/0", {"event.action": "connection"}),
    "nginx, time_local": (nginx(time_local=DATE), REQUEST | ARRIVES),
    "nginx, time_iso8601": (nginx(time_iso8601="2026-03-10T13:00:00+01:00"), REQUEST),
    "nginx, msec": (nginx(msec=f"{NOON}.250"), REQUEST),
    "nginx, pieces": (
        nginx(time=DATE, request="", request_method="GET", uri="/a", args="q=1", host="a.example"),
        REQUEST | {"url.domain": "a.example"},
    ),
}
NGINX = '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent'
APACHE = r"%h %l %u %t \"%r\" %>s %b \"%{Referer}i\" \"%{User-Agent}i\""
SQUID = "%ts.%03tu %6tr %>a %Ss/%03>Hs %rm %ru %Sh/%<a"
SQUID_LINE = f"{NOON}.250     12 10.0.0.5 TCP_MISS/200 GET /a?q=1 HIER_DIRECT/192.0.2.7"
GIVEN = [
    (NGINX, f"10.0.0.5 - a b {GET}", REQUEST),
    (
        f"log_format main escape=default '{NGINX} '\n  '\"$http_referer\" \"$http_user_agent\"';",
        COMBINED,
        BOT,
    ),
    ('"$request" "$msec"', f'"GET /a?q=1 HTTP/1.1" "{NOON}.250"', {"url.original": "/a?q=1"}),
    (
        "$time_local $remote_addr:$remote_port $scheme://$host$uri$is_args$args ${status}",
        f"{DATE} 2001:db8::7:40000 https://a.example/a?q=1 200",
        {"source.ip": "2001:db8::7", "url.original": "/a?q=1", "url.domain": "a.example"},
    ),
    (
        "$msec|$http_user_agent|$status|$request_uri",
        f"{NOON}|a|b|200|/a",
        {"user_agent.original": "a|b", "url.original": "/a"},
    ),
    (
        """'{"t":"$msec","ua":"$http_user_agent","u":"$request_uri"}'""",
        f'{{"t":"{NOON}","ua":"a\\x22b","u":"/a"}}',
        {"user_agent.original": 'a"b', "url.original": "/a"},
    ),
    (f'LogFormat "{APACHE}" combined', COMBINED, BOT | ARRIVES),
    (f'"{APACHE}"', COMBINED, BOT),
    (APACHE.replace("\\", ""), COMBINED, BOT),
    (
        r"%{%d/%m/%Y %T}t.%{msec_frac}t %{%z}t\t%a %m %U%q %s 100%%",
        "10/03/2026 13:00:00.250 +0100\t10.0.0.5 GET /a?q=1 200 100%",
        REQUEST,
    ),
    (f"logformat mine {SQUID}", SQUID_LINE, REQUEST | LEAVES | {"destination.ip": "192.0.2.7"}),
    (SQUID, SQUID_LINE, REQUEST | {"strayflow.fields.elapsed": "12"}),
]


@pytest.fixture
def replay(strayflow):
    path = strayflow.write("r.yml", rule("none", "proxy", "cs-method: NONE"))
    options = "replay", "-f", "ecs", "-r", path, "--events"
    return lambda *args, **keywords: strayflow.run(*options, *args, **keywords)


def check(documents, fields):
    assert [time[:19] for time in documents.values("@timestamp")] == ["2026-03-10T12:00:00"]
    assert {path: documents.values(path)[0] for path in fields} == fields


@pytest.mark.parametrize("name", KNOWN)
def test_a_known_layout(replay, name):
    record, fields = KNOWN[name]
    before = [COMBINED] if name == "junk in front" else []
    found = replay("-", stdin=lines(*before, record)).documents
    check(found.where("strayflow.record", len(before) + 1), fields)


@pytest.mark.parametrize(("layout", "line", "fields"), GIVEN, ids=range(len(GIVEN)))
def test_a_given_layout(replay, layout, line, fields):
    check(replay("--log-format", layout, "-", stdin=lines(line)).documents, fields)


@pytest.mark.parametrize(
    ("options", "good", "other"),
    [
        ((), COMBINED, f'[{DATE}] - 200 GET "/b" [Client 10.0.0.5] [To 10.0.0.7] "Bot (X11)" "-"'),
        ((), COMBINED, f'10.0.0.5 - - [{DATE}] "GET /a HTTP/1.1" "Bot 1" 0.2'),
        ((), envoy(), '[2026-03-10T12:00:00.000Z] "GET / HTTP/1.1" 200 - 0 5 4 - "Bot" "a" "-"'),
        ((), HAPROXY + "0/0/7 5 -- 1/1/0/0/0 0/0", HAPROXY + '0/0/0/1/1 "GET / HTTP/1.1"'),
        (("--log-format", NGINX), f"10.0.0.5 - - {GET}", COMBINED),
        (("--log-format", "$msec $args $uri $http_a $status"), f"{NOON} a /b c 200", "1 " * 200000),
    ],
    ids=["proxy manager", "no status", "envoy", "haproxy", "longer", "many ways to split"],
)
def test_a_line_that_only_looks_alike_is_counted(replay, scratch, options, good, other):
    found = replay(*options, "--stats", "stats", "-", stdin=lines(good, other + "x")).documents
    assert found.where("log.file.path", "-").values("strayflow.record") == [1]
    assert json.loads((scratch / "stats").read_text())["records_unreadable"] == 1


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ("%h %Z", "character 4, at '%Z': Apache has no such code"),
        ("%h %{Referer", "character 4, at '%{Referer': the brace is not closed"),
        ("%>a %ru %zz", "character 9, at '%zz': Squid has no such code"),
        ("$status ${uri", "character 9, at '${uri': the brace is not closed"),
        ("log_format a '$uri", "character 14, at ''$uri': the quote is not closed"),
        ("$status$pipe", "character 8, at '$pipe': nothing stands between"),
        ("log_format a 'text';", "has no $variable"),
        ("$a " * 129, "at most 128 values"),
        ("$a" + " " * 8191, "at most 8,192 characters"),
    ],
    ids=range(9),
)
def test_a_bad_format_string_names_the_place(replay, layout, message):
    assert message in replay("--log-format", layout, "-", stdin=lines(COMBINED), code=2).stderr
