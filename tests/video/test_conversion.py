"""Each storage format yields the images and the text of the plain file."""

import struct
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from tests.clips import (
    SIZE,
    create_background,
    create_caption_frames,
    draw_text,
    read_timed_text,
    write_clip,
)
from tests.video.support import read_frames

FORMATS = Path(__file__).parents[3] / "shared/data/video/formats"
FRAMES = create_caption_frames([("Platform", 2, 6)], 8)


def create_writer(name, change=lambda image: image, **options):
    return lambda directory: write_clip(directory / name, map(change, FRAMES), **options)


def create_tag_setter(**tags):
    return lambda video: [setattr(video.codec_context, *tag) for tag in tags.items()]


def create_rotated_writer(quarter_turns):
    return create_writer(
        "a.mp4",
        lambda image: np.rot90(image, -quarter_turns).copy(),
        prepare=lambda video: video.set_display_rotation(90 * quarter_turns),
    )


def encode_pq(image):
    """Ordinary white becomes 203 nits, as it does when captions are put on HDR video."""
    power = ((image / 255) ** 2.2 * 203 / 10000) ** 0.1593
    return np.uint8(255 * ((0.8359 + 18.8516 * power) / (1 + 18.6875 * power)) ** 78.8438)


def encode_hlg(image):
    light = (image / 255) ** 2.2 * 0.265
    bright = 0.17883 * np.log(np.maximum(12 * light - 0.28467, 1e-9)) + 0.55991
    return np.uint8(255 * np.where(light <= 1 / 12, np.sqrt(3 * light), bright))


def write_with_cover_art(directory):
    plain = write_clip(directory / "plain.mp4", FRAMES)
    with av.open(plain) as source, av.open(directory / "a.mp4", "w") as container:
        cover = container.add_stream("mjpeg", width=640, height=640, pix_fmt="yuvj420p")
        cover.disposition = av.stream.Disposition.attached_pic
        video = container.add_stream_from_template(source.streams.video[0])
        container.mux(cover.encode(av.VideoFrame.solid(640, 640, format="yuvj420p")))
        for packet in source.demux():
            if packet.size:
                packet.stream = video
                container.mux(packet)
    return directory / "a.mp4"


VARIANTS = {
    "plain": create_writer("a.mp4"),
    **{
        f"rotated {90 * quarter_turns}": create_rotated_writer(quarter_turns)
        for quarter_turns in (1, 2, 3)
    },
    "mirrored": create_writer(
        "a.mp4",
        lambda image: cv2.flip(image, 1),
        prepare=lambda video: video.set_display_rotation(0, hflip=True),
    ),
    "wide pixels": create_writer(
        "a.mp4",
        lambda image: cv2.resize(image, (240, 180), interpolation=cv2.INTER_AREA),
        prepare=create_tag_setter(sample_aspect_ratio=Fraction(4, 3)),
    ),
    "10-bit": create_writer("a.mkv", pixels="yuv420p10le"),
    "PQ": create_writer(
        "a.mp4", encode_pq, pixels="yuv420p10le", prepare=create_tag_setter(color_trc=16)
    ),
    "HLG": create_writer(
        "a.mp4", encode_hlg, pixels="yuv420p10le", prepare=create_tag_setter(color_trc=18)
    ),
    "full range": create_writer("a.mp4", pixels="yuvj420p"),
    "gray": create_writer("a.mkv", codec="ffv1", pixels="gray"),
    "16-bit gray": create_writer("a.mkv", codec="ffv1", pixels="gray16le"),
    "planar RGB": create_writer("a.mkv", codec="ffv1", pixels="gbrp10le"),
    "packed RGB": create_writer("a.avi", codec="rawvideo", pixels="bgr24"),
    "packed YUV": create_writer("a.avi", codec="rawvideo", pixels="yuyv422"),
    "odd size": create_writer("a.webm", lambda image: image[:179, :319].copy()),
    "interlaced": create_writer("a.ts", options={"flags": "+ildct+ilme"}),
    "no timestamps": create_writer("a.h264"),
    "late start": create_writer("a.mkv", times=[100 + number / 25 for number in range(8)]),
    "cover art": write_with_cover_art,
    "GIF": create_writer(
        "a.gif", lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), pixels="gray"
    ),
    "special characters": create_writer("видео 100% [a]{b}*%03d?.MP4"),
}


@pytest.fixture(scope="module", params=VARIANTS)
def variant(request, tmp_path_factory):
    return VARIANTS[request.param](tmp_path_factory.mktemp("variant"))


def compute_correlation(image, expected):
    gray = cv2.cvtColor(expected, cv2.COLOR_BGR2GRAY)[: image.shape[0], : image.shape[1]]
    return np.corrcoef(image.ravel(), gray.ravel())[0, 1]


