"""Character sets of logs, and bytes that are no text."""

import json

import pytest

from support.samples import rule

LOG = "".join(f'{{"user": "jürgen €", "n": {n}}}\n' for n in range(5000))


@pytest.fixture
def match(strayflow):
    path = strayflow.write("r.yml", rule("user", "test", "user: jürgen €", "n|endswith: '00'"))
    return "-r", path, "--logsource", "category=test"


@pytest.mark.parametrize(
    ("saved", "named"),
    [
        ("cp1252", "windows-1252"),
        ("utf-16-be", "UTF-16BE"),
        ("utf-16", "latin1"),  # a byte-order mark wins
        ("utf-8-sig", "latin1"),
    ],
)
def test_a_log_is_read_in_its_character_set(strayflow, match, saved, named):
    log = strayflow.write("log", LOG.encode(saved))
    for jobs in ("1", "2"):
        found = strayflow.replay(*match, "--encoding", named, "--jobs", jobs, log)
        assert found.values("strayflow.record") == list(range(101, 5000, 100))


def test_the_configuration_names_the_character_set(strayflow, match):
    config = strayflow.write("c.yml", "encoding: cp1252\n")
    log = strayflow.write("log", LOG.encode("cp1252"))
    assert len(strayflow.replay(*match, "-c", config, log)) == 49


@pytest.mark.parametrize("name", ["klingon", "latin1//IGNORE"])
def test_an_unknown_character_set_is_a_usage_error(strayflow, name):
    done = strayflow.run("replay", "--encoding", name, strayflow.write("log", LOG), code=2)
    assert f"'{name}' is no character set" in done.stderr


@pytest.mark.parametrize("name", ["UTF-16LE", "UTF-16BE"])
def test_utf16_with_no_mark_gets_advice(strayflow, match, name):
    done = strayflow.run("replay", *match, strayflow.write("log", LOG.encode(name)), code=1)
    assert f"give --encoding {name}" in done.stderr


def test_a_byte_and_its_spelling_differ_in_json(strayflow):
    texts = ["\\xfc", "C:\\x86\\xfce.exe", "\ufffd", "\ufffd\\xfc"]
    log = b'{"v": "\xfc"}\n' + "".join(json.dumps({"v": text}) + "\n" for text in texts).encode()
    path = strayflow.write("r.yml", rule("any", "test", "v|exists: true"))
    found = strayflow.replay("-r", path, "--logsource", "category=test", "-", stdin=log)
    assert [alert["strayflow"]["fields"]["v"] for alert in found] == [
        "\ufffd\\xfc",
        *texts[:3],
        "\ufffd\\xef\ufffd\\xbf\ufffd\\xbd\\xfc",
    ]
