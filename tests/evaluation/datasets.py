"""Small generated datasets."""

import json
from pathlib import Path

import cv2
import numpy as np

from spotter.core.geometry import rectangle_to_quad
from tests.clips import create_background, draw_text


def create_labeled_image(
    text: str, height: int = 30, seed: int = 0
) -> tuple[np.ndarray, list[tuple]]:
    """Return a BGR image of one line of text, and the bounding rectangle of each word."""
    image, rectangles, left = create_background(seed=seed), [], 20
    for word in text.split():
        mask = draw_text(np.zeros_like(image), word, (left, 100), height)[..., 0] > 127
        x, y, width, mask_height = cv2.boundingRect(mask.view(np.uint8))
        draw_text(image, word, (left, 100), height)
        rectangles.append((x, y, x + width, y + mask_height))
        left = x + width + height * 2 // 5
    return image, rectangles


def create_image_dataset(directory: Path, texts: list[str]) -> Path:
    """Write one image per text. Of the first nine, only the first is held out."""
    rows = []
    for index, text in enumerate(texts):
        name, (image, rectangles) = f"{39 + index}.png", create_labeled_image(text, seed=index)
        cv2.imwrite(str(directory / name), image)
        words = [
            {"transcription": word, "points": rectangle_to_quad(*rectangle).tolist()}
            for word, rectangle in zip(text.split(), rectangles, strict=True)
        ]
        rows.append(f"{name}\t{json.dumps(words)}\n")
    (directory / "Label.txt").write_text("".join(rows))
    return directory
