"""The bank on images, and its file."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont
from rapidfuzz.distance import Levenshtein

import spotter
from spotter.core.geometry import expand_quad, rectangle_to_quad
from spotter.core.model_files import save_arrays
from spotter.core.recognition import Reading
from spotter.core.resources import MODELS
from spotter.errors import ModelError
from spotter.read.bank import BankReader, model, registration
from spotter.training.bank_lines import (
    PAPER_ALPHABET,
    Typeface,
    compose_page,
    create_defects,
    scan_to_gray,
)

BANK = MODELS / "bank.npz"
TEXT = "Quick brown foxes jump 2048 yards, Todd says"


def find_font(name):
    found = sorted(Path("/usr/share/fonts").rglob(f"{name}.ttf"))
    return found[-1] if found else pytest.skip(f"{name} is not installed")


@pytest.fixture(scope="module")
def reader():
    return BankReader(BANK)


@pytest.fixture(scope="module")
def serif():
    return Typeface(find_font("LiberationSerif-Regular"), PAPER_ALPHABET)


def scan_text(typeface, text=TEXT, blur=1.9, threshold=0.3):
    rng = np.random.default_rng(1)
    return scan_to_gray(typeface.render_line(text, rng).mask, create_defects(blur, threshold), rng)


def render_paragraph(em, text=TEXT):
    """Return three kerned, gray lines, and the quad of the middle one."""
    font = ImageFont.truetype(find_font("LiberationSerif-Regular"), em * 4)
    image = Image.new("L", (int(font.getlength(TEXT)) // 4 * 4 + em * 8, em * 20), 220)
    draw = ImageDraw.Draw(image)
    for row, line in enumerate([TEXT[::-1], text, TEXT.upper()]):
        draw.text((em * 4, em * (6 + 4.8 * row)), line, 40, font, anchor="ls")
    box = draw.textbbox((em * 4, em * 10.8), text, font, anchor="ls")
    return np.array(image.reduce(4)), rectangle_to_quad(*box) / 4


@pytest.mark.parametrize(("blur", "threshold"), [(1.3, 0.46), (1.9, 0.16), (2.5, 0.30)])
def test_reads_a_crop_and_names_the_decoder_of_its_quality(reader, serif, blur, threshold):
    reading = reader.read_crop(scan_text(serif, TEXT, blur, threshold))
    assert reading.text == TEXT
    assert reading.decoder == f"blur {blur}, threshold {threshold:.2f}"
    assert reading.score > 0.8


def rotate_image(image):
    image = np.pad(image, 40, constant_values=255)
    matrix = cv2.getRotationMatrix2D((image.shape[1] / 2, image.shape[0] / 2), 3, 1)
    return cv2.warpAffine(image, matrix, image.shape[::-1], borderValue=255)


def bend_image(image):
    y, x = np.indices(image.shape, np.float32)
    return cv2.remap(image, x, y + 2.5 * np.sin(x / 130), cv2.INTER_LINEAR, borderValue=255)


def crop_tightly(image):
    x, y, width, height = cv2.boundingRect(255 - image)
    return image[y : y + height, x : x + width]


TRANSFORMS = {
    "inverted": lambda p: 255 - p,
    "small": lambda p: cv2.resize(p, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
    "large": lambda p: cv2.resize(p, None, fx=4, fy=4),
    "wide": lambda p: cv2.resize(p, None, fx=1.15, fy=1),
    "margins": lambda p: np.pad(p, ((70, 10), (200, 30)), constant_values=255),
    "shaded": lambda p: np.uint8((p * 0.3 + 170) * np.linspace(1, 0.6, p.shape[1])),
    "rotated": rotate_image,
    "bent": bend_image,
    "tight": crop_tightly,
}


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_finds_polarity_size_and_baseline(reader, serif, transform):
    reading = reader.read_crop(TRANSFORMS[transform](scan_text(serif)))
    assert reading.text == TEXT
    assert reading.score > 0.8


@pytest.mark.parametrize("word", ["summer", "HOUSE", "gypsy", "2048", "A"])
def test_reads_a_single_word_with_any_letter_heights(reader, serif, word):
    assert reader.read_crop(scan_text(serif, word)).text == word


@pytest.mark.parametrize("em", [20, 42, 90])
@pytest.mark.parametrize(
    "margins", [(0, 0, 0, 0), (-0.25, -0.12, 0.3, 0.15), (0.3, 0.15, -0.2, -0.1)]
)
def test_reads_a_loose_quad_between_other_lines(reader, em, margins):
    image, quad = render_paragraph(em)
    reading = reader.read(image, expand_quad(quad, *margins))
    assert reading.text == TEXT
    assert reading.score > 0.8


def test_tokens_match_glyph_positions_and_exclude_words_outside_the_quad(reader):
    image, quad = render_paragraph(40)
    font = ImageFont.truetype(find_font("LiberationSerif-Regular"), 160)
    ends = [40 + font.getlength(TEXT[:count]) / 4 for count in (6, 11, 12, 17)]
    reading = reader.read(image, rectangle_to_quad(ends[0], quad[0, 1], ends[-1], quad[2, 1]))
    assert reading.text == "brown foxes"
    fractions = [fraction for token in reading.tokens for fraction in (token.left, token.right)]
    assert np.interp(fractions, (0, 1), (ends[0], ends[-1])) == pytest.approx(ends, abs=4)


def test_reads_a_line_that_touches_the_image_edges(reader, serif):
    image = crop_tightly(scan_text(serif))
    assert reader.read(image, rectangle_to_quad(0, 0, *image.shape[::-1])).text == TEXT


@pytest.mark.parametrize("name", ["DejaVuSans", "LiberationMono-Regular", "LiberationSerif-Italic"])
def test_another_typeface_scores_low(reader, name):
    assert 0 < reader.read_crop(scan_text(Typeface(find_font(name)))).score < 0.5


def test_previous_decoder_reduces_decode_calls_and_never_changes_text(reader, serif, monkeypatch):
    image, decode_line, calls = scan_text(serif), registration.decode_line, []
    quad = rectangle_to_quad(20, 12, image.shape[1] - 20, 54)
    monkeypatch.setattr(registration, "decode_line", lambda *a: calls.append(a) or decode_line(*a))
    first = reader.read(image, quad)
    initial_count = len(calls)
    assert reader.read(image, quad, first).text == first.text == TEXT
    assert len(calls) - initial_count < initial_count
    for stale in ("blur 2.5, threshold 0.08", "blur 2.5, threshold 0.50", "unknown", None):
        assert reader.read(image, quad, replace(first, decoder=stale)).text == TEXT


def test_threads_share_a_reader(reader, serif):
    images = [scan_text(serif, word) for word in TEXT.split()]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(reader.read_crop, images)) == list(map(reader.read_crop, images))


@settings(max_examples=60)
@given(
    st.tuples(st.integers(1, 70), st.integers(1, 150)),
    st.sampled_from([0, 0.01, 0.5, 1]),
    st.lists(st.integers(-30, 160), min_size=8, max_size=8),
)
def test_any_image_and_quad_give_a_valid_reading(reader, shape, fraction, corners):
    image = np.uint8(255) * (np.random.default_rng(0).random(shape) < fraction)
    for reading in (
        reader.read_crop(image),
        reader.read(image, np.float32(corners).reshape(4, 2)),
    ):
        assert all(0 <= t.left <= t.right <= 1 and 0 <= t.score <= 1 for t in reading.tokens)
        assert (reading.decoder is None) == (not reading.tokens)


def test_uniform_image_and_noise_are_not_text(reader):
    assert reader.read_crop(np.full((40, 300), 200, np.uint8)) == Reading(())
    assert reader.read_crop(np.random.default_rng(0).integers(0, 256, (40, 300), "u1")).score < 0.5


def test_the_engine_reads_a_skewed_page(serif):
    rng = np.random.default_rng(2)
    lines = [serif.render_line(serif.sample_text(rng, 30), rng) for _ in range(4)]
    with spotter.Spotter(reader="bank") as engine:
        found = engine.read(
            scan_to_gray(compose_page(lines), create_defects(1.7, 0.3, size=0.7, skew=2), rng)
        )
    truth = " ".join(line.text for line in lines)
    assert Levenshtein.normalized_distance(" ".join(word.text for word in found), truth) < 0.05


def test_reading_loads_nothing_that_only_training_needs():
    check = "import sys, spotter.read.bank; assert not {'PIL', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True, cwd=MODELS.parent)


def create_bank_writer(**parts):
    return lambda path: replace(model.load_bank(BANK), **parts).save(path)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "cannot read"),
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: path.write_bytes(BANK.read_bytes()[:9000]), "damaged"),
        (lambda path: save_arrays(path, "cascade", 1, {}), "cascade"),
        (lambda path: save_arrays(path, "bank", model.FORMAT + 1, {}), "newer"),
        (lambda path: save_arrays(path, "bank", model.FORMAT, {}), "damaged"),
        (create_bank_writer(widths=np.full(94, 50)), "damaged"),
        (create_bank_writer(alphabet="abc"), "damaged"),
        (create_bank_writer(black=np.full((21, 5), np.nan)), "damaged"),
        (create_bank_writer(masks=np.zeros((21, 3))), "damaged"),
    ],
)
def test_invalid_file_raises_a_single_line_error(tmp_path, write, message):
    write(path := tmp_path / "model.npz")
    with pytest.raises(ModelError, match=rf"\A.*model\.npz: .*{message}.*\Z"):
        BankReader(path)
