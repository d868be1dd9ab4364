"""Spaces in monospaced text, where narrow glyphs look like gaps but positions are exact."""

import numpy as np

from spotter.read.decoding import CtcPath, DecodedCharacter

_MIN_CHARACTER_COUNT = 10
# Only narrow glyphs on the grid distinguish a monospaced face from capitals or digits.
_NARROW_GLYPHS = frozenset("ijlftr.,:;'()[]")
_MIN_NARROW_COUNT = 2
_MIN_WIDEST_SPACE = 1.85  # Pitches; a proportional space spans about 1.5.
_MAX_RESIDUAL = 0.12  # Pitches; the root mean square distance of the characters from the grid.
_MAX_ADJACENT_DISTANCE, _MIN_SPACED_DISTANCE = 1.35, 1.65  # Pitches.


def respace_monospaced(path: CtcPath) -> CtcPath | None:
    """Return `path` with a space at each empty cell, or None if it is not on a regular grid."""
    indices = [index for index, character in enumerate(path) if character.text != " "]
    text = "".join(path[index].text for index in indices)
    narrow_count = sum(map(_NARROW_GLYPHS.__contains__, text))
    if len(text) < _MIN_CHARACTER_COUNT or narrow_count < _MIN_NARROW_COUNT or not text.isascii():
        return None
    positions = np.array([path[index].position for index in indices])
    distances, is_spaced = np.diff(positions), np.diff(indices) > 1
    pitch = (positions[-1] - positions[0]) / (len(distances) + is_spaced.sum())
    if pitch <= 0 or (is_spaced.any() and distances[is_spaced].max() < _MIN_WIDEST_SPACE * pitch):
        return None
    is_spaced |= distances > _MIN_SPACED_DISTANCE * pitch
    is_spaced &= distances > _MAX_ADJACENT_DISTANCE * pitch
    steps = np.where(is_spaced, np.maximum(np.rint(distances / pitch), 2), 1)
    cells = np.concatenate([[0], steps.cumsum()])
    cells, offsets = cells - cells.mean(), positions - positions.mean()
    pitch = cells @ offsets / (cells @ cells)
    residuals = offsets - pitch * cells
    if residuals @ residuals > (_MAX_RESIDUAL * pitch) ** 2 * len(cells):
        return None
    respaced = [path[indices[0]]]
    for index, has_space in zip(indices[1:], is_spaced.tolist(), strict=True):
        if has_space:
            respaced.append(DecodedCharacter(" ", path[index].position - pitch, 1))
        respaced.append(path[index])
    return respaced
