"""Datasets in PaddleOCR's formats: `Label.txt` for images, `rec_gt.txt` for crops."""

import json
import re
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from spotter.core.geometry import Array
from spotter.errors import DataError, SourceError
from spotter.video import Frame, open_source
from spotter.video.address import redact_url

IMAGE_LABEL_FILE = "Label.txt"
CROP_LABEL_FILE = "rec_gt.txt"
TEXT_FREE_DIRECTORY = "notext"
DO_NOT_CARE = "###"
_PLACEHOLDERS = "TEMPORARY", "待识别"  # PPOCRLabel's text for a box that is not transcribed yet.
_VALIDATION_MODULUS = 8  # One image in this many is held out.
_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*"')


@dataclass(frozen=True)
class GroundTruthWord:
    points: Array  # (n, 2) pixels, with n >= 3.
    text: str

    @property
    def ignored(self) -> bool:
        return self.text == DO_NOT_CARE


@dataclass(frozen=True)
class LabeledImage:
    """An image with its `words`, or a crop with its `text`."""

    path: Path
    words: tuple[GroundTruthWord, ...] = ()
    text: str | None = None

    @property
    def held_out(self) -> bool:
        """Whether the image is in the validation split, which depends only on its file name."""
        return zlib.crc32(self.path.name.encode()) % _VALIDATION_MODULUS == 0

    def frame(self) -> Frame:
        """Decode the image as the engine does: upright and opaque. Raises DataError."""
        try:
            with open_source(self.path, threads=1) as source:
                return next(source)
        except SourceError as error:
            raise DataError(str(error)) from None

    def gray(self) -> Array:
        """Decode the image to (height, width) uint8 luma."""
        return self.frame().luma


def load_dataset(directory: Path) -> list[LabeledImage]:
    """Return every image that the label file in `directory` lists. Raises DataError.

    A directory named `notext` needs no label file: its images contain no text.
    """
    if (label_file := directory / IMAGE_LABEL_FILE).is_file():
        samples = [
            LabeledImage(path, _parse_words(label, location))
            for path, label, location in _iter_rows(label_file)
        ]
    elif (label_file := directory / CROP_LABEL_FILE).is_file():
        samples = [LabeledImage(path, text=label) for path, label, _ in _iter_rows(label_file)]
    elif directory.is_dir() and directory.resolve().name == TEXT_FREE_DIRECTORY:
        paths = sorted(directory.iterdir())
        samples = [LabeledImage(path) for path in paths if cv2.haveImageReader(str(path))]
    else:
        name = directory if directory.exists() else redact_url(str(directory))
        raise DataError(
            f"{name}: expected a directory with a {IMAGE_LABEL_FILE} or {CROP_LABEL_FILE}"
        )
    if not samples:
        raise DataError(f"{directory}: the dataset has no images")
    return samples


def _iter_rows(label_file: Path) -> Iterator[tuple[Path, str, str]]:
    """Yield each row's image path, its label, and its location for error messages."""
    try:
        content = label_file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise DataError(f"{label_file}: not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise DataError(f"{label_file}: cannot be read: {error.strerror}") from None
    for line_number, row in enumerate(content.split("\n"), 1):
        if not row.strip():
            continue
        location = f"{label_file}, line {line_number}"
        name, *cells = (cell.strip() for cell in row.split("\t"))
        if not name or not cells:
            raise DataError(f"{location}: expected a file name, a tab and a label")
        if any(cells[1:]):
            raise DataError(f"{location}: more than two columns; expected a file name and a label")
        # A spreadsheet quotes cells and doubles inner quotes. Other quotes are part of the label.
        is_quoted = _QUOTED_CELL.fullmatch(name) or '""' in cells[0]
        label = unicodedata.normalize("NFC", _unquote_cell(cells[0]) if is_quoted else cells[0])
        name = _unquote_cell(name).replace("\\", "/")
        yield _resolve_image_path(label_file.parent, name, location), label, location


def _unquote_cell(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if _QUOTED_CELL.fullmatch(cell) else cell


def _resolve_image_path(directory: Path, name: str, location: str) -> Path:
    # PPOCRLabel prefixes each name with that of the directory, which may have been renamed since.
    # macOS may have decomposed the accents of a file name, or composed those of its label.
    names = name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD"))
    paths = (
        directory / path for each in names for path in (each, each.partition("/")[2], f"../{each}")
    )
    for path in paths:
        with suppress(OSError):  # Such as ENAMETOOLONG.
            if path.is_file():
                return path
    raise DataError(f"{location}: no such image: {name}")


def _parse_words(label: str, location: str) -> tuple[GroundTruthWord, ...]:
    try:
        entries = [
            (np.array(entry["points"], np.float32), entry["transcription"], entry.get("difficult"))
            for entry in json.loads(label)
        ]
    except ValueError, TypeError, KeyError, OverflowError, RecursionError:
        raise DataError(f"{location}: expected a JSON list of transcription and points") from None
    words = []
    for points, text, is_difficult in entries:
        if not isinstance(text, str):
            raise DataError(f"{location}: transcription={json.dumps(text)}: expected a string")
        if points.shape[1:] != (2,) or len(points) < 3 or not np.isfinite(points).all():
            raise DataError(f"{location}: {text!r} requires three or more [x, y] points")
        if is_difficult or text in _PLACEHOLDERS:
            text = DO_NOT_CARE
        # Combining marks written as JSON escapes can be composed only after parsing.
        words.append(GroundTruthWord(points, unicodedata.normalize("NFC", text)))
    return tuple(words)
