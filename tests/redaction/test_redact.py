"""`redact` on files, with the real engine."""

import json

import cv2
import numpy as np
import pytest
from PIL import Image

import spotter
from spotter.cli.redact import redact as run_command
from spotter.errors import OutputError, UsageError
from spotter.redaction import redact as redact_module
from spotter.redaction.redact import redact
from tests.clips import draw_text, write_clip
from tests.video.support import read_frames

# isort: split
import av

SECRET, OTHER = "ann@example.org", "Account settings"
SECRET_AREA, OTHER_AREA = np.s_[95:130, 10:310], np.s_[20:60, 10:310]


def create_image(secret=SECRET):
    image = draw_text(np.full((180, 320, 3), 90, np.uint8), OTHER, (20, 50), 22)
    return draw_text(image, secret, (20, 120), 22)


@pytest.fixture(scope="module")
def typing_clip(tmp_path_factory):
    """The secret is typed from frame 18, and is absent again from frame 58."""
    texts = [""] * 16 + [SECRET[: step // 2] for step in range(42)] + [""] * 8
    times = np.cumsum([0, *[0.04, 0.06] * 33])
    return write_clip(
        tmp_path_factory.mktemp("clips") / "a.mp4", map(create_image, texts), times=times, sound=3.3
    )


@pytest.mark.parametrize("block_size", [7, 1000])
def test_typed_secret_is_covered_from_its_first_character(
    typing_clip, tmp_path, shared_engine, monkeypatch, block_size
):
    monkeypatch.setattr(redact_module, "_MAX_BUFFERED_PIXELS", block_size * 320 * 180)
    report = redact(typing_clip, tmp_path / "a.mp4", preset="email", engine=shared_engine)
    originals, frames = read_frames(typing_clip), read_frames(tmp_path / "a.mp4")
    assert [f.time for f in frames] == pytest.approx([f.time for f in originals], abs=1e-4)
    for original, frame in zip(originals, frames, strict=True):
        assert frame.luma[SECRET_AREA].max() < 130, frame.index
        assert np.abs(frame.luma[OTHER_AREA] - original.luma[OTHER_AREA].astype(int)).mean() < 3
    assert frames[0].luma.min() > 60 and frames[-1].luma.min() > 60
    (redaction,) = report.redactions
    assert redaction.rule == "email" and SECRET not in repr(report)
    assert 0.2 < redaction.start <= 0.9 and 2.9 <= redaction.end < 3.1


def test_audio_and_orientation_are_kept_and_metadata_is_removed(tmp_path, shared_engine):
    def add_tags(video):
        video.set_display_rotation(90)
        video.container.metadata["title"] = video.metadata["handler_name"] = SECRET

    images = [np.rot90(create_image(), -1).copy()] * 10
    source = write_clip(tmp_path / "a.mp4", images, sound=0.4, prepare=add_tags)
    redact(source, tmp_path / "b.mp4", engine=shared_engine)
    assert SECRET.encode() in source.read_bytes()
    assert SECRET.encode() not in (tmp_path / "b.mp4").read_bytes()
    with av.open(tmp_path / "b.mp4") as container:
        assert [stream.type for stream in container.streams] == ["video", "audio"]
    for frame in read_frames(tmp_path / "b.mp4"):
        assert frame.luma.shape == (180, 320) and frame.luma.max() < 130


@pytest.mark.parametrize("style", ["fill", "blur"])
def test_image_keeps_other_pixels_and_loses_exif(tmp_path, shared_engine, style):
    exif = Image.Exif()
    exif[270] = SECRET
    Image.fromarray(create_image()).save(tmp_path / "a.png", exif=exif)
    output = tmp_path / "b.png"
    redact(tmp_path / "a.png", output, match=r"ann@\w+", style=style, engine=shared_engine)
    assert np.array_equal(cv2.imread(output)[OTHER_AREA], create_image()[OTHER_AREA])
    assert spotter.text_of(shared_engine.read(output)) == OTHER
    assert SECRET.encode() not in output.read_bytes()


def test_number_that_is_split_into_several_lines_is_covered(tmp_path, shared_engine):
    image = np.full((100, 480, 3), 90, np.uint8)
    for index, digits in enumerate(["4111", "2345", "6789", "1234"]):
        draw_text(image, digits, (20 + 88 * index, 60), 22)
    cv2.imwrite(tmp_path / "a.png", image)
    assert len({word.line for word in shared_engine.read(image)}) > 1
    redact(tmp_path / "a.png", tmp_path / "b.png", preset="card", engine=shared_engine)
    assert cv2.imread(tmp_path / "b.png").max() == 90


def test_command_lists_areas_without_the_text(tmp_path, capsys):
    cv2.imwrite(tmp_path / "a.png", create_image())
    output = str(tmp_path / "b.jpg")
    assert run_command(str(tmp_path / "a.png"), output=output, preset=("email",), json=True) == 0
    stdout, stderr = capsys.readouterr()
    left, top, right, bottom = json.loads(stdout)["rectangle"]
    assert left < 20 and 90 < top < 105 and right > 190 and 120 < bottom < 140
    assert "ann@" not in stdout + stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"source": "-"}, "expected a file"),
        ({"output": "a.png"}, "is the input"),
        ({"output": "b.gif"}, "expected one of"),
        ({"output": "b.mp4"}, "is an image"),
        ({"output": "existing.png"}, "already exists"),
        ({"style": "pixelate"}, "fill, blur"),
        ({"engine": None, "reader": None, "preset": "ip"}, "require a reader"),
    ],
)
def test_invalid_arguments_leave_no_file(tmp_path, monkeypatch, shared_engine, arguments, message):
    monkeypatch.chdir(tmp_path)
    cv2.imwrite("a.png", create_image())
    (tmp_path / "existing.png").touch()
    with pytest.raises((UsageError, OutputError), match=message):
        redact(**{"source": "a.png", "output": "b.png", "engine": shared_engine} | arguments)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.png", "existing.png"]
