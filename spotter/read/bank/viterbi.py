"""One decoder: the most probable sequence of templates on a packed line."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba.extending import intrinsic

from spotter.core.geometry import Array
from spotter.core.kernel import kernel
from spotter.read.bank.model import LEVEL_COUNT, ROW_COUNT, Bank

# Nats. Several times the alphabet's entropy, because neighboring pixels err together and so
# overstate the evidence for noise being a full stop.
CHARACTER_COST = 12.0
MAX_OVERLAP = 6  # columns that neighbors may share: the kerning of "AV" or "To"
OVERLAP_COST = 2.0  # nats for each shared column
SHARED_PIXEL_COST = 4.0  # nats for each black pixel in one: the maximum gain of counting it twice
_MIN_SCORE = -1e30  # stands for minus infinity, which fast-math kernels may not hold


@dataclass(frozen=True)
class Decoding:
    decoder: int
    score: float  # log-likelihood in nats, comparable between decoders on the same line
    characters: Array  # indices into the alphabet
    lefts: Array  # each one's first column


def decode_line(bank: Bank, columns: Array, decoder: int) -> Decoding:
    masks, gains, biases = bank.masks[decoder], bank.gains[decoder], bank.biases[decoder]
    scores, choices = match_templates(columns, masks, gains, biases, bank.widths)
    overlap_costs = OVERLAP_COST + SHARED_PIXEL_COST * np.bitwise_count(columns).astype(float)
    score, steps = find_best_path(scores, np.unique(bank.widths), overlap_costs)
    widths, lefts = steps
    score += score_background(bank, columns)[decoder]
    return Decoding(decoder, score, choices[widths, lefts], lefts)


def rescore_path(bank: Bank, columns: Array, path: Decoding) -> Array:
    """Return the score of `path` under every decoder: a lower bound on the best of each."""
    counts = count_masked_pixels(
        columns, bank.masks, bank.starts[path.characters], bank.widths[path.characters], path.lefts
    )
    totals = (counts.sum(1) * bank.gains).sum(1) + bank.biases[:, path.characters].sum(1)
    totals += score_background(bank, columns)
    return np.asarray(totals + (path.score - totals[path.decoder]))


def score_background(bank: Bank, columns: Array) -> Array:
    """Return each decoder's log-likelihood of an empty line, minus the first decoder's."""
    black_count, probability = int(np.bitwise_count(columns).sum()), bank.black[:, 0]
    scores = black_count * np.log(probability) + (
        ROW_COUNT * len(columns) - black_count
    ) * np.log1p(-probability)
    return np.asarray(scores - scores[0])


def _count_bits(_: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, values: builder.ctpop(values[0])


_popcount: Any = intrinsic(_count_bits)  # one instruction, and one that vectorizes


@kernel
def match_templates(
    columns: Array, masks: Array, gains: Array, biases: Array, widths: Array
) -> tuple[Array, Array]:
    """Return the best score and character for each [width, first column].

    Templates of one width compete for the same step of a path, so only their best is kept.
    """
    scores = np.empty((widths.max() + 1, len(columns)), np.float32)
    scores.fill(_MIN_SCORE)
    choices = np.zeros(scores.shape, np.int32)
    counts = np.empty(len(columns), np.uint64)
    start = 0
    for character, width in enumerate(widths):
        position_count = len(columns) - width + 1
        counts.fill(0)
        for offset in range(width):
            a, b = masks[start + offset, 0], masks[start + offset, 1]
            c, d = masks[start + offset, 2], masks[start + offset, 3]
            window = columns[offset:]
            for x in range(position_count):  # along the line, so that it vectorizes
                counts[x] += (
                    _popcount(window[x] & a)
                    | _popcount(window[x] & b) << np.uint64(16)
                    | _popcount(window[x] & c) << np.uint64(32)
                    | _popcount(window[x] & d) << np.uint64(48)
                )
        start += width
        best, chosen, bias = scores[width], choices[width], biases[character]
        first, second, third, fourth = gains[0], gains[1], gains[2], gains[3]
        for x in range(position_count):
            score = (
                bias
                + first * np.uint16(counts[x])
                + second * np.uint16(counts[x] >> np.uint64(16))
                + third * np.uint16(counts[x] >> np.uint64(32))
                + fourth * np.uint16(counts[x] >> np.uint64(48))
            )
            chosen[x] = character if score > best[x] else chosen[x]
            best[x] = max(score, best[x])
    return scores, choices


@kernel
def find_best_path(scores: Array, widths: Array, overlap_costs: Array) -> tuple[float, Array]:
    """Return the Viterbi score, and the (2, steps) widths and first columns of the templates."""
    length = scores.shape[1]
    start_scores = np.zeros(
        length + 1
    )  # the best score from which a template may start at a column
    start_sources = np.zeros(length + 1, np.int64)  # and the column where that path ends
    predecessors = np.zeros(length + 1, np.int64)
    template_widths = np.zeros(
        length + 1, np.int64
    )  # width of the template that ends here; 0 if blank
    best = 0.0
    for end in range(1, length + 1):
        predecessors[end] = end - 1
        for width in widths:
            if width <= end:
                score = start_scores[end - width] + scores[width, end - width] - CHARACTER_COST
                if score > best:
                    best, predecessors[end], template_widths[end] = (
                        score,
                        start_sources[end - width],
                        width,
                    )
        start_scores[end], start_sources[end] = best, end
        score = best
        for left in range(end - 1, max(end - MAX_OVERLAP, 0) - 1, -1):
            score -= overlap_costs[left]
            if score > start_scores[left]:
                start_scores[left], start_sources[left] = score, end
    steps = np.empty((2, length), np.int64)
    first, end = length, length
    while end:
        if template_widths[end]:
            first -= 1
            steps[0, first], steps[1, first] = template_widths[end], end - template_widths[end]
        end = int(predecessors[end])
    return best, steps[:, first:]


@kernel
def count_masked_pixels(
    columns: Array, masks: Array, starts: Array, widths: Array, lefts: Array
) -> Array:
    """Count the black pixels under each mask, as (decoders, templates, LEVEL_COUNT)."""
    counts = np.empty((len(masks), len(lefts), LEVEL_COUNT), np.int32)
    for decoder in range(len(masks)):
        for index in range(len(lefts)):
            template, window = masks[decoder, starts[index] :], columns[lefts[index] :]
            for level in range(LEVEL_COUNT):
                count = np.uint64(0)
                for x in range(widths[index]):
                    count += _popcount(window[x] & template[x, level])
                counts[decoder, index, level] = count
    return counts
