"""Camera capture, with a fake OpenCV device."""

import threading
import time
from itertools import islice, pairwise

import cv2
import pytest

import spotter
from spotter.errors import SourceError, UsageError
from spotter.video import list_cameras, open_source
from tests.video.support import create_numbered_frames


@pytest.fixture
def fake_camera(monkeypatch, no_threads_left):
    class FakeCamera:
        """Camera 1, with two sizes and one rate."""

        is_connected, open_count, frame_count, read_error = True, 0, 0, None

        def __init__(self, number):
            FakeCamera.opening_thread = threading.current_thread()
            self.open = number == 1 and FakeCamera.is_connected
            self.mode = {cv2.CAP_PROP_FRAME_WIDTH: 128, cv2.CAP_PROP_FRAME_HEIGHT: 48}
            FakeCamera.open_count += self.open

        def isOpened(self):
            return self.open

        def get(self, key):
            return 100.0 if key == cv2.CAP_PROP_FPS else self.mode[key]

        def set(self, key, value):
            if key in self.mode and value == 2 * self.mode[key]:
                self.mode[key] = value

        def read(self):
            time.sleep(0.01)
            if FakeCamera.read_error:
                raise FakeCamera.read_error
            if not FakeCamera.is_connected:
                return False, None
            FakeCamera.frame_count += 1
            gray = cv2.resize(
                create_numbered_frames(1, FakeCamera.frame_count)[0], tuple(self.mode.values())
            )
            return True, cv2.cvtColor(gray, cv2.COLOR_GRAY2BGR)

        def release(self):
            FakeCamera.open_count -= self.open
            self.open = False

    monkeypatch.setattr(cv2, "VideoCapture", FakeCamera)
    yield FakeCamera
    assert FakeCamera.open_count == 0


def test_list_cameras_returns_default_modes(fake_camera):
    (camera,) = list_cameras()
    assert (camera.number, camera.width, camera.height, camera.rate) == (1, 128, 48, 100)


def test_missing_camera_raises_source_error(fake_camera):
    with pytest.raises(SourceError, match=r"camera 0: .*spotter cameras"):
        open_source(0)


def test_requested_mode_is_applied_or_reported(fake_camera):
    with open_source("1", camera_size="256x96", camera_rate=100) as source:
        assert next(source).luma.shape == (96, 256)
        assert (source.info.kind, source.info.live, source.take_notices()) == ("camera", True, [])
    with open_source(1, camera_size=(640, 480), camera_rate=15) as source:
        size, rate = source.take_notices()
        assert "128x48" in size and "100 frames" in rate
    for size in "big", (1, 2, 3), 640, "0x0", "":
        with pytest.raises(UsageError, match="camera_size"):
            open_source(1, camera_size=size)


def test_slow_consumer_gets_newest_frame_and_drop_count(fake_camera):
    with open_source(1) as source:
        first = next(source)
        for delivered in range(1, 4):
            target_count = fake_camera.frame_count + 5
            while fake_camera.frame_count < target_count:
                time.sleep(0.01)
            frame = next(source)
            assert frame.index >= target_count - 2  # The newest frame can be in transit.
            assert frame.dropped == frame.index - first.index - delivered


def test_reconnection_reports_status_and_outage(fake_camera):
    statuses = []
    with open_source(1, timeout=0.05, on_status=statuses.append) as source:
        frames = [next(source)]
        fake_camera.is_connected = False
        while fake_camera.open_count:
            time.sleep(0.01)
        fake_camera.is_connected = True
        frames += islice(source, 3)
        assert "restored" in source.take_notices()[0]
    assert [status.connected for status in statuses] == [False, True]
    assert sum(frame.after_outage for frame in frames) == 1
    assert max(after.time - before.time for before, after in pairwise(frames)) >= 0.25


def test_reconnect_timeout_yields_last_frame_then_error(fake_camera):
    frames = []
    with open_source(1, timeout=0.05, reconnect=0.1) as source:
        fake_camera.is_connected = False
        with pytest.raises(SourceError, match="camera 1: lost at"):
            frames.extend(source)
    assert frames[-1].last and frames[-1].time > frames[-2].time


def test_reader_thread_error_is_raised_in_consumer(fake_camera):
    with open_source(1) as source, pytest.raises(ZeroDivisionError):
        fake_camera.read_error = ZeroDivisionError()
        list(source)


def test_leaving_the_loop_releases_the_camera(fake_camera, shared_engine):
    for _ in spotter.spot(1, engine=shared_engine):
        assert fake_camera.open_count == 1
        break
    assert fake_camera.open_count == 0


def test_camera_is_opened_on_the_calling_thread(fake_camera):
    with open_source(1):
        assert fake_camera.opening_thread is threading.current_thread()
