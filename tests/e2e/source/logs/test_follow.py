"""`run --follow`: growth, rotation, and checkpoints through kills."""

import gzip
import json
import os
import shutil
import socket

import pytest

from support import envelopes
from support.daemon import checkpointed
from support.log_samples import NOON, SAMPLES
from support.product import ROOT

AUDITD = "".join(
    f"type=SYSCALL msg=audit({NOON}.000:{n}): arch=c000003e syscall=59 success=yes exit=0 "
    f'ppid=1 pid={n} uid=0 comm="id" exe="/usr/bin/id"\n'
    f'type=EXECVE msg=audit({NOON}.000:{n}): argc=1 a0="id"\n'
    f"type=PROCTITLE msg=audit({NOON}.000:{n}): proctitle=6964\n"
    for n in (7, 8)
)
FORMATS = SAMPLES | {
    "auditd": AUDITD,
    "auditd in syslog": envelopes.syslog(AUDITD.splitlines(), "audispd"),
    "cri": envelopes.cri(SAMPLES["squid"].splitlines(), 40),
    "docker": envelopes.docker(SAMPLES["squid"].splitlines(), 40),
}


def requests(*numbers):
    line = '192.0.2.7 - - [10/Mar/2026:12:00:00 +0000] "GET /{} HTTP/1.1" 200 5\n'
    return "".join(line.format(n) for n in numbers)


def append(path, data):
    with path.open("ab") as file:
        file.write(data.encode() if isinstance(data, str) else data)


def records(documents):
    return [
        d for d in documents if d["event"]["kind"] == "event" and "losses" not in d["strayflow"]
    ]


def numbers(daemon):
    return [int(d["url"]["path"][1:]) for d in records(daemon.documents)]


def wait_for_records(daemon, count):
    daemon.wait_for(f"{count} records", lambda: len(records(daemon.documents)) >= count)


def kill_after_checkpoint(daemon, scratch, count):
    daemon.wait_for("checkpoint", lambda: checkpointed(scratch) == count)
    daemon.kill()


@pytest.fixture
def log(scratch):
    return scratch / "access.log"


@pytest.fixture
def follow(start_daemon, log):
    def start(*options, pattern=log, **keywords):
        return start_daemon("--no-capture", "--events", "--follow", pattern, *options, **keywords)

    return start


@pytest.mark.parametrize("name", FORMATS)
def test_a_restart_in_mid_line_gives_what_a_replay_gives(name, follow, strayflow, log):
    def content(documents):
        stamps = ("event", "host", "observer", "agent")
        return [{k: v for k, v in d.items() if k not in stamps} for d in records(documents)]

    data = FORMATS[name].encode()
    cut = len(data.partition(b"#close")[0]) - 9
    append(log, data[:cut])
    first = follow("--year", "2026")
    wait_for_records(first, 1)
    before = first.stop()
    second = follow("--year", "2026")
    append(log, data[cut:])
    wait_for_records(second, 1)
    after = second.stop()
    assert content(before + after) == content(strayflow.replay("--events", "--year", "2026", log))
    assert first.stats["records_unreadable"] == second.stats["records_unreadable"] == 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("name", ["zeek conn", "suricata", "csv"])
