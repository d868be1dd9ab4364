"""Text sampling, rendering and the geometry of training lines."""

import random
from itertools import islice

import cv2
import numpy as np
import pytest
from PIL import ImageFont, features

import spotter
from spotter.core.bidi import reorder_text
from spotter.core.geometry import rectangle_to_quad
from spotter.errors import DataError
from spotter.training.synthesis import fonts
from spotter.training.synthesis.backgrounds import Backgrounds
from spotter.training.synthesis.crops import WordCrop
from spotter.training.synthesis.lines import Line, LineSource, Style, _bend_line
from spotter.training.synthesis.scenes import draw_scene
from spotter.training.synthesis.scripts import classify_text, normalize_label
from spotter.training.synthesis.text_rendering import Typesetter, render_line


def test_labels_use_ascii_quotes_and_single_spaces():
    assert normalize_label(" “It’s  e\u0301…” ") == '"It\'s é..."'


@pytest.mark.parametrize(
    ("text", "script"),
    [
        ("Việt 5µm", "latin"),
        ("DVD плеер", "cyrillic"),
        ("日本です", "japanese"),
        ("中文", "han"),
        ("ქართული", "other"),
    ],
)
def test_text_is_classified_by_its_non_latin_letters(text, script):
    assert classify_text(text) == script


@pytest.mark.parametrize("script", ["latin", "cyrillic", "hebrew", "arabic"])
def test_rendered_captions_match_their_labels(font_pool, script):
    if script in ("hebrew", "arabic") and not features.check("raqm"):
        pytest.skip("needs Pillow with Raqm")
    typesetter, rng, match_count = Typesetter(font_pool), random.Random(1), 0
    with spotter.Spotter() as engine:
        for _ in range(8):
            line = typesetter.sample_line(rng, 3, True, script)
            left, top, right, bottom = line.bounds.astype(int)
            crop = line.mask[max(top - 5, 0) : bottom + 5, left - 12 : right + 12].copy()
            match_count += engine.read_crop(crop).text == reorder_text(line.label)
            assert len(line.boxes) == len(line.label.split())
    assert match_count >= 5


def test_labels_stay_within_the_alphabet(font_pool):
    alphabet, rng = " .,AZaz0123456789bcdefghilmnoprstu", random.Random(0)
    typesetter = Typesetter(font_pool, alphabet)
    labels = "".join(typesetter.sample_line(rng, 2, True).label for _ in range(30))
    assert set("eat ") < set(labels) <= set(alphabet)


def test_corpus_supplies_the_text_of_a_further_script(font_pool):
    typesetter, rng = Typesetter(font_pool, corpus=["ქალაქი"]), random.Random(0)
    labels = [typesetter.sample_line(rng, 1, True, "other").label for _ in range(10)]
    assert sum("ქალაქი" in label for label in labels) >= 7
    assert "other" not in Typesetter(font_pool).script_weights


def test_user_fonts_get_half_of_the_samples(font_pool, tmp_path):
    (tmp_path / "user.ttf").write_bytes(ImageFont.load_default(20).font_bytes)
    pool, rng = fonts.FontPool([tmp_path]), random.Random(0)
    names = [pool.sample_font(rng, "a").path.name for _ in range(1000)]
    assert names.count("user.ttf") == pytest.approx(500, abs=50)
    assert pool.sample_font(rng, "Ж").path.name != "user.ttf"


def test_text_that_no_font_covers_is_an_error(font_pool):
    with pytest.raises(DataError, match="no font has glyphs"):
        Typesetter(font_pool, alphabet="漢").sample_line(random.Random(0), 1, False)


@pytest.mark.parametrize("seed", range(4))
def test_bent_line_stays_upright_and_within_its_bounds(font_pool, seed):
    text = render_line("TTTTT ....", font_pool.sample_font(random.Random(0), "T"))
    line = _bend_line(random.Random(seed), Line(text.mask, text.bounds, "", Style.SIGN, 9), 0.5)
    rows, columns = np.nonzero(line.image > 127)
    left, top, right, bottom = line.bounds
    assert bottom - top > text.bounds[3] - text.bounds[1] + 2
    assert left - 2 <= columns.min() < columns.max() <= right + 2
    assert top - 2 <= rows.min() < rows.max() <= bottom + 2
    assert columns.mean() < (left + right) / 2  # The letters are left of the dots,
    assert rows.mean() < (top + bottom) / 2 + 4  # and their bars are at the top.


def test_batches_have_one_width_and_a_ctc_column_for_each_character(font_pool):
    crop = WordCrop(np.full((48, 96), 90, np.uint8), rectangle_to_quad(0, 0, 96, 48), "אבג", True)
    source = LineSource(Typesetter(font_pool), Backgrounds(), [crop], 0.3)
    styles, real_labels = [], set()
    for batch in islice(source.iter_batches(random.Random(0), 100), 20):
        assert len(batch.images) % len(batch.resolutions) == 0
        assert batch.resolutions == sorted(batch.resolutions)
        assert max(batch.label_lengths) <= batch.images.shape[2] // 6
        assert (batch.code_points > 0).sum(1).tolist() == batch.label_lengths
        styles += batch.styles.tolist()
        real_rows = batch.code_points[batch.styles == Style.REAL]
        real_labels |= {"".join(map(chr, row[row > 0])) for row in real_rows}
    assert set(styles) == set(Style)
    assert real_labels == {"גבא", ""}  # Visual order, and non-text.


def test_scene_quads_enclose_the_drawn_text(font_pool):
    class FlatBackgrounds(Backgrounds):
        def sample_plain(self, rng, height, width):
            return np.full((height, width), 128, np.float32)

        sample_busy = sample_plain

    scene = draw_scene(random.Random(2), Typesetter(font_pool), FlatBackgrounds())
    inside = np.zeros(scene.image.shape, np.uint8)
    for quad in scene.quads:
        cv2.fillConvexPoly(inside, quad.round().astype(np.int32), (1,))
    edges = cv2.Canny(scene.image, 150, 300) > 0
    assert inside.mean() < 0.3
    assert cv2.dilate(inside, np.ones((7, 7)))[edges].mean() > 0.9
