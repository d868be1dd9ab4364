"""Caption selection: two passes over the timed lines of a video, and two logistic models.

The first pass accumulates the series, which the series model then scores. In the second pass the
block model combines that score with the features of each block.
"""

import heapq
import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from operator import attrgetter
from pathlib import Path
from weakref import WeakKeyDictionary

from spotter.captions.blocks import Block, iter_blocks, iter_concurrent_blocks
from spotter.captions.config import DEFAULT_CONFIG, CaptionConfig
from spotter.captions.features import (
    VideoExtent,
    compute_block_features,
    compute_context_features,
    compute_fit_features,
    compute_series_features,
)
from spotter.captions.series import Features, Series, add_to_series
from spotter.results import TimedLine

WEIGHTS_PATH = Path(__file__).with_name("weights.json")
_MAX_SERIES_LOGIT = 8.0  # The evidence against a single block can outweigh any series.


@cache
def load_weights() -> dict[str, Features]:
    """Return the weights of the "series" and "block" models by feature name."""
    weights: dict[str, Features] = json.loads(WEIGHTS_PATH.read_text(encoding="utf-8"))
    return weights


def compute_logit(weights: Features, features: Features) -> float:
    return weights["bias"] + sum(weights[name] * value for name, value in features.items())


def _compute_sigmoid(logit: float) -> float:
    return (1 + math.tanh(logit / 2)) / 2


def accumulate_series(
    lines: Iterable[TimedLine], video: VideoExtent, config: CaptionConfig
) -> list[Series]:
    """Cluster the blocks of `lines`, sorted by start, into series."""
    all_series: list[Series] = []
    for block, concurrent_blocks in iter_concurrent_blocks(iter_blocks(lines, config)):
        if block.text:
            features = compute_block_features(block, concurrent_blocks, video)
            add_to_series(all_series, block, features, video.width, config)
    return all_series


class SeriesIndex:
    """The scored series of one video, which give each block the inputs of the block model."""

    def __init__(
        self, all_series: list[Series], weights: Features, video: VideoExtent, config: CaptionConfig
    ) -> None:
        self._weights, self._video, self._config = weights, video, config
        self._logits = {series: self._score_series(series) for series in all_series}
        self._ranking = sorted(all_series, key=lambda s: -self._logits[s] - math.log(s.block_count))
        self._memberships: WeakKeyDictionary[Block, Series | None] = WeakKeyDictionary()

    def _score_series(self, series: Series) -> float:
        return compute_logit(self._weights, compute_series_features(series, self._video))

    def _find_series(self, block: Block) -> Series | None:
        if block not in self._memberships:
            matches = (s for s in self._ranking if s.accepts_block(block, self._config))
            self._memberships[block] = next(matches, None) if block.text else None
        return self._memberships[block]

    def compute_features(self, block: Block, concurrent_blocks: Sequence[Block]) -> Features:
        features = compute_block_features(block, concurrent_blocks, self._video)
        series = self._find_series(block) or Series(block, features)
        logit = self._logits[series] if series in self._logits else self._score_series(series)
        main_series = self._ranking[0]
        main_blocks = [b for b in concurrent_blocks if self._find_series(b) is main_series]
        context = compute_context_features(
            block, main_series, main_blocks, series is main_series, self._config
        )
        main_probability = _compute_sigmoid(self._logits[main_series])
        return (
            features
            | {"series_logit": min(max(logit, -_MAX_SERIES_LOGIT), _MAX_SERIES_LOGIT)}
            | compute_fit_features(block, series, self._video)
            | {name: main_probability * value for name, value in context.items()}
        )


def iter_classified_lines(
    read_lines: Callable[[], Iterable[TimedLine]],
    width: int,
    height: int,
    span: tuple[float, float],
    config: CaptionConfig = DEFAULT_CONFIG,
) -> Iterator[tuple[TimedLine, bool]]:
    """Yield every line in input order, with a flag that is true for a caption.

    `read_lines` returns the lines sorted by start, and is called twice. `span` is the time of the
    first frame and the end of the last one. Memory use does not depend on the number of lines.
    """
    video, weights = VideoExtent(width, height, *span), load_weights()
    all_series = accumulate_series(read_lines(), video, config)
    series_index = SeriesIndex(all_series, weights["series"], video, config)
    classified: list[tuple[int, TimedLine, bool]] = []  # A heap that restores the input order.
    next_index = 0
    for block, concurrent_blocks in iter_concurrent_blocks(iter_blocks(read_lines(), config)):
        is_caption = False
        if block.text:
            features = series_index.compute_features(block, concurrent_blocks)
            probability = _compute_sigmoid(compute_logit(weights["block"], features))
            is_caption = probability >= config.min_probability
        for row in block.rows:
            heapq.heappush(classified, (row.index, row.line, is_caption))
        while classified and classified[0][0] == next_index:
            yield heapq.heappop(classified)[1:]
            next_index += 1


def select_captions(
    lines: Iterable[TimedLine], width: int, height: int, span: tuple[float, float]
) -> list[TimedLine]:
    """Return the captions among `lines`, which may be in any order, sorted by start."""
    sorted_lines = sorted(lines, key=attrgetter("start"))
    classified = iter_classified_lines(lambda: sorted_lines, width, height, span)
    return [line for line, is_caption in classified if is_caption]
