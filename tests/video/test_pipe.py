import os
import sys
import threading
from contextlib import suppress

import pytest

from spotter.errors import SourceError
from spotter.video import open_source
from tests.clips import write_clip
from tests.video.support import assert_frame_sequence, create_numbered_frames, read_frames


@pytest.fixture
def send_to_stdin(monkeypatch, no_threads_left):
    """Writes bytes to standard input in the background, and then closes it or stalls."""
    reading, writing = os.pipe()
    with os.fdopen(writing, "wb", 0) as sink, os.fdopen(reading, "rb") as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)

        def write(data, close):
            with suppress(BrokenPipeError):
                sink.write(data)
            if close:
                sink.close()

        yield lambda data, close=True: threading.Thread(target=write, args=(data, close)).start()


@pytest.mark.parametrize("name", ["a.ts", "a.mkv", "a.h264", "index-last.mp4"])
def test_piped_file_yields_every_frame(tmp_path, send_to_stdin, name):
    send_to_stdin(
        write_clip(
            tmp_path / name, create_numbered_frames(200), sound=8 * (name != "a.h264")
        ).read_bytes()
    )
    with open_source("-") as source:
        assert_frame_sequence(list(source), range(200))
    assert (source.info.kind, source.info.live, source.info.path) == ("stdin", False, None)
    assert source.ended_early is None


def test_start_and_end_apply_to_pipe(tmp_path, send_to_stdin):
    send_to_stdin(write_clip(tmp_path / "a.ts", create_numbered_frames(100)).read_bytes())
    assert_frame_sequence(read_frames("-", start=2, end=3), range(50, 75))


def test_truncated_pipe_sets_ended_early(two_captions, send_to_stdin):
    send_to_stdin(two_captions.read_bytes()[: two_captions.stat().st_size // 2])
    with open_source("-") as source:
        assert 0 < len(list(source)) < 50
    assert "standard input ended early" in source.ended_early


def test_empty_pipe_is_rejected(send_to_stdin):
    send_to_stdin(b"")
    with pytest.raises(SourceError, match="standard input: is empty"):
        open_source("-")


def test_stop_interrupts_stalled_pipe(tmp_path, send_to_stdin):
    send_to_stdin(
        write_clip(tmp_path / "a.ts", create_numbered_frames(250)).read_bytes(), close=False
    )
    with open_source("-", threads=1) as source:
        frames = [next(source) for _ in range(240)]
        threading.Timer(0.3, source.stop).start()
        frames += source
    assert_frame_sequence(frames, range(len(frames)))
    assert frames[-1].last and source.ended_early is None


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs message pipes")
def test_named_pipe_yields_frames_from_start(tmp_path, no_threads_left):
    data = write_clip(tmp_path / "a.ts", create_numbered_frames(30)).read_bytes()
    os.mkfifo(tmp_path / "fifo")
    threading.Thread(target=(tmp_path / "fifo").write_bytes, args=(data,)).start()
    assert_frame_sequence(read_frames(tmp_path / "fifo", start=0.4), range(10, 30))
