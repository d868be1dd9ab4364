"""The text that several inference passes over one line jointly find most probable."""

import math
import unicodedata
from collections.abc import Sequence
from functools import cache

from rapidfuzz.distance import Levenshtein

from spotter.read.decoding import CtcOutput, CtcPath, get_path_text
from spotter.read.homoglyphs import compute_log_prior
from spotter.read.posteriors import score_text

# Log odds in favor of each combining mark: a crop that clips a mark confidently omits it, but no
# crop invents one.
_MARK_BONUS = 3.0


def find_consensus(outputs: Sequence[CtcOutput]) -> CtcOutput:
    """Return the best path of `outputs`, with each single edit from the others that improves it.

    The result has the posteriors of the pass that supports the path best.
    """
    weights = [output.weight / sum(other.weight for other in outputs) for output in outputs]

    @cache
    def score_passes(text: str) -> list[float]:
        return [score_text(output.posteriors, text) for output in outputs]

    def score_path(path: CtcPath) -> float:
        text = get_path_text(path)
        mark_count = 0 if text.isascii() else sum(unicodedata.category(c) == "Mn" for c in text)
        log_prior = compute_log_prior(text) + _MARK_BONUS * mark_count
        return math.sumprod(weights, score_passes(text)) + log_prior

    best = max((output.path for output in outputs), key=score_path)
    for output in outputs:
        for edit in list(Levenshtein.editops(get_path_text(best), output.text))[::-1]:
            inserted = [] if edit.tag == "delete" else [output.path[edit.dest_pos]]
            end = edit.src_pos + (edit.tag != "insert")
            best = max(best, [*best[: edit.src_pos], *inserted, *best[end:]], key=score_path)
    text = get_path_text(best)
    scores, probabilities = score_passes(text), [0.0] * len(best)
    for output, weight in zip(outputs, weights, strict=True):
        for block in Levenshtein.editops(text, output.text).as_matching_blocks():
            for offset in range(block.size):
                probability = output.path[block.b + offset].probability
                probabilities[block.a + offset] += weight * probability
    path = [c._replace(probability=p) for c, p in zip(best, probabilities, strict=True)]
    mixture = math.sumprod(weights, map(math.exp, scores))
    posteriors = outputs[scores.index(max(scores))].posteriors
    return CtcOutput(posteriors, path, math.log(max(mixture, 1e-300)))
