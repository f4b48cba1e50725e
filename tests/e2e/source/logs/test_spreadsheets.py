"""Tables, rules and settings as spreadsheets and people save them."""

import pytest

from support.log_samples import lines
from support.samples import rule


@pytest.fixture
def table(strayflow):
    """table(*rows, options=(), test=...) replays the rows with one rule, and writes every event."""

    def run(*rows, options=(), test="nothing: here", encoding="utf-8"):
        path = strayflow.write("r.yml", rule("found", "app", test))
        arguments = "replay", "-f", "ecs", "-r", path, "--logsource", "category=app", "--events"
        return strayflow.run(*arguments, *options, "-", stdin=lines(*rows).encode(encoding))

    return run


def test_headers_in_words_set_the_sensor_s_fields(table):
    header = "No.,Client IP,Source\u00a0Port,HTTP Method,URL,Sc Status,User Agent"
    found = table(header, "1,10.0.0.4,40000,GET,http://a.example/b,200,curl").documents
    names = "source.ip", "source.port", "http.request.method", "url.domain", "user_agent.original"
    assert found.values(*names) == [("10.0.0.4", 40000, "GET", "a.example", "curl")]
    assert found.values("http.response.status_code") == [200]


@pytest.mark.parametrize(
    ("header", "matches"), [("Event Name,a", True), ("Event Name,eventName", False)]
)
def test_a_rule_sees_a_column_in_another_spelling_unless_its_own_is_there(table, header, matches):
    found = table(header, "Stop,1", test="eventName: Stop").documents
    assert ("found" in found.values("rule.name")) == matches


@pytest.mark.parametrize(
    ("separator", "written", "number"),
    [
        (",", '"1,234,567.5"', "1234567.5"),
        (",", "1.234", "1.234"),
        (",", "192.168.100.200", "192.168.100.200"),
        (";", "1.234,5", "1234.5"),
        (";", "1\u00a0234,5", "1234.5"),
        (";", "1'234.5", "1234.5"),
        (";", "0,250", "0.250"),
        (";", "192.168.100.200", "192.168.100.200"),
    ],
)
def test_numbers_with_one_reading(table, separator, written, number):
    done = table(f"host{separator}amount", f"web1{separator}{written}")
    assert done.documents.values("strayflow.fields.amount") == [number]
    assert "--decimal-mark" not in done.stderr


@pytest.mark.parametrize("written", ["1,200", "1.200", "1 200", "1200,00", "1.2E+03", "1200.0"])
def test_a_size_is_a_whole_number(table, written):
    found = table("c-uri;cs-bytes", f"http://a.example/;{written}").documents
    assert found.values("http.request.body.bytes") == [1200]


def test_a_number_with_two_readings_is_named_until_something_settles_it(table):
    rows = "host,amount", 'web1,"1,234"'
    done = table(*rows, test="amount|gt: 1000")
    assert ":2: '1,234' is read with a point" in done.stderr
    assert "--decimal-mark" in done.stderr
    assert "found" in done.documents.values("rule.name")
    for mark, number in ("point", "1234"), ("comma", "1.234"):
        done = table(*rows, options=("--decimal-mark", mark))
        assert done.documents.values("strayflow.fields.amount") == [number]
        assert "--decimal-mark" not in done.stderr
    done = table("host;amount", "web1;0,5", "web1;1.234")
    assert done.documents.values("strayflow.fields.amount") == ["0.5", "1234"]


def test_local_dates(table):
    spellings = [
        "3/14/26 1:05\u202fPM",
        "3/14/2026 1:05:00 p.m.",
        "14.03.26 13:05",
        "14.3.2026 13.05.00",
        "14-Mar-26 13:05",
        "14. März 2026 13:05 Uhr",
        "14 de marzo de 2026 13:05",
        "March 14th 2026 at 13:05",
        "2026年3月14日 13:05",
        "46095,5451388889",
    ]
    found = table("Event Time;host", *(f"{text};web1" for text in spellings)).documents
    assert found.values("@timestamp") == ["2026-03-14T13:05:00.000000Z"] * len(spellings)