def test_variant_yields_expected_images_and_times(variant):
    frames = read_frames(variant)
    assert [frame.time for frame in frames] == pytest.approx(np.arange(8) / 25, abs=1e-3)
    for frame, expected in zip(frames, FRAMES, strict=True):
        assert frame.luma.dtype == np.uint8 and frame.luma.flags.c_contiguous
        assert frame.luma.shape[::-1] == pytest.approx(SIZE, abs=1)
        assert compute_correlation(frame.luma, expected) > 0.95
        assert (
            compute_correlation(cv2.cvtColor(frame.colour(), cv2.COLOR_BGR2GRAY), expected) > 0.95
        )
    assert np.ptp(frames[3].luma) > 140  # the caption keeps its contrast


def test_variant_yields_expected_text(variant, shared_engine):
    (line,) = read_timed_text(variant, engine=shared_engine)
    assert line == pytest.approx(("Platform", 0.08, 0.24), abs=1e-3)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_matches_opencv(tmp_path, orientation):
    tiff = b"II*\0" + struct.pack("<IHHHIHHI", 8, 1, 0x112, 3, 1, orientation, 0, 0)
    segment = b"\xff\xe1" + struct.pack(">H", len(tiff) + 8) + b"Exif\0\0" + tiff
    jpeg = cv2.imencode(".jpg", FRAMES[3])[1].tobytes()
    path = tmp_path / "a.jpg"
    path.write_bytes(jpeg[:2] + segment + jpeg[2:])
    (frame,), expected = read_frames(path), cv2.imread(str(path))
    assert frame.luma.shape == expected.shape[:2]
    assert compute_correlation(frame.luma, expected) > 0.99


@pytest.mark.parametrize("foreground", [0, 255])
def test_transparent_png_keeps_dark_and_light_text_visible(tmp_path, foreground):
    mask = draw_text(np.zeros((60, 160), np.uint8), "EXIT")
    cv2.imwrite(
        str(tmp_path / "a.png"), np.dstack([np.full((60, 160, 3), foreground, np.uint8), mask])
    )
    (frame,) = read_frames(tmp_path / "a.png")
    assert np.abs(frame.luma.astype(int) - (mask if foreground else 255 - mask)).max() <= 1


@pytest.mark.parametrize("suffix", [".png", ".bmp", ".tiff", ".webp", ".ppm"])
def test_lossless_images_are_exact(tmp_path, suffix):
    cv2.imwrite(str(tmp_path / f"a{suffix}"), FRAMES[3][:179, :317])
    (frame,) = read_frames(tmp_path / f"a{suffix}")
    assert np.array_equal(frame.colour(), FRAMES[3][:179, :317])


def test_moving_text_is_deinterlaced(tmp_path):
    fields = [draw_text(create_background(), "Platform", (20 + 5 * step, 90)) for step in range(12)]
    interlaced = [first.copy() for first in fields[::2]]
    for frame, second in zip(interlaced, fields[1::2], strict=True):
        frame[1::2] = second[1::2]
    options = {"x264-params": "tff=1", "flags": "+ildct+ilme"}
    path = write_clip(tmp_path / "a.ts", interlaced, pixels="yuv422p", options=options)
    luma = read_frames(path)[3].luma
    assert compute_correlation(cv2.cvtColor(interlaced[3], cv2.COLOR_BGR2GRAY), fields[6]) < 0.92
    assert max(compute_correlation(luma, field) for field in fields[6:8]) > 0.96


def test_resolution_change_keeps_frames_and_times(tmp_path):
    small = write_clip(tmp_path / "small.ts", [cv2.resize(f, (160, 90)) for f in FRAMES])
    large = write_clip(tmp_path / "large.ts", FRAMES)
    (tmp_path / "a.ts").write_bytes(small.read_bytes() + large.read_bytes())
    frames = read_frames(tmp_path / "a.ts")
    assert [frame.luma.shape for frame in frames] == [(90, 160)] * 8 + [(180, 320)] * 8
    assert [frame.colour().shape[:2] for frame in frames] == [f.luma.shape for f in frames]
    assert [frame.time for frame in frames] == pytest.approx(np.arange(16) / 25)


@pytest.mark.skipif(not FORMATS.is_dir(), reason="needs ../shared")
@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("Landscape_6.jpg", (1200, 1800)),
        ("av1_hdr10.mp4", (1080, 1920)),
        ("broadcast_608.ts", (240, 360)),
        ("phone_dolbyvision_rot90.MOV", (1280, 720)),
        ("phone_hevc_rot90_keyboard.mp4", (1920, 1080)),
    ],
)
def test_real_files_have_display_size_and_contrast(name, shape):
    (frame,) = read_frames(FORMATS / name, end=0.01)
    assert (frame.time, frame.luma.shape, frame.colour().shape) == (0, shape, (*shape, 3))
    assert np.ptp(frame.luma) > 150
