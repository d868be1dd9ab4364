"""Compiling and loading everything that a stream needs, before a live source is opened."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np

from spotter.engine.pipeline import Spotter

_FRAME_COUNT, _FRAME_RATE = 12, 10


@cache
def warm_up_stages(localizer: str | Path, reader: str | Path | None) -> None:
    """Run the stages on text that appears, moves, changes and leaves; once per process."""
    font = cv2.FontFace("sans")
    with Spotter(localizer, reader, threads=1) as engine:
        for index in range(_FRAME_COUNT):
            image = np.full((160, 320), 40, np.uint8)
            if 0 < index < _FRAME_COUNT - 2:
                cv2.putText(image, "Main Street", (20 + 2 * index, 50), (255,), font, 24)
                cv2.putText(image, f"Gate {10 + index // 4}", (20, 120), (255,), font, 24)
            engine.update(image, index / _FRAME_RATE)
        engine.finish()
