"""The two-layer perceptron that classifies components as text, and its model file."""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from spotter.core.geometry import Array
from spotter.core.model_files import load_arrays, save_arrays
from spotter.localize.components.features import FEATURE_COUNT

FORMAT = 1
_KIND = "components"


@dataclass(frozen=True)
class Perceptron:
    centre: Array  # (15,): with `spread`, maps each feature's typical range to -1..1
    spread: Array  # (15,)
    hidden: Array  # (16, units); the last row is the bias
    output: Array  # (units + 1,); the last is the bias

    @classmethod
    def load(cls, path: Path) -> Perceptron:
        names = [field.name for field in fields(cls)]
        return cls(**load_arrays(path, _KIND, FORMAT, names, lambda a: cls(**a).is_valid()))

    def save(self, path: Path) -> None:
        save_arrays(path, _KIND, FORMAT, vars(self))

    def is_valid(self) -> bool:
        return bool(
            self.centre.shape == self.spread.shape == (FEATURE_COUNT,)
            and self.output.ndim == 1
            and self.hidden.shape == (FEATURE_COUNT + 1, len(self.output) - 1)
            and all(a.dtype.kind == "f" and np.isfinite(a).all() for a in vars(self).values())
            and (self.spread > 0).all()
        )

    def compute_activations(self, features: Array) -> tuple[Array, Array, Array]:
        """Return the normalized inputs, hidden activations and outputs for (n, 15) `features`."""
        inputs = (features - self.centre) / self.spread
        hidden_activations = np.tanh(inputs @ self.hidden[:-1] + self.hidden[-1])
        logits = hidden_activations @ self.output[:-1] + self.output[-1]
        # The logistic function, in a form that cannot overflow.
        return inputs, hidden_activations, (1 + np.tanh(logits / 2)) / 2

    def predict_probabilities(self, features: Array) -> Array:
        return self.compute_activations(features)[2]
