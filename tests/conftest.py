"""Fixtures and settings for the whole suite."""

import threading
from collections.abc import Iterator
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import spotter
from tests.clips import create_caption_frames, write_clip

# The same examples on every run, and no verdict that depends on the machine's speed.
settings.register_profile(
    "spotter",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("spotter")


@pytest.fixture(scope="session")
def shared_engine() -> Iterator[spotter.Spotter]:
    """One engine with the default models. Call `finish` after feeding it frames by hand."""
    engine = spotter.Spotter()
    yield engine
    engine.close()


@pytest.fixture(scope="session")
def two_captions(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Two seconds: "Platform" from 0.2 to 0.8, and "Departures" from 1.2 to the end."""
    frames = create_caption_frames([("Platform", 5, 20), ("Departures", 30, 50)], 50)
    path = tmp_path_factory.mktemp("clips") / "two_captions.mp4"
    return write_clip(
        path, frames, options={"g": "10"}, container_options={"movflags": "faststart"}
    )


@pytest.fixture
def no_threads_left() -> Iterator[None]:
    """Fails the test if a thread that it started is still running afterwards."""
    before = set(threading.enumerate())
    yield
    for thread in set(threading.enumerate()) - before:
        thread.join(20)
        assert not thread.is_alive(), thread.name
