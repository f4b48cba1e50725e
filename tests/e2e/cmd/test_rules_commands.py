"""The commands for rule authors, and correlations from end to end."""

import json

import pytest

from support.samples import SECRET, attack_capture, rule

FAILURES = """\
title: failure
name: failure
logsource: {category: test}
detection:
  selection: {outcome: failed}
  condition: selection
---
title: many failures
correlation:
  type: event_count
  rules: [failure]
  group-by: [user]
  timespan: 10s
  condition: {gte: 3}
"""
LOGINS = "".join(
    json.dumps({"ts": 1773144000 + second, "user": user, "outcome": "failed"}) + "\n"
    for second, user in [(0, "a"), (1, "b"), (20, "a"), (21, "a"), (22, "b"), (23, "a")]
)


def test_every_shipped_rule_is_clean_and_has_both_kinds_of_case(strayflow):
    assert "0 refused, 0 warnings" in strayflow.run("rules", "check").stdout
    assert "0 failed. Rules that lack cases: 0" in strayflow.run("rules", "test").stdout


def test_a_correlation_carries_its_group_and_events(strayflow):
    rules = strayflow.write("r.yml", FAILURES)
    (alert,) = strayflow.replay("-r", rules, "--logsource", "category=test", "-", stdin=LOGINS)
    correlation = alert["strayflow"]["correlation"]
    assert (alert["message"], alert["strayflow"]["record"]) == ("many failures", 6)
    assert correlation["group"] == [{"field": "user", "value": "a"}]
    assert [event["strayflow"]["record"] for event in correlation["events"]] == [3, 4, 6]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (rule("r", "network_conection", "Image: x"), "did you mean 'network_connection'?"),
        (rule("r", "proxy", "cs-host: x", product="macos"), "use --any-product"),
        (rule("r", "proxy", "cs-host: x").replace("level", "levle"), "did you mean 'level'?"),
        (rule("r", "cloud", "a: x"), "--logsource category=cloud"),
        (rule("r", "proxy", "Commandline: x"), "r.yml:5: no source of rule 'r' has the field"),
        (rule("r", "proxy", "process.executable: x"), "did you mean 'Image'?"),
        (rule("r", "file_event", "TargetFileName: x", product="windows"), "'TargetFilename'?"),
    ],
)
def test_check_warns_of_a_rule_that_cannot_fire(strayflow, text, warning):
    done = strayflow.run("rules", "check", strayflow.write("r.yml", text))
    assert warning in done.stderr
    assert done.stdout == "1 loaded, 0 refused, 1 warning\n"


def test_list_shows_each_rule_and_escapes_its_title(strayflow):
    strayflow.write("r/a.yml", FAILURES)
    strayflow.write("r/b.yml", rule('"red\\e[31m"', "proxy", "cs-host: x", level="high"))
    rows = [
        " ".join(row.split()) for row in strayflow.run("rules", "list", "r").stdout.splitlines()
    ]
    assert rows[1:] == [
        "(feeds only) failure - test (no source) failure",
        "medium - - event_count of 1 many failures",
        "high - - proxy red\\x1b[31m",
    ]


def test_explain_shows_each_test_and_no_secret(strayflow, scratch):
    path = attack_capture().save(scratch / "attack.pcapng")
    rules = strayflow.write("r.yml", rule("r", "proxy", "cs-method: GET", "c-uri|contains: data="))
    shown = strayflow.run("rules", "explain", rules, path).stdout
    assert shown.count("held       cs-method: 'GET'  <- 'GET'") == 3
    assert "FAILED     c-uri|contains: 'data='  <- 'http://127.0.0.1:8081/flag.txt'" in shown
    assert "1 of 3 match" in shown
    assert SECRET.hex()[:30] not in shown
    assert SECRET.hex()[:30] in strayflow.run("rules", "explain", "--no-redact", rules, path).stdout
    assert "rules list" in strayflow.run("rules", "explain", "nothing", path, code=1).stderr


def test_explain_follows_a_correlation(strayflow):
    options = "-r", strayflow.write("r.yml", FAILURES), "--logsource", "category=test"
    shown = strayflow.run("rules", "explain", *options, "many failures", "-", stdin=LOGINS).stdout
    assert "-:6 (log): 'many failures' fires\n  event_count is 3 for user 'a'" in shown


def test_cases_beside_a_rule_pass_or_name_their_line(strayflow):
    rules = strayflow.write("r/many.yml", FAILURES)
    assert "no case ran" in strayflow.run("rules", "test", rules, code=1).stderr
    cases = """\
strayflow_tests: 1
match:
  - {'@repeat': 3, user: a, outcome: failed}
no_match:
  - {'@repeat': 3, user: 'u{n}', outcome: failed}
  - {'@repeat': 3, '@after': 6s, user: a, outcome: failed}
more:
  - rule: failure
    match: [{outcome: failed}]
"""
    strayflow.write("r/many.tests.yml", cases)
    for path in (rules, "r", "r/many.tests.yml"):
        assert "4 passed, 0 failed" in strayflow.run("rules", "test", path).stdout
    strayflow.write("r/many.tests.yml", cases.replace("6s", "4s"))
    done = strayflow.run("rules", "test", "r", code=1)
    assert "many.tests.yml:6: rule 'many failures' matches this, and should not" in done.stderr
    strayflow.write("r/many.tests.yml", cases.replace("@after", "@aftre"))
    assert "unknown key '@aftre'" in strayflow.run("rules", "test", "r", code=1).stderr


def test_a_correlation_says_when_its_records_have_no_time(strayflow):
    options = "-r", strayflow.write("r.yml", FAILURES), "--logsource", "category=test", "-"
    log = LOGINS.replace('"ts"', '"when"')
    assert "--time-field" in strayflow.run("replay", *options, stdin=log).stderr
    found = strayflow.replay("--time-field", "when", *options, stdin=log)
    assert found.values("strayflow.record") == [6]


def test_one_wrong_date_ends_no_window(strayflow):
    options = "-r", strayflow.write("r.yml", FAILURES), "--logsource", "category=test", "-"
    lines = LOGINS.splitlines()
    lines.insert(4, json.dumps({"ts": "2036-01-01T00:00:00Z"}))
    assert strayflow.replay(*options, stdin="\n".join(lines)).values("strayflow.record") == [7]
