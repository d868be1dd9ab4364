"""The reader for one CTC model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from rapidfuzz.distance import Indel

from spotter.core.geometry import Array, measure_quad, rectangle_to_quad
from spotter.core.onnx_model import OnnxModel
from spotter.core.recognition import NO_LIMITS, Limits, Reading
from spotter.read.confusables import unify_scripts
from spotter.read.consensus import find_consensus
from spotter.read.crop import (
    WHOLE_LINE,
    CropVariant,
    InferencePass,
    LineCrop,
    Span,
    measure_contrast,
)
from spotter.read.decoding import CtcOutput
from spotter.read.homoglyphs import resolve_exclamation_marks
from spotter.read.models import CtcModel, create_model
from spotter.read.refinement import Effort, refine_output
from spotter.read.scripts import NO_FILTER, STACKING_SCRIPTS, CharacterFilter, detect_script
from spotter.read.tokens import create_tokens, trim_path
from spotter.read.word_score import compute_min_token_score

_SCENE_VARIANTS = (
    CropVariant(0.14, 0.24),  # The bottom margin includes underscores.
    CropVariant(0.35, 0.3, 1.25, max_level_drift=0.7),
    CropVariant(0.05, 0.05, 1.1),
)
_OVERLAY_VARIANTS = CropVariant(0.14, 0.14, max_level_drift=0.25), *_SCENE_VARIANTS[1:]
_CROP_VARIANTS = (
    CropVariant(0, 0),
    CropVariant(0.08, 0.08, 1.3, is_inverted=True),
    CropVariant(-0.08, -0.08),
    CropVariant(0, 0, 0.78, is_inverted=True),
    CropVariant(-0.14, -0.14, 1.2),
    CropVariant(0, 0, 1.6, is_inverted=True),
    CropVariant(0.04, 0.04, 1.1),
)
# The localizer's boxes often omit the marks that some scripts stack above and below letters.
_STACKING_VARIANTS = (
    CropVariant(0.5, 0.25, 1.2, max_level_drift=0.7),
    CropVariant(0.3, 0.35, 1.2, max_level_drift=0.7),
)
_SCENE_EFFORT, _OVERLAY_EFFORT, _CROP_EFFORT = Effort(0.7, 0.65), Effort(0.5, 0.75), Effort(0, 0.8)
_MIN_WORD_PROBABILITY = 0.3  # The reading of a box must be able to reach this to be refined.
_MAX_REQUIRED_SCORE = 0.88  # A box that would need a higher token score for that is not read.
# Overlays, such as captions, have high contrast and are horizontal, whatever angle their box has.
_MIN_OVERLAY_CONTRAST = 215  # Gray levels.
_MAX_OVERLAY_DRIFT = 0.7  # Heights between the ends of the line.
_MAX_HORIZONTAL_SLOPE = 0.03  # Of other screen text.
_MIN_END_MARGIN, _MAX_END_MARGIN = 0.3, 1.5  # Heights; the larger includes a dash or dots.
_MIN_TEXT_BOX_SCORE = 0.75  # Lines with a lower score get the smaller margin.
_MIN_REREAD_SIMILARITY = 0.6  # To the previous text of the same track.
_MAX_HARD_LINE_PROBABILITY = 0.8
_CALIBRATION_ODDS = 4.0  # Rendered lines are exact more often than their CTC probability implies.


@dataclass(frozen=True, slots=True)
class LineTask:
    """A crop, and how much effort it deserves."""

    crop: LineCrop
    variants: Sequence[CropVariant]
    effort: Effort = _CROP_EFFORT
    box_score: float = 1
    previous: Reading | None = None

    @property
    def is_line(self) -> bool:
        """Whether the crop comes from the localizer's boxes, and so may clip the text."""
        return self.variants is not _CROP_VARIANTS

    def is_reread(self, output: CtcOutput) -> bool:
        """Return whether other frames make further passes over `output` unnecessary.

        That holds if it repeats the previous text, or varies on a line that is hard to read.
        """
        if self.previous is None:
            return False
        previous_text = "".join(token.text for token in self.previous.tokens)
        similarity = Indel.normalized_similarity(output.text.replace(" ", ""), previous_text)
        is_hard = (self.previous.probability or 0) < _MAX_HARD_LINE_PROBABILITY
        return similarity >= (_MIN_REREAD_SIMILARITY if is_hard else 1)


