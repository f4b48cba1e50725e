"""Cleartext HTTP/2."""

import hpack
import pytest

from support.http2 import (
    CONTINUATION,
    DATA,
    END_HEADERS,
    END_STREAM,
    HEADERS,
    INSIDE,
    OUTSIDE,
    PADDED,
    PREFACE,
    PRIORITY,
    PROMISE,
    RESET,
    SETTINGS,
    Peers,
    frame,
)
from support.samples import AGENT, SECRET, rule
from support.traffic import Capture


@pytest.fixture
def replay(strayflow, scratch):
    return lambda capture, *options: strayflow.replay_with_stats(
        "--events", *options, capture.save(scratch / "c.pcapng")
    )


@pytest.mark.parametrize("size", [1, 7, 1400])
def test_streams_pair_with_their_answers_however_frames_are_cut(strayflow, replay, size):
    capture, peers = Capture(), Peers()
    first = peers.block("/one", cookie="a" * 40)
    sent = PREFACE + frame(SETTINGS)
    sent += frame(HEADERS, PADDED | PRIORITY, 1, b"\2" + bytes(5) + first[:9] + bytes(2))
    sent += frame(CONTINUATION, 0, 1) + frame(CONTINUATION, END_HEADERS, 1, first[9:])
    sent += peers.request(3, "/two") + peers.request(5, "/three") + frame(RESET, 0, 5, bytes(4))
    sent += frame(HEADERS, END_HEADERS | END_STREAM, 1, peers.client.encode({"trailer": "x"}))
    promise = frame(PROMISE, END_HEADERS, 3, bytes(4) + peers.server.encode({":path": "/pushed"}))
    connection = capture.connect(OUTSIDE)
    connection.send(sent, size)
    connection.reply(promise + peers.answer(3, "404", b"no") + peers.answer(1, "200", b"yes"), size)
    rules = strayflow.write("r.yml", rule("answered", "proxy", "sc-status|gte: 200"))
    found, stats = replay(capture, "-r", rules)
    assert found.events("http").values("url.full", "http.version") == [
        (f"http://h.example/{path}", "2") for path in ("one", "two", "three")
    ]
    fields = "url.path", "http.response.status_code", "http.response.body.bytes"
    assert found.alerts().values(*fields) == [("/two", 404, 2), ("/one", 200, 3)]
    assert stats["http2_lost"] == stats["http_malformed"] == 0


def test_a_leak_is_proved_across_an_upgrade_and_prior_knowledge(replay):
    capture, peers = Capture(), Peers()
    source = capture.connect(INSIDE, AGENT)
    source.send(b"GET / HTTP/1.1\r\nHost: h\r\nUpgrade: h2c\r\n\r\n")
    source.reply(b"HTTP/1.1 101 OK\r\nUpgrade: h2c\r\n\r\n" + peers.answer(1, "299"))
    source.send(PREFACE + peers.request(3, "/kv"))
    source.reply(peers.answer(3, "299", SECRET))
    post = Peers().request(1, "/log", flags=0, method="POST") + frame(DATA, END_STREAM, 1, SECRET)
    capture.connect(OUTSIDE, AGENT).send(PREFACE + post)
    (leak,) = replay(capture)[0].alerts("strayflow.leak").values("strayflow.leak")
    assert (leak["source"], leak["bytes"]) == ("http://h.example/kv", len(SECRET))


def test_a_connection_cut_at_any_length_gives_what_is_whole(replay):
    whole, capture = PREFACE + Peers().request(1, "/x"), Capture()
    for length in range(1, len(whole) + 1):
        capture.connect(OUTSIDE).send(whole[:length])
    assert replay(capture)[0].events("http").values("url.path") == ["/x"]


