"""Two records in each log format, the second a second after the first."""

import json

NOON = 1773144000  # 2026-03-10T12:00:00Z


def lines(*rows):
    return "".join((row if isinstance(row, str) else json.dumps(row)) + "\n" for row in rows)


def zeek(path, names, types, *rows):
    """A tab-separated log. The arguments have spaces for tabs."""
    rows = [
        f"#path {path}",
        f"#fields ts uid id.orig_h id.orig_p id.resp_h id.resp_p {names}",
        f"#types time string addr port addr port {types}",
        *(f"{NOON + n}.000000 C{n} 10.0.0.5 40000 {row}" for n, row in enumerate(rows)),
        "#close 2026-03-10-13-00-00",
    ]
    return lines("#separator \\x09", *(row.replace(" ", "\t") for row in rows))


def eve(second, kind, **more):
    return {
        "timestamp": f"2026-03-10T13:00:0{second}.000000+0100",
        "event_type": kind,
        "src_ip": "10.0.0.5",
        "src_port": 40000,
        "dest_ip": "192.0.2.7",
        "dest_port": 80,
        "proto": "TCP",
        **more,
    }


def waf(second, uri, args):
    headers = [{"name": "Host", "value": "shop.example"}, {"name": "User-Agent", "value": "curl/8"}]
    request = {"clientIp": "192.0.2.7", "uri": uri, "args": args, "httpMethod": "GET"}
    return {
        "timestamp": (NOON + second) * 1000,
        "webaclId": "acl",
        "action": "BLOCK",
        "httpRequest": request | {"headers": headers},
    }


def journal(second, message):
    return {
        "__REALTIME_TIMESTAMP": f"{NOON + second}000000",
        "_HOSTNAME": "web1",
        "SYSLOG_IDENTIFIER": "sshd",
        "_PID": "71",
        "MESSAGE": message,
    }


