"""Text-free backgrounds for synthetic text."""

import random
from collections.abc import Sequence

import cv2
import numpy as np

from spotter.core.geometry import Array
from spotter.training.synthesis.painting import generate_smooth_noise

_ATLAS_TILE_SIZE = 256  # Pixels.


class Backgrounds:
    """Samples float32 gray images of (`height`, `width`) pixels."""

    def __init__(self, images: Sequence[Array] = ()) -> None:
        """Without text-free `images`, only random shapes are used."""
        self._images = images

    def sample_busy(self, rng: random.Random, height: int, width: int) -> Array:
        """Return a crop of an image at a random scale, or random shapes."""
        if not self._images or rng.random() < 0.06:
            return _draw_shapes(rng, height, width)
        image = rng.choice(self._images)
        scale = min(2 ** rng.uniform(-1.5, 1.2), image.shape[0] / height, image.shape[1] / width)
        crop_height, crop_width = max(int(height * scale), 1), max(int(width * scale), 1)
        y = rng.randint(0, image.shape[0] - crop_height)
        x = rng.randint(0, image.shape[1] - crop_width)
        crop = image[y : y + crop_height, x : x + crop_width]
        return cv2.resize(crop, (width, height)).astype(np.float32)

    def sample_plain(self, rng: random.Random, height: int, width: int) -> Array:
        """Return a uniform or faintly textured surface, as of a sign, page or screen."""
        intensity = rng.choice([rng.uniform(0, 255), rng.uniform(190, 255), rng.uniform(0, 70)])
        if rng.random() < 0.4:
            return np.full((height, width), intensity, np.float32)
        texture = self.sample_busy(rng, height, width)
        return np.asarray((texture - cv2.mean(texture)[0]) * rng.uniform(0.05, 0.5) + intensity)

    def create_atlas(self, rng: random.Random, tiles_per_side: int) -> Array:
        """Return a square mosaic of busy backgrounds, for texture sampling on a GPU."""
        size, indexes = _ATLAS_TILE_SIZE, range(tiles_per_side)
        return np.block([[self.sample_busy(rng, size, size) for _ in indexes] for _ in indexes])


def _draw_shapes(rng: random.Random, height: int, width: int) -> Array:
    """Draw boxes, discs and rows of bars: periodic patterns that cause false positives."""
    image: Array = generate_smooth_noise(rng, (height, width)) * 70 + rng.uniform(70, 185)
    for _ in range(rng.randint(2, 12)):
        x, y, intensity = rng.randrange(width), rng.randrange(height), rng.uniform(0, 255)
        bar_width, bar_height = rng.randint(1, 14), rng.randint(3, 40)
        pitch, thickness = bar_width + rng.randint(2, 12), rng.choice([-1, -1, 1, 2])
        is_round = rng.random() < 0.25
        for left in range(x, x + pitch * rng.choice([1, 1, rng.randint(3, 14)]), pitch):
            if is_round:
                cv2.circle(image, (left, y), bar_width // 2 + 1, intensity, -1)
            else:
                corner = left + bar_width, y + bar_height
                cv2.rectangle(image, (left, y), corner, intensity, thickness)
        if rng.random() < 0.4:
            cv2.line(image, (x, y), (rng.randrange(width), rng.randrange(height)), intensity, 2)
    return image
