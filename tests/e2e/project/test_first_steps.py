"""The guide's commands work, and a newcomer's likely slips get a useful answer."""

import re
import shlex

import pytest

from support.reference import DOCS
from support.samples import AGENT, attack_capture
from support.traffic import Capture

FILTER = """\
title: quiet
logsource: {category: egress}
filter: {rules: [internal_access], port: {DestinationPort: 8500}, condition: not port}
"""


@pytest.mark.parametrize(
    "page, shown",
    [("false-alarms", ""), ("write-a-rule", "An agent sends hex"), ("investigate", "")],
)
def test_the_guides_commands_that_need_no_root(strayflow, scratch, page, shown):
    text = (DOCS / f"guide/{page}.md").read_text()
    for name, content in re.findall(r"(?s) as `([\w.]+)`.*?```yaml\n(.*?)```", text):
        strayflow.write(name, content)
    (scratch / "build").mkdir()
    attack_capture().save(scratch / "build/demo.pcapng")
    lines = re.findall(r"(?m)^    strayflow (.*)", text)
    results = [strayflow.run(*shlex.split(line, comments=True)) for line in lines]
    assert results
    assert shown in "".join(result.stdout for result in results)
    assert not [result.stderr for result in results if "warning" in result.stderr]


def test_a_capture_without_processes_says_what_could_not_fire(strayflow, scratch):
    def said(*options, process=None):
        capture = Capture()
        capture.http(("10.0.0.5", 8080), "/admin", process)
        return strayflow.run("replay", *options, capture.save(scratch / "a.pcapng")).stderr

    assert "rules about agents could not fire" in said()
    assert said("--assume-process", "/usr/bin/curl") == ""
    assert said(process=AGENT) == ""


def test_checking_a_filter_on_a_shipped_rule(strayflow):
    path = strayflow.write("f.yml", FILTER)
    assert "rules check --add-rules PATH" in strayflow.run("rules", "check", path).stderr
    assert strayflow.run("rules", "check", "--add-rules", path).stderr == ""


def test_a_wrong_output_or_format_points_to_the_right_one(strayflow):
    def said(*options):
        return strayflow.run("replay", *options, "-", stdin="{}\n", code=2).stderr

    assert "strayflow forward" in said("-o", "splunk://127.0.0.1")
    assert "For JSON, use ecs" in said("-f", "json")


def test_the_sensors_keys_do_not_reach_the_feeds_readers(strayflow, scratch, start_redis):
    redis = start_redis()
    redis.command("RPUSH", "alerts", '{"message": "plain"}')
    url = redis.url("list=alerts")
    sensors = strayflow.write("sensor.yml", "min_level: high\nstats: sensor.json\n")
    own = strayflow.write("own.yml", "tail_min_level: high\nforward_stats: own.json\n")
    assert "plain" in strayflow.run("tail", "--no-follow", "-c", sensors, url).stdout
    assert strayflow.run("tail", "--no-follow", "-c", own, url).stdout == ""
    for config in (sensors, own):
        strayflow.run("forward", "--drain", "-c", config, "-o", "-", url)
    assert [path.name for path in scratch.glob("*.json")] == ["own.json"]


def test_an_events_line_tells_whether_its_process_is_an_agent(strayflow, scratch):
    capture = Capture()
    capture.http(("203.0.113.5", 80), "/", AGENT)
    shown = strayflow.run("replay", "--events", "-f", "text", capture.save(scratch / "a.pcapng"))
    assert shown.stdout.endswith(", agent smolagents]\n")


def test_tail_of_a_file_points_to_the_report(strayflow):
    path = strayflow.write("alerts.ndjson", "{}\n")
    assert "strayflow report" in strayflow.run("tail", path, code=2).stderr
