"""`strayflow forward` from a real Redis, to outputs and to mocks of SIEMs."""

import base64
import json
import random
import socket
from fnmatch import fnmatch

import pytest

from support.feed import Reader, alert, numbers, publish, unacknowledged
from support.mock_siem import TOKEN, Elastic, Splunk
from support.product import ROOT, TIMEOUT, json_lines, wait_for
from support.rsyslog import Rsyslog, make_certificate

ENV = {"STRAYFLOW_TOKEN": TOKEN}
both_structures = pytest.mark.parametrize("structure", ["list", "stream"])
both_siems = pytest.mark.parametrize("kind", [Splunk, Elastic])


@pytest.fixture
def redis(start_redis):
    return start_redis()


@pytest.fixture
def drain(strayflow, redis):
    def run(destination, *options, structure="list", env=ENV, **keywords):
        source = redis.url(f"{structure}=alerts")
        arguments = ["--drain", "--stats", "stats.json", "-o", destination, *options, source]
        result = strayflow.run("forward", *arguments, env=env, **keywords)
        assert TOKEN not in result.stderr
        return result

    return run


@pytest.fixture
def start(strayflow, keep, redis):
    return lambda *args: keep(Reader(strayflow, "forward", *args, env=ENV)).wait_until_ready()


def stats(scratch):
    return json.loads((scratch / "stats.json").read_text())


def dead_letters(redis):
    return redis.command("LRANGE", "{alerts}:dead", 0, -1)


@both_structures
def test_a_file_gets_each_entry_once_and_unchanged(redis, drain, scratch, structure):
    entries = [*map(alert, range(1500)), "CEF:0|a|b"]
    publish(redis, structure, entries)
    for _ in range(2):
        drain("out", structure=structure)
    assert (scratch / "out").read_text().splitlines() == entries
    assert unacknowledged(redis, structure) == 0


def test_formats_keep_the_id_and_set_aside_what_they_cannot_convert(redis, drain, scratch, keep):
    publish(redis, "list", [alert(7), "no document"])
    (finding,) = drain("-", "-f", "ocsf").documents
    assert (finding["metadata"]["uid"], finding["device"]["hostname"]) == ("7", "web-1")
    assert dead_letters(redis) == ["no document"]
    receiver = keep(Rsyslog(scratch)).start()
    publish(redis, "list", [alert(1234567)])
    drain(receiver.url("tcp"), "-f", "cef")
    (line,) = wait_for("message", lambda: receiver.lines)
    assert "CEF:0|" in line and "1234567" in line


def test_every_shard_is_forwarded(strayflow, redis):
    for shard in range(3):
        entries = [*map(alert, range(shard * 600, shard * 600 + 600)), ""]
        publish(redis, "stream", entries, key=f"alerts:{{{shard}}}")
    result = strayflow.run("forward", "--drain", "-o", "-", redis.url("stream=alerts&shards=3"))
    assert sorted(numbers(result.documents)) == list(range(1800))
    assert sorted(redis.command("KEYS", "*dead")) == [f"alerts:{{{n}}}:dead" for n in range(3)]


@both_structures
def test_the_documented_rights_suffice(strayflow, redis, structure):
    rights = "~alerts ~{alerts}:* +@read +@list +@stream +eval"
    redis.command("ACL", "SETUSER", "mover", "on", ">pw", *rights.split())
    publish(redis, structure, [alert(1), ""])
    url = redis.url(f"{structure}=alerts").replace("//", "//mover:pw@")
    assert numbers(strayflow.run("forward", "--drain", "-o", "-", url).documents) == [1]
    assert dead_letters(redis) == [""]


def test_it_empties_a_full_redis(redis, drain):
    publish(redis, "list", [*map(alert, range(600)), ""])
    redis.command("CONFIG", "SET", "maxmemory", 1)
    assert numbers(drain("-").documents) == list(range(600))
    assert redis.command("KEYS", "*") == ["{alerts}:dead"]


def test_entries_too_large_for_one_reply(redis, drain, scratch):
    for first in range(0, 400, 50):
        publish(redis, "stream", [alert(first + n, pad="x" * 90_000) for n in range(50)])
    drain("/dev/null", structure="stream")
    assert stats(scratch)["forward_delivered"] == 400


