"""Loading of the cascade, the localizer and the reader by name or path."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from spotter.cascade.model import Cascade
from spotter.cascade.scan import Scan
from spotter.config import EngineConfig
from spotter.core.geometry import Array
from spotter.core.onnx_model import load_onnx_model
from spotter.core.recognition import Reader
from spotter.core.resources import MODELS
from spotter.core.thread_pool import ThreadPool
from spotter.errors import UsageError
from spotter.localize.network import NetworkLocalizer
from spotter.read.fallback import FallbackReader
from spotter.read.network import NetworkReader
from spotter.read.scripts import NO_FILTER, CharacterFilter

LOCALIZERS = {"network": MODELS / "localizer.onnx", "components": MODELS / "components.npz"}
READERS = {"network": MODELS / "reader.onnx", "bank": MODELS / "bank.npz"}
FALLBACK_READER = MODELS / "multilingual.onnx"  # Follows the reader "network".
CASCADE = MODELS / "cascade.npz"
_ARRAY_SUFFIX = ".npz"


class Localizer(Protocol):
    needs_every_stage: bool  # Of the cascade; otherwise it takes the windows that pass the gate.
    min_score: float  # The minimum for a box that is reported with no reader to confirm it.

    def locate(self, scan: Scan, pool: ThreadPool, /) -> Array:
        """Return (n, 6) word boxes in image pixels."""
        ...


@dataclass(frozen=True)
class Models:
    cascade: Cascade
    localizer: Localizer
    reader: Reader | None
    files: tuple[Path, ...]  # Every file that affects the results.


def load_models(config: EngineConfig) -> Models:
    """Load the models that `config` names. Raises ModelError or UsageError."""
    character_filter = CharacterFilter.parse(config.scripts, config.characters)
    files = [
        Path(config.cascade or CASCADE),
        resolve_model_path("localizer", config.localizer, LOCALIZERS),
    ]
    if config.reader is not None:
        files.append(resolve_model_path("reader", config.reader, READERS))
    cascade, localizer = Cascade.load(files[0]), load_localizer(files[1])
    reader: Reader | None = None
    if config.reader == "network":
        files.append(FALLBACK_READER)
        reader = FallbackReader(load_onnx_model(files[2]), FALLBACK_READER, character_filter)
    elif config.reader is not None:
        reader = load_reader(files[2], character_filter)
        if (dictionary := files[2].with_suffix(".txt")).is_file():
            files.append(dictionary)
    return Models(cascade, localizer, reader, tuple(files))


def resolve_model_path(kind: str, choice: str | Path, bundled: dict[str, Path]) -> Path:
    """Return the path of the `bundled` model named `choice`, or `choice` as a path."""
    if isinstance(choice, str) and choice in bundled:
        return bundled[choice]
    path = Path(choice)
    if not path.suffix and not path.exists():
        raise UsageError(f"{kind} {str(choice)!r}: expected {', '.join(bundled)} or a model file")
    return path


def load_localizer(path: Path) -> Localizer:
    if path.suffix.lower() == _ARRAY_SUFFIX:
        from spotter.localize.components import ComponentsLocalizer

        return ComponentsLocalizer(path)
    return NetworkLocalizer(path)


def load_reader(path: Path, character_filter: CharacterFilter = NO_FILTER) -> Reader:
    if path.suffix.lower() == _ARRAY_SUFFIX:
        if character_filter != NO_FILTER:
            raise UsageError(
                f"reader={path.stem!r}: script and characters require a network reader, not a bank"
            )
        from spotter.read.bank import BankReader

        return BankReader(path)
    return NetworkReader(load_onnx_model(path), character_filter)