def test_a_log_that_grows_in_scraps(name, encoding, follow, scratch):
    daemon = follow(pattern=scratch / "*.log")
    data = FORMATS[name].encode(encoding)
    cuts = [0, 1, 7, len(data) // 3, len(data) // 2, len(data) - 31, len(data)]
    for turn, (start, end) in enumerate(zip(cuts, cuts[1:], strict=False), 1):
        append(scratch / "a.log", data[start:end])
        append(scratch / "b.log", requests(turn))  # shows that the daemon has looked
        daemon.wait_for("a look", lambda n=turn: f'"/{n}"' in json.dumps(daemon.documents))
    wait_for_records(daemon, 8)
    assert len(records(daemon.stop())) == 8
    assert daemon.stats["records_unreadable"] == 0


def test_a_renamed_log_is_read_beside_the_new_one(follow, log, scratch):
    append(log, requests(1))
    daemon = follow()
    wait_for_records(daemon, 1)
    old = log.rename(scratch / "access.log.1")
    append(log, requests(2))
    wait_for_records(daemon, 2)
    append(old, requests(3))
    wait_for_records(daemon, 3)
    daemon.stop()
    assert numbers(daemon) == [1, 2, 3]
    assert daemon.stats["followed_rotations"] == 1


def test_copytruncate_is_seen_although_the_log_has_grown_again(follow, log, scratch):
    append(log, requests(1))
    daemon = follow()
    wait_for_records(daemon, 1)
    append(scratch / "access.log.1", requests(1, 2))
    log.write_text(requests(3, 4, 5))
    wait_for_records(daemon, 5)
    daemon.stop()
    assert numbers(daemon) == [1, 2, 3, 4, 5]


def test_a_truncation_with_no_copy_is_reported(follow, log):
    append(log, requests(1, 2))
    daemon = follow()
    wait_for_records(daemon, 2)
    log.write_text(requests(3))
    wait_for_records(daemon, 3)
    daemon.stop()
    assert "whatever followed line 2 was not read" in daemon.stderr
    assert daemon.stats["followed_files_lost"] == 1


@pytest.mark.parametrize("how", ["rename", "copy", "gzip"])
def test_two_rotations_while_killed_lose_nothing(how, follow, log, scratch):
    append(log, requests(1, 2))
    kill_after_checkpoint(follow(), scratch, 2)
    append(log, requests(3))
    if how == "rename":
        log.rename(scratch / "access.log.2")
    elif how == "copy":
        shutil.copy(log, scratch / "access.log.2")
    else:
        append(scratch / "access.log.2.gz", gzip.compress(log.read_bytes()))
        log.unlink()
    append(scratch / "access.log.1", requests(4))
    log.write_text(requests(5, 6, 7, 8))
    daemon = follow()
    wait_for_records(daemon, 6)
    daemon.stop()
    assert numbers(daemon) == [3, 4, 5, 6, 7, 8]


def test_a_log_waits_while_the_spool_is_nearly_full(follow, log, scratch, keep):
    refusing = keep(socket.socket())
    refusing.bind(("127.0.0.1", 0))
    append(log, requests(*range(5000)))
    url = f"redis://127.0.0.1:{refusing.getsockname()[1]}"
    first = follow("-o", "-", "-o", url, "--spool-size", "1M")
    wait_for_records(first, 1)
    first.stop()
    assert checkpointed(scratch) == first.stats["records"] == first.stats["spool_records"] < 5000


def test_a_kill_in_mid_flow_loses_nothing(follow, log, scratch):
    append(log, requests(*range(5000)))
    first = follow()
    first.kill()
    append(log, requests(5000))
    second = follow()
    second.wait_for("the last record", lambda: numbers(second)[-1:] == [5000])
    assert {*numbers(first), *numbers(second)} == set(range(5001))


def test_damaged_checkpoints_mean_reading_again(follow, log, scratch):
    append(log, requests(1))
    kill_after_checkpoint(follow(), scratch, 1)
    (scratch / "state/checkpoints").write_text("strayflow checkpoints 2\n")
    daemon = follow()
    wait_for_records(daemon, 1)
    assert "is damaged, or of another version" in daemon.stderr


def test_files_beyond_the_cap_are_counted(follow, scratch):
    for n in range(514):
        (scratch / f"{n}.log").touch()
    daemon = follow(pattern=scratch / "*.log")
    daemon.stop()
    assert (daemon.stats["followed_files"], daemon.stats["followed_files_unreadable"]) == (512, 2)


def test_refused_files_beyond_the_cap_on_names_are_counted_once(follow, log, scratch):
    for n in range(4100):
        os.mkfifo(scratch / f"{n}.log")
    daemon = follow(pattern=scratch / "*.log")
    append(log, requests(1))
    wait_for_records(daemon, 1)
    daemon.stop()
    assert daemon.stats["followed_files_unreadable"] == 4100
    assert daemon.stderr.count("4 more files cannot be followed") == 1


def test_a_confined_daemon_converts_late_files_and_resumes_them(follow, log, scratch):
    def paths(daemon, count):
        wait_for_records(daemon, count)
        return sorted(d["url"]["path"] for d in records(daemon.stop()))

    options = "--encoding", "euc-jp"
    first = follow(*options, pattern=scratch / "*.log")
    data = requests("日", "本").encode("euc-jp")
    cut = data.index("本".encode("euc-jp")) + 1
    append(log, data[:cut])
    append(scratch / "marked.log", requests("ü").encode("utf-16"))
    assert paths(first, 2) == ["/ü", "/日"]
    second = follow(*options, pattern=scratch / "*.log")
    append(log, data[cut:])
    assert paths(second, 1) == ["/本"]


def test_a_second_daemon_on_one_state_folder_is_refused(follow, strayflow, log, scratch):
    follow()
    options = ("--no-capture", "--follow", log, "--state-dir", scratch / "state")
    assert "another daemon" in strayflow.run("run", *options, code=1).stderr


def test_pipes_and_devices_are_not_followed(follow, log, scratch):
    os.mkfifo(scratch / "pipe.log")
    (scratch / "zero.log").symlink_to("/dev/zero")
    append(log, requests(1))
    daemon = follow(pattern=scratch / "*.log")
    wait_for_records(daemon, 1)
    daemon.stop()
    assert daemon.stats["followed_files_unreadable"] == 2


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to give a link away")
def test_one_users_link_to_anothers_file_is_not_followed(follow, scratch):
    for number, name in enumerate(["planted", "trusted"]):
        append(scratch / name, requests(number))
        (scratch / f"{name}.log").symlink_to(name)
    os.lchown(scratch / "planted.log", 65534, 65534)
    daemon = follow(pattern=scratch / "*.log")
    wait_for_records(daemon, 1)
    daemon.stop()
    assert numbers(daemon) == [1]
    assert "planted.log: cannot follow it: it is one user's link" in daemon.stderr


def test_its_own_output_is_not_followed(follow, log):
    assert "it is an output of this daemon" in follow("-o", log).stderr


def test_no_root_is_needed_and_a_reload_goes_on(follow, log, strayflow, scratch):
    shutil.copytree(ROOT / "rules", scratch / "rules")
    (scratch / "bin").mkdir()
    strayflow.binary = shutil.copy(strayflow.binary, scratch / "bin")
    daemon = follow(**({"user": 65534, "group": 65534} if os.geteuid() == 0 else {}))
    daemon.reload()
    daemon.wait_for("the reload", lambda: "reloaded" in daemon.stderr)
    append(log, requests(1))
    wait_for_records(daemon, 1)


def test_logs_are_read_beside_packets(start_daemon, sandbox, log):
    daemon = start_daemon("--events", "--follow", log, sandbox=sandbox)
    append(log, requests(1))
    wait_for_records(daemon, 1)
    assert numbers(daemon) == [1]


def test_no_capture_needs_a_log(strayflow):
    assert "--follow" in strayflow.run("run", "--no-capture", code=2).stderr


@pytest.mark.parametrize(
    "suffixes", [("-20260309", "-20260310"), (".2025-12-31", ".2026-01-01"), (".10", ".9")]
)
def test_rotated_files_are_read_oldest_first(suffixes, follow, log, scratch):
    append(log, requests(1))
    kill_after_checkpoint(follow(), scratch, 1)
    log.rename(scratch / "access.log.old")
    for number, suffix in enumerate([*suffixes, ""], 2):
        append(scratch / f"access.log{suffix}", requests(number))
    daemon = follow()
    wait_for_records(daemon, 3)
    assert numbers(daemon) == [2, 3, 4]