def test_it_takes_over_from_a_dead_consumer_and_counts_what_was_trimmed(redis, start):
    publish(redis, "stream", map(alert, range(10)))
    redis.command("XGROUP", "CREATE", "alerts", "g", 0)
    for name, count in [("forward", 2), ("gone", 4)]:
        redis.command("XREADGROUP", "GROUP", "g", name, "COUNT", count, "STREAMS", "alerts", ">")
    redis.command("XTRIM", "alerts", "MAXLEN", 7)
    forward = start("-o", "-", "--claim-after", "50ms", redis.url("stream=alerts&group=g"))
    forward.wait_for("the end", lambda: unacknowledged(redis, "stream") == 0)
    assert sorted(numbers(forward.stop())) == list(range(3, 10))
    assert (forward.stats["feed_recovered"], forward.stats["feed_trimmed"]) == (3, 3)


def test_it_says_when_a_stream_was_trimmed_past_it(redis, drain, scratch):
    publish(redis, "stream", map(alert, range(3)))
    drain("-", structure="stream")
    for missed in [4, 0, 2]:
        publish(redis, "stream", map(alert, range(missed + 5)))
        redis.command("XTRIM", "alerts", "MAXLEN", 6 if not missed else 5)
        assert len(drain("-", structure="stream").documents) == 5
        assert stats(scratch)["feed_gaps"] == bool(missed)


def test_a_gap_is_counted_however_soon_it_follows_a_read(redis, start):
    forward = start("-o", "-", redis.url("stream=alerts"))
    burst = (
        "for _, e in ipairs(ARGV) do redis.call('XADD', KEYS[1], 'MAXLEN', 5, '*', 'event', e) end"
    )
    for first, end in [(0, 3), (3, 20), (20, 22), (22, 40)]:
        redis.command("EVAL", burst, 1, "alerts", *map(alert, range(first, end)))
        forward.wait_for("the end", lambda: unacknowledged(redis, "stream") == 0)
    assert len(forward.stop()) == 3 + 5 + 2 + 5
    assert forward.stats["feed_gaps"] == 2
    assert forward.stderr.count("raise its maxlen") == 1


def test_a_rotated_file_is_reopened(redis, start, scratch):
    forward = start("-o", "out", redis.url())
    (scratch / "out").rename(scratch / "old")
    forward.reload()
    publish(redis, "list", [alert(1)])
    forward.wait_for("the end", lambda: unacknowledged(redis, "list") == 0)
    assert numbers(json_lines((scratch / "out").read_text())) == [1]


def test_splunk_gets_time_host_and_the_document(redis, drain, keep):
    splunk = keep(Splunk())
    publish(redis, "list", [alert(1), 'a "line"'])
    drain(splunk.url("index=main&sourcetype=a%20b"))
    common = {"source": "strayflow", "sourcetype": "a b", "index": "main"}
    first = {"time": 1767323045.678, "host": "web-1", "event": json.loads(alert(1))}
    assert splunk.envelopes == [common | first, common | {"event": 'a "line"'}]


def test_splunks_acknowledgment_comes_before_ours(redis, start, keep):
    splunk = keep(Splunk())
    splunk.use_ack, splunk.indexing = True, False
    publish(redis, "list", map(alert, range(3)))
    forward = start("-o", splunk.url(), redis.url())
    forward.wait_for("questions", lambda: splunk.requests.count("/services/collector/ack") > 2)
    assert unacknowledged(redis, "list") == 3
    splunk.indexing = True
    forward.wait_for("the end", lambda: unacknowledged(redis, "list") == 0)
    assert numbers(splunk.documents) == [0, 1, 2]


@pytest.mark.parametrize("code", [24, 25])
def test_splunks_warning_that_it_is_nearly_full_accepts_the_batch(redis, drain, keep, code):
    splunk = keep(Splunk())
    splunk.script = [(200, {"text": "HEC is approaching its capacity limit", "code": code})]
    publish(redis, "list", [alert(0)])
    drain(splunk.url())
    assert (len(splunk.requests), unacknowledged(redis, "list")) == (1, 0)


@pytest.mark.parametrize(
    "answer", [{"ackId": 7}, {"ackID": "7"}, {"code": 0, "ackID": 7}, {"code": 25, "ackId": 7}]
)
def test_splunks_acknowledgment_in_each_spelling(redis, drain, keep, answer):
    splunk = keep(Splunk())
    splunk.script = [(200, answer), (200, {"acks": {"7": False}}), (200, {"acks": {"7": True}})]
    publish(redis, "list", [alert(0)])
    drain(splunk.url())
    assert [path.rpartition("/")[2] for path in splunk.requests] == ["event", "ack", "ack"]


