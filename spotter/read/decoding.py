"""Best-path CTC decoding of pruned posteriors."""

from dataclasses import dataclass
from typing import NamedTuple

from spotter.core.recognition import Posteriors
from spotter.read.posteriors import BLANK, score_text

_MIN_SHARP_PEAK = 0.95  # A less probable character may be spread over two steps.


class DecodedCharacter(NamedTuple):
    text: str
    position: float  # As a fraction of the line's length.
    probability: float
    step: int = 0  # The CTC step at which it is most probable.


CtcPath = list[DecodedCharacter]


@dataclass(frozen=True, slots=True)
class CtcOutput:
    """The result of one inference pass over a line, or the consensus of several."""

    posteriors: Posteriors
    path: CtcPath
    log_probability: float  # Of the text of `path`.
    weight: float = 1.0  # Relative to the other passes over the same line.

    @property
    def text(self) -> str:
        """The text of `path`, in visual order."""
        return get_path_text(self.path)


def create_output(posteriors: Posteriors, weight: float = 1.0) -> CtcOutput:
    path = decode_best_path(posteriors)
    return CtcOutput(posteriors, path, score_text(posteriors, get_path_text(path)), weight)


def decode_best_path(posteriors: Posteriors) -> CtcPath:
    """Return the best label of each step, with repeats merged and blanks removed."""
    path: CtcPath = []
    peaks, positions = posteriors.probabilities[:, 0].tolist(), posteriors.positions.tolist()
    previous_label, start = BLANK, 0
    for step, label in enumerate([*posteriors.labels[:, 0].tolist(), BLANK]):
        if label != previous_label:
            if previous_label != BLANK:
                peak = max(peaks[start:step])
                position = (positions[start] + positions[step - 1]) / 2
                peak_step = peaks.index(peak, start)
                if peak < _MIN_SHARP_PEAK:
                    peak += _measure_spread(posteriors, previous_label, peak_step)
                path.append(DecodedCharacter(chr(previous_label), position, peak, peak_step))
            previous_label, start = label, step
    return path


def _measure_spread(posteriors: Posteriors, label: int, step: int) -> float:
    """Return the probability that `step` is blank because a neighboring step emits `label`."""
    window = slice(max(step - 1, 0), step + 2)
    rows = zip(
        posteriors.labels[window].tolist(), posteriors.probabilities[window].tolist(), strict=True
    )
    blank = neighbors = 0.0
    for index, (labels, probabilities) in enumerate(rows, window.start):
        if index == step and BLANK in labels:
            blank = probabilities[labels.index(BLANK)]
        elif index != step and label in labels:
            neighbors += probabilities[labels.index(label)]
    return min(blank, neighbors)


def get_path_text(path: CtcPath) -> str:
    return "".join([character.text for character in path])


def compute_mean_probability(path: CtcPath) -> float:
    """Return the mean probability of the characters of `path`, or 0 if it is empty."""
    return sum([character.probability for character in path]) / max(len(path), 1)
