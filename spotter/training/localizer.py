"""Training of the localizer network."""

import random
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from spotter.core.geometry import Array
from spotter.core.kernel import kernel
from spotter.engine.pipeline import Spotter
from spotter.evaluation.labels import LabeledImage
from spotter.evaluation.metrics import MatchCounts, score_image
from spotter.localize import maps
from spotter.localize.maps import (
    ANGLE_CHANNEL,
    BOTTOM,
    CELL_SIZE,
    LEFT,
    MAX_END_DISTANCE,
    RIGHT,
    TOP,
)
from spotter.training.augmentation import convert_space_to_depth
from spotter.training.batches import iter_device_batches
from spotter.training.dataset import TrainingData
from spotter.training.export import export, restore
from spotter.training.fit import Schedule, enable_autocast, fit_network, select_device
from spotter.training.networks import LocalizerNetwork

_VIEW_SHAPE = 96, 160  # Rows, columns.
_BATCH_SIZES = {"cpu": 16, "cuda": 128}  # Views.
_BATCHES_PER_STEP = 2
_MAX_BATCH_REUSE = 2
_CALIBRATION_BATCH_COUNT = 16
_MAX_VALIDATION_IMAGE_COUNT = 200
_POSITIVE_HEIGHTS = 7.0, 28.0  # Pixels; other words belong to other pyramid levels.
_MIN_TEXT_HEIGHT, _MAX_TEXT_HEIGHT = 4.5, 34.0  # Pixels; other words count as background.
# Successive batches are split into these (rows, columns) of tiles: most scanned regions are small.
_TILINGS = (1, 1), (2, 2), (1, 1), (3, 2), (2, 1)
_CORE_HEIGHT_FRACTION = 0.5  # Of a word's height.
_CORE_INSET = 0.22  # Word heights at each end; separates adjacent words.


def train(
    data: TrainingData, output_path: Path, initial_path: Path | None, schedule: Schedule
) -> None:
    """Fine-tune the localizer at `initial_path`, or train one from random weights."""
    torch.manual_seed(schedule.seed)
    network, device = LocalizerNetwork(maps.CHANNEL_COUNT), select_device()
    if initial_path:
        restore(network, initial_path, "localizer")
    else:
        bias = network.head.state_dict()["bias"]
        bias[:TOP], bias[TOP:ANGLE_CHANNEL] = -3.5, 5  # Priors: cores are rare, edges are distant.
    calibration_batches = _iter_batches(data, random.Random(schedule.seed), _BATCH_SIZES["cpu"])
    examples = [
        _standardize_images(torch.from_numpy(images)).contiguous().numpy()
        for images, _ in islice(calibration_batches, _CALIBRATION_BATCH_COUNT)
    ]
    validation_images = [image for image in data.validation if image.words]

    def iter_losses() -> Iterator[Tensor]:
        batches = iter_device_batches(
            lambda rng: _iter_batches(data, rng, _BATCH_SIZES[device.type]),
            device,
            schedule.seed,
            _MAX_BATCH_REUSE,
        )
        for batch, tiling in zip(batches, cycle(_TILINGS)):
            images, labels = (_split_into_tiles(tensor, *tiling) for tensor in batch)
            with enable_autocast(device):
                outputs = network(_standardize_images(images))
            yield _compute_loss(outputs.float().contiguous(), *labels.unbind(1))

    def save_checkpoint(trained: nn.Module) -> str:
        export(trained, examples, output_path, "localizer", {})
        if not validation_images:
            return f"saved {output_path}"
        f_score = measure_f_score(output_path, validation_images[:_MAX_VALIDATION_IMAGE_COUNT])
        return f"IoU F {f_score:.3f} on held-out photos, saved {output_path}"

    fit_network(network, iter_losses(), schedule, save_checkpoint, _BATCHES_PER_STEP)


def measure_f_score(model_path: Path, images: list[LabeledImage]) -> float:
    """Return the IoU F-score of a localizer file on `images`, without a reader."""
    with Spotter(model_path, None) as engine:
        counts = [score_image(image.words, engine.read(image.gray()))["iou"] for image in images]
    return sum(counts, MatchCounts()).f


