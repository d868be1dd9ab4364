"""The base classes of the writers."""

from typing import ClassVar

from spotter.output.destination import Destination
from spotter.output.line_store import Content, LineStore
from spotter.results import FrameResult


class Writer:
    """Receives every frame of a run, of which there is at least one, and is then closed."""

    requires_frames: ClassVar[bool] = True  # So a saved result cannot be converted to it.
    content: ClassVar[Content] = Content(0)  # What `store` must retain for `close`.

    def __init__(self, destination: Destination, store: LineStore) -> None:
        self.destination, self.store = destination, store
        store.content |= self.content

    def write(self, frame: FrameResult) -> None:
        """Handle `frame`, which `store` already includes."""

    def close(self) -> None:
        """Complete the content. Also called after a failure, to save the results so far."""


class LineWriter(Writer):
    """Writes the lines of `store` in `close`. For a saved result, `write` is never called."""

    requires_frames = False
    content = Content.LINES
