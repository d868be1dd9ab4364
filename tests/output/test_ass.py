import shutil
import subprocess

import cv2
import numpy as np
import pysubs2
import pytest

import spotter
from spotter.output.ass import iter_events
from spotter.output.fonts import find_font
from spotter.results import Keyframe
from tests.output.fakes import BOTTOM_POLYGON, HEIGHT, TOP_POLYGON, WIDTH, create_line, create_run


def render_mask(tmp_path, line, time):
    """Return the mask of the glyphs that libass draws at `time` for `line`."""
    if not (shutil.which("ffmpeg") and find_font(line.text)):
        pytest.skip("requires ffmpeg and a system font for the script")
    spotter.save(create_run(line), tmp_path / "a.ass", every_line=True, overwrite=True)
    source = f"color=black:s={WIDTH}x{HEIGHT}:d=0.04,setpts={time}/TB,ass=a.ass"
    command = ["ffmpeg", "-f", "lavfi", "-i", source, "-pix_fmt", "gray", "-f", "rawvideo", "-"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL)
    if b"No such filter" in result.stderr:
        pytest.skip("requires ffmpeg with libass")
    return np.frombuffer(result.stdout, np.uint8)[: WIDTH * HEIGHT].reshape(HEIGHT, WIDTH) > 100


def get_bounds(mask):
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return x, y, x + width, y + height


@pytest.mark.parametrize(
    "text", ["Hello, Jürgen", "museum", "你好世界再见", "مرحبا بالعالم!", "नमस्ते दुनिया"]
)
def test_rendered_text_fills_polygon(tmp_path, text):
    bounds = get_bounds(render_mask(tmp_path, create_line(text), 1))
    assert bounds == pytest.approx((102, 142, 218, 158), abs=3)


def test_final_punctuation_of_right_to_left_text_is_at_left(tmp_path):
    mask = render_mask(tmp_path, create_line("שלום_____"), 1)[:152]  # Without the underscores.
    assert get_bounds(mask)[0] > 150


def test_moving_text_follows_keyframes_and_hides_while_invisible(tmp_path):
    keyframes = (
        Keyframe(0, TOP_POLYGON),
        Keyframe(2, BOTTOM_POLYGON, False),
        Keyframe(3, TOP_POLYGON),
    )
    line = create_line("Hello, Jürgen", 0, 4, fixed=False, keyframes=keyframes)
    assert get_bounds(render_mask(tmp_path, line, 1)) == pytest.approx((102, 82, 218, 98), abs=3)
    events = [(event.start, event.end) for event in pysubs2.load(tmp_path / "a.ass")]
    assert events == [(0, 2000), (3000, 4000)]


@pytest.mark.parametrize(
    ("text", "rectangle"),
    [("Hello, Jürgen", ((160, 90), (120, 20), 30)), ("东西南北", ((160, 90), (30, 120), 0))],
)
def test_rotated_and_vertical_text_stays_inside_polygon(tmp_path, text, rectangle):
    polygon = np.roll(cv2.boxPoints(rectangle), -1, axis=0)
    mask = render_mask(tmp_path, create_line(text, polygon=tuple(map(tuple, polygon.tolist()))), 1)
    inside = cv2.fillConvexPoly(np.zeros(mask.shape, np.uint8), polygon.round().astype(np.int32), 1)
    assert mask[inside > 0].sum() > max(0.98 * mask.sum(), 300)


def test_event_has_bgr_color_floored_times_and_inert_text():
    (event,) = iter_events(create_line(r"{\an8}a\Nb", 1.239, 3599.999), (255, 128, 0))
    assert event.startswith("Dialogue: 0,0:00:01.23,0:59:59.99,")
    tags, text = event.split("}")
    assert r"\c&H0080FF&" in tags
    assert text == "\uff5b\\an8\uff5da\\\u2060Nb\n"
