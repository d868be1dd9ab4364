"""The reader that uses a decoder bank."""

from pathlib import Path

import numpy as np

from spotter.core.geometry import Array
from spotter.core.recognition import NO_LIMITS, Limits, Reading, Token
from spotter.read.bank import model, words
from spotter.read.bank.line_image import LineImage, extract_crop, extract_quad
from spotter.read.bank.registration import GridEstimator, Registration

_HALF_SCORE_MISMATCH = (
    0.13  # contradicting pixels per pixel of outline, at which the score is a half
)
_SCORE_EXPONENT = 3
_LINE_PRIOR = 450  # px of outline, about three characters, of the line in each word's score
_MIN_ACCEPTED_SCORE = 0.5  # score at which no other polarity or decoder is tried
# Print that is sharper or noisier than any decoder expects fits better once it is blurred.
_RETRY_BLUR = 1.2  # decoder pixels of blur
_MAX_RETRY_SCORE = 0.95  # score at which that is not tried
_END_TOLERANCE = 0.1  # quad heights by which a word's center may lie beyond the quad's ends


class BankReader:
    """Reads one typeface at any size and in either polarity. Threads may share it."""

    def __init__(self, path: Path) -> None:
        self._bank = model.load_bank(path)
        self._estimator = GridEstimator(self._bank)

    def read(
        self,
        luma: Array,
        quad: Array,
        previous: Reading | None = None,
        limits: Limits = NO_LIMITS,
        box_score: float = 1,
    ) -> Reading:
        return self._read_line(extract_quad(luma, quad), previous)

    def read_crop(self, luma: Array) -> Reading:
        return self._read_line(extract_crop(luma), None)

    def _read_line(self, line_image: LineImage | None, previous: Reading | None) -> Reading:
        if line_image is None:
            return Reading(())
        is_dark = line_image.is_dark_on_light()
        if previous is not None and previous.decoder in self._bank.names:
            reading = self._read_polarity(
                line_image, is_dark, self._bank.names.index(previous.decoder)
            )
            # If another decoder is best, the size was estimated with the wrong one.
            if reading.score >= _MIN_ACCEPTED_SCORE and reading.decoder == previous.decoder:
                return reading
        reading = self._read_polarity(line_image, is_dark, None)
        if reading.score >= _MIN_ACCEPTED_SCORE:
            return reading
        inverse = self._read_polarity(line_image, not is_dark, None)
        return inverse if inverse.score >= _MIN_ACCEPTED_SCORE else reading

    def _read_polarity(self, line_image: LineImage, is_dark: bool, start: int | None) -> Reading:
        foreground = line_image.compute_foreground(is_dark)
        fit = None if foreground is None else self._estimator.fit(foreground, start)
        if fit is None:
            return Reading(())
        reading = self._create_reading(fit, line_image)
        if (
            reading.score >= _MAX_RETRY_SCORE
            or (blurred := line_image.compute_foreground(is_dark, _RETRY_BLUR * fit.grid.size))
            is None
        ):
            return reading
        blurred_reading = self._create_reading(self._estimator.refit(blurred, fit), line_image)
        return max(reading, blurred_reading, key=lambda candidate: candidate.score)

    def _create_reading(self, fit: Registration, line_image: LineImage) -> Reading:
        tokens = self._create_tokens(fit, line_image)
        return Reading(tokens, self._bank.names[fit.path.decoder] if tokens else None)

    def _create_tokens(self, fit: Registration, line_image: LineImage) -> tuple[Token, ...]:
        bank, path = self._bank, fit.path
        left, top, right, bottom = line_image.box
        height = bottom - top
        mismatches, outline = words.count_mismatches(bank, fit.columns, path)
        ends = path.lefts + bank.widths[path.characters]
        parts = []
        for word in words.split_words(bank, path):
            span = np.arange(path.lefts[word].min(), ends[word].max())
            nonempty = span[outline[span] > 0]
            if not len(nonempty):
                continue
            x0, x1 = fit.grid.get_column_x(np.array([nonempty[0], nonempty[-1] + 1]))
            is_centered = (
                left - _END_TOLERANCE * height <= (x0 + x1) / 2 <= right + _END_TOLERANCE * height
            )
            if is_centered or min(x1, right) - max(x0, left) > height:
                fractions = np.clip((np.array([x0, x1]) - left) / (right - left), 0, 1).tolist()
                parts.append(
                    (words.decode_characters(bank, path.characters[word]), span, fractions)
                )
        if not parts:
            return ()
        line = slice(parts[0][1][0], parts[-1][1][-1] + 1)
        mean_mismatch = mismatches[line].sum() / max(outline[line].sum(), 1)
        return tuple(
            Token(
                text,
                _compute_score(mismatches[span].sum(), outline[span].sum(), mean_mismatch),
                *fractions,
            )
            for text, span, fractions in parts
        )


def _compute_score(mismatches: float, outline: float, mean_mismatch: float) -> float:
    mismatch = (mismatches + mean_mismatch * _LINE_PRIOR) / (outline + _LINE_PRIOR)
    return float(1 / (1 + (mismatch / _HALF_SCORE_MISMATCH) ** _SCORE_EXPONENT))
