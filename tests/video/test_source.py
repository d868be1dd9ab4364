"""Times, seeking and errors of file sources."""

import struct
import zlib
from itertools import pairwise

import av
import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spotter.errors import SourceError, UsageError
from spotter.video import open_source
from tests.clips import create_caption_frames, write_clip, write_sound
from tests.video.support import (
    assert_frame_sequence,
    create_numbered_frames,
    get_frame_number,
    read_frames,
)

FRAME_COUNT = 100
CLIPS = {
    "a.mp4": {"sound": 5},
    "a.mkv": {"sound": 5},
    "a.webm": {},
    "a.ts": {},
    "a.avi": {},
    "a.flv": {},
    "a.h264": {},
    "a.mpg": {"codec": "mpeg2video", "options": {"g": "12", "bf": "2"}},
    "b-frames.avi": {"codec": "libx264"},
    "open-gop.mp4": {"options": {"g": "12", "x264-params": "open-gop=1:b-adapt=0:scenecut=0"}},
    "fragments.mp4": {"container_options": {"movflags": "frag_keyframe+empty_moov"}},
    "late.mkv": {"times": [7 + number / 25 for number in range(FRAME_COUNT)]},
}


@pytest.fixture(scope="module", params=CLIPS)
def clip(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("clip") / request.param
    return write_clip(
        path,
        create_numbered_frames(FRAME_COUNT),
        **{"options": {"g": "12"}, **CLIPS[request.param]},
    )


def test_file_yields_every_frame(clip):
    with open_source(clip) as source:
        frames = list(source)
    assert_frame_sequence(frames, range(FRAME_COUNT))
    assert [frame.last for frame in frames] == [False] * (FRAME_COUNT - 1) + [True]
    assert frames[-1].duration == pytest.approx(0.04)
    assert (source.ended_early, frames[-1].damaged, frames[-1].dropped) == (None, 0, 0)


@settings(max_examples=8)
@given(st.integers(0, FRAME_COUNT - 1), st.integers(1, 30), st.sampled_from([0, 0.01]))
def test_start_and_end_keep_indices_and_times(clip, first, count, early):
    frames = read_frames(clip, start=max(first / 25 - early, 0), end=(first + count) / 25)
    assert_frame_sequence(frames, range(first, min(first + count, FRAME_COUNT)))


def test_info_describes_video_and_image(tmp_path):
    path = write_clip(
        tmp_path / "a.mkv", create_numbered_frames(25), times=np.arange(25) / 25 + 3, sound=1
    )
    with open_source(str(path), start=0.5) as source:
        info = source.info
    assert (info.kind, info.live, info.path, info.has_audio) == ("file", False, path, True)
    assert (info.width, info.height, info.rate) == (128, 48, 25)
    assert (info.offset, info.duration) == pytest.approx((3, 1), abs=0.1)
    cv2.imwrite(str(tmp_path / "a.png"), create_numbered_frames(1)[0])
    with open_source(tmp_path / "a.png") as source:
        assert (source.info.kind, source.info.duration) == ("image", None)


def test_variable_rate_keeps_times_and_indices(tmp_path):
    times = [*np.arange(30) / 30, *(1 + np.arange(20) / 10), 30, 30.1]
    path = write_clip(
        tmp_path / "a.mp4", create_numbered_frames(52), times=times, options={"g": "5", "bf": "0"}
    )
    frames = read_frames(path)
    assert [frame.time for frame in frames] == pytest.approx(times, abs=1e-5)
    assert all(a.time + a.duration == pytest.approx(b.time, abs=1e-5) for a, b in pairwise(frames))
    assert [frame.index for frame in read_frames(path, start=2.7)] == [47, 48, 49, 50, 51]
    assert read_frames(path, end=20)[-1].duration == pytest.approx(20 - 2.9)
    (held,) = read_frames(path, start=10, end=12)
    assert (get_frame_number(held), held.index, held.time, held.duration) == (49, 49, 10, 2)


def test_concatenated_recordings_have_continuous_times(tmp_path):
    parts = [
        write_clip(
            tmp_path / f"{part}.ts",
            create_numbered_frames(50, 50 * part),
            times=clock + np.arange(50) / 25,
            options={"g": "12"},
        )
        for part, clock in enumerate([100, 5, 900])
    ]
    (tmp_path / "a.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert_frame_sequence(read_frames(tmp_path / "a.ts"), range(150))
    assert_frame_sequence(read_frames(tmp_path / "a.ts", start=4.4), range(110, 150))


def test_start_after_end_of_file_is_rejected(clip):
    with pytest.raises(SourceError, match=r"ends at 4 s.*start=60 s"):
        open_source(clip, start="1:00")


@pytest.mark.parametrize(
    "options",
    [
        {"start": 2, "end": 1},
        {"start": -1},
        {"end": "soon"},
        {"timeout": 0},
        {"reconnect": -1},
        {"threads": 0},
        {"camera_size": "640x480"},
    ],
)
def test_invalid_option_raises_usage_error(two_captions, options):
    with pytest.raises(UsageError):
        open_source(two_captions, **options)


def write_oversized_png(path):
    def encode_chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = encode_chunk(b"IHDR" + struct.pack(">IIBBBBB", 12000, 9000, 1, 0, 0, 0, 0))
    data = encode_chunk(b"IDAT" + zlib.compress(bytes(1501 * 9000), 1))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + data + encode_chunk(b"IEND"))


@pytest.mark.parametrize(
    ("name", "create_file", "cause"),
    [
        ("missing.mp4", lambda path: None, "no such file"),
        ("empty.mp4", lambda path: path.touch(), "empty"),
        ("directory", lambda path: path.mkdir(), "directory"),
        ("words.mp4", lambda path: path.write_text("words " * 999), "not a video"),
        ("words.jpg", lambda path: path.write_text("words " * 999), "not a video"),
        ("words.txt", lambda path: path.write_text("words\n" * 999), "not a video"),
        ("sound.m4a", write_sound, "only audio"),
        ("huge.png", write_oversized_png, "12000x9000 exceeds the limit"),
    ],
)
def test_open_error_names_file_and_cause(tmp_path, no_threads_left, name, create_file, cause):
    create_file(tmp_path / name)
    with pytest.raises(SourceError, match=f"^[^\n]*{name}: [^\n]*{cause}[^\n]*$"):
        open_source(tmp_path / name)


@pytest.mark.parametrize("name", ["a%d.png", "a*.png", "pipe:0", "concat:a1.png", "file:a1.png"])
def test_file_name_is_not_a_pattern_or_protocol(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    cv2.imwrite("a1.png", create_numbered_frames(1, 1)[0])
    with pytest.raises(SourceError, match="no such file"):
        open_source(name)
    (tmp_path / name).write_bytes(
        cv2.imencode(".png", create_numbered_frames(1, 7)[0])[1].tobytes()
    )
    assert [get_frame_number(frame) for frame in read_frames(name)] == [7]


@pytest.mark.parametrize("name", ["a.mp4", "a.ts"])
def test_pixels_match_reference_decoder_for_any_thread_count(tmp_path, name):
    path = write_clip(tmp_path / name, create_caption_frames([("Platform", 2, 9)], 12))
    with av.open(path) as container:
        expected = [frame.to_ndarray(format="bgr24") for frame in container.decode()]
    for thread_count in 1, 8:
        frames = read_frames(path, threads=thread_count)
        assert np.array_equal([frame.colour() for frame in frames], expected)


def test_raw_dv_has_its_frame_rate(tmp_path):
    frames = [cv2.resize(frame, (720, 576)) for frame in create_numbered_frames(5)]
    with open_source(write_clip(tmp_path / "a.dv", frames, codec="dvvideo")) as source:
        assert source.info.rate == 25
        assert_frame_sequence(list(source), range(5))
