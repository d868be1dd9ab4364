"""Writers of the overlay as an image or a video."""

from functools import partial
from pathlib import Path

import cv2

from spotter.core.geometry import Array
from spotter.output.destination import AtomicFile
from spotter.output.escaping import print_message
from spotter.output.line_store import LineStore
from spotter.output.overlay import Overlay, annotate
from spotter.output.writer import Writer
from spotter.results import FrameResult, Word


class ImageWriter(Writer):
    """`.png` and `.jpg`: of a video, the frame that shows the most text."""

    _words: tuple[Word, ...] | None = None
    _best_score = -1.0

    def write(self, frame: FrameResult) -> None:
        if frame.words is not self._words:
            self._words = frame.words
            score = sum(word.score for word in frame.words)
            if score > self._best_score:
                self._best_score, self._best_frame = score, frame

    def close(self) -> None:
        assert isinstance(self.destination, AtomicFile)
        save_image(annotate(self._best_frame), self.destination)


def save_image(image: Array, destination: AtomicFile) -> None:
    destination.file.write(cv2.imencode(Path(destination.name).suffix, image)[1].tobytes())


class VideoWriter(Writer):
    """`.mp4`, `.mkv` and `.webm`. Color conversion and drawing run on the encoder's thread."""

    def __init__(self, destination: AtomicFile, store: LineStore) -> None:
        from spotter.output.encoder import VideoEncoder

        super().__init__(destination, store)
        if store.info.has_audio and store.info.path is None:
            print_message(f"{destination.name} will have no audio: audio is copied only from files")
        self._overlay = Overlay(store.statistics)
        self._encoder = VideoEncoder(destination, store.info)

    def write(self, frame: FrameResult) -> None:
        make_image = partial(self._overlay.draw_frame, frame, self._overlay.place_panel(frame))
        self._encoder.submit(make_image, frame.time, frame.duration)

    def close(self) -> None:
        self._encoder.close()
