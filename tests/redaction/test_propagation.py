"""Propagation from one seed with known geometry, without the engine."""

import cv2
import numpy as np
import pytest

from spotter.core.geometry import rectangle_to_quad
from spotter.redaction.detection import Seed
from spotter.redaction.masks import draw_masks
from spotter.redaction.propagation import Propagator
from spotter.video.frame import create_frame
from tests.clips import draw_text

SECRET, SHAPE, RATE = "kx83mzq7wpt45", (200, 320), 25


def render_text(text=SECRET, x=60, y=100, opacity=1.0, scale=1.0):
    layer = draw_text(np.zeros(SHAPE, np.uint8), text, (60, 100), 16)
    matrix = cv2.getRotationMatrix2D((120, 95), 0, scale)
    matrix[:, 2] += x - 60, y - 100
    return cv2.convertScaleAbs(cv2.warpAffine(layer, matrix, SHAPE[::-1]), alpha=opacity)


def hide_rows(layer, row_count):
    layer[:row_count] = 0
    return layer


def propagate_masks(layers):
    """Return the covered pixels of each frame, for a seed in the first of `layers`."""
    x, y, width, height = cv2.boundingRect(layers[0])
    quad = rectangle_to_quad(x, y, x + width, y + height)
    propagator, random = Propagator([Seed(0.0, quad, quad, "all")]), np.random.default_rng(0)
    covered = []
    for index, layer in enumerate(layers):
        luma = np.clip(230 - 0.8 * layer + random.normal(0, 1.5, SHAPE), 0, 255).astype(np.uint8)
        masks = propagator.process_frame(create_frame(luma, index / RATE))
        covered.append(draw_masks(np.ones(SHAPE, np.uint8), masks, "fill") == 0)
    return covered


SCENARIOS = {
    "deleted": lambda: [render_text(SECRET[: 13 - step // 5]) for step in range(70)],
    "fade": lambda: [render_text(opacity=opacity) for opacity in np.linspace(1, 0, 40)],
    "steps": lambda: [render_text(y=y) for y in (100, 170, 30, 206, 300) for _ in range(6)],
    "pause under toolbar": lambda: [
        hide_rows(render_text(y=y), 40) for y in [*range(100, 44, -4), *[44] * 10, 40, 36, 32]
    ],
    "exit at side": lambda: [render_text(x=60 - step**2) for step in range(16)],
    "diagonal drag": lambda: [render_text(x=60 + 30 * n, y=100 - 25 * n) for n in range(4)],
    "zoom": lambda: [render_text(scale=1.02**step) for step in range(30)],
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_every_visible_pixel_is_covered_until_the_text_is_gone(name):
    layers = [*SCENARIOS[name](), *[render_text("")] * 17]
    covered = propagate_masks(layers)
    exposed = [i for i, layer in enumerate(layers) if (layer[~covered[i]] > 12).any()]
    assert exposed == []
    assert not covered[-1].any()
    assert max(mask.mean() for mask in covered) < 0.25


def test_similar_line_does_not_take_the_mask_from_text_at_the_edge():
    rows = [*range(150, 206, 8), *[206] * 8]
    layers = [render_text(y=y) for y in rows]
    similar = [render_text(SECRET[:-2] + "71", y=y - 60) for y in rows]
    covered = propagate_masks([layers[0], *map(cv2.max, layers[1:], similar[1:], strict=True)])
    assert not any((layer[~mask] > 12).any() for layer, mask in zip(layers, covered, strict=True))


def test_other_text_at_the_same_position_is_not_covered():
    covered = propagate_masks([render_text()] + [render_text("Account settings")] * 6)
    assert covered[0].any() and not covered[-1].any()
