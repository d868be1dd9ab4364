"""CTC models, which map a line image to pruned posteriors: Spotter's own, and PP-OCR's."""

from itertools import accumulate

import numpy as np

from spotter.core.bidi import compute_permutation
from spotter.core.geometry import Array
from spotter.core.onnx_model import KIND_KEY, OnnxModel
from spotter.errors import ModelError
from spotter.read.ctc import ALL_CLASSES_INPUT, ALPHABET_KEY, FOREIGN, HEIGHT, standardize_crop
from spotter.read.posteriors import prune_logits
from spotter.read.scripts import CharacterFilter


class CtcModel:
    """A reader network in Spotter's format."""

    height = HEIGHT  # Pixels of an input line.

    def __init__(self, network: OnnxModel, character_filter: CharacterFilter) -> None:
        self._network = network
        self._has_class_switch = len(network.session.get_inputs()) > 1
        self.alphabet = self._load_alphabet()
        self._class_labels, self._class_biases = character_filter.create_class_table(self.alphabet)

    def predict(self, line: Array, all_classes: bool = True) -> tuple[Array, Array]:
        """Return the (steps, candidates) labels and probabilities for a gray `line` image.

        Without `all_classes`, a model may skip its East Asian classes.
        """
        logits = np.ascontiguousarray(self._compute_logits(line, all_classes))
        return prune_logits(logits, self._class_labels, self._class_biases)

    def _load_alphabet(self) -> str:
        return self._network.require("reader").metadata[ALPHABET_KEY]

    def _compute_logits(self, line: Array, all_classes: bool = True) -> Array:
        """Return (steps, classes) logits; class 0 is the blank."""
        inputs = {self._network.input_name: standardize_crop(line)[None]}
        if self._has_class_switch:
            inputs[ALL_CLASSES_INPUT] = np.array(all_classes)
        logits: Array = self._network.session.run(None, inputs)[0][0]
        return logits if logits.ndim == 2 else logits[:, 0].T  # Format 1 is (classes, 1, steps).


class PaddleModel(CtcModel):
    """A PP-OCR recognition model, which takes color lines scaled to -1 to 1.

    Its dictionary is in its metadata or, one character per line, in a .txt file of the same name.
    """

    height = 48

    def predict(self, line: Array, all_classes: bool = True) -> tuple[Array, Array]:
        labels, probabilities = super().predict(line)
        if "arabic" in self._network.path.name.lower():  # PaddleOCR's marker for visual order.
            return labels, probabilities
        characters = (chr(label) if label else "" for label in labels[:, 0].tolist())
        step_text = "".join(accumulate(characters, lambda last, new: new or last, initial=" "))
        order = compute_permutation(step_text[1:])
        return labels[order], probabilities[order]

    def _load_alphabet(self) -> str:
        path, session = self._network.path, self._network.session
        input_shape, output_shape = session.get_inputs()[0].shape, session.get_outputs()[0].shape
        if len(input_shape) != 4 or input_shape[1] != 3 or len(output_shape) != 3:
            raise ModelError(f"{path}: neither a Spotter reader nor a PP-OCR recognition model")
        if isinstance(input_shape[2], int) and input_shape[2] > 0:
            self.height = input_shape[2]
        dictionary, text_path = self._network.metadata.get("character"), path.with_suffix(".txt")
        if dictionary is None and not text_path.is_file():
            raise ModelError(
                f"{path}: lists no characters; save its dictionary as {text_path.name}"
            )
        rows = (dictionary or text_path.read_text("utf-8-sig", "replace")).rstrip("\n").split("\n")
        entries = [row.strip() or " " for row in rows]
        class_count = self._compute_logits(np.zeros((self.height, self.height), np.uint8)).shape[1]
        if class_count - len(entries) not in (1, 2):  # The blank, and optionally a space.
            raise ModelError(f"{path}: has {class_count} classes, but {len(entries)} are listed")
        return "".join(entry if len(entry) == 1 else FOREIGN for entry in entries) + " "

    def _compute_logits(self, line: Array, all_classes: bool = True) -> Array:
        scaled = line * np.float32(2 / 255) - 1
        probabilities = self._network(np.stack([scaled] * 3)[None])[0]
        return np.asarray(np.log(np.maximum(probabilities, np.float32(1e-12))))


def create_model(network: OnnxModel, character_filter: CharacterFilter) -> CtcModel:
    """Wrap `network` according to its format. Raises ModelError."""
    return (CtcModel if KIND_KEY in network.metadata else PaddleModel)(network, character_filter)
