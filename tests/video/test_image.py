"""Still images and multi-page TIFF files."""

import subprocess
import sys

import cv2
import numpy as np
import pytest
from PIL import Image

from spotter.errors import SourceError, UsageError
from spotter.video import open_source
from spotter.video.frame import create_frame
from tests.clips import create_background, draw_text
from tests.video.support import create_numbered_frames, get_frame_number, read_frames

MASK = draw_text(np.zeros((64, 160), np.uint8), "EXIT")


def assert_similar(luma, expected):
    assert luma.shape == expected.shape
    assert np.abs(luma.astype(int) - expected).mean() < 2


def write_pages(path, page_count):
    first, *others = map(Image.fromarray, create_numbered_frames(page_count))
    first.save(path, save_all=True, append_images=others)
    return path


@pytest.mark.parametrize(
    ("mode", "compression"),
    [("RGB", "jpeg"), ("L", "tiff_lzw"), ("1", "group4"), ("CMYK", "raw"), ("P", "packbits")],
)
def test_tiff_compression_and_mode_do_not_change_luma(tmp_path, mode, compression):
    expected = np.where(MASK > 127, 255, 0).astype(np.uint8)
    Image.fromarray(expected).convert(mode).save(tmp_path / "a.tif", compression=compression)
    with open_source(tmp_path / "a.tif") as source:
        (frame,) = source
    assert source.info.kind == "image"
    assert_similar(frame.luma, expected)


def test_fax_resolution_gives_square_pixels(tmp_path):
    Image.fromarray(MASK).save(tmp_path / "a.tif", dpi=(200, 100))
    assert read_frames(tmp_path / "a.tif")[0].luma.shape == (64, 80)


def test_each_tiff_page_is_an_independent_frame(tmp_path):
    path = write_pages(tmp_path / "a.tif", 3)
    frames = read_frames(path)
    assert [(get_frame_number(f), f.index, f.time) for f in frames] == [(n, n, n) for n in range(3)]
    assert [frame.after_outage for frame in frames] == [False, True, True]
    assert [frame.index for frame in read_frames(path, start=1, end=2)] == [1]


def test_truncated_tiff_yields_complete_pages_and_sets_ended_early(tmp_path):
    path = write_pages(tmp_path / "a.tif", 3)
    path.write_bytes(path.read_bytes()[:-2000])
    with open_source(path) as source:
        assert len(list(source)) == 2
    assert "page 3" in source.ended_early


def test_avif_alpha_is_composited(tmp_path):
    rgba = np.dstack([np.zeros((*MASK.shape, 3), np.uint8), MASK])
    Image.fromarray(rgba).save(tmp_path / "a.avif", speed=10)
    assert_similar(read_frames(tmp_path / "a.avif")[0].luma, 255 - MASK)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("channel_count", [1, 3])
@pytest.mark.parametrize(("scale", "offset"), [(257, 0), (4, 0), (16, 0), (8, 29000)])
def test_16_bit_samples_keep_their_contrast(tmp_path, name, channel_count, scale, offset):
    samples = MASK.astype(np.uint16) * scale + offset
    cv2.imwrite(tmp_path / name, np.dstack([samples] * channel_count))
    assert_similar(read_frames(tmp_path / name)[0].luma, MASK)


def test_animated_png_and_jpeg_sequence_are_videos(tmp_path):
    jpegs = [cv2.imencode(".jpg", frame)[1].tobytes() for frame in create_numbered_frames(3)]
    (tmp_path / "a.mjpeg").write_bytes(b"".join(jpegs))
    for path in tmp_path / "a.mjpeg", write_pages(tmp_path / "a.png", 3):
        assert [get_frame_number(frame) for frame in read_frames(path)] == [0, 1, 2]


@pytest.mark.parametrize("convert", [str, lambda path: path, lambda path: Image.open(path).copy()])
def test_create_frame_accepts_paths_and_pil_images(tmp_path, convert):
    expected, exif = create_background(), Image.Exif()
    exif[274] = 6  # Orientation: rotate clockwise for display.
    Image.fromarray(np.rot90(expected)[..., ::-1]).save(tmp_path / "a.png", exif=exif)
    frame = create_frame(convert(tmp_path / "a.png"), 2.5)
    assert np.array_equal(frame.colour(), expected)
    assert (frame.time, frame.last) == (2.5, False)


def test_create_frame_rejects_missing_and_multi_page_files(tmp_path):
    with pytest.raises(SourceError, match="no such file"):
        create_frame(tmp_path / "a.tif")
    with pytest.raises(UsageError, match="several frames or pages"):
        create_frame(write_pages(tmp_path / "a.tif", 2))


def test_opening_a_jpeg_does_not_import_ffmpeg_or_numba(tmp_path):
    cv2.imwrite(tmp_path / "a.jpg", create_background())
    program = (
        "import sys, spotter.video as v; list(v.open_source(sys.argv[1])); print(*sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", program, tmp_path / "a.jpg"], text=True)
    assert "PIL" in output.split() and not {"av", "numba"} & set(output.split())
