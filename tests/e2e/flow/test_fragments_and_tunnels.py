"""No cutting into fragments, and no wrapping, hides a request."""

import random

import pytest

from support import wire
from support.layers import TUNNELS, fragment, payload_of
from support.traffic import Capture

ENDS = {4: ("10.0.4.17", "203.0.113.9"), 6: ("fd00:4::17", "2001:db8::9")}


def request(path, version=4, port=40000):
    client, server = ENDS[version]
    text = wire.http_request(path, "h.example", headers={"Accept": "x" * 50})
    return wire.tcp((client, port), (server, 80), 1, 1, wire.Flag.ACK, text)


@pytest.fixture
def read(strayflow, scratch):
    def run(*packets):
        capture = Capture()
        for packet in packets:
            (capture.wait if isinstance(packet, int) else capture.add)(packet)
        found, stats = strayflow.replay_with_stats("--events", capture.save(scratch / "c.pcapng"))
        return found.events("http").values("url.path"), stats

    return run


@pytest.mark.parametrize("version", ENDS)
def test_any_cutting_order_and_repetition_gives_the_request_once(read, version):
    rng, packets = random.Random(version), []
    for number in range(300):
        packet = request(f"/{number}", version, 40000 + number)
        cuts = sorted(rng.sample(range(8, len(payload_of(packet)), 8), rng.randint(1, 9)))
        spans = list(zip([0, *cuts], [*cuts, None], strict=True))
        spans += rng.choices(spans, k=3)
        rng.shuffle(spans)
        packets += [fragment(packet, *span, ident=number) for span in spans]
    paths, stats = read(*packets)
    assert sorted(paths) == sorted(f"/{number}" for number in range(300))
    assert stats["fragment_conflicts"] == 0


@pytest.mark.parametrize("version", ENDS)
def test_overlaps_go_as_on_linux(read, version):
    real, decoy = request("/real", version), request("/fake", version)
    start = fragment(real, 0, 24), fragment(real, 24, 48)
    # Inside what is held, the first bytes stay.
    paths, stats = read(*start, fragment(decoy, 16, 40), fragment(real, 48))
    assert (paths, stats["fragment_conflicts"]) == (["/real"], 1)
    # Across its edge, all is discarded, and the datagram may be sent again.
    decoys = fragment(decoy, 0, 48), fragment(decoy, 40, 64)
    paths, stats = read(*decoys, *start, fragment(real, 48))
    assert (paths, stats["fragment_conflicts"]) == (["/real"], 1)


def test_a_datagram_that_stays_incomplete_or_grows_too_large_is_counted(read):
    packet = request("/late")
    too_far = fragment(packet, 65528, ident=8, data=bytes(16))
    paths, stats = read(fragment(packet, 0, 48), 31, fragment(packet, 48), too_far)
    assert (paths, stats["fragments_incomplete"], stats["fragment_conflicts"]) == ([], 2, 1)


@pytest.mark.parametrize("name", TUNNELS)
def test_tunnels_are_read_whole_fragmented_or_cut(read, name):
    wrap = TUNNELS[name]
    outer = wrap(request("/outer", port=2))
    inner = request("/inner", 6, port=3)
    cut = [wrap(request("/cut", port=4))[:length] for length in range(1, 130)]
    packets = [wrap(request("/plain", port=1)), request("/plain", port=1), *cut]
    packets += [fragment(outer, 64), fragment(outer, 0, 64)]
    packets += [wrap(fragment(inner, 0, 32)), wrap(fragment(inner, 32))]
    assert sorted(read(*packets)[0]) == ["/inner", "/outer", "/plain"]


def test_nesting_has_a_limit_and_no_tunnel_leads_to_loopback(read):
    packets = [request("/eight", port=8), request("/nine", port=9)]
    for depth in range(9):
        packets = [TUNNELS["gre"](p) if depth < 8 + n else p for n, p in enumerate(packets)]
    forged = wire.tcp(
        ("127.0.0.1", 1), ("127.0.0.1", 80), 1, 1, wire.Flag.ACK, b"GET /x HTTP/1.0\n\n"
    )
    paths, stats = read(*packets, TUNNELS["gre"](forged))
    assert (paths, stats["packets_malformed"]) == (["/eight"], 2)


@pytest.mark.parametrize("restart", [False, True])
def test_segments_made_up_in_an_overlay_hide_no_request_of_a_real_connection(read, restart):
    client, server = (ENDS[4][0], 40000), (ENDS[4][1], 80)
    syn, ack = wire.Flag.SYN, wire.Flag.ACK
    opening = [wire.tcp(client, server, 0, 0, syn), wire.tcp(server, client, 0, 1, syn | ack)]
    start = 5000 if restart else 1
    forged = [wire.tcp(server, client, 9000, start, syn | ack)] * restart
    forged += [wire.tcp(client, server, start, 1, ack, wire.client_hello("decoy.example"))]
    real = wire.tcp(client, server, 1, 1, ack, wire.http_request("/real", "h.example"))
    paths, stats = read(*opening, *map(TUNNELS["vxlan"], forged), real)
    assert (paths, stats["packets_duplicate"]) == (["/real"], len(forged))


def test_a_connection_may_be_tunnelled_in_one_direction_only(read):
    client, server = (ENDS[4][0], 40000), (ENDS[4][1], 80)
    wrap, syn = TUNNELS["ip in ip"], wire.Flag.SYN
    answer = wire.tcp(server, client, 0, 1, syn | wire.Flag.ACK)
    assert read(wrap(wire.tcp(client, server, 0, 0, syn)), answer, wrap(request("/x")))[0] == ["/x"]
