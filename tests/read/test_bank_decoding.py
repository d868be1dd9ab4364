"""The bank's kernels against naive references, and its search against brute force."""

from functools import cache

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spotter.core.resources import MODELS
from spotter.read.bank import search, viterbi, words
from spotter.read.bank.grid import sample_columns
from spotter.read.bank.model import (
    LEVEL_COUNT,
    ROW_COUNT,
    Bank,
    load_bank,
    pack_templates,
    unpack_templates,
)

seeds = st.integers(0, 2**32 - 1)
quick_settings = settings(max_examples=25)
BUNDLED_BANK = load_bank(MODELS / "bank.npz")


def create_random_case(seed, length):
    """Return a bank of two decoders with random templates and channels, and a random line."""
    rng = np.random.default_rng(seed)
    widths = rng.integers(2, 9, 5)
    levels = rng.integers(0, LEVEL_COUNT + 1, (2, 1, ROW_COUNT, widths.sum()))
    masks = (
        pack_templates(levels == np.arange(1, LEVEL_COUNT + 1)[:, None, None])
        .transpose(0, 2, 1)
        .copy()
    )
    black = np.sort(rng.uniform(0.02, 0.98, (2, 1 + LEVEL_COUNT)))
    bank = Bank("abcde", widths, 4.0, np.array([[1, 0.2], [2, 0.4]]), masks, black)
    return bank, pack_templates(rng.random((ROW_COUNT, length)) < rng.uniform(0.2, 0.8))


def compute_template_probabilities(bank, decoder, character):
    start, black = bank.starts[character], bank.black[decoder]
    masks = unpack_templates(bank.masks[decoder, start : start + bank.widths[character]].T)
    return black[0] + np.tensordot(black[1:] - black[0], masks, 1)


def compute_log_likelihood(bitmap, probabilities):
    return np.log(np.where(bitmap, probabilities, 1 - probabilities)).sum()


def compute_naive_score(bank, decoder, columns, character, left):
    window = unpack_templates(columns)[:, left : left + bank.widths[character]]
    printed = compute_log_likelihood(
        window, compute_template_probabilities(bank, decoder, character)
    )
    return printed - compute_log_likelihood(window, bank.black[decoder, 0])


def sample_line(decoder, text, seed):
    """Return a line sampled from the channel of a bundled decoder."""
    background = np.zeros((ROW_COUNT, round(BUNDLED_BANK.space)))
    parts = [
        background
        if c == " "
        else compute_template_probabilities(BUNDLED_BANK, decoder, BUNDLED_BANK.alphabet.index(c))
        for c in f" {text} "
    ]
    probabilities = np.hstack(parts)
    return pack_templates(
        np.random.default_rng(seed).random(probabilities.shape) < probabilities - 0.02
    )


@quick_settings
@given(seeds, st.integers(0, 20))
def test_packing_stores_row_r_in_bit_r_and_is_invertible(seed, length):
    bitmap = np.random.default_rng(seed).random((ROW_COUNT, length)) < 0.5
    assert pack_templates(bitmap).tolist() == [
        sum(1 << int(r) for r in c.nonzero()[0]) for c in bitmap.T
    ]
    assert np.array_equal(unpack_templates(pack_templates(bitmap)), bitmap)


@quick_settings
@given(seeds, st.integers(0, 40))
def test_match_gives_the_best_likelihood_ratio_of_each_width(seed, length):
    bank, columns = create_random_case(seed, length)
    scores, choices = viterbi.match_templates(
        columns, bank.masks[1], bank.gains[1], bank.biases[1], bank.widths
    )
    for width in set(bank.widths):
        candidates = np.flatnonzero(bank.widths == width)
        for left in range(length - width + 1):
            naive = {c: compute_naive_score(bank, 1, columns, c, left) for c in candidates}
            assert scores[width, left] == pytest.approx(max(naive.values()), abs=0.01)
            assert scores[width, left] == pytest.approx(naive[choices[width, left]], abs=0.01)


@quick_settings
@given(seeds, st.integers(0, 30))
def test_best_path_is_the_best_of_all_paths(seed, length):
    rng = np.random.default_rng(seed)
    widths, costs = np.array([2, 5, 8]), rng.uniform(1, 8, length)
    scores = rng.normal(10, 15, (9, length)).astype(np.float32)

    def score_step(reached, width, left):
        return float(scores[width, left]) - viterbi.CHARACTER_COST - costs[left:reached].sum()

    @cache
    def compute_best_score(reached):
        starts = range(max(reached - viterbi.MAX_OVERLAP, 0), length)
        successors = [(w, left) for w in widths for left in starts if reached < left + w <= length]
        return max(
            [
                0,
                *(
                    score_step(reached, w, left) + compute_best_score(left + w)
                    for w, left in successors
                ),
            ]
        )

    score, (taken, lefts) = viterbi.find_best_path(scores, widths, costs)
    assert score == pytest.approx(compute_best_score(0))
    assert score == pytest.approx(
        sum(map(score_step, [0, *(lefts + taken)], taken, lefts, strict=False))
    )