@kernel
def draw_targets(quads: Array, ignored: Array, target: Array, weight: Array) -> None:
    """Fill one view's (channels, rows, columns) target maps and their weights."""
    row_count, column_count = target.shape[1] * 2, target.shape[2] * 2
    for index in np.argsort(~ignored):
        quad = quads[index]
        baseline = (quad[1] - quad[0] + quad[2] - quad[3]) / 2
        side = (quad[3] - quad[0] + quad[2] - quad[1]) / 2
        length = max(np.hypot(baseline[0], baseline[1]), 1e-3)
        cos, sin = baseline[0] / length, baseline[1] / length
        height = abs(side[1] * cos - side[0] * sin)
        if height < _MIN_TEXT_HEIGHT or (height > _MAX_TEXT_HEIGHT and not ignored[index]):
            continue
        is_positive = not ignored[index] and _POSITIVE_HEIGHTS[0] <= height <= _POSITIVE_HEIGHTS[1]
        core_u = max(length / 2 - _CORE_INSET * height, length * 0.25, 1.5)
        core_v = max(height * _CORE_HEIGHT_FRACTION / 2, 1.5)
        word_weight = min(max(np.sqrt(70 / (core_u * core_v)), 0.6), 2.5)
        x0, y0 = quad[:, 0].mean(), quad[:, 1].mean()
        xs, ys = quad[:, 0] / 2, quad[:, 1] / 2
        for row in range(max(int(ys.min()) - 1, 0), min(int(ys.max()) + 2, row_count)):
            for column in range(max(int(xs.min()) - 1, 0), min(int(xs.max()) + 2, column_count)):
                x, y = column * 2 + 1 - x0, row * 2 + 1 - y0
                u, v = abs(x * cos + y * sin), abs(y * cos - x * sin)
                if u > length / 2 + 1 or v > height / 2 + 1:
                    continue
                quarter, j, i = row % 2 * 2 + column % 2, row // 2, column // 2
                depth = min(core_u - u, core_v - v)
                if is_positive:
                    coverage = min(max(depth / 1.5 + 0.5, 0), 1)
                    target[quarter, j, i] = max(target[quarter, j, i], coverage)
                    weight[quarter, j, i] = word_weight * (1 + 0.5 * coverage)
                elif target[quarter, j, i] == 0:
                    weight[quarter, j, i] = 0
                if depth < 0 or ignored[index]:
                    continue
                x, y = (i + 0.5) * CELL_SIZE - x0, (j + 0.5) * CELL_SIZE - y0
                u, v = x * cos + y * sin, y * cos - x * sin
                ends = min(length / 2 + u, MAX_END_DISTANCE), min(length / 2 - u, MAX_END_DISTANCE)
                distances = height / 2 + v, height / 2 - v, ends[0], ends[1]
                for channel in range(4):
                    target[TOP + channel, j, i] = distances[channel] / maps.DISTANCE_UNIT
                target[ANGLE_CHANNEL, j, i] = np.arctan2(sin, cos) / maps.ANGLE_UNIT
                edge_weight = word_weight * (1 if is_positive else 0.3)
                weight[TOP, j, i] = weight[BOTTOM, j, i] = edge_weight * 14 / max(height, 9)
                weight[LEFT, j, i] = edge_weight * (0.9 if ends[0] < MAX_END_DISTANCE else 0.1)
                weight[RIGHT, j, i] = edge_weight * (0.9 if ends[1] < MAX_END_DISTANCE else 0.1)
                weight[ANGLE_CHANNEL, j, i] = edge_weight * 0.4


def _iter_batches(
    data: TrainingData, rng: random.Random, batch_size: int
) -> Iterator[tuple[Array, Array]]:
    """Yield (n, 1, rows, columns) images and their (n, 2, channels, ...) targets and weights."""
    views = data.iter_views(rng, *_VIEW_SHAPE)
    map_shape = maps.CHANNEL_COUNT, _VIEW_SHAPE[0] // CELL_SIZE, _VIEW_SHAPE[1] // CELL_SIZE
    while True:
        scenes = list(islice(views, batch_size))
        labels = np.zeros((batch_size, 2, *map_shape), np.float32)
        labels[:, 1, :TOP] = 1
        for scene, (target, weight) in zip(scenes, labels, strict=True):
            draw_targets(scene.quads, scene.ignored, target, weight)
        yield np.stack([scene.image[None] for scene in scenes]), labels


def _standardize_images(images: Tensor) -> Tensor:
    return convert_space_to_depth((images.float() - maps.INPUT_MEAN) / maps.INPUT_SCALE)


def _split_into_tiles(batch: Tensor, row_count: int, column_count: int) -> Tensor:
    return torch.cat(torch.cat(batch.chunk(row_count, -2)).chunk(column_count, -1))


def _compute_loss(outputs: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Sum cross-entropy and Dice losses on the cores, and a smooth L1 loss on the geometry."""
    logits, cores, core_weights = outputs[:, :TOP], targets[:, :TOP], weights[:, :TOP]
    cross_entropy = functional.binary_cross_entropy_with_logits(logits, cores, core_weights)
    probabilities = logits.sigmoid() * core_weights
    overlap = (probabilities * cores).sum() / (probabilities + cores * core_weights + 1e-4).sum()
    errors = functional.smooth_l1_loss(
        outputs[:, TOP:], targets[:, TOP:], reduction="none", beta=0.3
    )
    return 10 * cross_entropy + (1 - 2 * overlap) + 14 * (errors * weights[:, TOP:]).mean()
