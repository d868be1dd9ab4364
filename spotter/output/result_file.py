"""The `.json` result format: its writer, and its loader for conversion to other outputs."""

import json
import math
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from spotter.errors import DataError, UsageError
from spotter.output.destination import PathLike
from spotter.output.escaping import to_json
from spotter.output.line_store import FORMAT, Content, LineStore
from spotter.output.text_color import Color, format_color
from spotter.output.writer import LineWriter
from spotter.results import Keyframe, Polygon, TextStyle, TimedLine
from spotter.video import SourceInfo

TIME_DIGITS = 6  # Microseconds, so that frames keep distinct times at any rate.
_PIXEL_DIGITS = 1
_SCORE_DIGITS = 3
_MAX_MAGNITUDE = 1e9  # Of a loaded time or coordinate.
_COLOR = re.compile(r"#[0-9a-fA-F]{6}")


class JsonWriter(LineWriter):
    """`.json`: each line once. It is streamed, so memory does not depend on the line count."""

    content = Content.LINES | Content.COLORS

    def close(self) -> None:
        header = describe_source(self.store) | describe_interval(self.store)
        self.destination.write(to_json(header).removesuffix("}") + ',"lines":[')
        separator = "\n"
        for line, is_caption in self.store.iter_classified_lines():
            fields = describe_line(line, is_caption, self.store.get_color(line))
            self.destination.write(separator + to_json(fields))
            separator = ",\n"
        self.destination.write("\n]}\n")


def describe_source(store: LineStore) -> dict[str, object]:
    width, height = store.statistics.width, store.statistics.height
    return {"format": FORMAT, "source": store.info.name, "width": width, "height": height}


def describe_interval(store: LineStore) -> dict[str, object]:
    start, end = store.statistics.start, store.statistics.end
    return {"start": round(start, TIME_DIGITS), "duration": round(end, TIME_DIGITS)}


def describe_line(line: TimedLine, is_caption: bool | None, color: Color | None) -> dict[str, Any]:
    """Return the JSON object of `line`. With `is_caption` None, the loader classifies it."""
    style = line.style and {
        "fill_luma": round(line.style.fill_luma, _PIXEL_DIGITS),
        "contrast": round(line.style.contrast, _PIXEL_DIGITS),
        "stroke_width": round(line.style.stroke_width, 2),
    }
    keyframes = [
        {
            "time": round(keyframe.time, TIME_DIGITS),
            "polygon": _round_polygon(keyframe.polygon),
            "visible": keyframe.visible,
        }
        for keyframe in line.keyframes
    ]
    return {
        "text": line.text,
        "start": round(line.start, TIME_DIGITS),
        "end": round(line.end, TIME_DIGITS),
        "score": round(line.score, _SCORE_DIGITS),
        "tracks": line.tracks,
        "caption": is_caption,
        "polygon": _round_polygon(line.polygon),
        "time": round(line.time, TIME_DIGITS),
        "fixed": line.fixed,
        "track_id": line.track_id,
        "color": color and format_color(color),
        "style": style,
        "keyframes": keyframes,
    }


def _round_polygon(polygon: Polygon) -> list[tuple[float, float]]:
    return [(round(x, _PIXEL_DIGITS), round(y, _PIXEL_DIGITS)) for x, y in polygon]


def load_result(
    path: PathLike, every_line: bool = False, video: PathLike | None = None
) -> LineStore:
    """Load a `.json` result. `video` overrides its `source` as the file to take images from.

    Raises DataError if `path` is not a valid result, and UsageError if `video` is not a file.
    """
    if video is not None and not Path(video).is_file():
        raise UsageError(f"video={os.fspath(video)!r}: expected an existing file")
    store = LineStore(SourceInfo(os.fspath(path), "file"), every_line)
    try:
        document = _load_lines(Path(path), store)
        statistics = store.statistics
        statistics.width, statistics.height = (
            _parse_size(document, key) for key in ("width", "height")
        )
        statistics.start = _parse_number(document.get("start", 0), "start")
        statistics.end = _parse_number(document["duration"], "duration")
        name = str(document.get("source") or path)
        source_path = _find_source(name, Path(path)) if video is None else Path(video)
        store.info = replace(
            store.info,
            name=name,
            kind="file" if statistics.end else "image",
            path=source_path and source_path.absolute(),
            duration=statistics.end or None,
            width=statistics.width,
            height=statistics.height,
        )
    except BaseException as error:
        store.close()
        if isinstance(error, OSError):
            raise DataError(f"{os.fspath(path)}: {error.strerror}") from error
        if isinstance(error, KeyError | TypeError | ValueError | RecursionError):
            raise DataError(f"{os.fspath(path)}: invalid result: {_describe(error)}") from error
        raise
    return store


