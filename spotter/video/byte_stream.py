"""File objects for FFmpeg and Pillow that support lookahead and can be stopped."""

import os
import select
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from spotter.video.frame_queue import POLL_INTERVAL, FrameQueue

CHUNK_SIZE = 1 << 18  # Bytes.


class ByteStream(ABC):
    """A readable stream. `read` returns the available bytes without waiting for more."""

    def __init__(self) -> None:
        self.path: Path | None = None
        self.size: int | None = None  # Bytes, if known in advance.
        self.failure: str | None = None  # The error that ended the stream before its end.
        self._position = 0
        self._lookahead = b""

    @abstractmethod
    def _receive(self, size: int, offset: int) -> bytes:
        """Return up to `size` bytes from `offset`, which jumps only if the stream is seekable."""

    def seekable(self) -> bool:
        return False

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        position = offset + (0, self._position, self.size or 0)[whence]
        skipped = position - self._position
        self._lookahead = self._lookahead[skipped:] if skipped >= 0 else b""
        self._position = position
        return position

    def read(self, size: int, /) -> bytes:
        data = self._lookahead[:size] or self._receive(size, self._position)
        self._lookahead = self._lookahead[size:]
        self._position += len(data)
        return data

    def peek(self, size: int) -> bytes:
        """Return the next `size` bytes, or fewer at the end, without consuming them."""
        while (missing := size - len(self._lookahead)) > 0:
            if not (data := self._receive(missing, self._position + len(self._lookahead))):
                break
            self._lookahead += data
        return self._lookahead[:size]

    def iter_chunks(self) -> Iterator[bytes]:
        return iter(lambda: self.read(CHUNK_SIZE), b"")

    def read_all(self) -> bytes:
        return b"".join(self.iter_chunks())


class FileStream(ByteStream):
    def __init__(self, file: IO[bytes], path: Path | None = None) -> None:
        super().__init__()
        self._file, self.path = file, path
        self.size = file.seek(0, os.SEEK_END)

    def seekable(self) -> bool:
        return True

    def _receive(self, size: int, offset: int) -> bytes:
        self._file.seek(offset)
        return self._file.read(size)


class PipeStream(ByteStream):
    def __init__(self, descriptor: int, queue: FrameQueue) -> None:
        super().__init__()
        self._descriptor, self._queue = descriptor, queue

    def _receive(self, size: int, offset: int) -> bytes:
        while not self._queue.is_stopped:
            # Windows cannot select on a pipe; there the reader thread ends when the pipe closes.
            if os.name == "nt" or select.select([self._descriptor], [], [], POLL_INTERVAL)[0]:
                return os.read(self._descriptor, size)
        return b""
