"""The cascade of readers: a fast Latin model, then a large multi-script model where needed."""

import threading
from functools import partial
from pathlib import Path

from spotter.core.onnx_model import OnnxModel, load_onnx_model
from spotter.read.confusables import has_only_look_alikes, unify_scripts
from spotter.read.crop import CropVariant, InferencePass, Span
from spotter.read.ctc import FOREIGN
from spotter.read.decoding import CtcOutput
from spotter.read.models import CtcModel, create_model
from spotter.read.network import LineTask, NetworkReader
from spotter.read.refinement import refine_output
from spotter.read.scripts import LATIN, NO_FILTER, CharacterFilter

# Foreign fractions of the fast model's output at which the large model reads the whole line:
_MIN_FOREIGN_FRACTION = 0.25  # if the output is plausible;
_MIN_LOOK_ALIKE_FRACTION = 0.02  # if in addition each letter has a Cyrillic or Greek look-alike;
_MIN_CERTAIN_FOREIGN_FRACTION = 0.55  # if only the localizer's score shows that it is text.
_MIN_TEXT_BOX_SCORE = 0.8
_LARGE_WEIGHT = 3.0  # Of a pass of the large model, relative to one of the fast model.
_FOREIGN_VARIANT = CropVariant(0.2, 0.16, max_level_drift=0.7)


class FallbackReader(NetworkReader):
    """Reads with `network`, then with the model at `large_path` foreign lines and uncertain words.

    The large model is loaded on first use.
    """

    def __init__(
        self, network: OnnxModel, large_path: Path, character_filter: CharacterFilter = NO_FILTER
    ) -> None:
        super().__init__(network, character_filter)
        self._large_path, self._lock = large_path, threading.Lock()
        self._large_model: CtcModel | None = None
        self._fast_characters = frozenset(self._model.alphabet)

    def _get_large_model(self) -> CtcModel:
        with self._lock:
            if self._large_model is None:
                self._large_model = create_model(load_onnx_model(self._large_path), self._filter)
            return self._large_model

    def _needs_fallback(self, text: str) -> bool:
        return not self._fast_characters.issuperset(text)

    def _decode(self, task: LineTask) -> CtcOutput:
        if task.previous is not None and task.previous.needs_fallback:
            return self._decode_foreign(task)
        output = task.crop.fit(InferencePass(self._model, task.variants[0]))
        is_plausible, foreign = task.effort.is_plausible(output), _measure_foreign(output)
        if foreign > _MIN_CERTAIN_FOREIGN_FRACTION and task.box_score > _MIN_TEXT_BOX_SCORE:
            return self._decode_foreign(task)
        min_foreign = _MIN_FOREIGN_FRACTION
        if task.previous is None and has_only_look_alikes(output.text):
            min_foreign = _MIN_LOOK_ALIKE_FRACTION
        is_latin_excluded = bool(self._filter.scripts) and LATIN not in self._filter.scripts
        if is_plausible and (foreign > min_foreign or is_latin_excluded):
            return self._decode_foreign(task)
        has_foreign = FOREIGN in output.text
        variants = task.variants[:1] if task.is_line else task.variants
        if task.is_reread(output) or (task.box_score < _MIN_TEXT_BOX_SCORE and not is_plausible):
            variants = ()
        passes = [partial(self._run_large_pass, task, v, has_foreign) for v in variants]
        output = refine_output(output, passes, task.crop.height, task.effort)
        # One foreign word shows that the others may have look-alikes or lost diacritics.
        return self._decode_foreign(task) if self._needs_fallback(output.text) else output

    def _decode_foreign(self, task: LineTask) -> CtcOutput:
        variant = _FOREIGN_VARIANT if task.is_line else task.variants[0]
        return self._decode_with_model(task, self._get_large_model(), variant)

    def _run_large_pass(
        self, task: LineTask, variant: CropVariant, all_classes: bool, span: Span
    ) -> CtcOutput:
        inference = InferencePass(self._get_large_model(), variant, _LARGE_WEIGHT, all_classes)
        output = task.crop.infer(inference, span)
        return output if output.text.isascii() else unify_scripts(output, LATIN)


def _measure_foreign(output: CtcOutput) -> float:
    """Return the fraction of the character probability inside the line that is foreign."""
    posteriors = output.posteriors
    if not (posteriors.labels == ord(FOREIGN)).any():
        return 0.0
    start, end = posteriors.positions.searchsorted((0, 1))
    labels, probabilities = posteriors.labels[start:end], posteriors.probabilities[start:end]
    foreign = probabilities[labels == ord(FOREIGN)].sum()
    return float(foreign / max(probabilities[labels > ord(" ")].sum(), 1))
