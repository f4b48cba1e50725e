"""Options, the configuration file, and what bad ones say."""

import pytest

from support.samples import AGENT, HEX_TARGET, attack_capture, rule
from support.traffic import Capture


@pytest.fixture
def attack(scratch):
    return attack_capture().save(scratch / "attack.pcapng")


def test_help_and_version(strayflow):
    assert strayflow.run("--version").stdout.startswith("strayflow 0.")
    assert "Examples:" in strayflow.run("--help").stdout
    assert "Commands:" in strayflow.run(code=2).stderr
    for command in ("run", "replay", "rules check"):
        shown = strayflow.run(*command.split(), "--help").stdout
        assert f"Usage: strayflow {command}" in shown
        assert max(map(len, shown.splitlines())) <= 100
        assert strayflow.run("help", *command.split()).stdout == shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("reply x", "did you mean 'replay'?"),
        ("rules", "'rules' needs one of its commands"),
        ("replay", "'replay' needs FILE..."),
        ("replay - -", "only once"),
        ("replay --evnets x", "did you mean --events?"),
        ("replay --even x", "unknown option --even"),
        ("replay --events=yes x", "--events takes no value"),
        ("replay -z x", "unknown option -z"),
        ("replay --cgroup /c x", "--cgroup is an option of another command"),
        ("replay x -r", "-r needs a value: PATH"),
        ("replay --throttle 60 x", "'60' is no duration"),
        ("replay --min-level severe x", "'severe' is no level"),
        ("replay --define nameless x", "is not NAME=A,B"),
        ("replay -f xml x", "xml"),
        ("replay -o localhost:6379 x", "write redis://localhost:6379"),
        ("run extra", "does not take the argument 'extra'"),
    ],
)
def test_wrong_usage_is_named(strayflow, arguments, message):
    done = strayflow.run(*arguments.split(), code=2)
    assert message in done.stderr
    assert not done.stdout


def test_a_message_escapes_what_it_quotes(strayflow):
    stderr = strayflow.run("replay", "no\x1b[2Jfile", code=1).stderr
    assert "no\\x1b[2Jfile" in stderr


def test_levels_hide_alerts_and_set_the_exit_status(strayflow, attack):
    rules = strayflow.write("r.yml", rule("any request", "proxy", "cs-method: GET", level="low"))
    assert strayflow.replay("-r", rules, "--fail-on", "medium", attack)
    assert strayflow.replay("-r", rules, "--fail-on", "low", attack, code=3)
    found, stats = strayflow.replay_with_stats("-r", rules, "--min-level", "medium", attack)
    assert (found, stats["alerts"], stats["alerts_hidden"]) == ([], 0, 3)


def test_throttling_folds_repeats_and_keeps_their_number(strayflow, scratch):
    capture = Capture()
    for _ in range(5):
        capture.http(("203.0.113.9", 80), HEX_TARGET, AGENT)
    rules = strayflow.write("r.yml", rule("any request", "proxy", "cs-method: GET"))
    path = capture.save(scratch / "repeats.pcapng")
    assert len(strayflow.replay("-r", rules, path)) == 5
    folded = strayflow.replay("-r", rules, "--throttle", "1m", path)
    assert [alert["strayflow"].get("count", 1) for alert in folded] == [1, 4]


CONFIGURATION = """\
rules: [mine.yml]
output: out.ndjson
redact: false
define:
  hosts: [203.0.113.66]
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_paths_in_the_configuration_are_relative_to_it(strayflow, scratch, attack, encoding):
    strayflow.write("etc/mine.yml", rule("to a host", "proxy", "DestinationIp|expand: '%hosts%'"))
    config = strayflow.write("etc/c.yml", CONFIGURATION.replace("\n", "\r\n").encode(encoding))
    assert strayflow.replay("-c", config, attack) == []
    assert HEX_TARGET in (scratch / "etc/out.ndjson").read_text()


def test_an_option_wins_over_its_key(strayflow, scratch, attack):
    strayflow.write("mine.yml", rule("to a host", "proxy", "DestinationIp|expand: '%hosts%'"))
    config = strayflow.write("c.yml", CONFIGURATION)
    found = strayflow.replay("-o", "-", "--define", "hosts=127.0.0.1", "-c", config, attack)
    assert found.values("destination.ip") == ["127.0.0.1"]
    assert not (scratch / "out.ndjson").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("events: true\nouput: x\n", "c.yml:2: unknown key 'ouput'; did you mean 'output'?"),
        ("events: perhaps\n", "c.yml:1: 'events' takes true or false"),
        ("\nthrottle: soon\n", "c.yml:2: throttle: 'soon' is no duration"),
        ("min_level: [low]\n", "c.yml:1: 'min_level' takes one value, found a list"),
        ("output: -\n", "c.yml:1: a dash starts a list here"),
        ("- events\n", "c.yml:1: expected 'key: value' pairs, found a list"),
        ("rules: [a\n", "c.yml:2: not valid YAML"),
    ],
)
def test_a_bad_configuration_names_its_line(strayflow, attack, text, message):
    config = strayflow.write("c.yml", text)
    assert message in strayflow.run("replay", "-c", config, "--throttle=1s", attack, code=2).stderr


def test_a_refused_rule_is_reported_and_the_rest_run(strayflow, attack):
    strayflow.write("r/good.yml", rule("good", "proxy", "cs-method: GET"))
    bad = strayflow.write("r/bad.yml", rule("bad", "proxy", "cs-method|sounds: GET"))
    done = strayflow.run("replay", "-r", "r", "-r", "r/good.yml", attack)
    assert done.documents.values("rule.name") == ["good"] * 3
    assert "r/bad.yml:5: rule 'bad' is refused" in done.stderr
    assert "sounds" in done.stderr
    assert "1 loaded, 1 refused" in strayflow.run("rules", "check", "r", code=1).stdout
    assert "no rule is left" in strayflow.run("replay", "-r", bad, attack, code=1).stderr
    assert "gone: No such file" in strayflow.run("replay", "-r", "gone", attack, code=1).stderr


def test_many_inputs_merge_by_time(strayflow, scratch):
    paths = []
    for number in range(20):
        capture = Capture()
        capture.wait(-number)
        capture.http((f"198.51.100.{number}", 80), f"/{number}")
        paths.append(capture.save(scratch / f"{number}.pcap"))
    found, stats = strayflow.replay_with_stats("--events", *paths)
    assert found.events("http").values("url.path") == [f"/{n}" for n in reversed(range(20))]
    assert stats["packets"] == 20 * len(capture.packets)


@pytest.mark.parametrize("option", ["-o", "--stats"])
def test_an_input_is_never_written_to(strayflow, attack, option):
    before = attack.read_bytes()
    done = strayflow.run("replay", option, attack.name, attack, code=2)
    assert "both an input and an output" in done.stderr
    assert attack.read_bytes() == before
