"""Paths of the bundled models and samples: in the package if installed, else in the checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
_ROOT = _PACKAGE if (_PACKAGE / "models").is_dir() else _PACKAGE.parent
MODELS = _ROOT / "models"
SAMPLES = _ROOT / "samples"