EVE_HTTP = {"hostname": "shop.example", "url": "/a?q=1", "http_method": "GET", "status": 200}
SAMPLES = {
    "squid": lines(
        f"{NOON}.000     12 10.0.0.5 TCP_MISS/200 512 GET http://shop.example/a?q=1 - "
        "HIER_DIRECT/192.0.2.7 text/html",
        f"{NOON + 1}.000      0 10.0.0.5 TCP_DENIED/403 99 CONNECT bank.example:443 ann "
        "HIER_NONE/- -",
    ),
    "combined": lines(
        '192.0.2.7 - ann [10/Mar/2026:13:00:00 +0100] "GET /a?q=\\x22 HTTP/1.1" 200 512 '
        '"http://from.example/" "Bot \\"zoë\\" 1"',
        'shop.example:80 2001:db8::7 - - [10/Mar/2026:12:00:01 +0000] "POST /b HTTP/1.0" 404 -',
    ),
    "envoy": lines(
        '[2026-03-10T12:00:00.000Z] "GET /a?q=1 HTTP/1.1" 200 - 0 5 4 3 "10.0.0.5" "Bot 1" "id" '
        '"shop.example" "192.0.2.7:80"',
        '[2026-03-10T12:00:01.000Z] "- - -" 0 UF - - "no route" 0 0 4 - "-" "-" "-" "-" '
        '"192.0.2.8:443" PassthroughCluster - 192.0.2.8:443 10.0.0.6:40000 - -',
    ),
    "haproxy": lines(
        "10.0.0.5:40000 [10/Mar/2026:12:00:00.100] web app/s1 0/0/0/1/1 200 5 - - ---- 1/1/0/0/0 "
        '0/0 {shop.example} "GET /a?q=#22 HTTP/1.1"',
        "10.0.0.5:40001 [10/Mar/2026:12:00:01.100] db db/s1 0/0/7 5 -- 1/1/0/0/0 0/0",
    ),
    "nginx": lines(
        {"msec": NOON, "remote_addr": "192.0.2.7", "request": "GET /a?q=1 HTTP/1.1"},
        {"time_local": "10/Mar/2026:12:00:01 +0000", "request_uri": "/b", "host": "shop.example"},
    ),
    "w3c": lines(
        "#Date: 2026-03-10 00:00:00",
        "#Fields: time s-ip s-port c-ip cs-method cs-uri-stem cs-uri-query cs(User-Agent)",
        "12:00:00 10.0.0.5 80 192.0.2.7 GET /a q=1 Bot+1",
        "#Fields: date time c-ip cs-method cs-uri sc-status cs(User-Agent)",
        '2026-03-10 12:00:01 10.0.0.5 POST http://shop.example/b 404 "Bot c++"',
    ),
    "aws-alb": lines(
        "https 2026-03-10T12:00:00.000000Z app/lb/1 192.0.2.7:40000 10.0.0.5:8080 0.001 0.002 "
        '0.000 200 200 34 512 "GET https://shop.example:443/a?q=1 HTTP/1.1" "Bot 1" - -',
        "http 2026-03-10T12:00:01.000000Z app/lb/1 [2001:db8::7]:40001 - -1 -1 -1 503 - 34 99 "
        '"POST http://shop.example:80/b HTTP/1.1" "-"',
    ),
    "aws-waf": lines(waf(0, "/a", "q=1"), waf(1, "/b", "")),
    "aws-vpc-flow": lines(
        f"2 123456789012 eni-1 10.0.0.5 192.0.2.7 40000 22 6 1 60 {NOON} {NOON + 9} REJECT OK",
        f"2 123456789012 eni-1 192.0.2.7 10.0.0.5 53 40000 17 1 60 {NOON + 1} {NOON + 9} ACCEPT OK",
    ),
    "zeek conn": zeek(
        "conn",
        "proto service conn_state local_orig local_resp",
        "enum string string bool bool",
        "192.0.2.7 443 tcp ssl SF T F",
        "10.0.0.6 22 tcp - REJ F T",
    ),
    "zeek http": zeek(
        "http",
        "method host uri user_agent status_code",
        "string string string string count",
        "192.0.2.7 8080 GET shop.example:8080 /a?q=1 Bot\\x201 200",
        "192.0.2.7 80 POST shop.example /b - -",
    ),
    "zeek dns": zeek(
        "dns",
        "proto query qtype_name rcode_name answers",
        "enum string string string vector[string]",
        "10.0.0.2 53 udp shop.example A NOERROR cdn.example,192.0.2.7",
        "10.0.0.2 53 udp lost.example TXT - -",
    ),
    "zeek json": lines(
        {"ts": NOON, "id.orig_h": "10.0.0.5", "id.resp_h": "192.0.2.7", "conn_state": "S0"},
        {"ts": NOON + 1, "id.orig_h": "10.0.0.5", "resumed": False, "server_name": "shop.example"},
    ),
    "suricata": lines(eve(0, "http", http=EVE_HTTP), eve(1, "fileinfo", http=EVE_HTTP)),
    "suricata dns": lines(
        eve(0, "dns", dns={"type": "query", "rrname": "a.example"}),
        eve(
            1,
            "dns",
            dns={
                "type": "response",
                "queries": [{"rrname": "b.example"}],
                "answers": [{"rdata": "192.0.2.8"}],
            },
        ),
    ),
    "syslog": lines(
        "Mar 10 12:00:00 web1 sshd[71]: Invalid user zoë",
        '<38>1 2026-03-10T13:00:01+01:00 web2 cron 72 ID1 [a b="c\\]"] job done',
    ),
    "journald": lines(journal(0, "Invalid user zoë"), journal(1, list(b"as bytes"))),
    "csv": lines(
        "timestamp,Image,DestinationIp,DestinationPort,note",
        '2026-03-10 12:00:00,/usr/bin/curl,192.0.2.7,443,"zoë, ""quoted"""',
        "2026-03-10 12:00:01,/usr/bin/ssh,10.0.0.6,22,",
    ),
}
