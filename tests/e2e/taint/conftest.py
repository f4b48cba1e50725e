import pytest

from support.traffic import Capture


@pytest.fixture
def capture():
    return Capture()


@pytest.fixture
def replay(strayflow, scratch, capture):
    def run(*options):
        return strayflow.replay_with_stats(*options, capture.save(scratch / "c.pcapng"))

    return run


@pytest.fixture
def leaks(replay):
    return lambda *options: replay(*options)[0].alerts("strayflow.leak").values("strayflow.leak")


@pytest.fixture
def levels(replay):
    def run(*options, tag="strayflow.leak"):
        return replay(*options)[0].alerts(tag).values("strayflow.level")

    return run
