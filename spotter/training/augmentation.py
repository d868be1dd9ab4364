"""Batched compositing and degradation of training lines, on the training device.

Images are (n, 1, rows, columns) tensors in [0, 1]. Random parameters are drawn per line.
"""

import math
import random

import torch
from torch import Tensor
from torch.nn import functional

from spotter.read.ctc import HEIGHT
from spotter.training.synthesis.lines import Style

_BLUR_RADIUS = 5  # Pixels.
_MAX_OUTLINE_RADIUS = 5  # Pixels.
_MIN_DEVIATION = 4 / 255  # As in `standardize_crop`.
_BLOCK_SIZE = 8  # Pixels of a DCT block.


class LineAugmenter:
    def __init__(self, atlas: Tensor, rng: random.Random) -> None:
        """`atlas` is a square mosaic of text-free images, in [0, 1], on the training device."""
        self._atlas, self._device, self._rng = atlas[None, None], atlas.device, rng
        index = torch.arange(float(_BLOCK_SIZE), device=self._device)
        self._dct = torch.cos((2 * index + 1) * index[:, None] * math.pi / (2 * _BLOCK_SIZE)) / 2
        self._dct[0] /= math.sqrt(2)
        self._quantization_steps = (12 + 2.2 * (index + index[:, None]) ** 1.5) / 255
        self._line_count = 0

    @torch.no_grad()
    def augment_lines(
        self, images: Tensor, styles: Tensor, min_resolutions: Tensor, resolutions: list[int]
    ) -> Tensor:
        """Convert the fields of a `LineBatch` to (n, 4, HEIGHT / 2 + 1, columns) reader inputs."""
        self._line_count, styles = len(images), styles.view(-1, 1, 1, 1)
        uniform, bernoulli = self._sample_uniform, self._sample_bernoulli
        is_caption = (styles == Style.CAPTION).float()
        source = self._warp_elastically(images[:, None].float() / 255, 1 - is_caption)
        texture = self._sample_texture(source)
        is_outlined_sign = bernoulli(0.1).bool()
        painted = torch.where(
            (styles == Style.CAPTION) | is_outlined_sign,
            self._paint_captions(source, texture),
            self._paint_signs(source, texture),
        )
        reflection = (texture - texture.mean((2, 3), True)) * source.std((2, 3), keepdim=True)
        real = source + reflection * bernoulli(0.35) * uniform(-5, 5)
        severity = 1 - 0.6 * is_caption
        image = self._add_occlusion(torch.where(styles == Style.REAL, real, painted), severity)
        image = image.clamp(0, 1) ** (2 ** (uniform(-0.7, 0.7) * severity))
        lighting = self._sample_smooth_noise(image, 1, 2, 48)
        image = image * (1 + lighting * bernoulli(0.35) * uniform(0, 0.25) * (1 - is_caption))
        image = self._blur(image, 9 / min_resolutions.view(-1, 1, 1, 1))
        image = self._resample(image, resolutions)
        detail = image - functional.avg_pool2d(image, 3, 1, 1, count_include_pad=False)
        image = (image + detail * bernoulli(0.1) * uniform(0, 2.5)).clamp(0, 1)
        deviation, mean = torch.std_mean(image, (2, 3), keepdim=True)
        image = (image - mean) / (deviation + _MIN_DEVIATION * uniform(0.7, 2.2))
        return convert_space_to_depth(image * (bernoulli(0.5) * 2 - 1))

    def _sample_uniform(self, low: float = 0, high: float = 1) -> Tensor:
        return torch.empty(self._line_count, 1, 1, 1, device=self._device).uniform_(low, high)

    def _sample_bernoulli(self, probability: float) -> Tensor:
        return torch.empty(self._line_count, 1, 1, 1, device=self._device).bernoulli_(probability)

    def _sample_smooth_noise(
        self, image: Tensor, channel_count: int, knot_rows: int, knot_spacing: int
    ) -> Tensor:
        shape = len(image), channel_count, knot_rows, 2 + image.shape[3] // knot_spacing
        knots = torch.randn(shape, device=self._device)
        return functional.interpolate(knots, image.shape[2:], mode="bilinear")

    def _get_coordinates(self, image: Tensor) -> tuple[Tensor, Tensor]:
        x, y = (torch.arange(float(image.shape[axis]), device=self._device) for axis in (3, 2))
        return x, y[:, None]

    def _displace(self, image: Tensor, dx: Tensor, dy: Tensor) -> Tensor:
        """Shift `image` by `dx` and `dy` pixels, which are given per line or per pixel."""
        (x, y), (height, width) = self._get_coordinates(image), image.shape[2:]
        axes = (x + 0.5 - dx) * (2 / width) - 1, (y + 0.5 - dy) * (2 / height) - 1
        grid = torch.stack(torch.broadcast_tensors(*axes), -1)[:, 0]
        return functional.grid_sample(image, grid, padding_mode="border", align_corners=False)

    def _warp_elastically(self, image: Tensor, strength: Tensor) -> Tensor:
        amplitude = strength * self._sample_bernoulli(0.35) * self._sample_uniform(0, 2.4)
        dx, dy = (self._sample_smooth_noise(image, 2, 3, 22) * amplitude).split(1, 1)
        return self._displace(image, dx, dy)

    def _sample_texture(self, image: Tensor) -> Tensor:
        uniform, (x, y) = self._sample_uniform, self._get_coordinates(image)
        scale = 2 ** uniform(-1.8, 1.0) * (2 / self._atlas.shape[-1])
        axes = x * scale + uniform(-1, 1), y * scale + uniform(-1, 1)
        grid = torch.stack(torch.broadcast_tensors(*axes), -1)
        texture = functional.grid_sample(
            self._atlas, grid.view(1, -1, image.shape[3], 2), "bilinear", "reflection", False
        )
        return texture.view(image.shape)

    def _paint_captions(self, mask: Tensor, texture: Tensor) -> Tensor:
        """Paint bright text over video: outlined, boxed or plain, with karaoke fills and fades."""
        uniform, bernoulli = self._sample_uniform, self._sample_bernoulli
        (x, y), (height, width) = self._get_coordinates(mask), mask.shape[2:]
        kind = uniform()
        is_boxed, is_plain = (kind < 0.16).float(), (kind > 0.91).float()
        has_outline = 1 - is_boxed - is_plain
        brightness = uniform(-0.15, 0.25) + bernoulli(0.2) * uniform(0, 0.6)
        background = (texture * uniform(0.5, 1.3) + brightness).clamp(0, 1)
        background = background * (1 - is_plain * uniform(0.28, 0.7))
        fill = 1 - bernoulli(0.35) * uniform(0, 0.4) * (1 - is_plain)
        dark = bernoulli(0.3) * uniform() ** 2 * 0.4 * fill
        has_text = (mask[:, :, height // 3 : -height // 3].amax(2, True) > 0.3).float()
        first = has_text.argmax(3, True)
        last = width - 1 - has_text.flip(3).argmax(3, True)
        padding = uniform(2, 20)
        box = (x > first - padding) & (x < last + padding)
        box = box & (y > uniform(-20, 3)) & (y < uniform(height - 4, height + 20))
        opacity = is_boxed * uniform(0.5, 1.6).clamp(max=1)
        image = torch.lerp(background, dark, box * opacity)
        radius = uniform(0.8, 2.15) ** 2 * has_outline
        outline = _dilate_mask(mask, radius)
        offset = uniform(0.5, 3.5)
        shadow = self._displace(outline, offset, offset)
        image = torch.lerp(image, dark, shadow * bernoulli(0.35) * uniform(0.4, 1))
        image = torch.lerp(image, dark, outline * has_outline)
        karaoke = ((x - uniform(0, width)) * (bernoulli(0.5) * 2 - 1) > 0) * bernoulli(0.14)
        fill = torch.lerp(fill, dark, karaoke * uniform(0.15, 0.6) * (1 - is_plain / 2))
        image = torch.lerp(image, fill, mask)
        return torch.lerp(image, background, bernoulli(0.1) * uniform(0, 0.6) * (1 - is_plain))

    def _paint_signs(self, mask: Tensor, texture: Tensor) -> Tensor:
        """Paint text on a plain surface: flat, outlined, hollow, extruded or as a dot matrix."""
        uniform, bernoulli = self._sample_uniform, self._sample_bernoulli
        x, y = self._get_coordinates(mask)
        mask = _dilate_mask(mask, bernoulli(0.22) * uniform(0, 1.4), 2)
        level = uniform(0, 0.62)
        contrast = torch.lerp((1 - level) * uniform(0.25, 1), 1 - level, bernoulli(0.3))
        variation = bernoulli(0.7) * uniform() ** 2 * 1.3
        image = level + (texture - texture.mean((2, 3), True)) * variation * contrast
        edge = torch.lerp(
            level - contrast * uniform(0.2, 1), level + contrast * 0.5, bernoulli(0.4)
        )
        dx, dy = uniform(-5, 5), uniform(-3, 5)
        extrusion = self._displace(mask, dx / 2, dy / 2) * bernoulli(0.6)
        shadow = torch.maximum(self._displace(mask, dx, dy), extrusion)
        image = torch.lerp(image, edge, shadow * bernoulli(0.2) * uniform(0.4, 1))
        is_hollow = bernoulli(0.05)
        has_outline = torch.maximum(is_hollow, bernoulli(0.1))
        outline = _dilate_mask(mask, uniform(1, 3), 3) * has_outline
        image = torch.lerp(image, torch.lerp(edge, level + contrast, is_hollow), outline)
        gradient = (y / mask.shape[2] - bernoulli(0.5)).abs() * bernoulli(0.14) * uniform(0, 0.7)
        pattern = texture.roll(1, 0) * bernoulli(0.14) * uniform(0, 0.9)
        per_letter = self._sample_smooth_noise(mask, 1, 1, 24).abs() * bernoulli(0.1) * 0.4
        fading = (gradient + pattern + per_letter).clamp(max=0.7)
        fill = level + contrast * (1 - fading) * (1 - is_hollow * uniform(0.6, 1))
        period = uniform(3, 5.5) / (2 * math.pi)
        dot_rows = (torch.sin(y / period) * 1.5 + 0.9).clamp(0, 1)
        dots = dot_rows * (torch.sin(x / period) * 1.5 + uniform(0.9, 3)).clamp(0, 1)
        return torch.lerp(image, fill, mask * (1 - bernoulli(0.025) * (1 - dots)))

    def _add_occlusion(self, image: Tensor, severity: Tensor) -> Tensor:
        """Draw a thin straight line, as of a wire or glare, across some images."""
        uniform, (x, y) = self._sample_uniform, self._get_coordinates(image)
        angle = uniform(0, math.pi)
        dx, dy = x - uniform(0, image.shape[3]), y - uniform(0, image.shape[2])
        coverage = (uniform(0.8, 2.6) - (dx * angle.sin() + dy * angle.cos()).abs()).clamp(0, 1)
        return torch.lerp(image, uniform(), coverage * (uniform() < 0.08 * severity**3))

    def _blur(self, image: Tensor, strength: Tensor) -> Tensor:
        """Convolve each image with its own anisotropic Gaussian: defocus and motion blur."""
        uniform, bernoulli = self._sample_uniform, self._sample_bernoulli
        x = torch.arange(-_BLUR_RADIUS, _BLUR_RADIUS + 1.0, device=self._device)
        y, angle = x[:, None], uniform(-1, 1) ** 3 * (math.pi / 2)
        minor_sigma = 0.3 + bernoulli(0.45) * uniform() ** 2 * 2.2 * strength
        major_sigma = minor_sigma + bernoulli(0.16) * uniform(0, 3.2) * strength
        u, v = x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin()
        kernel = torch.exp(-0.5 * ((u / major_sigma) ** 2 + (v / minor_sigma) ** 2))
        kernel = kernel / kernel.sum((2, 3), True)
        padded = functional.pad(image, [_BLUR_RADIUS] * 4, "replicate").transpose(0, 1)
        with torch.backends.cudnn.flags(enabled=False):  # The native depthwise kernel is faster.
            return functional.conv2d(padded, kernel, groups=len(image)).transpose(0, 1)

    def _resample(self, image: Tensor, resolutions: list[int]) -> Tensor:
        """Add noise and compression to equal parts of the batch, each at one of `resolutions`."""
        uniform, bernoulli = self._sample_uniform, self._sample_bernoulli
        (height, width), deviation = image.shape[2:], image.std((2, 3), keepdim=True)
        noise_levels = bernoulli(0.5) * uniform() ** 2 * deviation * 0.3
        step_scales = bernoulli(0.55) * uniform() ** 1.5 * deviation * 7 + 0.01
        parts = (tensor.chunk(len(resolutions)) for tensor in (image, noise_levels, step_scales))
        outputs, output_size = [], (HEIGHT, width * HEIGHT // height)
        for resolution, part, noise_level, step_scale in zip(resolutions, *parts, strict=True):
            size, antialias = (resolution, width * resolution // height), self._rng.random() < 0.75
            part = functional.interpolate(part, size, mode="bilinear", antialias=antialias)
            part = part + torch.randn_like(part) * noise_level
            part = self._compress(part, step_scale * min(resolution / 24, 1))
            outputs.append(functional.interpolate(part, output_size, mode="bilinear"))
        return torch.cat(outputs)

    def _compress(self, image: Tensor, step_scale: Tensor) -> Tensor:
        """Quantize DCT blocks, as JPEG and video codecs do."""
        (height, width), size, dct = image.shape[2:], _BLOCK_SIZE, self._dct
        top, left = self._rng.randrange(size), self._rng.randrange(size)
        padding = [left, -(width + left) % size, top, -(height + top) % size]
        padded = functional.pad(image, padding, "replicate")
        blocks = padded.reshape(len(image), padded.shape[2] // size, size, -1, size).transpose(2, 3)
        steps = step_scale[..., None] * self._quantization_steps
        coefficients = (dct @ blocks @ dct.T / steps).round() * steps
        restored = (dct.T @ coefficients @ dct).transpose(2, 3).reshape(padded.shape)
        return restored[:, :, top : top + height, left : left + width]


def _dilate_mask(mask: Tensor, radius: Tensor, max_radius: int = _MAX_OUTLINE_RADIUS) -> Tensor:
    """Dilate each mask by its fractional `radius`; alternating crosses and squares form a disc."""
    result = previous = mask
    for step in range(max_radius):
        horizontal = functional.max_pool2d(previous, (1, 3), 1, (0, 1))
        vertical = functional.max_pool2d(horizontal if step % 2 else previous, (3, 1), 1, (1, 0))
        dilated = torch.maximum(horizontal, vertical)
        result, previous = torch.lerp(result, dilated, (radius - step).clamp(0, 1)), dilated
    return result


def convert_space_to_depth(images: Tensor) -> Tensor:
    """Apply `spotter.core.onnx_model.space_to_depth` to standardized (n, 1, rows, columns)."""
    padded = functional.pad(images, [1, 1, 1, 1])
    return functional.pixel_unshuffle(padded, 2).contiguous(memory_format=torch.channels_last)
