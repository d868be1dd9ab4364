from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import features

import spotter
from spotter.output import labels
from spotter.output.fonts import find_font
from spotter.output.label_layout import LabelLayout
from spotter.output.overlay import Overlay
from spotter.output.statistics import RunStatistics
from spotter.results import FrameStats, StageStats
from tests.output.fakes import HEIGHT, WIDTH, create_frame, create_word


def to_polygon(x, y, width, height):
    return (x, y), (x + width, y), (x + width, y + height), (x, y + height)


def intersects(first, second):
    return all(max(first[i], second[i]) < min(first[i + 2], second[i + 2]) for i in (0, 1))


def require_font(text):
    if not (find_font(text) and features.check("raqm")):
        pytest.skip("requires text shaping and a system font for the script")


@pytest.mark.parametrize("characters", ["?eéñłőßøžж", "?λω", "?文字", "?한글", "?שם", "?कख", "?กข"])
def test_each_character_has_distinct_glyph(characters):
    if characters[1] != "e":
        require_font(characters)
    images = {spotter.annotate(create_frame(words=(create_word(c),))).tobytes() for c in characters}
    assert len(images | {spotter.annotate(create_frame(words=(create_word(None),))).tobytes()}) == (
        len(characters) + 1
    )


def test_arabic_label_is_joined_and_runs_right_to_left():
    require_font("ابب")
    joined, separate = (labels.render_label(text, 40) for text in ("ببب", "ب\u200cب\u200cب"))
    assert joined.shape[1] < 0.8 * separate.shape[1]
    glyph_pixels = labels.render_label("ا.....", 40)[:25, :, 0] > 128  # Only the alef is this tall.
    assert np.nonzero(glyph_pixels)[1].min() > 0.7 * glyph_pixels.shape[1]


def test_text_without_font_gets_box_alone():
    frames = (create_frame(words=(create_word(text),)) for text in ("\U000e0fff", None))
    assert np.array_equal(*map(spotter.annotate, frames))


@settings(max_examples=40)
@given(
    st.tuples(st.integers(1, 80), st.integers(1, 80)),
    st.tuples(*[st.tuples(st.floats(-200, 200), st.floats(-200, 200))] * 4),
    st.none() | st.text("Wi é\x00\n\u0301", max_size=30),
)
def test_any_word_is_drawn_on_copy_of_image(size, polygon, text):
    frame = create_frame(0, size, words=(create_word(text, polygon),))
    assert spotter.annotate(frame).shape == frame.image.shape
    assert (frame.image == 128).all()


@pytest.mark.parametrize("seed", range(20))
def test_labels_cover_neither_text_nor_each_other(seed):
    boxes = (
        np.random.default_rng(seed).integers((0, 0, 10, 8), (280, 160, 80, 24), (14, 4)).tolist()
    )
    words = [create_word(f"word {n}", to_polygon(*box), n) for n, box in enumerate(boxes)]
    quads, panel = np.array([word.polygon for word in words], float), (0, 0, 60, 40)
    placed = LabelLayout().place_labels(words, quads, (HEIGHT, WIDTH), 14, panel)
    rectangles = [label.rectangle for label in placed]
    obstacles = [panel, *((x, y, x + width, y + height) for x, y, width, height in boxes)]
    assert len(rectangles) >= 5
    assert not any(intersects(*pair) for pair in combinations(rectangles, 2))
    assert not any(intersects(label, other) for label in rectangles for other in obstacles)


def test_panel_moves_off_text_and_stays_there():
    overlay, size = Overlay(RunStatistics()), (640, 360)
    words = (create_word("logo", to_polygon(5, 5, 60, 20)),)
    frames = [create_frame(n * 25, size, words=each) for n, each in enumerate([(), words, ()])]
    assert [overlay.place_panel(frame).x > 0 for frame in frames] == [False, True, True]


def test_bar_length_is_proportional_to_rejected_fraction():
    def count_bar_pixels(passed: int) -> int:
        statistics, stages = RunStatistics(), (StageStats("cascade 1", 100, passed, 1),)
        statistics.add(frame := create_frame(0, (640, 360), stats=FrameStats(stages, 1)))
        image = Overlay(statistics).place_panel(frame).image.astype(int)
        return (image[..., 2] - image[..., 0] > 100).sum()

    assert count_bar_pixels(100) == 0
    assert count_bar_pixels(20) == pytest.approx(2 * count_bar_pixels(60), rel=0.05)
    assert count_bar_pixels(60) > 0


def test_heat_map_preserves_luma_and_tints_only_hot_pixels():
    luma = np.random.default_rng(0).integers(60, 200, (HEIGHT, WIDTH), np.uint8)
    heat = np.zeros_like(luma)
    heat[:, 160:] = 255
    frame = create_frame(make_image=lambda: np.dstack([luma] * 3), make_heat=lambda: heat)
    image = Overlay(RunStatistics()).draw_frame(frame, show_heat=True).astype(int)
    assert abs(image @ (0.114, 0.587, 0.299) - luma).max() < 2
    assert np.ptp(image[:, :160], axis=2).max() == 0
    assert np.ptp(image[:, 160:], axis=2).min() > 50
