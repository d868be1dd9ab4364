"""Search for the decoder with the highest Viterbi score, without running them all.

This is iterated complete path search with whole decoders as its nodes. A path found by one decoder
is cheap to rescore under all the others, and that score plus a tolerance is an optimistic estimate
of their best. The decoder with the highest estimate is run exactly, and its path raises the
others' estimates, until the highest is exact.
"""

import numpy as np

from spotter.core.geometry import Array
from spotter.read.bank.model import Bank
from spotter.read.bank.viterbi import Decoding, decode_line, rescore_path

SCORE_TOLERANCE = 4.0  # nats per character that a decoder may gain by choosing its own path
# A decoder much bolder than the print reads it as bars and dots, a path that misleads the search.
# Below this fraction of the maximum possible score, the faintest decoder is also run.
_MIN_SCORE_FRACTION = 0.75
_SAMPLE_LENGTH = 160  # columns, about seven characters: enough to estimate the stroke weight


def search_decoders(bank: Bank, columns: Array, start: int | None = None) -> Decoding:
    """Return the best decoding. A good `start` decoder, such as the last frame's, saves time."""
    if start is None:
        start = _guess_decoder(bank, columns)
    best = latest = decode_line(bank, columns, start)
    bounds = np.full(len(bank.names), -np.inf)
    is_untried = np.ones(len(bank.names), bool)
    max_score = int(np.bitwise_count(columns).sum()) * np.log(bank.black.max() / bank.black.min())
    while True:
        is_untried[latest.decoder] = False
        bounds = np.where(
            is_untried, np.maximum(bounds, rescore_path(bank, columns, latest)), -np.inf
        )
        candidate = int(bounds.argmax())
        if bounds[candidate] + SCORE_TOLERANCE * len(best.characters) <= best.score:
            candidate = int(bank.decoders_by_weight[0])
            if not is_untried[candidate] or best.score >= _MIN_SCORE_FRACTION * max_score:
                return best
        latest = decode_line(bank, columns, candidate)
        best = max(best, latest, key=lambda decoding: decoding.score)


def search_exhaustively(bank: Bank, columns: Array) -> Decoding:
    """Run every decoder: the reference for `search_decoders`."""
    decodings = (decode_line(bank, columns, decoder) for decoder in range(len(bank.names)))
    return max(decodings, key=lambda decoding: decoding.score)


def find_densest_span(pixel_counts: Array, length: int) -> slice:
    """Return the span of `length` columns with the largest sum of `pixel_counts`."""
    total = np.concatenate([[0], np.cumsum(pixel_counts, dtype=float)])
    length = max(min(length, len(pixel_counts)), 1)
    left = int(np.argmax(total[length:] - total[:-length])) if len(pixel_counts) else 0
    return slice(left, left + length)


def _guess_decoder(bank: Bank, columns: Array) -> int:
    initial_decoder = int(bank.decoders_by_weight[len(bank.names) // 3])
    if len(columns) < 2 * _SAMPLE_LENGTH:
        return initial_decoder
    sample = columns[find_densest_span(np.bitwise_count(columns), _SAMPLE_LENGTH)]
    return search_decoders(bank, sample, initial_decoder).decoder