def test_the_shipped_template_covers_the_default_index(redis, drain, keep):
    elastic = keep(Elastic())
    publish(redis, "list", [alert(0)])
    drain(elastic.url())
    template = json.loads((ROOT / "deploy/siem/elasticsearch-template.json").read_text())
    assert any(fnmatch(elastic.requests[0], f"/{p}/_bulk") for p in template["index_patterns"])


@both_structures
def test_a_bulk_request_that_partly_fails(redis, drain, keep, scratch, structure):
    elastic = keep(Elastic())
    elastic.stored["0"] = json.loads(alert(0))
    elastic.failures = {"1": [(429, "es_rejected_execution_exception")] * 2, "3": [(503, "x")]}
    publish(redis, structure, [*map(alert, range(5)), "text"])
    drain(elastic.url("pipeline=a/b"), structure=structure)
    assert (list(elastic.stored), elastic.conflicts) == (["0", "2", "4", "3", "1"], 1)
    assert elastic.requests == ["/logs-strayflow-default/_bulk?pipeline=a%2Fb"] * 3
    assert dead_letters(redis) == ["text"]
    assert stats(scratch)["forward_delivered"] == 5
    assert unacknowledged(redis, structure) == 0


@both_siems
def test_refused_and_oversized_documents_are_set_aside(redis, drain, keep, scratch, kind):
    siem = keep(kind())
    siem.max_bytes = 3000
    bad = {0: alert(0, poison=1), 17: alert(17, poison=1), 30: alert(30, pad="x" * 4000)}
    publish(redis, "list", [bad.get(n) or alert(n) for n in range(40)])
    stderr = drain(siem.url()).stderr
    assert numbers(siem.documents) == [n for n in range(40) if n not in bad]
    assert dead_letters(redis) == list(bad.values())
    assert stats(scratch)["forward_dead_letters"] == 3
    assert "the document 30 is refused and kept in {alerts}:dead: HTTP 413" in stderr


def test_a_full_dead_letter_list_loses_nothing(redis, drain):
    redis.command("EVAL", "for i = 1, 100000 do redis.call('RPUSH', '{alerts}:dead', i) end", 0)
    publish(redis, "list", [""])
    assert "{alerts}:dead is full" in drain("-", code=1).stderr
    assert unacknowledged(redis, "list") == 1


@both_siems
def test_a_busy_server_is_given_the_time_it_asks_for(redis, drain, keep, kind):
    siem = keep(kind())
    siem.script = [(503, {"text": "Server is busy", "code": 9}), (429, "", ("Retry-After", "1"))]
    publish(redis, "list", map(alert, range(3)))
    drain(siem.url())
    assert numbers(siem.documents) == [0, 1, 2]
    assert siem.times[2] - siem.times[1] >= 1


def test_what_is_not_a_documents_fault_leaves_it_in_the_feed(redis, drain, keep):
    splunk, elastic = keep(Splunk()), keep(Elastic())
    publish(redis, "list", map(alert, range(2)))
    assert "Incorrect index" in drain(splunk.url("index=other"), code=1).stderr
    for siem in [splunk, elastic]:
        siem.script = [(200, "<html>Sign in"), (200, {"items": []})]
        siem.script += [(307, "", ("Location", "/elsewhere"))]
        for why in ["not this API's answer"] * 2 + ["HTTP 307"]:
            assert why in drain(siem.url(), code=1).stderr
    for failure in [(400, "index_closed_exception"), (403, "cluster_block_exception")]:
        elastic.failures = {"0": [failure], "1": [failure]}
        assert failure[1] in drain(elastic.url(), code=1).stderr
    elastic.authorization = "other"
    assert "HTTP 401: unable to authenticate" in drain(elastic.url(), code=1).stderr
    assert (unacknowledged(redis, "list"), dead_letters(redis)) == (2, [])
    elastic.authorization = "Basic " + base64.b64encode(f"me:{TOKEN}".encode()).decode()
    drain(elastic.url("user=me"))
    assert numbers(elastic.documents) == [0, 1]


def test_a_silent_server_does_not_keep_it_from_stopping(redis, start):
    publish(redis, "list", [alert(0)])
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(TIMEOUT)
        forward = start("-o", f"splunk+http://127.0.0.1:{server.getsockname()[1]}", redis.url())
        with server.accept()[0]:
            forward.stop()
    assert unacknowledged(redis, "list") == 1


