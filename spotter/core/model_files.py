"""Models stored as named arrays, with their kind and format version."""

import io
import zipfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from spotter.core.geometry import Array
from spotter.errors import ModelError, OutputError

# Raised by zipfile and NumPy for a corrupt file; RuntimeError comes from invalid header flags.
_CORRUPTION_ERRORS = (
    ValueError, TypeError, KeyError, EOFError, OSError, RuntimeError, zipfile.BadZipFile, zlib.error
)  # fmt: skip


def open_model(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except OSError as error:
        raise ModelError(f"{path}: cannot read the model: {error.strerror}") from None


def write_model(path: Path, content: bytes) -> None:
    """Replace `path` atomically, so that an interruption leaves the previous model intact."""
    partial_path = path.with_name(path.name + ".partial")
    try:
        partial_path.write_bytes(content)
        partial_path.replace(path)
    except OSError as error:
        raise OutputError(f"{path}: cannot write the model: {error.strerror}") from None


def check_kind(path: Path, actual: tuple[str, int], kind: str, version: int) -> None:
    """Raise ModelError unless the `actual` (kind, format) is `kind`, in format <= `version`."""
    if actual[0] != kind:
        raise ModelError(f"{path}: a {actual[0]} model, where a {kind} model is needed")
    if actual[1] > version:
        raise ModelError(
            f"{path}: format {actual[1]} needs a newer Spotter; expected at most {version}"
        )


def load_arrays(
    path: Path,
    kind: str,
    version: int,
    names: Sequence[str],
    is_valid: Callable[[dict[str, Array]], bool],
) -> dict[str, Array]:
    """Load the arrays `names` of a `kind` model. Raises ModelError if `is_valid` rejects them."""
    try:
        with open_model(path) as stream, np.lib.npyio.NpzFile(stream) as file:
            check_kind(path, (str(file["kind"]), int(file["format"])), kind, version)
            arrays = {name: file[name] for name in names}
        if is_valid(arrays):
            return arrays
    except _CORRUPTION_ERRORS:
        pass
    raise ModelError(f"{path}: damaged, or not a {kind} model")


def save_arrays(path: Path, kind: str, version: int, arrays: Mapping[str, Array]) -> None:
    content = io.BytesIO()
    np.savez_compressed(content, allow_pickle=False, kind=kind, format=version, **arrays)
    write_model(path, content.getvalue())
