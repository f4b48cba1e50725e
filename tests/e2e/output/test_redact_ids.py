"""Ids that a log assigns stay readable. The same text from a request does not."""

import json

import pytest

from support.log_samples import NOON, lines
from support.samples import rule

HEX = "0f3a9c41d27be8605"
UID = "CHhAvVGS1DHFjwGM9"


@pytest.fixture
def output(strayflow):
    def replay(*rows, options=("--events",)):
        found = strayflow.replay(*options, strayflow.write("log", lines(*rows)))
        assert len(found)
        return json.dumps(found)

    return replay


def zeek(**more):
    flow = {"id.orig_h": "10.0.0.5", "id.orig_p": 4, "id.resp_h": "192.0.2.7", "id.resp_p": 80}
    return {"ts": NOON, **flow, "method": "GET", "uri": "/", **more}


def test_a_flow_log_keeps_its_resource_ids(output):
    ids = [f"{kind}-{HEX}" for kind in ("eni", "i", "vpc", "subnet")]
    header = "interface-id instance-id vpc-id subnet-id srcaddr dstaddr srcport dstport start"
    text = output(header, " ".join(ids) + f" 10.0.0.5 192.0.2.7 40000 80 {NOON}")
    assert [name for name in ids if name not in text] == []


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("requestParameters.groupId", f"sg-{HEX}"),
        ("securityGroupIds", f"sg-{HEX}"),
        ("cloud.instance.id", f"i-{HEX}"),
        ("vpc_id", "vpc-1a2b3c4d"),
    ],
)
def test_json_keeps_resource_ids(output, name, value):
    assert value in output({name: value})


def test_zeeks_uid_stays_in_events_and_in_matches(output, strayflow):
    assert UID in output(zeek(uid=UID))
    rules = strayflow.write("r.yml", rule("uid", "proxy", "uid|startswith: C"))
    assert "redacted" not in output(zeek(uid=UID), options=("-r", rules))


@pytest.mark.parametrize(
    "row",
    [
        zeek(uri=f"/?instance_id=i-{HEX}"),
        zeek(uri=f"i-{HEX}"),
        zeek(host=f"i-{HEX}"),
        zeek(user_agent=f"i-{HEX}"),
        zeek(uri=f"/{HEX}", instance_id=f"i-{HEX}"),
        zeek(user_agent=UID),
        zeek(uri=f"/?uid={UID}"),
        {"uid": UID},
        {"query": {"instance_id": f"i-{HEX}"}},
        {"arg_instance_id": f"i-{HEX}"},
        {"note": f"i-{HEX}"},
        {"vpc_id": f"i-{HEX}"},
        {"instance_id": f"i-{HEX}00"},
        {"instance_id": f"i-{HEX} i-{HEX}"},
    ],
)
def test_an_ids_shape_alone_opens_no_way_out(output, row):
    text = output(row)
    assert HEX not in text
    assert UID not in text
