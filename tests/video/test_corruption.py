import av
import cv2
import numpy as np
import pytest

from spotter.core.resources import SAMPLES
from spotter.errors import SourceError
from spotter.video import open_source
from tests.clips import create_background, write_clip
from tests.video.support import (
    assert_frame_sequence,
    create_numbered_frames,
    get_frame_number,
    read_frames,
)

CORRUPTION_COUNT = 60
_EXCERPT_PACKET_COUNT = 12  # Per sample.


def get_packet_ranges(path):
    with av.open(path) as container:
        return [(packet.pos, packet.size) for packet in container.demux(video=0) if packet.size]


@pytest.mark.parametrize(("threads", "lost"), [(1, 20), (1, 48), (4, 20), (4, 45)])
def test_corrupt_packet_is_skipped_and_counted(tmp_path, threads, lost):
    path = write_clip(tmp_path / "a.mp4", create_numbered_frames(50), options={"g": "1"})
    data, (offset, size) = bytearray(path.read_bytes()), get_packet_ranges(path)[lost]
    data[offset : offset + size] = b"\xff" * size
    path.write_bytes(data)
    with open_source(path, threads=threads) as source:
        frames = list(source)
    assert [get_frame_number(frame) for frame in frames] == [n for n in range(50) if n != lost]
    assert all(frame.time == pytest.approx(get_frame_number(frame) / 25) for frame in frames)
    assert (frames[0].damaged, frames[-1].damaged, source.ended_early) == (0, 1, None)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".webm", ".avi", ".ts", ".flv"])
@pytest.mark.parametrize("kept", [30, 45])
def test_truncated_file_yields_complete_frames_and_sets_ended_early(tmp_path, suffix, kept):
    layout = {"movflags": "faststart"} if suffix == ".mp4" else {}
    path = tmp_path / f"a{suffix}"
    write_clip(path, create_numbered_frames(50), options={"bf": "0"}, container_options=layout)
    path.write_bytes(path.read_bytes()[: get_packet_ranges(path)[kept][0] + 2])
    with open_source(path) as source:
        frames = list(source)
    assert_frame_sequence(frames[:kept], range(kept))
    assert f"a{suffix} ended early, at 1." in source.ended_early


def test_truncated_jpeg_sets_ended_early(tmp_path):
    data = cv2.imencode(".jpg", create_background())[1].tobytes()
    for size in len(data), len(data) // 2:
        (tmp_path / "a.jpg").write_bytes(data[:size])
        with open_source(tmp_path / "a.jpg") as source:
            assert (len(list(source)), source.info.kind) == (1, "image")
        assert bool(source.ended_early) == (size < len(data))


def test_mp4_without_index_is_rejected(tmp_path):
    path = write_clip(tmp_path / "a.mp4", create_numbered_frames(50))
    path.write_bytes(path.read_bytes()[: get_packet_ranges(path)[30][0]])
    with pytest.raises(SourceError, match="truncated"):
        open_source(path)


def remux_excerpt(sample, path):
    layout = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
    with av.open(sample) as source, av.open(path, "w", container_options=layout) as container:
        video = container.add_stream_from_template(source.streams.video[0])
        for _, packet in zip(range(_EXCERPT_PACKET_COUNT), source.demux(video=0), strict=False):
            packet.stream = video
            container.mux(packet)
    return np.frombuffer(path.read_bytes(), np.uint8)


def corrupt_bytes(data, random):
    data, offset = data.copy(), random.integers(len(data))
    match random.integers(5):
        case 0:
            return data[:offset]
        case 1:
            return np.delete(data, slice(offset, offset + random.integers(1, 2000)))
        case 2:
            data[offset : offset + random.integers(1, 2000)] = random.choice([0, 255])
        case 3:  # anywhere
            data[random.integers(len(data), size=30)] = random.integers(256, size=30)
        case 4:  # in the headers
            data[random.integers(1200, size=6)] = random.integers(256, size=6)
    return data


def test_corrupt_samples_yield_frames_or_single_line_error(tmp_path, no_threads_left, capfd):
    originals = [
        (suffix, remux_excerpt(sample, tmp_path / f"whole{suffix}"))
        for sample in sorted(SAMPLES.glob("*.mp4"))
        for suffix in (".mp4", ".mkv", ".ts")
    ]
    error_count = 0
    for seed in range(CORRUPTION_COUNT):
        suffix, data = originals[seed % len(originals)]
        path = tmp_path / f"seed{seed}{suffix}"
        path.write_bytes(corrupt_bytes(data, np.random.default_rng(seed)).tobytes())
        try:
            frames = read_frames(path, start=0.1 if seed % 7 == 0 else None)
        except SourceError as error:
            assert str(error).startswith(str(path)) and "\n" not in str(error)
            error_count += 1
        else:
            assert frames[-1].last and frames[-1].colour().shape[:2] == frames[-1].luma.shape
            assert (np.diff([frame.time for frame in frames]) > 0).all(), path
        path.unlink()
    assert 0 < error_count < CORRUPTION_COUNT / 2
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("codec", ["libx264", "libx265", "mpeg2video"])
def test_truncated_last_frame_does_not_depend_on_buffers_or_threads(tmp_path, codec):
    images = np.random.default_rng(0).integers(0, 256, (12, 192, 192), np.uint8)
    path = write_clip(tmp_path / "a.ts", images, codec=codec, options={"bf": "0"})
    offset, size = get_packet_ranges(path)[-1]
    expected = [frame.luma.tobytes() for frame in read_frames(path)]
    path.write_bytes(path.read_bytes()[: offset + size // 2])
    for thread_count in 1, 3:
        with open_source(path, threads=thread_count) as source:
            assert [frame.luma.tobytes() for frame in source] == expected[:-1]
        assert source.ended_early
