from contextlib import closing
from dataclasses import replace
from itertools import product

import cv2
import numpy as np
import pytest

from spotter.output.line_images import FrameSeeker, crop_polygon, decode_jpeg
from spotter.output.line_store import Content, LineStore
from spotter.output.text_color import estimate_fill_color
from spotter.video import SourceInfo
from tests.clips import write_clip
from tests.output.fakes import HEIGHT, WIDTH, create_frame, create_line, create_word

YELLOW, BLUE, GRAY = (255, 220, 0), (20, 40, 160), (128, 128, 128)  # RGB.
BLACK, WHITE = (0, 0, 0), (255, 255, 255)


def draw_caption(color, background=GRAY, opacity=1.0, outline=None):
    image = np.full((HEIGHT, WIDTH, 3), background[::-1], np.uint8)
    text_image = image.copy()
    face = cv2.FontFace("sans")
    for dx, dy in product(range(-2, 3), repeat=2) if outline else ():
        cv2.putText(text_image, "Hello there", (104 + dx, 157 + dy), outline[::-1], face, 20, 600)
    cv2.putText(text_image, "Hello there", (104, 157), color[::-1], face, 20, 600)
    return cv2.addWeighted(text_image, opacity, image, 1 - opacity, 0)


def fill_store(store, images):
    """Add one frame per image with one active line, and return the finished line."""
    store.content = ~Content(0)
    line = create_line("Hello there", 0, len(images) / 25, track_id=1)
    fields = {"words": (create_word("Hello"),), "active": (line,)}
    for index, image in enumerate(images):
        store.add_frame(create_frame(index, make_image=image, **fields))
    store.add_frame(create_frame(len(images), finished=(line,)))
    return line


@pytest.fixture
def store():
    with closing(LineStore(SourceInfo("camera 0", "camera"))) as store:
        yield store


@pytest.fixture(scope="module")
def numbered_clip(tmp_path_factory):
    """Frame n, at n / 25 s, has the gray level n."""
    frames = [np.full((HEIGHT, WIDTH, 3), index, np.uint8) for index in range(0, 200, 10)]
    path = tmp_path_factory.mktemp("clips") / "numbered.mp4"
    return write_clip(path, frames, times=[index / 25 for index in range(0, 200, 10)])


@pytest.mark.parametrize("color", [YELLOW, BLUE])
def test_color_is_sampled_after_fade_in(store, color):
    images = [lambda n=n: draw_caption(color, opacity=min(0.2 + n / 5, 1)) for n in range(25)]
    assert store.get_color(fill_store(store, images)) == pytest.approx(color, abs=8)


@pytest.mark.parametrize("background", [BLACK, GRAY, WHITE])
@pytest.mark.parametrize(("color", "outline"), [(YELLOW, BLACK), (BLUE, WHITE)])
def test_color_is_fill_and_not_outline(color, outline, background):
    image = draw_caption(color, background, outline=outline)
    sample = crop_polygon(image, ((98, 135), (222, 135), (222, 165), (98, 165)), 0)
    assert estimate_fill_color(sample) == pytest.approx(color, abs=8)


def test_static_line_converts_three_frames_and_keeps_crop_and_frame(store):
    conversions = []
    image = draw_caption(YELLOW)
    line = fill_store(store, [lambda: conversions.append(1) or image] * 500)
    assert len(conversions) == 3
    crop = store.get_crop(line)
    assert crop.rectangle == (94, 134, 226, 166)
    assert cv2.PSNR(decode_jpeg(crop.jpeg), image[134:166, 94:226]) > 21
    assert cv2.PSNR(store.get_frame_image(10), image) > 30


def test_missing_crops_are_read_from_source_file(numbered_clip):
    lines = [replace(create_line("a", start), time=time) for start, time in [(0, 6), (1, 1.2)]]
    with closing(LineStore(SourceInfo("a", "file", path=numbered_clip))) as store:
        for line in lines:
            store.add_line(line)
        levels = [decode_jpeg(store.get_crop(line).jpeg).mean() for line in lines]
    assert levels == pytest.approx([150, 30], abs=4)


def test_seeker_returns_frame_shown_at_any_time_in_any_order(numbered_clip):
    with closing(FrameSeeker(numbered_clip)) as seeker:
        levels = [seeker.read_image(time).mean() for time in (0, 0.4, 0.5, 7.2, 2.0, 2.0, 1.7)]
        assert seeker.read_image(60) is None
    assert levels == pytest.approx([0, 10, 10, 180, 50, 50, 40], abs=4)
