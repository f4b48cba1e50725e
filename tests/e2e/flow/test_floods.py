"""A flood reaches its cap, is counted, raises a health event, and hides no attack."""

import pytest

from support import floods
from support.samples import rule

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", floods.FLOODS)
def test_an_attack_in_a_flood_is_found(strayflow, scratch, name):
    path = floods.write(scratch / "flood.pcap", name, 100_000)
    rules = strayflow.write("r.yml", rule("blind", "health", "Loss|contains: ="))
    found, stats = strayflow.replay_with_stats("--add-rules", rules, path)
    assert found.alerts("strayflow.exfiltration").values("destination.ip") == ["203.0.113.66"]
    counter = floods.FLOODS[name][1]
    assert stats[counter] > 0
    if counter != "dns_malformed":  # those are read to their end, so nothing is lost
        reports = found.where("rule.name", "blind").values("strayflow.losses")
        losses = [loss.split("=") for report in reports for loss in report]
        assert sum(int(growth) for which, growth in losses if which == counter) == stats[counter]
