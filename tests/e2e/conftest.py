"""The fixtures of the end-to-end tests. docs/develop/testing.md shows how they are used."""

import contextlib
import itertools
import os
import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support.daemon import Daemon  # noqa: E402
from support.mock_http import MockHttp  # noqa: E402
from support.product import BINARY, SHARED, Product  # noqa: E402
from support.redis_server import RedisServer  # noqa: E402
from support.sandbox import Sandbox, Unavailable  # noqa: E402

# A run under the sanitizers costs several times as much, so `make test` keeps it for these files:
# those that feed hostile bytes to the parsers and the tracker, and one daemon of each kind.
SANITIZED_FILES = {
    "test_agent_reads.py",
    "test_capture_files.py",
    "test_envelopes.py",
    "test_fragments_and_tunnels.py",
    "test_guide.py",
    "test_http2.py",
    "test_leaks.py",
    "test_learn.py",
    "test_main_job.py",
    "test_no_memory.py",
    "test_quic.py",
    "test_routes.py",
    "test_rules_commands.py",
    "test_same_decisions.py",
}
SCRATCH_NUMBERS = itertools.count()
MARKS_OF_FIXTURES = {"sandbox": "daemon", "start_daemon": "daemon", "keep": "server"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """What a test uses decides in which of make's passes it runs."""
    for item in items:
        for fixture in MARKS_OF_FIXTURES.keys() & item.fixturenames:
            item.add_marker(MARKS_OF_FIXTURES[fixture])
        if item.path.name in SANITIZED_FILES:
            item.add_marker("sanitized")


def pytest_runtest_setup(item):
    if item.get_closest_marker("shared") and not SHARED.is_dir():
        pytest.skip("needs ../shared")


def forbid_skip(report):
    """CI has all that the tests need, so a skip there would hide a test that never runs."""
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"a skip is a failure in CI: {report.longrepr}"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if not item.get_closest_marker("shared"):
        forbid_skip(report)


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    forbid_skip((yield).get_result())


@pytest.fixture
def scratch():
    """A folder that, unlike tmp_path, the daemon can still use once it has dropped root."""
    # Redaction can take a random name in a path for encoded data.
    folder = Path(tempfile.gettempdir(), f"strayflow-test-{os.getpid()}x{next(SCRATCH_NUMBERS)}")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    folder.chmod(0o777)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def strayflow(scratch):
    """The binary under test: $STRAYFLOW, or build/strayflow."""
    if not BINARY.is_file():
        pytest.fail(f"{BINARY} is not there: run make first", pytrace=False)
    return Product(BINARY, scratch)


@pytest.fixture
def sandbox(scratch):
    """A network namespace with only loopback, and a cgroup."""
    try:
        box = Sandbox(scratch)
    except Unavailable as reason:
        pytest.skip(str(reason))
    with contextlib.closing(box):
        yield box


@pytest.fixture
def keep(request):
    """keep(thing) returns it, and closes it after the test: the last first, before the sandbox."""
    if "sandbox" in request.fixturenames:
        request.getfixturevalue("sandbox")
    with contextlib.ExitStack() as stack:
        yield lambda thing: stack.enter_context(contextlib.closing(thing))


@pytest.fixture
def start_daemon(strayflow, keep):
    """start_daemon(*options, sandbox=None) returns a Daemon that is ready."""

    def start(*options, **keywords):
        return keep(Daemon(strayflow, *options, **keywords)).wait_until_ready()

    return start


@pytest.fixture
def start_redis(scratch, keep):
    """start_redis(*options, sandbox=None) returns a running RedisServer."""
    return lambda *options, **keywords: keep(RedisServer(scratch, *options, **keywords)).start()


@pytest.fixture
def start_http(sandbox, keep):
    """start_http({path: body}, address="127.0.0.1") returns a MockHttp in the sandbox."""
    return lambda *args, **keywords: keep(MockHttp(sandbox, *args, **keywords))
