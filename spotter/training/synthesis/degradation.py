"""Image degradations of lenses, sensors, codecs and scanners."""

import random
from dataclasses import dataclass

import cv2
import numpy as np

from spotter.core.geometry import Array
from spotter.training.synthesis.painting import generate_smooth_noise


@dataclass(frozen=True)
class Defects:
    """Baird's model of printing and scanning. Lengths are in output pixels."""

    blur: float = 1.7  # Standard deviation of the Gaussian point-spread function.
    threshold: float = 0.30  # Coverage above which a pixel is black.
    noise: float = 0.025  # Standard deviation of each pixel's sensitivity.
    size: float = 1.0  # Output pixels per pixel of the ideal image.
    skew: float = 0.0  # Degrees anticlockwise, about the centre.
    x_scale: float = 1.0
    y_scale: float = 1.0


def scan_to_bitmap(mask: Array, defects: Defects, rng: np.random.Generator) -> Array:
    """Convert the ideal uint8 coverage `mask` to a scanner's bitmap, True where black."""
    return np.asarray(simulate_sensor(mask, defects, rng) > defects.threshold)


def simulate_sensor(mask: Array, defects: Defects, rng: np.random.Generator) -> Array:
    """Return the float32 coverage that a scanner's sensor measures, before thresholding."""
    ideal: Array = mask * np.float32(1 / 255)
    height, width = mask.shape
    if defects.skew:
        rotation = cv2.getRotationMatrix2D((width / 2, height / 2), defects.skew, 1)
        ideal = cv2.warpAffine(ideal, rotation, (width, height))
    fx, fy = defects.size * defects.x_scale, defects.size * defects.y_scale
    blurred = cv2.GaussianBlur(ideal, (0, 0), defects.blur / fx, sigmaY=defects.blur / fy)
    sampled = cv2.resize(blurred, None, fx=fx, fy=fy)
    noise = rng.standard_normal(sampled.shape, np.float32) * defects.noise
    return np.asarray(sampled + noise)


def degrade_image(
    rng: random.Random, image: Array, text_height: float, severity: float = 1
) -> Array:
    """Apply random lighting, blur, noise and compression to float32 `image`; return uint8.

    Blur and downsampling scale with `text_height` (pixels), so that the text stays legible.
    `severity` scales the probability of each degradation.
    """
    height, width = image.shape
    if rng.random() < 0.3 * severity:
        image = image * (1 + generate_smooth_noise(rng, image.shape) * rng.uniform(0.1, 0.4))
    kind = rng.random() / severity
    if kind < 0.25:
        image = cv2.GaussianBlur(image, (0, 0), 0.3 + rng.random() ** 2 * text_height * 0.06)
    elif kind < 0.37:
        image = cv2.filter2D(
            image, -1, _create_motion_kernel(rng, text_height * rng.uniform(0.08, 0.24))
        )
    if rng.random() < (0.3 if kind < 0.37 else 0.6) * severity:
        scale = min(1, rng.uniform(6.5, 20) / text_height)
        size = max(round(width * scale), 2), max(round(height * scale), 2)
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    if rng.random() < 0.1:  # Unsharp masking, as in a camera.
        image = cv2.addWeighted(image, 2, cv2.GaussianBlur(image, (0, 0), 1.2), -1, 0)
    if rng.random() < 0.5 * severity:
        noise = np.frombuffer(rng.randbytes(image.size), np.int8).reshape(image.shape)
        contrast = min(cv2.meanStdDev(image)[1].item(), 50)
        image = image + noise * np.float32(rng.random() ** 2 * contrast / 250)
    result: Array = np.clip(image, 0, 255).astype(np.uint8)
    if rng.random() < 0.4 * severity:  # JPEG approximates a video codec's artifacts.
        encoded = cv2.imencode(".jpg", result, [cv2.IMWRITE_JPEG_QUALITY, rng.randint(20, 85)])[1]
        result = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE))
    return cv2.resize(result, (width, height))


def _create_motion_kernel(rng: random.Random, length: float) -> Array:
    """Return a motion-blur kernel of `length` pixels, at a random, mostly horizontal angle."""
    radius = int(length / 2) + 1
    angle = rng.gauss(0, 0.7)
    dx, dy = round(np.cos(angle) * length / 2), round(np.sin(angle) * length / 2)
    kernel = np.zeros((2 * radius + 1, 2 * radius + 1), np.float32)
    cv2.line(kernel, (radius - dx, radius - dy), (radius + dx, radius + dy), 1.0)
    return np.asarray(kernel / kernel.sum())