def test_a_token_file_is_read_again_after_a_refusal(strayflow, redis, start, keep):
    splunk = keep(Splunk())
    splunk.token = "first"
    token = strayflow.write("token", "first\n")
    publish(redis, "list", [alert(0)])
    forward = start("-o", splunk.url(f"token_file={token}"), redis.url())
    forward.wait_for("delivery", lambda: splunk.documents)
    splunk.token = "second"
    publish(redis, "list", [alert(1)])
    forward.wait_for("warning", lambda: "Invalid token" in forward.stderr)
    token.write_text("second")
    forward.wait_for("delivery", lambda: numbers(splunk.documents) == [0, 1])


def test_tls_is_verified(redis, drain, keep, scratch):
    for name, signer in [("ca", None), ("other", None), ("server", "ca"), ("client", "ca")]:
        make_certificate(scratch, name, signer)
    elastic = keep(Elastic(certificate=scratch / "server.pem", client_ca=scratch / "ca.pem"))
    good = elastic.url("ca=ca.pem&cert=client.pem&key=client.key")
    for name in ["ca.pem", "client.pem", "client.key"]:  # at the start, not at the first alert
        assert "absent: No such file" in drain(good.replace(name, "absent"), code=1).stderr
    publish(redis, "list", [alert(0)])
    for url in [elastic.url(), elastic.url("ca=other.pem"), good.replace("127.0.0.1", "localhost")]:
        assert "certificate" in drain(url, code=1).stderr
    assert not elastic.requests
    drain(good)
    assert numbers(elastic.documents) == [0]


@both_structures
def test_kills_of_itself_and_redis_lose_nothing(strayflow, start_redis, keep, structure):
    redis = start_redis("--appendonly", "yes", "--appendfsync", "always")
    elastic, chance, total = keep(Elastic()), random.Random(7), 0
    elastic.max_bytes = 20_000  # so that kills fall inside batches
    arguments = [strayflow, "forward", "-o", elastic.url(), redis.url(f"{structure}=alerts")]
    forward = keep(Reader(*arguments, env=ENV))
    for _ in range(8):
        publish(redis, structure, map(alert, range(total, total := total + 600)))
        mark = total - chance.randrange(100, 600)
        forward.wait_for("progress", lambda mark=mark: len(elastic.stored) >= mark)
        if chance.random() < 0.5:
            redis.kill()
            redis.start()
        else:
            forward.kill()
            forward = keep(Reader(*arguments, env=ENV)).wait_until_ready()
    forward.wait_for("the end", lambda: unacknowledged(redis, structure) == 0)
    forward.stop()
    assert numbers(elastic.documents) == list(range(total))


def test_only_a_siem_needs_libcurl(strayflow, redis, drain, keep, scratch):
    strayflow.write("lib/libcurl.so.4", "no library")
    env = ENV | {"LD_LIBRARY_PATH": str(scratch / "lib")}
    publish(redis, "list", [alert(1)])
    refusal = drain(keep(Splunk()).url(), env=env, code=1).stderr
    assert "need libcurl: " in refusal and "lib/libcurl.so.4" in refusal
    assert drain("-", env=env).stdout.splitlines() == [alert(1)]


def test_wrong_usage(strayflow, redis, drain, keep):
    url = keep(Splunk()).url()
    for options, why in [
        ([redis.url()], "the feed itself"),
        (["-", "-o", "second"], "one -o"),
        ([url + f"token={TOKEN}"], "token_file="),
        ([url.replace("//", f"//me:{TOKEN}@")], "no login"),
        ([url + "pipeline=x"], "none of token_file"),
        ([url + "ca=x"], "for TLS"),
        ([url + "token_env=UNSET"], "$UNSET"),
        ([url.replace("splunk+", "")], "splunk://HOST"),
        ([url.replace("splunk", "opensearch"), "-f", "cef"], "only JSON"),
        ([url.replace("splunk", "opensearch"), "-f", "ocsf"], "index=NAME"),
    ]:
        assert why in drain(*options, code=2).stderr
    assert "keeps nothing" in drain("-", structure="channel", code=2).stderr
    assert "one line" in drain(url, env={"STRAYFLOW_TOKEN": "a\r\nB: c"}, code=1).stderr
