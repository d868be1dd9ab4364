"""Spotter finds, tracks and reads text in videos, cameras and streams."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from spotter.errors import SpotterError as SpotterError

if TYPE_CHECKING:
    from spotter.archive.batch import batch as batch
    from spotter.archive.search import search as search
    from spotter.engine.pipeline import Spotter as Spotter
    from spotter.engine.stream import spot as spot
    from spotter.evaluation.evaluate import evaluate as evaluate
    from spotter.monitoring.events import Event as Event
    from spotter.monitoring.watch import watch as watch
    from spotter.output.overlay import annotate as annotate
    from spotter.output.save import cues as cues
    from spotter.output.save import save as save
    from spotter.redaction.redact import redact as redact
    from spotter.results import FrameResult as FrameResult
    from spotter.results import TimedLine as TimedLine
    from spotter.results import Word as Word
    from spotter.results import text_of as text_of

# Names are imported on first use, so that `import spotter` loads no numerical library.
_MODULES = {
    "Event": "monitoring.events",
    "FrameResult": "results",
    "Spotter": "engine.pipeline",
    "TimedLine": "results",
    "Word": "results",
    "annotate": "output.overlay",
    "batch": "archive.batch",
    "cues": "output.save",
    "evaluate": "evaluation.evaluate",
    "redact": "redaction.redact",
    "save": "output.save",
    "search": "archive.search",
    "spot": "engine.stream",
    "text_of": "results",
    "watch": "monitoring.watch",
}
__all__ = ["SpotterError", *_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'spotter' has no attribute {name!r}")
    return getattr(import_module(f"spotter.{_MODULES[name]}"), name)
