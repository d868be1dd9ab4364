"""Template matching that accepts faded and partly hidden text.

The features are horizontal differences, so the correlation is independent of contrast and of the
background level, and is near zero for other text on the same baseline. Besides the whole template,
each run of rows or columns from one side is tested, which models clipping at that side.
"""

import numpy as np

from spotter.core.geometry import Array
from spotter.core.kernel import kernel

_SAMPLES_PER_HEIGHT = 10  # Larger text is subsampled.
_MIN_CORRELATION = 0.55  # For a match at a predicted position.
_MIN_SEARCH_CORRELATION = 0.72  # For a match among many positions.
_MIN_PART_CORRELATION = 0.85  # A part has fewer samples, and so matches by chance more often.
_MIN_ROW_FRACTION, _MIN_COLUMN_FRACTION = 0.15, 0.4  # Of the template's energy and size.
_MIN_PART_WIDTH = 2.0  # Text heights; the equivalent area of a part that is found by searching.
_MIN_GLYPH_WIDTH = 0.3  # Text heights; the equivalent area of the first typed character.
_MAX_BLANK_ENERGY = 0.1  # Of a blank remainder, relative to the matched part.
_NOISE_VARIANCE = 0.04  # Of the unexplained fraction; limits the evidence of an exact match.
MAX_EVIDENCE = 1 / _NOISE_VARIANCE


def get_sample_step(text_height: float) -> int:
    """Return the distance between samples in pixels."""
    return max(int(text_height / _SAMPLES_PER_HEIGHT), 1)


def compute_features(patch: Array, step: int) -> Array:
    """Return the float32 horizontal differences of a luma `patch`, sampled every `step` pixels."""
    samples = patch[::step, ::step].astype(np.float32)
    return np.ascontiguousarray(samples[:, 2:] - samples[:, :-2])


@kernel
def _compute_evidence(
    product: float, template_energy: float, frame_energy: float, total: float, threshold: float
) -> float:
    """Return the ratio of explained to unexplained energy of a part, weighted by its size."""
    if product <= 0 or product * product < threshold * threshold * template_energy * frame_energy:
        return 0.0
    explained = product * product / (template_energy * frame_energy)
    return template_energy / total * explained / (1 - explained + _NOISE_VARIANCE)


@kernel
def _match_parts(sums: Array, min_fraction: float, caret_width: int) -> float:
    """Return the best evidence of a run of `sums` (3, n) from either end.

    With a positive `caret_width`, a run of any size counts if only a caret follows it.
    """
    count, template_total, frame_total, best = sums.shape[1], 1e-6, 0.0, 0.0
    for index in range(count):
        template_total += sums[1, index]
        frame_total += sums[2, index]
    for is_reversed in range(2):
        product = template_energy = frame_energy = near_energy = 0.0
        for position in range(-caret_width, count):
            ahead = position + caret_width
            if ahead < count:
                near_energy += sums[2, count - 1 - ahead if is_reversed else ahead]
            if position < 0:
                continue
            index = count - 1 - position if is_reversed else position
            product += sums[0, index]
            template_energy += sums[1, index]
            frame_energy += sums[2, index]
            if min(template_energy / template_total, (position + 1) / count) >= min_fraction or (
                caret_width > 0
                and template_energy * count >= _MIN_GLYPH_WIDTH * caret_width * template_total
                and frame_total - near_energy <= _MAX_BLANK_ENERGY * frame_energy
            ):
                evidence = _compute_evidence(
                    product, template_energy, frame_energy, template_total, _MIN_PART_CORRELATION
                )
                best = max(best, evidence)
    return best


@kernel
def match_template(
    luma: Array, features: Array, step: int, text_height: float, positions: Array, is_search: bool
) -> tuple[int, float, float]:
    """Compare `features` with `luma` at (n, 2) int64 top-left `positions`, which can be outside it.

    Returns the index of the best position, its evidence (0 for no match, up to MAX_EVIDENCE), and
    the correlation of the whole template at the first position. A search requires a stronger match.
    """
    row_count, column_count = features.shape
    rows, columns = np.empty((3, row_count), np.float32), np.empty((3, column_count), np.float32)
    products, template_energies, frame_energies = columns[0], columns[1], columns[2]
    total = 1e-6
    for column in range(column_count):
        template_energies[column] = 0
    for row in range(row_count):
        rows[1, row] = 0
        for column in range(column_count):
            energy = features[row, column] * features[row, column]
            rows[1, row] += energy
            template_energies[column] += energy
            total += energy
    height = text_height / step
    min_fraction = _MIN_PART_WIDTH * height / column_count
    best_index, best_evidence, first_correlation = 0, 0.0, 0.0
    for index in range(len(positions)):
        x, y = positions[index, 0], positions[index, 1]
        first = min(max((step - 1 - x) // step, 0), column_count)
        last = min((luma.shape[1] - 1 - x) // step - 1, column_count)
        for column in range(column_count):
            products[column] = frame_energies[column] = 0
        product = frame_energy = 0.0
        for row in range(row_count):
            row_product = row_energy = np.float32(0)
            if 0 <= y + row * step < luma.shape[0] and first < last:
                pixels, template_row = luma[y + row * step, x + first * step :], features[row]
                for offset in range(last - first):
                    sample = np.uint32(first + offset)
                    left, right = np.uint32(offset * step), np.uint32((offset + 2) * step)
                    difference = np.float32(pixels[right]) - np.float32(pixels[left])
                    row_product += difference * template_row[sample]
                    row_energy += difference * difference
                    products[sample] += difference * template_row[sample]
                    frame_energies[sample] += difference * difference
            rows[0, row], rows[2, row] = row_product, row_energy
            product += rows[0, row]
            frame_energy += rows[2, row]
        if index == 0:
            first_correlation = product / (total * frame_energy + 1e-6) ** 0.5
        if product <= 0:
            continue
        threshold = _MIN_SEARCH_CORRELATION if is_search else _MIN_CORRELATION
        caret_width = 0 if is_search else int(height) + 1
        evidence = max(
            _compute_evidence(product, total, frame_energy, total, threshold),
            _match_parts(rows, max(_MIN_ROW_FRACTION, min_fraction), 0),
            _match_parts(columns, max(_MIN_COLUMN_FRACTION, min_fraction), caret_width),
        )
        if evidence > best_evidence:
            best_index, best_evidence = index, evidence
    return best_index, best_evidence, first_correlation
