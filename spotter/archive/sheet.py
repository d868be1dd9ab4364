"""The contact sheet: a grid with the frame of each hit, and a box around its line."""

import math
import os
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from spotter.archive.search import Hit
from spotter.core.geometry import Array
from spotter.errors import SourceError, UsageError
from spotter.output.destination import check_path_conflicts, open_atomic_file
from spotter.output.escaping import format_timestamp
from spotter.output.labels import DARK, draw_label
from spotter.output.media import save_image
from spotter.video import open_source

MAX_TILE_COUNT = 100  # Each tile costs a seek, and more would not be legible on one screen.
_SUFFIXES = ".jpg", ".jpeg", ".png"
_THUMBNAIL_WIDTH, _THUMBNAIL_HEIGHT, _TILE_MARGIN, _LABEL_HEIGHT = 480, 270, 4, 15  # Pixels.
_BOX_COLOR = 0, 220, 255  # BGR.


def render_contact_sheet(hits: Sequence[Hit]) -> Array:
    """Return the first `MAX_TILE_COUNT` hits as one BGR image."""
    if not hits:
        raise UsageError("hits=[]: a contact sheet requires at least one hit")
    tiles = [_render_tile(hit) for hit in hits[:MAX_TILE_COUNT]]
    column_count = math.ceil(math.sqrt(len(tiles)))
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % column_count)
    starts = range(0, len(tiles), column_count)
    return np.vstack([np.hstack(tiles[start : start + column_count]) for start in starts])


def save_contact_sheet(
    hits: Sequence[Hit], path: str | os.PathLike[str], *, overwrite: bool = False
) -> None:
    name = os.fspath(path)
    if Path(name).suffix.lower() not in _SUFFIXES:
        raise UsageError(f"{name}: a contact sheet is a .jpg or .png file")
    for source in {hit.path for hit in hits}:
        check_path_conflicts([name], source)
    with open_atomic_file(name, overwrite) as file:
        save_image(render_contact_sheet(hits), file)


def _render_tile(hit: Hit) -> Array:
    location = f"{hit.source}  {format_timestamp(hit.start)}"
    rows = [
        _pad_image(_render_thumbnail(hit), _THUMBNAIL_HEIGHT),
        draw_label(location, _LABEL_HEIGHT)[:, -_THUMBNAIL_WIDTH:],
        draw_label(hit.text, _LABEL_HEIGHT)[:, :_THUMBNAIL_WIDTH],
    ]
    tile = np.vstack([_pad_image(row, len(row)) for row in rows])
    return np.pad(tile, ((_TILE_MARGIN, _TILE_MARGIN), (_TILE_MARGIN, _TILE_MARGIN), (0, 0)))


def _render_thumbnail(hit: Hit) -> Array:
    if hit.path is None:
        return draw_label("The file is gone", _LABEL_HEIGHT)
    try:
        with open_source(hit.path, start=hit.time) as source:
            image = next(source).colour()
    except SourceError:
        return draw_label("The frame cannot be read", _LABEL_HEIGHT)
    height, width = image.shape[:2]
    scale = min(_THUMBNAIL_WIDTH / width, _THUMBNAIL_HEIGHT / height)
    size = max(int(width * scale), 1), max(int(height * scale), 1)
    thumbnail = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    x, y, dx, dy = (round(length * scale) for length in hit.box)
    return cv2.rectangle(thumbnail, (x - 2, y - 2), (x + dx + 2, y + dy + 2), _BOX_COLOR, 2)


def _pad_image(image: Array, height: int) -> Array:
    bottom, right = height - image.shape[0], _THUMBNAIL_WIDTH - image.shape[1]
    return cv2.copyMakeBorder(image, 0, bottom, 0, right, cv2.BORDER_CONSTANT, value=DARK)
