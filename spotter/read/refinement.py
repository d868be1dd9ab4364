"""Further inference passes over the uncertain words of a line."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from spotter.core.recognition import Posteriors
from spotter.read.consensus import find_consensus
from spotter.read.crop import Span
from spotter.read.ctc import FOREIGN
from spotter.read.decoding import CtcOutput, compute_mean_probability, create_output
from spotter.read.homoglyphs import resolve_homoglyphs
from spotter.read.posteriors import BLANK
from spotter.read.tokens import END_TOLERANCE

_MIN_SPACE_PROBABILITY = 0.8  # Of a space at which a line may be split.
_MIN_MARGIN_PROBABILITY = 0.5  # The mean for a word past the ends of the line.
# A line is illegible, and gets no more passes, once this many refined words remain improbable.
_MAX_FAILURE_COUNT = 2
_MAX_FAILED_LOG_PROBABILITY = math.log(0.3)
_BOUNDARY_TOLERANCE = 0.3  # Heights; another pass's space this near a boundary is that boundary.

Pass = Callable[[Span], CtcOutput]


class Effort(NamedTuple):
    """The range of uncertainty in which further passes are worth their time."""

    min_mean_probability: float  # Of a word's characters; below it, the word is rarely text.
    max_probability: float  # Of a word's text.

    def is_plausible(self, output: CtcOutput) -> bool:
        return compute_mean_probability(output.path) >= self.min_mean_probability

    def is_confident(self, output: CtcOutput) -> bool:
        is_probable = output.log_probability >= math.log(self.max_probability)
        return is_probable and FOREIGN not in output.text


def refine_output(
    output: CtcOutput, passes: Sequence[Pass], height: float, effort: Effort
) -> CtcOutput:
    """Combine each uncertain word of `output` with `passes` over it, until they agree.

    `height` is the line's height as a fraction of its length.
    """
    if not passes or effort.is_confident(output):
        return replace(output, path=resolve_homoglyphs(output.path, output.posteriors))
    spaces = [
        character
        for character in output.path[1:-1]
        if character.text == " " and character.probability > _MIN_SPACE_PROBABILITY
    ]
    parts, failure_count = [], 0
    for span in pairwise([-math.inf, *(space.position for space in spaces), math.inf]):
        outputs = [part := _slice_output(output, span, height)]
        for run_pass in passes if effort.is_plausible(part) and _is_on_line(part, height) else ():
            if effort.is_confident(part) or failure_count >= _MAX_FAILURE_COUNT:
                break
            outputs.append(_slice_output(run_pass(span), span, height))
            part = find_consensus(outputs)
        failure_count += len(outputs) > 1 and part.log_probability < _MAX_FAILED_LOG_PROBABILITY
        parts.append(part)
    path = list(parts[0].path)
    for space, part in zip(spaces, parts[1:], strict=True):
        path += space, *part.path
    posteriors = Posteriors(
        np.concatenate([part.posteriors.labels for part in parts]),
        np.concatenate([part.posteriors.probabilities for part in parts]),
        np.concatenate([part.posteriors.positions for part in parts]),
    )
    return CtcOutput(posteriors, path, sum(part.log_probability for part in parts))


def _is_on_line(part: CtcOutput, height: float) -> bool:
    """Return whether `part` has a character that is not just noise in the crop's margin."""
    max_offset = 0.5 + END_TOLERANCE * height
    return any(abs(character.position - 0.5) < max_offset for character in part.path) or (
        compute_mean_probability(part.path) > _MIN_MARGIN_PROBABILITY
    )


def _slice_output(output: CtcOutput, span: Span, height: float) -> CtcOutput:
    """Return the steps of `output` in `span`, without the spaces that delimit it."""
    posteriors, tolerance = output.posteriors, _BOUNDARY_TOLERANCE * height
    start, inner_start, inner_end, end = posteriors.positions.searchsorted(
        [span[0], span[0] + tolerance, span[1] - tolerance, span[1]]
    ).tolist()
    labels = posteriors.labels[start:end].copy()
    for edge in labels[: inner_start - start], labels[max(inner_end - start, 0) :]:
        edge[edge == ord(" ")] = BLANK
    part = Posteriors(labels, posteriors.probabilities[start:end], posteriors.positions[start:end])
    output = create_output(part, output.weight)
    path = resolve_homoglyphs(output.path, part)
    # Ambiguity that the context resolves, such as w or W inside a word, needs no further pass.
    pairs = zip(path, output.path, strict=True)
    gain = sum(math.log(new.probability / old.probability) for new, old in pairs)
    return replace(output, path=path, log_probability=min(output.log_probability + gain, 0))
