"""Compositing of coverage masks onto float32 gray images, on the CPU."""

import random

import cv2
import numpy as np

from spotter.core.geometry import Array


def blend_mask(image: Array, mask: Array, intensity: float | Array) -> None:
    """Blend `intensity` into the float32 `image` in place, with uint8 `mask` as the alpha."""
    image += (intensity - image) * (mask * np.float32(1 / 255))


def sample_contrasting_intensity(
    rng: random.Random, intensity: float, min_contrast: float = 30
) -> float:
    """Return a gray level that differs from `intensity` by `min_contrast` (capped at 110)."""
    while True:
        sample = rng.choice([rng.uniform(0, 255), rng.uniform(0, 40), rng.uniform(215, 255)])
        if abs(sample - intensity) >= min(min_contrast, 110):
            return sample


def dilate_mask(mask: Array, radius: float) -> Array:
    """Dilate uint8 coverage by about `radius` pixels, with antialiased edges."""
    return cv2.convertScaleAbs(cv2.GaussianBlur(mask, (0, 0), max(radius * 0.7, 0.5)), alpha=6)


def paint_text(
    rng: random.Random, image: Array, mask: Array, text_height: float, is_busy: bool
) -> None:
    """Paint `mask` in a random style, in place. On a busy `image` it is usually outlined."""
    if is_busy and rng.random() < 0.35:
        return _paint_caption(rng, image, mask, text_height)
    background, deviation = (value.item() for value in cv2.meanStdDev(image))
    fill = sample_contrasting_intensity(rng, background, 22 + 1.5 * deviation)
    style = rng.random()
    if style < (0.7 if is_busy else 0.09):
        is_dark = is_busy or rng.random() < 0.5
        outline = rng.uniform(0, 40) if is_dark else sample_contrasting_intensity(rng, background)
        fill = sample_contrasting_intensity(rng, outline, 100)
        blend_mask(image, dilate_mask(mask, text_height * rng.uniform(0.03, 0.1)), outline)
    elif style > 0.88:
        offset = [round(rng.uniform(-0.09, 0.09) * text_height) for _ in range(2)]
        shadow = cv2.GaussianBlur(np.roll(mask, offset, (0, 1)), (0, 0), rng.uniform(0.3, 1.5))
        blend_mask(image, shadow, sample_contrasting_intensity(rng, fill, 60))
    elif style > 0.865 and text_height > 16:  # Hollow letters.
        mask = cv2.subtract(dilate_mask(mask, text_height * 0.04), mask)
    if rng.random() < 0.25:
        variation = generate_smooth_noise(rng, mask.shape) * abs(fill - background) * 0.45
        return blend_mask(image, mask, fill + variation)
    return blend_mask(image, mask, fill)


def _paint_caption(rng: random.Random, image: Array, mask: Array, text_height: float) -> None:
    """Paint a bright fill with a thin dark outline and an optional shadow."""
    sigma = max(text_height * rng.uniform(0.015, 0.05), 0.45)
    outline = cv2.convertScaleAbs(cv2.GaussianBlur(mask, (0, 0), sigma), alpha=rng.uniform(1.8, 5))
    if rng.random() < 0.4:
        blend_mask(image, np.roll(outline, 1, (0, 1)) // 2, 0)
    blend_mask(image, outline, rng.uniform(0, 30))
    blend_mask(image, mask, rng.choice([255, rng.uniform(170, 255)]))


def generate_smooth_noise(rng: random.Random, shape: tuple[int, ...]) -> Array:
    """Return a low-frequency float32 random field in [-1, 1] of (rows, columns) `shape`."""
    row_count, column_count = rng.randint(1, 5), rng.randint(1, 9)
    knots = np.frombuffer(rng.randbytes(row_count * column_count), np.int8)
    return cv2.resize(knots.reshape(row_count, -1) * np.float32(1 / 128), (shape[1], shape[0]))
