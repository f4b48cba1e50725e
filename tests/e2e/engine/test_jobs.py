"""replay --jobs: whatever the input, all that it writes is what one job writes."""

import gzip
import json
import random

import pytest

from support.log_samples import NOON, SAMPLES, eve
from support.samples import rule

pytestmark = pytest.mark.slow

MANY = 6000  # records; many blocks for each thread


def requests(count, start=0, broken=()):
    def line(n):
        http = {"hostname": f"h{n}.example", "url": f"/{n}", "http_method": "GET", "none": None}
        record = eve(0, "http", http=http) | {"timestamp": NOON + start + n}
        return '{"cut": \n' if n in broken else json.dumps(record) + "\n"

    return "".join(map(line, range(count)))


def same_for_all_jobs(strayflow, *args, events=True, **keywords):
    """Returns the result and the counters."""
    runs = []
    for jobs in (1, 2, 4):
        options = "--jobs", jobs, *["--events"] * events, "-f", "ecs", "--stats", "stats.json"
        result = strayflow.run("replay", *options, *args, **keywords)
        stats = json.loads((strayflow.scratch / "stats.json").read_text())
        counts = {k: v for k, v in stats.items() if k.startswith(("record", "events", "alerts"))}
        warnings = [line for line in result.stderr.splitlines() if line.startswith("strayflow: ")]
        problems = [line for line in warnings if line.split()[1] in ("warning:", "error:")]
        runs.append((result.stdout.splitlines(), problems, counts))
    assert runs[1] == runs[0]
    assert runs[2] == runs[0]
    return result, counts


def test_alerts_losses_and_warnings_keep_their_places(strayflow):
    log = strayflow.write("eve.json", requests(MANY, broken=range(700, MANY, 700)))
    rules = strayflow.write("r.yml", rule("nines", "proxy", "c-uri|endswith: '999'"))
    result, counts = same_for_all_jobs(strayflow, "-r", rules, log)
    assert (counts["records"], counts["records_unreadable"], counts["alerts"]) == (MANY - 8, 8, 6)
    assert result.stderr.count("the record is skipped") == 5
    _, alerts_only = same_for_all_jobs(strayflow, "-r", rules, log, events=False)
    assert alerts_only == counts | {"events_delivered": 0}


def test_every_format_at_once(strayflow):
    logs = [strayflow.write(f"{n}.log", sample) for n, sample in enumerate(SAMPLES.values())]
    for log in logs:
        assert same_for_all_jobs(strayflow, log)[1]["records"]
    assert same_for_all_jobs(strayflow, *logs)[1]["records"] >= len(logs)


@pytest.mark.parametrize("name", SAMPLES)
def test_files_that_were_joined_with_their_headers(strayflow, name):
    sample = SAMPLES[name]
    one = same_for_all_jobs(strayflow, strayflow.write("one.log", sample))[1]["records"]
    assert same_for_all_jobs(strayflow, strayflow.write("all.log", sample * 60))[1]["records"] > one


def test_columns_that_change_in_a_file(strayflow):
    def part(n):
        rows = (f"{NOON + n * 300 + k}\tv{n}-{k}\n" for k in range(300))
        return f"#separator \\x09\n#path\tweird\n#fields\tts\tcolumn{n}\n" + "".join(rows)

    log = strayflow.write("weird.log", "".join(map(part, range(8))))
    assert same_for_all_jobs(strayflow, log)[1]["records"] == 2400


@pytest.mark.parametrize("seed", range(3))
def test_json_in_any_layout_and_broken_anywhere(strayflow, seed):
    chance = random.Random(seed)

    def damaged(line):
        return chance.choice(
            [
                line[: chance.randrange(len(line))] + "\n",
                line[:-2] + "\n",
                line[:-1] * 200 + "\n",
                json.dumps(json.loads(line), indent=chance.choice([0, 2])) + "\n",
                '{"list": [\n' + line + "]}\n",
                line.replace("GET", "G\\u0045\\n")[:-1] + " \r\n",
                "a banner {}\n\n",
            ]
        )

    lines = requests(2000).splitlines(keepends=True)
    text = lines[0] + "".join(damaged(x) if chance.random() < 0.05 else x for x in lines)
    counts = same_for_all_jobs(strayflow, strayflow.write("eve.json", text))[1]
    assert counts["records"] > 1800
    assert counts["records_unreadable"]


def test_more_files_than_threads(strayflow):
    for n in range(12):
        strayflow.write(f"logs/{n}.json", requests(600, start=n * 250, broken=[300]))
    assert same_for_all_jobs(strayflow, "logs")[1]["records"] == 12 * 599


def test_a_file_that_breaks_off(strayflow):
    packed = gzip.compress(requests(MANY).encode())
    log = strayflow.write("eve.json.gz", packed[: len(packed) // 2])
    assert 0 < same_for_all_jobs(strayflow, log, code=1)[1]["records"] < MANY


def test_a_pipe(strayflow):
    assert same_for_all_jobs(strayflow, "-", stdin=requests(50))[1]["records"] == 50


def test_an_output_that_fails_ends_the_reading(strayflow):
    log = strayflow.write("eve.json", requests(MANY * 5))
    result = strayflow.run("replay", "--jobs", 2, "--events", "-o", "/dev/full", log, code=1)
    assert "the rest of the input was not read" in result.stderr


@pytest.mark.parametrize("jobs", ["0", "65", "-1", "two"])
def test_a_bad_number(strayflow, jobs):
    result = strayflow.run("replay", f"--jobs={jobs}", "-", code=2)
    assert "no number from 1 to 64" in result.stderr
