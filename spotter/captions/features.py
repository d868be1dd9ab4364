"""The inputs of the logistic models. Most features range from 0 to about 1.

`python -m spotter.training.captions` refits the weights after a change to this module.
"""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from spotter.captions.blocks import Block, have_equal_tone
from spotter.captions.config import DEFAULT_CONFIG, CaptionConfig
from spotter.captions.rows import are_adjacent
from spotter.captions.series import Features, Series

_SENTENCE_PUNCTUATION = re.compile(r"[.,?!…。，？！、؟،।♪\])][\"'»”」]?$|^[-¿¡♪\[(]")
_ADDRESS = re.compile(r"[@#©®™]|www\.|\w\.(?:com|org|net|tv)\b")
_HEIGHT_NOISE = 0.15  # The standard deviation of the log height of lines in one font size.
_CONTRAST_NOISE = 0.12  # The standard deviation of the log contrast of lines in one style.
_LUMA_NOISE = 20.0  # The standard deviation of the gray level of lines in one color.


@dataclass(frozen=True)
class VideoExtent:
    """The frame size in pixels, the time of the first frame and the end of the last one."""

    width: int
    height: int
    start: float
    end: float

    @property
    def duration(self) -> float:
        return max(self.end - self.start, 1e-3)


def _ramp(value: float, zero_at: float, one_at: float) -> float:
    """Interpolate linearly between 0 and 1, and clip to that range."""
    return min(max((value - zero_at) / (one_at - zero_at), 0.0), 1.0)


def _log_ramp(value: float, zero_at: float, one_at: float) -> float:
    return _ramp(math.log(max(value, 1e-9)), math.log(zero_at), math.log(one_at))


def compute_block_features(
    block: Block, concurrent_blocks: Sequence[Block], video: VideoExtent
) -> Features:
    """Return the features that do not depend on any series."""
    features = (
        _compute_position_features(block, video)
        | _compute_text_features(block)
        | _compute_time_features(block, video)
        | _compute_clutter_features(block, concurrent_blocks)
    )
    # One caption can last through a short clip, but only its position distinguishes it from a logo.
    features["permanent"] *= 1 - features["bottom_centered"]
    return features


def _compute_position_features(block: Block, video: VideoExtent) -> Features:
    box, text_height = block.box, block.text_height
    # A video that is cropped to its captions has no meaningful vertical position or text size.
    is_strip = video.width > 3 * video.height and video.height < 8 * text_height
    offset = abs(box.center_x / video.width - 0.5)
    centered = _ramp(offset, 0.06, 0.02)
    bottom = 1.0 if is_strip else _ramp(box.bottom / video.height, 0.7, 0.85)
    top = 0.0 if is_strip else _ramp(box.top / video.height, 0.25, 0.12)
    relative_height = 0.05 if is_strip else text_height / min(video.width, video.height)

    styles = [row.line.style for row in block.rows if row.line.style]
    return {
        "centered": centered,
        "bottom": bottom,
        "off_center_above_bottom": (1 - bottom) * (1 - centered),
        "bottom_centered": bottom * centered,
        "top": top,
        "horizontal_offset": _ramp(offset, 0.2, 0.42),
        "small": _log_ramp(relative_height, 0.028, 0.014),
        "large": _log_ramp(relative_height, 0.09, 0.2),
        "drift": _ramp(block.drift, 0.3, 1.5),
        "large_drift": _ramp(block.drift, 2, 5),
        "tilt": _ramp(fmean(row.tilt for row in block.rows), 0.005, 0.07),
        "low_contrast": _ramp(max((abs(s.contrast) for s in styles), default=255), 80, 30),
    }


def _compute_text_features(block: Block) -> Features:
    text = block.text
    categories = [unicodedata.category(character)[0] for character in text]
    letter_count = categories.count("L") + categories.count("M")
    digit_count = categories.count("N")
    # A Chinese, Japanese or Korean character carries as much as several Latin letters.
    length = letter_count + 2 * sum(unicodedata.east_asian_width(c) == "W" for c in text)
    words = [word for word in text.split() if word[0].isalpha()]
    is_punctuated = bool(_SENTENCE_PUNCTUATION.search(text))
    capitalized = fmean(word[0].isupper() for word in words) if words else 0.0
    return {
        "non_letters": digit_count / (letter_count + digit_count) if letter_count else 1.0,
        "length": _log_ramp(length, 3, 24),
        "punctuated": float(is_punctuated),
        "capitalized": 0.0 if is_punctuated else _ramp(capitalized, 0.5, 1),
        "address": float(bool(_ADDRESS.search(text))),
        "low_score": _ramp(fmean(row.line.score for row in block.rows), 0.85, 0.45),
    }


def _compute_time_features(block: Block, video: VideoExtent) -> Features:
    is_clipped = block.start <= video.start, block.end >= video.end - 1e-3

    permanent = _ramp(block.duration / video.duration, 0.7, 0.95)
    return {
        "brief": 0.0 if any(is_clipped) else _log_ramp(block.duration, 0.3, 0.08),
        "long": _log_ramp(block.duration, 6, 18),
        "very_long": _log_ramp(block.duration, 18, 40),
        "permanent": permanent,
        "permanent_in_long_video": permanent * _log_ramp(video.duration, 5, 12),
    }