class NetworkReader:
    """Reads with one Spotter or PP-OCR model, and combines crop variants of uncertain words."""

    def __init__(self, network: OnnxModel, character_filter: CharacterFilter = NO_FILTER) -> None:
        self._model, self._filter = create_model(network, character_filter), character_filter

    def read(
        self,
        luma: Array,
        quad: Array,
        previous: Reading | None = None,
        limits: Limits = NO_LIMITS,
        box_score: float = 1,
    ) -> Reading:
        (length, height), contrast = measure_quad(quad), measure_contrast(luma, quad)
        min_score = compute_min_token_score(
            box_score, length / height, height, contrast, _MIN_WORD_PROBABILITY
        )
        if min_score > _MAX_REQUIRED_SCORE and previous is None:
            return Reading(())
        (x0, y0), (x1, y1) = quad[:2].tolist()
        is_overlay = (
            contrast >= _MIN_OVERLAY_CONTRAST and abs(y1 - y0) < _MAX_OVERLAY_DRIFT * height
        )
        is_horizontal = abs(y1 - y0) < _MAX_HORIZONTAL_SLOPE * (x1 - x0)
        is_wide = (is_overlay or is_horizontal) and box_score >= _MIN_TEXT_BOX_SCORE
        crop = LineCrop(
            luma, quad, _MAX_END_MARGIN if is_wide else _MIN_END_MARGIN, limits, is_overlay
        )
        effort = _OVERLAY_EFFORT if is_overlay else _SCENE_EFFORT
        effort = Effort(max(effort.min_mean_probability, min_score), effort.max_probability)
        variants = _OVERLAY_VARIANTS if is_overlay else _SCENE_VARIANTS
        return self._read_task(LineTask(crop, variants, effort, box_score, previous))

    def read_crop(self, luma: Array) -> Reading:
        quad = rectangle_to_quad(0, 0, luma.shape[1], luma.shape[0])
        return self._read_task(LineTask(LineCrop(luma, quad, 0, (0, 0)), _CROP_VARIANTS))

    def _read_task(self, task: LineTask) -> Reading:
        output, height = self._decode(task), task.crop.height
        if not self._filter.accepts_line(output.text):
            return Reading((), is_excluded=True)
        path = resolve_exclamation_marks(trim_path(output.path, height))
        tokens = create_tokens(path, output.posteriors, height)
        probability = math.exp(output.log_probability)
        probability *= _CALIBRATION_ODDS / (1 + (_CALIBRATION_ODDS - 1) * probability)
        needs_fallback = self._needs_fallback("".join(token.text for token in tokens))
        return Reading(tokens, None, output.posteriors, probability, needs_fallback)

    def _needs_fallback(self, text: str) -> bool:
        return False

    def _decode(self, task: LineTask) -> CtcOutput:
        return self._decode_with_model(task, self._model, task.variants[0])

    def _decode_with_model(
        self, task: LineTask, model: CtcModel, first_variant: CropVariant
    ) -> CtcOutput:
        """Decode the line with `model` alone, in whichever script it has."""
        script = self._get_expected_script(task)

        def run_pass(variant: CropVariant, span: Span = WHOLE_LINE) -> CtcOutput:
            output = task.crop.infer(InferencePass(model, variant), span)
            return output if output.text.isascii() and not script else unify_scripts(output, script)

        output = task.crop.fit(InferencePass(model, first_variant))
        if script or not output.text.isascii():
            output = unify_scripts(output, script)
            script = detect_script(output.text)
        is_plausible = task.effort.is_plausible(output)
        if script in STACKING_SCRIPTS and task.is_line and is_plausible:
            outputs = [output]
            for variant in _STACKING_VARIANTS:
                outputs.append(run_pass(variant))
                if task.effort.is_confident(output := find_consensus(outputs)):
                    break
            return output
        variants = () if task.is_reread(output) or not is_plausible else task.variants[1:]
        passes = [partial(run_pass, variant) for variant in variants]
        return refine_output(output, passes, task.crop.height, task.effort)

    def _get_expected_script(self, task: LineTask) -> str | None:
        """Return the only selected script, or the script of the previous text if it is foreign."""
        if len(self._filter.scripts) == 1:
            return next(iter(self._filter.scripts))
        if task.previous is not None and task.previous.needs_fallback:
            return detect_script(task.previous.text)
        return None
