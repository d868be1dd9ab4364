"""Exact cues, character error and the calibration of line scores."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein

from benchmarks.captions.rendering import TimedText, VideoPlan

HIGH_SCORE = 0.9
_UNSPACED_LANGUAGES = "zh_cn", "zh_tw", "ja", "th"


def normalize_text(text: str, language: str) -> str:
    """Remove the differences that the pixels do not determine."""
    text = unicodedata.normalize("NFKC", text).replace("\u2060", "")
    if language in _UNSPACED_LANGUAGES:
        return text.replace(" ", "")
    return re.sub(r" (?=[?!])|(?<=-) ", "", text)


def _normalize_all(items: Sequence[TimedText], language: str) -> list[TimedText]:
    return [item._replace(text=normalize_text(item.text, language)) for item in items]


def _overlap_in_time(first: TimedText, second: TimedText) -> bool:
    return first.start_ms < second.end_ms and second.start_ms < first.end_ms


def score_cues(plan: VideoPlan, cues: Sequence[TimedText], language: str, verbose: bool) -> Counter:
    """Count the exact `cues`: those with the expected text, and both times within the tolerance."""
    expected, actual = _normalize_all(plan.cues, language), _normalize_all(cues, language)
    unmatched, missed = list(actual), []
    for cue in expected:
        for candidate in unmatched:
            error_ms = max(abs(a - b) for a, b in zip(cue[:2], candidate[:2], strict=True))
            if candidate.text == cue.text and error_ms <= plan.tolerance_ms:
                unmatched.remove(candidate)
                break
        else:
            missed.append(cue)
    if verbose:
        errors = [(cue, "missed") for cue in missed] + [(cue, "spurious") for cue in unmatched]
        for cue, kind in sorted(errors):
            print(f"  {kind:8} {cue.start_ms} {cue.end_ms} {cue.text!r}")
    reference, hypothesis = ("\n".join(cue.text for cue in items) for items in (expected, actual))
    return Counter(
        expected=len(expected),
        actual=len(actual),
        exact=len(expected) - len(missed),
        characters=len(reference),
        character_errors=Levenshtein.distance(reference, hypothesis),
    )


def score_lines(plan: VideoPlan, lines: Sequence[TimedText], language: str) -> Counter:
    """Count the high-score `lines` that equal a row that is on screen at their time."""
    truth = _normalize_all(plan.cues + plan.other_texts, language)
    exact_count = sum(
        any(_overlap_in_time(line, item) and line.text in item.text.split("\n") for item in truth)
        for line in _normalize_all(lines, language)
    )
    return Counter(high_score_lines=len(lines), exact_high_score_lines=exact_count)


def format_counts(counts: Counter) -> list[str]:
    """Return the cue count, exact-cue F, character error and calibration as table cells."""
    line_count = counts["high_score_lines"]
    return [
        str(counts["expected"]),
        f"{2 * counts['exact'] / (counts['expected'] + counts['actual']):.3f}",
        f"{counts['character_errors'] / counts['characters']:.2%}",
        f"{counts['exact_high_score_lines'] / line_count:.1%} of {line_count}"
        if line_count
        else "",
    ]
