import shutil
from fractions import Fraction

import cv2
import numpy as np
import pytest

import spotter
from tests.clips import av, create_background
from tests.output.fakes import TOP_POLYGON, FakeEngine, FakeRun, create_frame, create_word

pytestmark = pytest.mark.usefixtures("no_threads_left")
CONTAINERS = ["mp4", "mkv", "webm"]


def decode_video(path) -> tuple[list[float], list[np.ndarray], float]:
    """Return the frame times, the images and the duration of a video."""
    with av.open(path) as video:
        frames = list(video.decode(video=0))
        images = [each.to_ndarray(format="bgr24") for each in frames]
        return [each.time for each in frames], images, video.duration / av.time_base


def find_beep_times(path, track: int = 0) -> tuple[float, float, float]:
    """Return the beep's start and end and the audio's end, relative to the first frame."""
    video_start = decode_video(path)[0][0]
    with av.open(path) as video:
        blocks = list(video.decode(audio=track))
    times = (
        np.concatenate([b.time + np.arange(b.samples) / b.sample_rate for b in blocks])
        - video_start
    )
    beep_times = times[np.concatenate([abs(block.to_ndarray()[0]) for block in blocks]) > 0.2]
    return beep_times[0], beep_times[-1], times[-1]


def write_beep_clip(path, video_start=0.0, audio_start=0.0, layouts=("mono",)):
    """Write 3 seconds of video, with a beep from 2.0 to 2.2 s after the first frame."""
    rate = 32000
    with av.open(path, "w") as output:
        video = output.add_stream("libx264", 10, {"preset": "ultrafast", "g": "5"})
        video.codec_context.width, video.codec_context.height = 64, 48
        tracks = [output.add_stream("aac", rate, layout=layout) for layout in layouts]
        for step in range(30):
            image = av.VideoFrame.from_ndarray(create_background(step, (64, 48)), "bgr24")
            image.pts, image.time_base = round(video_start * 10) + step, Fraction(1, 10)
            output.mux(video.encode(image))
        output.mux(video.encode())
        times = np.arange(round(audio_start * rate), round((video_start + 3) * rate)) / rate
        wave = np.sin(times * 3000) / 2 * (abs(times - video_start - 2.1) < 0.1)
        for track, layout in zip(tracks, layouts, strict=True):
            channels = np.tile(wave.astype(np.float32), (av.AudioLayout(layout).nb_channels, 1))
            audio_frame = av.AudioFrame.from_ndarray(channels, "fltp", layout)
            audio_frame.sample_rate, audio_frame.pts = rate, round(audio_start * rate)
            output.mux([*track.encode(audio_frame), *track.encode()])
    return path


@pytest.mark.parametrize("kind", CONTAINERS)
def test_video_preserves_variable_timestamps_colors_and_duration(tmp_path, kind):
    times, color = [0, 0.033, 0.067, 0.1, 0.2, 0.3, 1.0, 1.01], (40, 90, 200)
    ends = [*times[1:], 1.51]
    image = np.full((181, 321, 3), color, np.uint8)
    fields = {"words": (create_word("Café"),), "make_image": lambda: image}
    run = FakeRun(
        create_frame(n, (321, 181), time=time, duration=end - time, **fields)
        for n, (time, end) in enumerate(zip(times, ends, strict=True))
    )
    spotter.save(run, tmp_path / f"a: 100%d.{kind}")
    actual, images, length = decode_video(tmp_path / f"a: 100%d.{kind}")
    assert actual == pytest.approx(times, abs=0.001)
    assert length == pytest.approx(1.51, abs=0.002)
    assert images[-1][90, 290].tolist() == pytest.approx(color, abs=4)
    assert images[-1][139:141, 200, 1].max() > 150  # The box.
    assert (image == color).all()


@pytest.mark.parametrize("kind", CONTAINERS)
@pytest.mark.parametrize(("start", "end"), [(0, 3), (1.5, 2.6)])
def test_audio_is_synchronized_with_video(tmp_path, kind, start, end):
    run = spotter.spot(
        write_beep_clip(tmp_path / "in.mp4"), start=start, end=end, engine=FakeEngine()
    )
    spotter.save(run, tmp_path / f"out.{kind}")
    first, last, audio_end = find_beep_times(tmp_path / f"out.{kind}")
    assert (first, last) == pytest.approx((2 - start, 2.2 - start), abs=0.01)
    assert audio_end == pytest.approx(end - start, abs=0.03)


@pytest.mark.parametrize(("name", "video_start", "audio_start"), [("a.ts", 10, 9), ("a.mkv", 0, 1)])
def test_all_audio_tracks_are_preserved_at_any_start_offset(
    tmp_path, name, video_start, audio_start
):
    source = write_beep_clip(tmp_path / name, video_start, audio_start, ("stereo", "5.1"))
    spotter.save(spotter.spot(source, engine=FakeEngine()), tmp_path / "out.mkv")
    for track in 0, 1:
        assert find_beep_times(tmp_path / "out.mkv", track)[:2] == pytest.approx((2, 2.2), abs=0.01)


def test_resolution_change_preserves_aspect_ratio(tmp_path):
    spotter.save(
        FakeRun([create_frame(0, (96, 48)), create_frame(1, (100, 100))]), tmp_path / "a.mp4"
    )
    row = decode_video(tmp_path / "a.mp4")[1][1][24, :, 1]
    assert (len(row), (row > 64).sum()) == (96, 48)


def test_encoder_thread_exception_propagates_to_caller(tmp_path):
    with pytest.raises(ZeroDivisionError):
        spotter.save(
            FakeRun([create_frame(0), create_frame(1, make_image=lambda: 1 / 0)]),
            tmp_path / "a.mp4",
        )
    assert len(decode_video(tmp_path / "a.mp4.partial")[0]) == 1


def test_image_output_converts_only_frame_with_most_text(tmp_path):
    best = create_frame(1, words=(create_word("a"), create_word("b", TOP_POLYGON)))
    other_outputs = {
        "words": (create_word("a"),),
        "make_image": lambda: pytest.fail("the frame was converted"),
    }
    run = FakeRun([create_frame(0, **other_outputs), best, create_frame(2, **other_outputs)])
    spotter.save(run, tmp_path / "a.PNG", tmp_path / "a.jpg")
    assert (cv2.imread(tmp_path / "a.PNG") == spotter.annotate(best)).all()
    assert cv2.PSNR(cv2.imread(tmp_path / "a.jpg"), spotter.annotate(best)) > 28


@pytest.mark.parametrize("kind", CONTAINERS)
def test_partial_video_of_stream_is_playable_during_run(tmp_path, kind):
    def iter_frames():
        for index in range(200):
            yield create_frame(index, (64, 48))
        shutil.copy(tmp_path / f"a.{kind}.partial", tmp_path / f"killed.{kind}")

    spotter.save(FakeRun(iter_frames(), "stream"), tmp_path / f"a.{kind}")
    with av.open(tmp_path / f"killed.{kind}") as video:
        assert len(list(video.decode(video=0))) >= 50
    assert len(decode_video(tmp_path / f"a.{kind}")[0]) == 200