@quick_settings
@given(seeds)
def test_masked_pixel_counts_equal_naive_counts(seed):
    bank, columns = create_random_case(seed, 30)
    lefts = np.random.default_rng(seed).integers(0, 22, 5)
    counts = viterbi.count_masked_pixels(columns, bank.masks, bank.starts, bank.widths, lefts)
    for index, (start, width, left) in enumerate(zip(bank.starts, bank.widths, lefts, strict=True)):
        shared = bank.masks[:, start : start + width] & columns[left : left + width, None]
        assert np.array_equal(counts[:, index], np.bitwise_count(shared).sum(1))


@quick_settings
@given(seeds)
def test_sample_columns_thresholds_the_interpolated_image(seed):
    rng = np.random.default_rng(seed)
    foreground = rng.normal(size=(9, 14)).astype(np.float32)
    xs, ys = rng.uniform(-2, 16, 20), rng.uniform(2, 7, 20)
    dx, dy = rng.uniform(-1, 1, ROW_COUNT), np.linspace(-7, 7, ROW_COUNT)
    x, y = xs + dx[:, None], ys + dy[:, None]
    weights = [
        np.maximum(1 - abs(np.clip(position - 0.5, 0, size - 1)[..., None] - np.arange(size)), 0)
        for position, size in zip((y, x), foreground.shape, strict=True)
    ]
    naive = np.einsum("rcy,rcx,yx->rc", *weights, foreground) > 0
    naive &= (x >= 0) & (x < 14) & (y >= 0) & (y < 9)
    assert np.array_equal(unpack_templates(sample_columns(foreground, xs, ys, dx, dy)), naive)


@quick_settings
@given(seeds)
def test_rescoring_compares_whole_lines_and_never_exceeds_viterbi(seed):
    bank, columns = create_random_case(seed, 40)
    path = viterbi.decode_line(bank, columns, 0)
    first, second = (
        compute_log_likelihood(unpack_templates(columns), bank.black[decoder, 0])
        + sum(
            compute_naive_score(bank, decoder, columns, *score_step)
            for score_step in zip(path.characters, path.lefts, strict=True)
        )
        for decoder in (0, 1)
    )
    bounds = viterbi.rescore_path(bank, columns, path)
    assert bounds == pytest.approx([path.score, path.score + second - first], abs=0.1)
    assert bounds[1] <= viterbi.decode_line(bank, columns, 1).score + 0.1


@quick_settings
@given(st.integers(0, 20), st.none() | st.integers(0, 20), seeds)
def test_search_finds_the_exhaustive_optimum_from_any_start(decoder, start, seed):
    columns = sample_line(decoder, "Quick 2048 boxes dropped", seed)
    actual, best = (
        search.search_decoders(BUNDLED_BANK, columns, start),
        search.search_exhaustively(BUNDLED_BANK, columns),
    )
    assert actual.decoder == best.decoder
    assert words.get_decoded_text(BUNDLED_BANK, actual) == "Quick 2048 boxes dropped"


def test_search_runs_one_decoder_when_started_from_the_optimum(monkeypatch):
    columns, calls = sample_line(9, "Quick 2048 boxes dropped", 0), []
    monkeypatch.setattr(
        search, "decode_line", lambda *a: calls.append(a[2]) or viterbi.decode_line(*a)
    )
    assert search.search_decoders(BUNDLED_BANK, columns, 9).decoder == 9
    assert calls == [9]


@pytest.mark.parametrize("length", [0, 1, 500])
def test_empty_line_has_no_text(length):
    assert (
        words.get_decoded_text(
            BUNDLED_BANK, search.search_decoders(BUNDLED_BANK, np.zeros(length, np.uint64))
        )
        == ""
    )


def test_foreground_outside_all_templates_counts_as_mismatch():
    columns = sample_line(9, "Boxes", 0)
    path = viterbi.decode_line(BUNDLED_BANK, columns, 9)
    noisy = cv2.rectangle(
        unpack_templates(columns).astype(np.uint8, order="C"), (1, 30), (4, 34), 1, -1
    )
    before = words.count_mismatches(BUNDLED_BANK, columns, path)[0].sum()
    assert (
        words.count_mismatches(BUNDLED_BANK, pack_templates(noisy > 0), path)[0].sum()
        == before + 20
    )
