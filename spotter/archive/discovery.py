"""List the videos and images under a directory, and identify their versions."""

import hashlib
import os
import stat
from dataclasses import dataclass, field
from pathlib import Path

from spotter.errors import SourceError

_VIDEO_EXTENSIONS = (
    "3g2 3gp asf avi dav divx dv f4v flv gif h264 h265 hevc m2t m2ts m2v m4v mjpeg mkv mod mov "
    "mp4 mpeg mpg mts mxf ogv qt rm rmvb ts vob webm wmv wtv y4m"
)
_IMAGE_EXTENSIONS = (
    "apng avif bmp heic heif jfif jp2 jpe jpeg jpg pbm pgm png pnm ppm tga tif tiff webp"
)
_SUFFIXES = tuple(f".{name}" for name in f"{_VIDEO_EXTENSIONS} {_IMAGE_EXTENSIONS}".split())
_APPLE_DOUBLE_PREFIX = "._"  # macOS stores a file's metadata under its name with this prefix.


@dataclass
class FileListing:
    """The media files of a directory, by relative POSIX path."""

    signatures: dict[str, str] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)  # For unreadable files and directories.
    other_file_count: int = 0


def list_media_files(root: Path, index_directory: Path) -> FileListing:
    """List `root` recursively, without `index_directory` or symbolic links to directories."""
    listing = FileListing()

    def record_error(error: OSError) -> None:
        path, reason = Path(error.filename), (error.strerror or "unreadable").lower()
        if path == root:
            raise SourceError(f"{root}: {reason}")
        listing.errors[path.relative_to(root).as_posix()] = reason

    for parent, directories, names in os.walk(root, onerror=record_error):
        directories[:] = sorted(d for d in directories if Path(parent, d) != index_directory)
        for name in sorted(names):
            if not name.lower().endswith(_SUFFIXES) or name.startswith(_APPLE_DOUBLE_PREFIX):
                listing.other_file_count += 1
                continue
            path = Path(parent, name)
            try:
                listing.signatures[path.relative_to(root).as_posix()] = read_signature(path)
            except OSError as error:
                record_error(error)
    return listing


def read_signature(path: Path) -> str:
    """Return the size, mtime and ctime of a regular file. Raises OSError for any other path."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise OSError(0, "not a regular file", path)
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def parse_file_size(signature: str) -> int:
    return int(signature.split()[0])


def compute_file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