def test_limits_and_faults_are_counted_and_hide_no_request(replay):
    capture, peers = Capture(), Peers()
    bomb = peers.block("/bomb", big="x" * 3000) + b"\xbe" * 10_000  # the same header, by its index
    many = b"".join(peers.request(3 + 2 * n, f"/{n}") for n in range(300))
    capture.connect(OUTSIDE).send(PREFACE + frame(HEADERS, END_HEADERS, 1, bomb) + many)
    broken = capture.connect(OUTSIDE)
    broken.send(PREFACE + frame(HEADERS, END_HEADERS, 1, b"\xff\xff\x7f"))
    broken.send(b"GET /after HTTP/1.1\r\n\r\n")
    found, stats = replay(capture)
    paths = ["/bomb", *(f"/{n}" for n in range(300)), "/after"]
    assert found.events("http").values("url.path") == paths
    counters = "http_heads_overlong", "http_pipeline_overflows", "http2_lost"
    assert [stats[name] for name in counters] == [1, 301 - 256, 1]


@pytest.mark.parametrize("fault", [b"", frame(CONTINUATION)])
def test_an_early_answer_or_a_fault_of_the_server_hides_no_upload(replay, fault):
    capture, peers = Capture(), Peers()
    source = capture.connect(INSIDE, AGENT)
    source.send(PREFACE + Peers().request(1, "/kv"))
    source.reply(Peers().answer(1, "200", SECRET))
    sink = capture.connect(OUTSIDE, AGENT)
    sink.send(PREFACE + peers.request(1, "/log", flags=0, method="POST"))
    sink.reply(fault + peers.answer(1, "200"))
    sink.send(frame(DATA, END_STREAM, 1, SECRET))
    assert replay(capture)[0].alerts("strayflow.leak").values("strayflow.leak.bytes") == [
        len(SECRET)
    ]


@pytest.mark.parametrize(("length", "cut"), [(1000, 0), (4000, 66), (60_000, 98)])
@pytest.mark.slow
def test_repeats_by_index_cost_in_proportion_to_their_bytes(replay, length, cut):
    capture, encoder, path = Capture(), hpack.Encoder(), "/".ljust(length, "x")
    encoder.header_table_size = 1 << 17
    blocks = [
        encoder.encode({":method": "GET", ":path": p}) for p in [path] * 100 + [path + "?new"]
    ]
    sent = [frame(HEADERS, END_HEADERS, 1 + 2 * n, block) for n, block in enumerate(blocks)]
    capture.connect(OUTSIDE).send(PREFACE + b"".join(sent))
    found, stats = replay(capture)
    assert len(found.events("http")) == 101
    assert found.events("http").values("url.query")[-1] == "new"
    assert stats["http_heads_overlong"] == cut


def test_a_repeated_path_gives_the_rules_a_bounded_amount_of_text(replay):
    capture, peers = Capture(), Peers()
    sent = b"".join(peers.request(1 + 2 * n, "/".ljust(3500, "x")) for n in range(1500))
    capture.connect(OUTSIDE).send(PREFACE + sent, 1400)
    found, stats = replay(capture, "--no-redact")
    paths = found.events("http").values("url.path")
    assert len(paths) == 1500
    assert sum(map(len, paths)) <= 16 * len(sent) + (128 << 10)
    assert stats["http_heads_overlong"] == sum(len(path) < 3500 for path in paths)


@pytest.mark.parametrize(("body", "cut"), [(b"\0\0\0\0\2hi", False), (None, True)])
def test_a_large_token_on_every_call_never_costs_the_path(replay, body, cut):
    capture, peers, sent = Capture(), Peers(), PREFACE
    path = "/pkg.Service/".ljust(150, "m")
    for stream in range(1, 600, 2):
        sent += peers.request(stream, path, flags=0, authorization="t" * 3500)
        sent += frame(DATA, END_STREAM, stream, body) if body else b""
    capture.connect(OUTSIDE).send(sent, 1400)
    found, stats = replay(capture)
    assert found.events("http").values("url.path") == [path] * 300
    assert bool(stats["http_heads_overlong"]) == cut
