"""Generic JSON and Windows events as input."""

import gzip
import json

import pytest

from support.samples import rule

RECORDS = [
    {"timestamp": "2026-03-10T12:00:00Z", "user": {"name": "zoë 😀"}, "tags": ["a", "b"]},
    {"timestamp": "2026-03-10T12:00:01Z", "user": {"name": "max"}, "tags": ["b"]},
    {"timestamp": "2026-03-10T12:00:02Z", "user": {"name": "ZOË 😀"}, "tags": ["b", "c"]},
]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
SHAPES = {
    "lines": (LINES.encode(), [1, 3]),
    "no last newline": (LINES.strip().encode(), [1, 3]),
    "crlf and a mark": (LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"), [1, 5]),
    "utf-16": (LINES.encode("utf-16"), [1, 3]),
    "utf-16be": (("\ufeff" + LINES).encode("utf-16-be"), [1, 3]),
    "utf-32": (LINES.encode("utf-32"), [1, 3]),
    "gzip": (gzip.compress(LINES.encode()), [1, 3]),
    "array": (json.dumps(RECORDS).encode(), [1, 1]),
    "pretty array": (json.dumps(RECORDS, indent=2).encode(), [2, 21]),
    "back to back": ("".join(json.dumps(r, indent=1) for r in RECORDS).encode(), [1, 18]),
}


@pytest.fixture
def zoe(strayflow):
    path = strayflow.write("r.yml", rule("zoe", "test", "user.name: zoë 😀", "tags: b"))
    return "-r", path, "--logsource", "category=test"


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_gives_the_same_alerts(strayflow, zoe, shape):
    content, lines = SHAPES[shape]
    for found in (
        strayflow.replay(*zoe, strayflow.write("log", content)),
        strayflow.replay(*zoe, "-", stdin=content),
    ):
        assert found.values("strayflow.record") == lines
        assert [time[17:19] for time in found.values("@timestamp")] == ["00", "02"]


def test_an_alert_carries_its_record_and_what_matched(strayflow, zoe):
    record = RECORDS[0] | {"password": "hunter2-hunter2", "n": 5, "gone": None}
    (alert,) = strayflow.replay(*zoe, "-", stdin=json.dumps(record))
    fields = alert["strayflow"]["fields"]
    assert (fields["user.name"], fields["tags"], fields["n"]) == ("zoë 😀", ["a", "b"], 5)
    assert fields["gone"] is None
    assert "hunter2" not in json.dumps(alert)
    assert alert["strayflow"]["matches"] == [
        {"field": "user.name", "value": "zoë 😀"},
        {"field": "tags", "value": "b"},
    ]


def test_broken_records_are_counted_and_spoil_no_other(strayflow, zoe, scratch):
    good = LINES.splitlines()[0]
    pretty = json.dumps(RECORDS[0], indent=2).replace('"name"', "name")
    huge = json.dumps({"a": "x" * (5 << 20)})
    lines = ["a banner", good, good[:30], good, pretty, good, huge, '{"a":' + "[" * 99, good, "{"]
    path = strayflow.write("log", "\n".join(lines))
    done = strayflow.run("replay", *zoe, "--stats", "stats", path)
    assert done.documents.values("strayflow.record") == [2, 4, 15, 18]
    assert json.loads((scratch / "stats").read_text())["records_unreadable"] == 6
    for said in ("log:1: ", "log:3: ", "log:5: ", "larger than 4 MiB", "nested more than 64"):
        assert said in done.stderr


@pytest.mark.parametrize("indent", [None, 2])
def test_a_broken_member_spoils_no_other_of_its_array(strayflow, zoe, indent):
    members = [RECORDS[0], {"a": "broken", "b": {"c": '"}'}}, RECORDS[2]]
    text = json.dumps(members, indent=indent).replace('"broken"', "None")
    found, stats = strayflow.replay_with_stats(*zoe, "-", stdin=text.replace("},\n  {", "}, {"))
    assert (len(found), stats["records_unreadable"]) == (2, 1)


def test_fields_beyond_the_limits_are_counted(strayflow, zoe):
    record = {"k" * 600: 1, "many": list(range(16400))} | RECORDS[0]
    found, stats = strayflow.replay_with_stats(*zoe, "-", stdin=json.dumps(record))
    assert (len(found), stats["record_fields_dropped"]) == (1, 16400 - 4096 + 1)


def test_a_time_that_cannot_be_read_is_named_and_the_record_matched(strayflow, zoe):
    done = strayflow.run("replay", *zoe, "-", stdin=LINES.replace("2026-03-10T", "03/10/2026 "))
    assert done.documents.values("strayflow.time_missing") == [True, True]
    assert done.stderr.count("may have the day or the month first") == 1


def test_records_that_no_rule_looks_at_are_not_passed_over_in_silence(strayflow):
    assert "--logsource" in strayflow.run("replay", "-", stdin=LINES).stderr
    assert "evtx, " in strayflow.run("replay", "--log-format", "x", "-", code=2).stderr


def windows_event(channel, event_id, **parts):
    system = {
        "Provider": {"#attributes": {"Name": "A-Provider"}},
        "EventID": event_id,
        "TimeCreated": {"#attributes": {"SystemTime": "2026-03-10T12:00:00.5Z"}},
        "Channel": channel,
    }
    return json.dumps({"Event": {"#attributes": {"xmlns": "x"}, "System": system, **parts}})


SYSMON = "Microsoft-Windows-Sysmon/Operational"


@pytest.mark.parametrize(
    ("logsource", "test", "event"),
    [
        (
            "category: process_creation",
            r"Image|endswith: \cmd.exe",
            windows_event(SYSMON, 1, EventData={"Image": r"C:\cmd.exe"}),
        ),
        (
            "category: process_creation",
            r"Image|endswith: \cmd.exe",
            windows_event("Security", 4688, EventData={"NewProcessName": r"C:\cmd.exe"}),
        ),
        (
            "category: registry_set",
            "Provider_Name: A-Provider",
            windows_event(SYSMON, 13, EventData=None),
        ),
        (
            "service: windefend",
            "ThreatName: X",
            windows_event(
                "Microsoft-Windows-Windows Defender/Operational",
                1116,
                EventData={"Threat Name": "X"},
            ),
        ),
        (
            "service: system",
            "EventID: 7045",
            windows_event("System", {"#attributes": {"Qualifiers": 1}, "#text": 7045}),
        ),
        (
            "service: application",
            "Data: two",
            windows_event("Application", 1, EventData={"Data": {"#text": ["one", "two"]}}),
        ),
        (
            "service: security",
            "SubjectUserName: u",
            windows_event("Security", 1102, UserData={"Cleared": {"SubjectUserName": "u"}}),
        ),
    ],
)
def test_windows_events_reach_the_rules_of_their_source_alone(strayflow, logsource, test, event):
    text = rule("mine", "X", test, product="windows")
    strayflow.write("r/mine.yml", text.replace("category: X", logsource))
    strayflow.write("r/other.yml", rule("other", "image_load", test, product="windows"))
    strayflow.write("r/linux.yml", rule("linux", "process_creation", test, product="linux"))
    found = strayflow.replay("-r", "r", "-", stdin=event)
    assert found.values("rule.name", "@timestamp") == [("mine", "2026-03-10T12:00:00.500000Z")]


def test_users_map_their_own_logs(strayflow):
    strayflow.write("r/rule.yml", rule("login", "auth", "TargetUser: max", product="shop"))
    strayflow.write(
        "r/shop.yml",
        "strayflow_mappings: 1\nsources:\n"
        "  - {when: {app: shop}, product: shop, category: auth, fields: {TargetUser: user.name}}\n",
    )
    lines = [json.dumps(RECORDS[1] | {"app": app}) for app in ("blog", "shop")]
    found = strayflow.replay("-r", "r", "-", stdin="\n".join(lines))
    assert found.values("strayflow.record") == [2]
    strayflow.write("r/shop.yml", "strayflow_mappings: 1\nsources:\n  - {categroy: auth}\n")
    assert "shop.yml:3: unknown key" in strayflow.run("rules", "check", "r", code=1).stderr
