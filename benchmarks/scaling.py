"""How time grows with the pixel count and the word count: `python -m benchmarks.scaling`."""

from collections.abc import Iterator

import cv2
import numpy as np

import spotter
from benchmarks.busy_clips import FONT, WORDS
from benchmarks.report import measure_seconds, print_table
from spotter.core.resources import SAMPLES
from spotter.video import open_source

FRAME_COUNT = 40


def measure_frame_ms(engine: spotter.Spotter, frames: list[np.ndarray]) -> float:
    """Return the median time per frame in ms."""

    def process_frames() -> None:
        for index, frame in enumerate(frames):
            engine.update(frame, index / 25)
        engine.finish()

    return measure_seconds(process_frames)[0] / len(frames) * 1000


def iter_pixel_rows(engine: spotter.Spotter) -> Iterator[list[object]]:
    with open_source(SAMPLES / "demo.mp4", start=2, end=2 + FRAME_COUNT / 25) as source:
        frames = [frame.luma for frame in source]
    for height in (360, 720, 1080, 2160):
        size = height * 16 // 9, height
        ms = measure_frame_ms(
            engine, [cv2.resize(f, size, interpolation=cv2.INTER_AREA) for f in frames]
        )
        yield [f"{height}p", f"{ms:.2f}", f"{ms / size[0] / height * 1e6:.2f}"]


def iter_word_rows(engine: spotter.Spotter) -> Iterator[list[object]]:
    for word_count in (10, 100, 1000):
        page = np.full((1200, 1920), 235, np.uint8)
        for first_index in range(0, word_count, 10):
            row, column = divmod(first_index // 10, 2)
            text = " ".join(np.random.default_rng(first_index).choice(WORDS, 10))
            cv2.putText(page, text, (40 + 940 * column, 60 + 20 * row), (20,), FONT, 15, 400)
        detected_count = len(engine.read(page))
        image_ms = measure_seconds(lambda page=page: engine.read(page))[0] * 1000
        scrolling_ms = measure_frame_ms(
            engine, [page[step : step + 1080] for step in range(FRAME_COUNT)]
        )
        yield [word_count, detected_count, f"{image_ms:.1f}", f"{scrolling_ms:.2f}"]


def main() -> None:
    with spotter.Spotter() as engine:
        print_table(
            "The demo clip, resized",
            "size | ms per frame | ms per megapixel",
            iter_pixel_rows(engine),
        )
        print_table(
            "A 1080p page",
            "words | detected | ms as an image | ms per scrolling frame",
            iter_word_rows(engine),
        )


if __name__ == "__main__":
    main()
