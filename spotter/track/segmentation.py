"""Whether two readings of one position are different texts."""

import math
from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein

from spotter.core.recognition import LineRecognition
from spotter.results import join_words
from spotter.track.voting import Alignment


def compute_log_ratios(
    old: LineRecognition,
    new: LineRecognition,
    alignments: Sequence[Alignment],
    changed: Sequence[Alignment],
) -> list[float]:
    """Return by how much the `old` crop prefers the old words at `changed`, and the `new` crop
    the new words. Elsewhere each crop keeps its own words, so unrelated misreadings cancel.
    A crop without posteriors gives the log odds of its score."""
    ratios = []
    for side, crop in enumerate((old, new)):
        pairs = [
            (join_words(a.old_texts), join_words(a.new_texts), a in changed) for a in alignments
        ]
        own = join_words(pair[:2][side] for pair in pairs)
        swapped = join_words(pair[:2][side ^ pair[2]] for pair in pairs)
        likelihood, other = crop.log_likelihood(own), crop.log_likelihood(swapped)
        odds = max(crop.score, 1e-3) / max(1 - crop.score, 1e-3)
        ratios.append(
            2 * math.log(odds) if likelihood is None or other is None else likelihood - other
        )
    return ratios


def may_be_clipped(alignment: Alignment, is_long: bool) -> bool:
    """Return whether glyphs entering or leaving view may explain the different words. In a line
    that `is_long`, any difference at an end counts; a short one may be a changing value."""
    old, new = alignment.get_texts()
    is_resized = is_long and (len(old) != len(new) or alignment.is_at_end)
    is_cut = not old or not new or is_part(old, new) or is_part(new, old)
    return is_resized or is_cut or alignment.is_at_frame_edge


def is_affix(part: str, whole: str, *, is_prefix: bool = False) -> bool:
    """Return whether `part` is a proper prefix or, unless `is_prefix`, suffix of `whole`, apart
    from a misread glyph at the cut and one in each further eight."""
    part, whole = part.replace(" ", "").lower(), whole.replace(" ", "").lower()
    ends = [whole[: len(part)], whole[len(whole) - len(part) :]][: 2 - is_prefix]
    error_count = min(Levenshtein.distance(part, end) for end in ends)
    return len(part) < len(whole) and error_count <= (len(part) > 1) + len(part) // 8


def is_part(part: str, whole: str) -> bool:
    """Return whether `part` is `whole` with glyphs hidden, apart from two misread at the cuts."""
    hidden_count, tolerance = len(whole) - len(part), min(len(part) // 3, 2)
    return hidden_count > 0 and Levenshtein.distance(part, whole) <= hidden_count + tolerance