def test_date_and_time_in_two_columns(table):
    found = table("Date,Time (UTC),host", "2026-03-14,13:05:09,web1").documents
    assert found.values("@timestamp") == ["2026-03-14T13:05:09.000000Z"]


@pytest.mark.parametrize(
    ("order", "day"), [("dmy", "2012-10-03"), ("mdy", "2012-03-10"), ("ymd", "2003-10-12")]
)
def test_date_order(table, order, day):
    found = table("time,host", "03/10/12 12:00,web1", options=("--date-order", order)).documents
    assert found.values("@timestamp") == [f"{day}T12:00:00.000000Z"]


def test_an_ambiguous_date_is_named_unless_an_earlier_one_shows_the_order(table):
    done = table("time,host", "01/04/2026,web1", "31/03/2026,web1", "01/04/2026,web1")
    assert ":2: '01/04/2026' may have the day or the month first, which --date-order" in done.stderr
    assert done.documents.values("strayflow.time_missing") == [True, None, None]
    assert done.documents.values("@timestamp")[2].startswith("2026-04-01")


@pytest.mark.parametrize(
    ("above", "between", "below"),
    [
        ("Details,,Values,", "", ""),
        ("sep=,", ",,(ms),-", "Total,,3,"),
        ("Exported by,Ann", ",,,", ",,,"),
        ("```csv", "", "```"),
    ],
)
def test_what_stands_around_the_rows_is_no_record(table, above, between, below):
    done = table(above, "time,host,delay,note", between, "2026-03-14,web1,3,a", below)
    assert done.documents.values("strayflow.fields.host") == ["web1"]
    assert "skipped" not in done.stderr


@pytest.mark.parametrize(
    "rows", [("user,a", "Ann,1", "José,1"), ('{"a":1}', "{}", '{"user":"José"}')]
)
def test_text_that_is_not_utf8_is_named_with_its_option(table, rows):
    keywords = {"test": "user: José", "encoding": "cp1252"}
    assert ":3: the field 'user' is not UTF-8" in table(*rows, **keywords).stderr
    done = table(*rows, options=("--encoding", "cp1252"), **keywords)
    assert "found" in done.documents.values("rule.name")
    assert "UTF-8" not in done.stderr + table(*rows).stderr


@pytest.mark.parametrize(
    ("test", "cause"),
    [
        ("user:\u00a0Ann", "no-break space"),
        ("\u00a0user: Ann", "no-break space"),
        ("user: \u2018Ann\u2019", "curly quote"),
        ("user: \u201ca: b\u201d", "curly quote"),
        ("\tuser: Ann", "a tab"),
    ],
)
def test_a_rule_s_lookalike_characters_are_named(strayflow, test, cause):
    path = strayflow.write("r.yml", rule("found", "app", test))
    stderr = strayflow.run("replay", "-r", path, "-", stdin="{}", code=1).stderr
    assert any("r.yml:5" in line and cause in line for line in stderr.splitlines()), stderr


def test_such_characters_are_text_in_a_title_and_in_quotes(strayflow):
    path = strayflow.write("r.yml", rule("\u201cA\u00a0b\u201d", "app", "user: 'A\u00a0b'"))
    options = "-r", path, "--logsource", "category=app", "-"
    assert len(strayflow.replay(*options, stdin='{"user":"A\u00a0b"}')) == 1


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("format:\u00a0ecs", "no-break space"),
        ("format: \u201cecs\u201d", "curly quote"),
        ("\tformat: ecs", "a tab"),
    ],
)
def test_a_setting_s_lookalike_characters_are_named(strayflow, line, cause):
    path = strayflow.write("c.yml", lines("define:", line, "events: true"))
    stderr = strayflow.run("replay", "-c", path, "-", stdin="{}", code=2).stderr
    assert "c.yml:2" in stderr
    assert cause in stderr


def test_a_setting_s_value_may_be_in_any_case(strayflow):
    settings = "format: ECS", "log_format: CSV", "date_order: DMY", "timezone: utc", "throttle: 1S"
    path = strayflow.write("c.yml", lines(*settings, "events: True"))
    found = strayflow.run("replay", "-c", path, "-", stdin="time,a\n01/04/2026,1\n").documents
    assert found.values("@timestamp") == ["2026-04-01T00:00:00.000000Z"]