def _describe(error: Exception) -> str:
    return f"the field {error} is missing" if isinstance(error, KeyError) else str(error)


def _load_lines(path: Path, store: LineStore) -> dict[str, Any]:
    """Parse the file. Each line goes to `store` at once, and its row ID takes its position."""
    errors: list[str] = []

    def store_line(fields: dict[str, Any]) -> object:
        if "text" not in fields:
            return fields
        store.statistics.line_count += 1
        try:
            return store.add_line(*_parse_line(fields))
        except (KeyError, TypeError, ValueError) as error:  # Reported after the format is checked.
            errors.append(f"lines[{store.statistics.line_count - 1}]: {_describe(error)}")
            return None

    document = json.loads(path.read_bytes(), object_hook=store_line)
    if not (isinstance(document, dict) and isinstance(document.get("lines"), list)):
        raise ValueError("expected a JSON object with a list of lines, as -o NAME.json writes")
    if document["format"] != FORMAT:
        raise ValueError(f"format={document['format']!r}: this release reads format {FORMAT}")
    if errors:
        raise ValueError(errors[0])
    for index, row_id in enumerate(document["lines"]):
        if row_id != index + 1:
            raise ValueError(f"lines[{index}]: expected an object with the field 'text'")
    return document


def _parse_line(fields: dict[str, Any]) -> tuple[TimedLine, Color | None, bool | None]:
    text, is_caption, color, style = map(fields.get, ("text", "caption", "color", "style"))
    start, end = (_parse_number(fields[key], key) for key in ("start", "end"))
    if not 0 <= start <= end:
        raise ValueError(f"start={start:g}, end={end:g}: expected 0 <= start <= end")
    if not isinstance(text, str | None):
        raise ValueError(f"text={text!r}: expected a string or null")
    if not isinstance(is_caption, bool | None):
        raise ValueError(f"caption={is_caption!r}: expected true, false or null")
    if color is not None and not _COLOR.fullmatch(str(color)):
        raise ValueError(f"color={color!r}: expected #RRGGBB or null")
    keyframes = tuple(
        Keyframe(
            _parse_number(keyframe["time"], "time"),
            _parse_polygon(keyframe["polygon"]),
            bool(keyframe["visible"]),
        )
        for keyframe in fields.get("keyframes") or ()
    )
    line = TimedLine(
        text=text,
        start=start,
        end=end,
        score=_parse_number(fields.get("score", 1), "score"),
        tracks=tuple(map(int, fields.get("tracks") or ())),
        polygon=_parse_polygon(fields["polygon"]),
        time=_parse_number(fields.get("time", start), "time"),
        fixed=bool(fields.get("fixed", is_caption)),
        keyframes=keyframes,
        style=style and TextStyle(**{key: _parse_number(style[key], key) for key in style}),
        track_id=None if fields.get("track_id") is None else int(fields["track_id"]),
    )
    return line, color and tuple(bytes.fromhex(color[1:])), is_caption


def _parse_number(value: object, name: str) -> float:
    if not (
        isinstance(value, int | float) and abs(value) < _MAX_MAGNITUDE and math.isfinite(value)
    ):
        raise ValueError(f"{name}={value!r}: expected a number below {_MAX_MAGNITUDE:g}")
    return float(value)


def _parse_size(document: dict[str, Any], key: str) -> int:
    if (size := int(_parse_number(document[key], key))) < 1:
        raise ValueError(f"{key}={document[key]!r}: expected 1 pixel or more")
    return size


def _parse_polygon(points: Any) -> Polygon:
    if not (isinstance(points, list) and len(points) == 4):
        raise ValueError(f"polygon={points!r}: expected four [x, y] corners")
    return tuple((_parse_number(x, "polygon"), _parse_number(y, "polygon")) for x, y in points)


def _find_source(name: str, result_path: Path) -> Path | None:
    """Find the file `name` from the result's directory or the current one. URLs are not opened."""
    directory = result_path.parent
    candidates = directory / name, Path(name), directory / Path(name).name
    return next(filter(os.path.isfile, candidates), None)
