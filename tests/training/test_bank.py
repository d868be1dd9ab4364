"""Training a bank, and the lines and defects that it is trained on."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ImageFont

from spotter.errors import DataError, OutputError
from spotter.read.bank import BankReader
from spotter.read.bank.model import ROW_COUNT, load_bank, pack_templates
from spotter.read.bank.viterbi import decode_line
from spotter.read.bank.words import get_decoded_text
from spotter.training.bank import fit_bank, train
from spotter.training.bank_lines import (
    OVERSAMPLE,
    PRINTABLE,
    Typeface,
    create_defects,
    scan_to_gray,
)
from spotter.training.synthesis.degradation import Defects, scan_to_bitmap


@pytest.fixture(scope="module")
def font_path(tmp_path_factory):
    """Return the path of the sans-serif font that is bundled with Pillow."""
    path = tmp_path_factory.mktemp("font") / "face.ttf"
    path.write_bytes(ImageFont.load_default(20).font_bytes)
    return path


@pytest.fixture(scope="module")
def digit_typeface(font_path):
    return Typeface(font_path, "0123456789:")


def test_trained_bank_reads_its_font(font_path, digit_typeface, tmp_path):
    train(font_path, output := tmp_path / "clock.npz", alphabet="0123: 33")
    assert list(tmp_path.iterdir()) == [output]
    assert (load_bank(output).alphabet, len(load_bank(output).names)) == ("0123:", 21)
    rng = np.random.default_rng(0)
    image = scan_to_gray(
        digit_typeface.render_line("23:10:02 3021", rng).mask,
        create_defects(2.1, 0.2, size=1.3),
        rng,
    )
    reading = BankReader(output).read_crop(255 - image)
    assert reading.text == "23:10:02 3021"
    assert reading.score > 0.8


def test_each_decoder_scores_highest_on_its_own_defect_setting(digit_typeface):
    bank, rng = (
        fit_bank(digit_typeface, [1.3, 2.5], [0.12, 0.38], samples=20),
        np.random.default_rng(0),
    )
    line = digit_typeface.render_line("90817 26:354", rng)
    for decoder, (blur, threshold) in enumerate(bank.settings):
        columns = pack_templates(scan_to_bitmap(line.mask, create_defects(blur, threshold), rng))
        best = max((decode_line(bank, columns, d) for d in range(4)), key=lambda path: path.score)
        assert (best.decoder, get_decoded_text(bank, best)) == (decoder, line.text)


def test_levels_are_disjoint_ordered_and_reproducible(digit_typeface):
    first, repeated, other = (
        fit_bank(digit_typeface, [1.9], [0.3], samples=10, seed=seed) for seed in (1, 1, 2)
    )
    union = np.bitwise_or.reduce(first.masks, axis=2)
    assert np.bitwise_count(union).sum() == np.bitwise_count(first.masks).sum()
    assert np.all(np.diff(first.black) > 0)
    assert np.array_equal(first.masks, repeated.masks)
    assert not np.array_equal(first.masks, other.masks)


def test_default_alphabet_is_printable_ascii(font_path):
    assert (
        sorted(Typeface(font_path).alphabet) == sorted(PRINTABLE) == list(map(chr, range(33, 127)))
    )


@pytest.mark.parametrize(("alphabet", "message"), [("0漢", "no glyph.*漢"), (" ", "no characters")])
def test_unusable_alphabet_is_rejected(font_path, tmp_path, alphabet, message):
    with pytest.raises(DataError, match=message):
        train(font_path, tmp_path / "bank.npz", alphabet=alphabet)
    assert not list(tmp_path.iterdir())


def test_invalid_paths_are_rejected(font_path, tmp_path):
    with pytest.raises(DataError, match="not a usable font"):
        train(tmp_path / "absent.ttf", tmp_path / "bank.npz")
    with pytest.raises(OutputError, match="cannot write"):
        train(font_path, font_path / "bank.npz", alphabet="1")


@settings(max_examples=20)
@given(st.integers(0, 2**32 - 1))
def test_rendered_lines_are_not_clipped(digit_typeface, seed):
    rng = np.random.default_rng(seed)
    line = digit_typeface.render_line(digit_typeface.sample_text(rng, 20), rng)
    assert line.text == " ".join(line.text.split())
    assert len(line.mask) == ROW_COUNT * OVERSAMPLE
    expected_coverage = sum(
        int(digit_typeface.get_glyph(c).mask.sum()) for c in line.text.replace(" ", "")
    )
    assert line.mask.sum() == pytest.approx(expected_coverage, rel=0.01)


@pytest.mark.parametrize(("threshold", "deviations"), [(0.159, 1), (0.5, 0), (0.841, -1)])
def test_blur_and_threshold_move_an_edge_by_the_gaussians_quantile(threshold, deviations):
    mask = np.zeros((80, 400), np.uint8)
    mask[:, 100:300] = 255
    bitmap = scan_to_bitmap(
        mask, Defects(3, threshold, noise=0, size=0.25), np.random.default_rng(0)
    )
    assert bitmap.shape == (20, 100)
    assert bitmap[10].sum() == 50 + 2 * 3 * deviations


def test_noise_skew_and_scaling_match_their_parameters():
    rng, mask = np.random.default_rng(0), np.zeros((200, 200), np.uint8)
    assert scan_to_bitmap(mask, Defects(threshold=0.1, noise=0.1), rng).mean() == pytest.approx(
        0.159, abs=0.01
    )
    mask[96:104] = 255
    rows, columns = scan_to_bitmap(mask, Defects(skew=5, x_scale=2, y_scale=0.5), rng).nonzero()
    assert np.polyfit(columns, rows, 1)[0] == pytest.approx(-np.tan(np.radians(5)) / 4, rel=0.1)
