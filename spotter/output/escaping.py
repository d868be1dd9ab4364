"""Escaping of recognized text and file names for terminals and JSON."""

import json
import os
import re
import sys
from pathlib import Path
from typing import TextIO

# Control codes, line separators, bidirectional overrides, and undecodable bytes of file names.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_encode_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def format_timestamp(seconds: float) -> str:
    """Format `seconds` as HH:MM:SS.mmm."""
    minutes, ms = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{ms // 1000:02}.{ms % 1000:03}"


def escape_controls(text: str) -> str:
    r"""Return `text` on one line, with control characters escaped, as in `\u001b`.

    Pass the result to rich as a `Text`, so that brackets are not parsed as markup.
    """
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def to_json(value: object) -> str:
    """Encode `value` as one line of JSON, with control characters as JSON escapes."""
    return escape_controls(_encode_json(value))


def format_error(error: BaseException) -> str:
    """Return the error's message followed by its notes."""
    return "; ".join([str(error), *getattr(error, "__notes__", ())])


def print_message(message: str) -> None:
    """Print `message` as one line on standard error."""
    try:
        print(f"spotter: {escape_controls(message)}", file=sys.stderr)
    except OSError:  # A closed standard error must not end the run.
        discard_stream(sys.stderr)


def discard_stream(stream: TextIO) -> None:
    """Redirect a broken stream to the null device, so that its flush at exit cannot fail."""
    with Path(os.devnull).open("wb") as null_device:
        os.dup2(null_device.fileno(), stream.fileno())
