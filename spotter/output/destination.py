"""Output destinations: standard output, and files that are written atomically."""

import errno
import os
import shutil
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from spotter.errors import OutputError, UsageError
from spotter.output.escaping import discard_stream

STDOUT_NAME = "-"
_IS_WINDOWS = sys.platform == "win32"
PathLike = str | os.PathLike[str]


@contextmanager
def wrap_write_errors(name: str, *unwrapped_errors: type[OSError]) -> Iterator[None]:
    """Convert an OSError, except `unwrapped_errors`, to an OutputError that names the output."""
    try:
        yield
    except unwrapped_errors:
        raise
    except OSError as error:
        raise create_write_error(name, error) from error


def create_write_error(name: str, error: Exception) -> OutputError:
    return OutputError(f"cannot write {name}: {getattr(error, 'strerror', None) or error}")


def is_closed_pipe_error(error: OSError) -> bool:
    """Return whether a write failed because the reader closed the pipe: EINVAL on Windows."""
    return isinstance(error, BrokenPipeError) or (
        _IS_WINDOWS and error.errno == errno.EINVAL and error.filename is None
    )


def check_path_conflicts(names: Sequence[str], *sources: PathLike | None) -> None:
    """Raise UsageError if an output is the same file as a source or as another output."""
    source_identities = {_get_file_identity(source) for source in sources if source is not None}
    output_identities = set()
    for name in names:
        identity = STDOUT_NAME if name == STDOUT_NAME else _get_file_identity(name)
        if identity in output_identities:
            raise UsageError(f"{name} is named as an output twice")
        if identity in source_identities:
            raise UsageError(f"{name} is the input, so it cannot be an output too")
        output_identities.add(identity)


def check_replaceable(name: str, overwrite: bool) -> None:
    """Raise OutputError if the file `name` exists, and is read-only or `overwrite` is false."""
    if Path(name).is_file():
        if not overwrite:
            raise OutputError(f"{name} already exists; --overwrite replaces it")
        if not os.access(name, os.W_OK):
            raise OutputError(f"cannot write {name}: it is read-only")


@contextmanager
def open_atomic_file(name: str, overwrite: bool) -> Iterator[AtomicFile]:
    """Yield a file that is renamed to `name` if the block succeeds. Raises OutputError."""
    file = AtomicFile(name, overwrite)
    try:
        with wrap_write_errors(name):
            yield file
            file.finalize_file()
            file.commit()
    finally:
        file.abort_write()


def _get_file_identity(name: PathLike) -> object:
    try:
        status = os.fstat(0) if name == STDOUT_NAME else Path(name).stat()
    except OSError, ValueError:
        return os.path.realpath(name)
    return status.st_dev, status.st_ino


class Destination:
    """Standard output, and the base class of files."""

    name = "standard output"
    replaces_file = False  # A file already exists at the final path.
    path: Path | None = None  # The final path of a regular file.

    def __init__(self, is_shared: bool = False) -> None:
        self.is_shared = is_shared  # Several sources write here, so each must name itself.

    def write(self, text: str) -> None:
        """Write `text`. Raises BrokenPipeError if the pipe or terminal has been closed."""
        try:
            sys.stdout.write(text)
            sys.stdout.flush()
        except OSError as error:
            is_closed = is_closed_pipe_error(error) or (
                error.errno == errno.EIO and stat.S_ISCHR(os.fstat(sys.stdout.fileno()).st_mode)
            )
            discard_stream(sys.stdout)
            if is_closed:
                raise BrokenPipeError from error
            raise

    def flush(self) -> None:
        """Pass the content so far to the operating system."""

    def finalize_file(self) -> None:
        """Flush the complete content to storage."""

    def commit(self) -> None:
        """Rename the finalized content to its final path."""

    def abort_write(self) -> Path | None:
        """Leave the final path unchanged. Return the partial file's path, unless it is empty."""
        return None


class AtomicFile(Destination):
    """A file written as NAME.partial, whose creation verifies that the directory is writable."""

    def __init__(self, name: str, overwrite: bool) -> None:
        super().__init__()
        self.name, self.overwrite = name, overwrite
        self._partial_path: Path | None = None
        self._attachments: list[AtomicFile] = []
        with wrap_write_errors(name):
            # A device or pipe must be written to, never replaced; a directory fails to open.
            if Path(name).exists() and not stat.S_ISREG(Path(name).stat().st_mode):
                self.file = Path(name).open("wb")  # noqa: SIM115
                return
            self.path = Path(os.path.realpath(name))
            check_replaceable(name, overwrite)
            # An earlier .partial holds another run's results, and may still be growing.
            for number in count(1):
                self._partial_path = Path(f"{self.path}.partial{number if number > 1 else ''}")
                with suppress(FileExistsError):
                    self.file = self._partial_path.open("xb")
                    break
            self.replaces_file = self.path.exists()
            if self.replaces_file:  # Preserve the permissions.
                with suppress(PermissionError):  # Some file systems have no modes.
                    shutil.copymode(self.path, str(self._partial_path))

    def write(self, text: str) -> None:
        self.file.write(text.encode())

    def add_attachment(self, name: str, data: bytes) -> None:
        """Write `data` to the file `name`, which is committed or aborted with this file."""
        self._attachments.append(attachment := AtomicFile(name, self.overwrite))
        with wrap_write_errors(name):
            attachment.file.write(data)
            attachment.finalize_file()

    def flush(self) -> None:
        self.file.flush()

    def finalize_file(self) -> None:
        with self.file:
            self.file.flush()
            if self._partial_path:
                os.fsync(self.file.fileno())  # Some file systems report a full disk only here.

    def commit(self) -> None:
        if self._partial_path and self.path:
            check_replaceable(self.name, self.overwrite)
            for attachment in self._attachments:
                attachment.commit()
            self._partial_path.replace(self.path)
            self._partial_path = None

    def abort_write(self) -> Path | None:
        for attachment in self._attachments:
            attachment.abort_write()
        with suppress(OSError):  # Do not mask the original error.
            self.file.close()
        with suppress(OSError):
            if self._partial_path and self._partial_path.stat().st_size:
                return self._partial_path
            if self._partial_path:
                self._partial_path.unlink()
        return None
