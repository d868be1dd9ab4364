"""Classification of a source argument, and removal of credentials from URLs."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from spotter.errors import SourceError, UsageError
from spotter.video.info import SourceKind

SourceLike = str | int | os.PathLike[str]
SCHEMES = ("http", "https", "rtmp", "rtmps", "rtp", "rtsp", "rtsps", "tcp", "udp")
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)(://.*)", re.DOTALL)
_CAMERA = re.compile(r"(?:/dev/video)?([0-9]{1,4})")
# Includes mistyped separators, such as "rtsp:/host" and "https//host".
_URL_PREFIX = re.compile(rf".*?://|(?:{'|'.join(SCHEMES)})(?::/?|//)", re.IGNORECASE)
_URL_WITHOUT_SCHEME = re.compile(r"[^:/\\]*:(?![/\\]).*@|.*\?.*=", re.DOTALL)
_URL_PARTS = re.compile(r"(?:[^/?#]*@)?([^/?#;]*)([^?#]*)(.*)", re.DOTALL)
_HOST = re.compile(r"(?:[\w.-]*|\[[\w:.%]+\])(?::\d{1,5})?")
# A word, a short number or both, such as "clip.ts", "stream2" or "101". Tokens do not match.
_PLAIN_NAME = re.compile(r"(?:[A-Z]?[a-z]{1,12}(?:[_-]?\d{1,3})?|\d{1,4})(?:\.[A-Za-z0-9]{2,5})?")


@dataclass(frozen=True, repr=False)  # A repr would include the credentials in `target`.
class Address:
    kind: SourceKind
    name: str  # For display; contains no credentials.
    target: str


def redact_url(url: str) -> str:
    """Reduce `url` to its scheme, host, port and, if it is a plain word, last path segment.

    Any other part can contain a token. Text that is not a URL is returned unchanged.
    """
    match = _URL_PREFIX.match(url)
    if not match and not _URL_WITHOUT_SCHEME.match(url):
        return url
    prefix = match[0] if match else ""
    parts = _URL_PARTS.fullmatch(url.removeprefix(prefix))
    assert parts
    host, path, query = parts.groups()
    # With an unescaped delimiter in a password, the host cannot be separated from the password.
    if "@" in path + query or not _HOST.fullmatch(host):
        return prefix + "..."
    directory, _, name = path.rpartition("/")
    if not path.strip("/"):
        return prefix + host
    if "rtmp" in prefix.lower() or not _PLAIN_NAME.fullmatch(name):  # RTMP names are stream keys.
        return f"{prefix}{host}/..."
    return f"{prefix}{host}/{'.../' if directory else ''}{name}"


def may_be_live(source: object) -> bool:
    """Return whether `source` is a camera number, a URL or "-", without opening it."""
    if not isinstance(source, str | int):
        return False
    text = str(source)
    return text == "-" or bool(_CAMERA.fullmatch(text) or _URL.fullmatch(text))


def parse_address(source: SourceLike) -> Address:
    """Classify `source`. A path object is always a file; a string can be any kind of source."""
    if isinstance(source, bool) or not isinstance(source, str | int | os.PathLike):
        raise UsageError(
            f"source: expected a path, a URL, a camera number or '-', not {type(source).__name__}"
        )
    text = os.fsdecode(source) if isinstance(source, os.PathLike) else str(source)
    if not text or "\0" in text:
        raise UsageError("source: expected a non-empty name without null characters")
    if not isinstance(source, os.PathLike):
        if text == "-":
            return Address("stdin", "standard input", text)
        if camera := _CAMERA.fullmatch(text):
            return Address("camera", f"camera {int(camera[1])}", camera[1])
        if url := _URL.fullmatch(text):
            name, scheme = redact_url(text), url[1].lower()
            if scheme not in SCHEMES:
                raise SourceError(
                    f"{name}: unsupported URL scheme {scheme!r}: expected one of "
                    f"{', '.join(SCHEMES)}; for other protocols, pipe the stream from ffmpeg"
                )
            return Address("stream", name, scheme + url[2])
    # A nonexistent path can be a mistyped URL, and the error message will quote it.
    name = text if os.path.lexists(text) else redact_url(text)
    return Address("file", name, str(Path(text).absolute()))