def _compute_clutter_features(block: Block, concurrent_blocks: Sequence[Block]) -> Features:
    """Measure the surrounding text, of which a document, a score bar or a street has much."""
    row_count = 0.0
    page_row_count = len(block.rows)
    for other in concurrent_blocks:
        overlap = _measure_overlap(block, other)
        row_count += overlap * len(other.rows)

        if overlap > 0.5 and _have_equal_style(block, other):
            page_row_count += len(other.rows)
    return {
        "many_rows": _ramp(len(block.rows), 3, 6),
        "page_rows": _ramp(page_row_count, 3, 8),
        "other_rows": _log_ramp(1 + row_count, 1, 16),
    }


def _have_equal_style(block: Block, other: Block) -> bool:
    return (
        block.is_static == other.is_static
        and abs(math.log(block.text_height / other.text_height)) < 2 * _HEIGHT_NOISE
        and have_equal_tone(block, other, DEFAULT_CONFIG)
    )


def _measure_overlap(block: Block, other: Block) -> float:
    """Return the fraction of the context interval of `block` during which `other` is on screen."""
    overlap = min(block.context_end, other.end) - max(block.start, other.start)
    return max(overlap, 0) / max(block.context_end - block.start, 1e-3)


def compute_series_features(series: Series, video: VideoExtent) -> Features:
    """Return the means of the block features, and the features of the sequence of texts."""

    features = {name: total / series.weight_sum for name, total in series.feature_sums.items()}
    repetition = series.repetition_sum / series.weight_sum
    evidence = _log_ramp(series.speech_count, 1, 12)
    return features | {
        "second_text": _ramp(series.speech_count, 1, 1.7),
        "distinct_texts": evidence,
        "repetition": _ramp(repetition, 0.45, 0.85),
        "seconds_per_text": _log_ramp(series.duration / series.text_count, 6, 24),
        "sparse": _log_ramp(series.duration / video.duration, 0.3, 0.02),
    }


def compute_fit_features(block: Block, series: Series, video: VideoExtent) -> Features:
    """Compare `block` with its own `series`."""
    # The text of an overlay that is covered or lost is also on screen at other times.
    seconds = series.text_durations.get(block.text, 0) - block.duration
    return _compute_style_mismatch(block, series) | {
        "recurrence": _ramp(seconds / (video.duration + 20), 0.03, 0.2),
        "anchor_mismatch": _ramp(series.measure_anchor_deviation(block), 2, 5),
    }


def _compute_style_mismatch(block: Block, series: Series) -> Features:
    """Measure how far the text height and tone of `block` are from those of `series`."""
    height = series.log_height.measure_deviation(math.log(block.text_height), _HEIGHT_NOISE)
    luma = contrast = 0.0
    if block.tone and series.light_luma.count:
        luma = series.light_luma.measure_deviation(block.tone.light_luma, _LUMA_NOISE)
        contrast = series.log_contrast.measure_deviation(block.tone.log_contrast, _CONTRAST_NOISE)
    return {
        "height_mismatch": _ramp(height, 1, 3.5),
        "luma_mismatch": _ramp(luma, 1, 4),
        "contrast_mismatch": _ramp(contrast, 1, 4),
    }


def compute_context_features(
    block: Block,
    main_series: Series,
    main_blocks: Sequence[Block],
    is_member: bool,
    config: CaptionConfig,
) -> Features:
    """Compare `block` with the most probable series, whose `main_blocks` are on screen with it.

    `is_member` is true if `block` belongs to that series. A caption outside it has its style, and
    either fills one of its gaps or appears together with one of its blocks.
    """
    if is_member:
        return {}
    similarity = math.prod(1 - v for v in _compute_style_mismatch(block, main_series).values())
    duration_ratio = block.duration * main_series.block_count / main_series.duration
    similarity *= _log_ramp(duration_ratio, 6, 2.5)
    aligned = _ramp(main_series.measure_anchor_distance(block, 0), 1.0, 0.3)
    synchronized = attached = beside = 0.0
    for other in main_blocks:
        boundary_count = block.count_shared_boundaries(other, config)
        synchronized = max(synchronized, boundary_count == 2)
        if any(are_adjacent(a.box, b.box, config) for a in block.rows for b in other.rows):
            beside = max(beside, other.box.top < block.box.center_y < other.box.bottom)
            attached = max(attached, aligned * block.is_static * (1 + boundary_count) / 3)
    at_anchor = aligned * _ramp(main_series.measure_anchor_distance(block, 1), 1.5, 0.5)
    overlap = min(sum(_measure_overlap(block, other) for other in main_blocks), 1.0)
    conflict = overlap * (1 - synchronized) * (not attached)
    fills_gap = similarity * _ramp(overlap, 0.4, 0.1)
    return {
        "outside": 1.0,
        "conflict": conflict,
        "similar": similarity * block.is_static,
        "fills_gap": fills_gap * block.is_static,
        "fills_gap_at_anchor": fills_gap * at_anchor * _ramp(block.drift, 1.5, 0.5),
        "fills_gap_aligned": fills_gap * aligned * block.is_static,
        "synchronized": synchronized * similarity,
        "beside_dissimilar": beside * (1 - similarity),
        "attached": attached,
        "attached_similar": attached * similarity,
    }
