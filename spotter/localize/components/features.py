"""The 15 features of a component: six of its edges, three of its gradient, six of its texture."""

import math

import numpy as np

from spotter.core.geometry import Array
from spotter.core.kernel import kernel

FEATURE_NAMES = (
    "edges", "edges in the box", "area", "edges per column", "width", "height",
    "gradient mean", "gradient deviation", "gradient maximum",
    "contrast", "homogeneity", "dissimilarity", "energy", "entropy", "correlation",
)  # fmt: skip
FEATURE_COUNT = len(FEATURE_NAMES)
_LOG_FEATURE_COUNT = 9  # Leading features stored as ln(1 + x), which makes their ratios linear.
GRAY_LEVEL_COUNT = 8  # Of the co-occurrence matrix, spanning the rectangle's intensity range.
PAIR_DISTANCE = 2  # px between co-occurring pixels, in x and in y: about one stroke width.


@kernel
def compute_component_features(
    image: Array, gradient: Array, labels: Array, selected_labels: Array, rectangles: Array
) -> Array:
    """Return the (n, 15) features of the edge components with `selected_labels`.

    A component's area lies between its first and last edge on each row. Its gradient and texture
    are those of its rectangle.
    """
    features = np.zeros((len(selected_labels), FEATURE_COUNT), np.float32)
    cooccurrence, quantized = (
        np.empty((GRAY_LEVEL_COUNT, GRAY_LEVEL_COUNT)),
        np.empty(256, np.uint8),
    )
    for n in range(len(selected_labels)):
        left, top, right, bottom = rectangles[n]
        edge_count = box_edge_count = area = gradient_sum = square_sum = max_gradient = max_gray = 0
        min_gray = 255
        for y in range(top, bottom):
            first, last = right, left
            for x in range(left, right):
                box_edge_count += labels[y, x] > 0
                if labels[y, x] == selected_labels[n]:
                    edge_count, first, last = edge_count + 1, min(first, x), x + 1
                magnitude, gray = int(gradient[y, x]), int(image[y, x])
                gradient_sum, square_sum = (
                    gradient_sum + magnitude,
                    square_sum + magnitude * magnitude,
                )
                max_gradient = max(max_gradient, magnitude)
                min_gray, max_gray = min(min_gray, gray), max(max_gray, gray)
            area += max(last - first, 0)
        row, width, height = features[n], right - left, bottom - top
        mean = gradient_sum / (width * height)
        row[0], row[1], row[2], row[3] = edge_count, box_edge_count, area, edge_count / width
        row[4], row[5], row[6], row[8] = width, height, mean, max_gradient
        row[7] = math.sqrt(max(square_sum / (width * height) - mean * mean, 0.0))
        for k in range(_LOG_FEATURE_COUNT):
            row[k] = math.log1p(row[k])

        for gray in range(min_gray, max_gray + 1):
            quantized[gray] = (gray - min_gray) * GRAY_LEVEL_COUNT // (max_gray - min_gray + 1)
        cooccurrence.fill(0)
        for y in range(top, bottom):
            for x in range(left, right):
                level = quantized[image[y, x]]
                if x + PAIR_DISTANCE < right:
                    cooccurrence[level, quantized[image[y, x + PAIR_DISTANCE]]] += 1
                if y + PAIR_DISTANCE < bottom:
                    cooccurrence[level, quantized[image[y + PAIR_DISTANCE, x]]] += 1
        _add_haralick_features(cooccurrence, row[_LOG_FEATURE_COUNT:])
    return features


@kernel
def _add_haralick_features(cooccurrence: Array, features: Array) -> None:
    """Add the six Haralick statistics of the symmetrized `cooccurrence` counts to `features`."""
    pair_count = max(2 * cooccurrence.sum(), 1.0)
    mean = mean_square = mean_product = 0.0
    for i in range(GRAY_LEVEL_COUNT):
        for j in range(GRAY_LEVEL_COUNT):
            probability = (cooccurrence[i, j] + cooccurrence[j, i]) / pair_count
            if probability > 0:
                features[0] += probability * (i - j) ** 2
                features[1] += probability / (1 + (i - j) ** 2)
                features[2] += probability * abs(i - j)
                features[3] += probability * probability
                features[4] -= probability * math.log(probability)
                mean, mean_square = mean + probability * i, mean_square + probability * i * i
                mean_product += probability * i * j
    variance = mean_square - mean * mean
    features[5] = (mean_product - mean * mean) / variance if variance > 1e-9 else 1.0
