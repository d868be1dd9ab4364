"""Series: blocks that appear at one anchor over the whole video, as running sums."""

import math
from collections import defaultdict, deque

from rapidfuzz.distance import Levenshtein

from spotter.captions.blocks import Block
from spotter.captions.config import CaptionConfig

type Features = dict[str, float]

_RECENT_TEXT_COUNT = 6  # A text is compared with this many predecessors.
_MAX_COMPARED_LENGTH = 200  # Characters.
_ANCHOR_NOISE = 0.15  # Text heights.
_FULL_WEIGHT_DURATION = 1.0  # Seconds.
_RETENTION_SECONDS = 60.0  # Postpones eviction, times the square of the number of distinct texts.


class RunningMoments:
    """The mean and variance of a stream of numbers."""

    def __init__(self) -> None:
        self.count, self.mean, self.variance = 0, 0.0, 0.0

    def add_value(self, value: float) -> None:
        self.count += 1
        deviation = value - self.mean
        self.mean += deviation / self.count
        self.variance += (deviation * (value - self.mean) - self.variance) / self.count

    def measure_deviation(self, value: float, noise: float) -> float:
        """Return the distance of `value` from the mean in standard deviations, `noise` added."""
        return abs(value - self.mean) / math.sqrt(self.variance + noise**2)


class Series:
    """The statistics of the blocks at one anchor. Its size does not depend on their number."""

    def __init__(self, block: Block, features: Features) -> None:
        self.is_static = block.is_static
        self.block_count = 0
        self.anchors = [RunningMoments() for _ in block.box.anchors]
        self.log_height, self.light_luma, self.log_contrast = (RunningMoments() for _ in range(3))
        self.weight_sum = 0.0  # Brief fragments of a text weigh less in the means.
        self.feature_sums: defaultdict[str, float] = defaultdict(float)  # Weighted.
        self.repetition_sum = 0.0  # The weighted similarity of each text to its predecessors.
        self.text_count = 0.0  # Distinct texts; a similar text counts as a fraction.
        self.speech_count = 0.0  # As `text_count`, weighted by the fraction of letters.
        self.duration = 0.0  # The sum over the blocks, in seconds.
        self.text_durations: dict[str, float] = {}  # Of the texts that are longest on screen.
        self.end = block.start
        self._recent_texts: deque[str] = deque(maxlen=_RECENT_TEXT_COUNT)
        self.add_block(block, features)

    def add_block(self, block: Block, features: Features) -> None:
        """Add a block that starts no earlier than the previous one."""
        self.block_count += 1
        self.duration += block.duration
        self.end = max(self.end, block.end)
        for moments, value in zip(self.anchors, block.box.anchors, strict=True):
            moments.add_value(value)
        self.log_height.add_value(math.log(block.text_height))
        if block.tone:
            self.light_luma.add_value(block.tone.light_luma)
            self.log_contrast.add_value(block.tone.log_contrast)
        weight = min(block.duration / _FULL_WEIGHT_DURATION, 1)
        self.weight_sum += weight
        for name, value in features.items():
            self.feature_sums[name] += weight * value
        novelty = self._add_text(block)
        self.repetition_sum += weight * (1 - novelty)
        self.text_count += novelty
        self.speech_count += novelty * (1 - features["non_letters"])

    def _add_text(self, block: Block) -> float:
        """Record the text, and return its edit distance (0 to 1) to the closest recent one."""
        text, durations = block.text, self.text_durations
        durations[text] = durations.get(text, 0) + block.duration
        if len(durations) > _RECENT_TEXT_COUNT:
            del durations[min(durations, key=durations.__getitem__)]
        text = text[:_MAX_COMPARED_LENGTH].casefold()
        distances = (Levenshtein.normalized_distance(text, other) for other in self._recent_texts)
        novelty = min(distances, default=1.0)
        self._recent_texts.append(text)
        return novelty

    @property
    def text_height(self) -> float:
        return math.exp(self.log_height.mean)

    def _get_anchors(self, block: Block, axis: int) -> list[tuple[RunningMoments, float]]:
        """Pair the anchors on `axis` that vary least with their positions in `block`."""
        pairs = list(zip(self.anchors, block.box.anchors, strict=True))[3 * axis : 3 * axis + 3]
        min_variance = min(moments.variance for moments, _ in pairs)
        max_variance = 2 * min_variance + (2 * _ANCHOR_NOISE * self.text_height) ** 2
        return [pair for pair in pairs if pair[0].variance <= max_variance]

    def measure_anchor_distance(self, block: Block, axis: int) -> float:
        """Return the distance in text heights to the anchor on `axis`: 0 for x, 1 for y."""
        pairs = self._get_anchors(block, axis)
        return min(abs(value - moments.mean) for moments, value in pairs) / self.text_height

    def measure_anchor_deviation(self, block: Block) -> float:
        """Return the distance to the horizontal anchor in standard deviations."""
        noise, pairs = _ANCHOR_NOISE * self.text_height, self._get_anchors(block, 0)
        return min(moments.measure_deviation(value, noise) for moments, value in pairs)

    def accepts_block(self, block: Block, config: CaptionConfig) -> bool:
        log_ratio = abs(math.log(block.text_height) - self.log_height.mean)
        return (
            self.is_static == block.is_static
            and abs(block.box.center_y - self.anchors[4].mean) < 4 * block.text_height  # Fast path.
            and log_ratio < math.log(config.max_height_ratio)
            and self.measure_anchor_distance(block, 1) < config.max_anchor_distance[1]
            and self.measure_anchor_distance(block, 0) < config.max_anchor_distance[0]
        )


def add_to_series(
    all_series: list[Series],
    block: Block,
    features: Features,
    frame_width: int,
    config: CaptionConfig,
) -> None:
    """Add `block` to the largest series that accepts it, or append a new series to `all_series`."""
    tolerance = config.max_anchor_distance[0] * block.text_height

    def is_coincidence(series: Series) -> bool:
        """Return whether text centered in the frame merely shares an edge with other text."""
        centers = series.anchors[1].mean, block.box.center_x
        is_centered = any(abs(x - frame_width / 2) < tolerance / 2 for x in centers)
        return is_centered and abs(centers[0] - centers[1]) > tolerance

    if matches := [
        s for s in all_series if s.accepts_block(block, config) and not is_coincidence(s)
    ]:
        max(matches, key=lambda series: series.block_count).add_block(block, features)
        return
    if len(all_series) >= config.max_series_count:
        all_series.remove(min(all_series, key=_get_eviction_time))
    all_series.append(Series(block, features))


def _get_eviction_time(series: Series) -> float:
    return series.end + _RETENTION_SECONDS * series.speech_count**2
