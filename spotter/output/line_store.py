"""The timed lines of one run or saved result, and their images, shared by all writers."""

import enum
import pickle
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from spotter.errors import OutputError
from spotter.output.line_images import (
    Crop,
    FrameSeeker,
    LineSampler,
    crop_polygon,
    decode_jpeg,
    encode_jpeg,
)
from spotter.output.statistics import RunStatistics
from spotter.output.text_color import Color, estimate_fill_color
from spotter.results import FrameResult, Polygon, TimedLine
from spotter.video import SourceInfo

if TYPE_CHECKING:
    import sqlite3

    from spotter.captions.cues import Cue
    from spotter.core.geometry import Array

FORMAT = 1  # Incremented when a field of a stored format is removed or changes its meaning.
_MIN_FRAME_IMAGE_INTERVAL = 0.25  # Seconds between stored frames of a source that cannot seek.
_SCHEMA = """
CREATE TABLE lines (id INTEGER PRIMARY KEY, start, top, left, text, time, line, color);
CREATE INDEX line_order ON lines (start, top, left);
CREATE TABLE captions (id INTEGER PRIMARY KEY, is_caption);
CREATE TABLE crops (id INTEGER PRIMARY KEY, crop);
CREATE TABLE frames (time PRIMARY KEY, jpeg);
"""
_ORDER = "ORDER BY start, top, left, lines.id"
_MATCH_LINE = "WHERE start = ? AND top = ? AND left = ? AND text IS ?"


class Content(enum.Flag):
    """What a `LineStore` retains. It does no work for content that no writer requires."""

    LINES = enum.auto()  # For `iter_lines`, `iter_classified_lines` and `iter_cues`.
    COLORS = enum.auto()  # For `get_color`.
    CROPS = enum.auto()  # For `get_crop`.
    FRAME_IMAGES = enum.auto()  # For `get_frame_image`.


class LineStore:
    """Statistics, lines and images. They are kept on disk, because a stream may last for weeks.

    With `every_line`, each line that has text is a caption. Methods raise OutputError if the
    temporary directory is full.
    """

    def __init__(self, info: SourceInfo, every_line: bool = False) -> None:
        self.info, self.every_line = info, every_line
        self.statistics = RunStatistics()
        self.content = Content(0)
        self._sampler = LineSampler()
        self._seeker: FrameSeeker | None = None
        self._last_frame_image_time = -float("inf")
        self._has_all_crops = False

    def add_frame(self, frame: FrameResult) -> None:
        self.statistics.add(frame)
        if self.content & ~Content.LINES:
            self._sample_frame(frame)
        if self.content:
            for line in frame.finished:
                self._add_sampled_line(line, frame)

    def add_line(
        self, line: TimedLine, color: Color | None = None, is_caption: bool | None = None
    ) -> int:
        """Store `line` and return its row ID. With `is_caption` None, it is classified later."""
        values = *_get_key(line), float(line.time), pickle.dumps(line), color and bytes(color)
        row_id = self._execute("INSERT INTO lines VALUES (NULL,?,?,?,?,?,?,?)", *values).lastrowid
        assert row_id is not None
        if is_caption is not None:
            self._execute("INSERT INTO captions VALUES (?,?)", row_id, is_caption)
        return row_id

    def add_unfinished_lines(self, last_frame: FrameResult) -> None:
        """Store the lines that were still on screen when the frames ended."""
        for line in get_unfinished_lines(last_frame):
            self.statistics.line_count += 1
            if self.content:
                self._add_sampled_line(line, last_frame)

    def scale_line(self, line: TimedLine, frame: FrameResult) -> TimedLine:
        """Convert `line` from the pixels of `frame` to those of the first frame."""
        scale_x, scale_y = (
            self.statistics.width / frame.width,
            self.statistics.height / frame.height,
        )
        if scale_x == scale_y == 1:
            return line

        def scale_polygon(polygon: Polygon) -> Polygon:
            return tuple((x * scale_x, y * scale_y) for x, y in polygon)

        keyframes = (replace(each, polygon=scale_polygon(each.polygon)) for each in line.keyframes)
        style = line.style and replace(line.style, stroke_width=line.style.stroke_width * scale_y)
        polygon = scale_polygon(line.polygon)
        return replace(line, polygon=polygon, keyframes=tuple(keyframes), style=style)

    def iter_lines(self) -> Iterator[TimedLine]:
        """Yield the lines by start time, then from top to bottom and left to right."""
        return (pickle.loads(line) for (line,) in self._execute(f"SELECT line FROM lines {_ORDER}"))

    def iter_classified_lines(self) -> Iterator[tuple[TimedLine, bool]]:
        """Yield each line of `iter_lines`, and whether it is a caption."""
        if self.every_line:
            return ((line, bool(line.text)) for line in self.iter_lines())
        if self._execute(
            "SELECT 1 FROM lines WHERE id NOT IN (SELECT id FROM captions)"
        ).fetchone():
            self._classify_lines()
        rows = self._execute(
            f"SELECT line, is_caption FROM lines JOIN captions USING (id) {_ORDER}"
        )
        return ((pickle.loads(line), bool(is_caption)) for line, is_caption in rows)

    def iter_captions(self) -> Iterator[TimedLine]:
        return (line for line, is_caption in self.iter_classified_lines() if is_caption)

    def iter_cues(self) -> Iterator[Cue]:
        from spotter.captions.cues import iter_cues

        return iter_cues(self.iter_captions(), self.statistics.width, self.statistics.height)

    def get_color(self, line: TimedLine) -> Color | None:
        """Return the RGB fill color of a stored line, or None if it was not sampled."""
        (color,) = self._execute(
            f"SELECT color FROM lines {_MATCH_LINE}", *_get_key(line)
        ).fetchone()
        return color and tuple(color)

    def get_crop(self, line: TimedLine) -> Crop | None:
        """Return the image of a stored line, or None if its frames are not available."""
        if not self._has_all_crops:
            self._read_missing_crops()
        query = f"SELECT crop FROM lines JOIN crops USING (id) {_MATCH_LINE}"
        row = self._execute(query, *_get_key(line)).fetchone()
        return pickle.loads(row[0]) if row else None

    def get_frame_image(self, time: float) -> Array | None:
        """Return the BGR frame at `time` seconds, or None if it is not available.

        A file is read again, fastest in order of `time`. Of any other source, only frames from the
        first second of each line are retained, and the latest one up to `time` is returned.
        """
        if self.info.path:
            self._seeker = self._seeker or FrameSeeker(self.info.path)
            return self._seeker.read_image(time)
        row = (
            self._execute("SELECT jpeg FROM frames WHERE time <= ? ORDER BY time DESC", time)
        ).fetchone() or self._execute("SELECT jpeg FROM frames ORDER BY time").fetchone()
        return row and decode_jpeg(row[0])

    def close(self) -> None:
        if self._seeker:
            self._seeker.close()
        if "_database" in vars(self):
            self._database.close()

    def _sample_frame(self, frame: FrameResult) -> None:
        if (
            (self._sampler.sample_active_lines(frame) or self.statistics.frame_count == 1)
            and Content.FRAME_IMAGES in self.content
            and not self.info.path
            and frame.time >= self._last_frame_image_time + _MIN_FRAME_IMAGE_INTERVAL
            and (image := self._sampler.get_image(frame)) is not None
        ):
            self._last_frame_image_time = frame.time
            self._execute("INSERT INTO frames VALUES (?,?)", frame.time, encode_jpeg(image))

    def _add_sampled_line(self, line: TimedLine, frame: FrameResult) -> None:
        is_sampled = self.content & (Content.COLORS | Content.CROPS)
        sample = self._sampler.pop_sample(line, frame) if is_sampled else None
        has_color = Content.COLORS in self.content
        color = estimate_fill_color(sample, line.style) if sample and has_color else None
        row_id = self.add_line(self.scale_line(line, frame), color)
        if sample and Content.CROPS in self.content:
            self._execute("INSERT INTO crops VALUES (?,?)", row_id, pickle.dumps(sample.to_crop()))

    def _read_missing_crops(self) -> None:
        """Crop the lines that were not sampled from the source file, in one pass over it."""
        self._has_all_crops = True
        query = "SELECT id, line FROM lines WHERE id NOT IN (SELECT id FROM crops) ORDER BY time"
        for row_id, data in self._execute(query) if self.info.path else ():
            line = pickle.loads(data)
            image = self.get_frame_image(line.time)
            if image is not None and (sample := crop_polygon(image, line.polygon, line.time)):
                crop = pickle.dumps(sample.to_crop())
                self._execute("INSERT INTO crops VALUES (?,?)", row_id, crop)

    def _classify_lines(self) -> None:
        from spotter.captions.selection import iter_classified_lines

        statistics = self.statistics
        size, interval = (statistics.width, statistics.height), (statistics.start, statistics.end)
        classified_lines = iter_classified_lines(self.iter_lines, *size, interval)
        row_ids = self._execute(f"SELECT id FROM lines {_ORDER}")
        for (row_id,), (_, is_caption) in zip(row_ids, classified_lines, strict=True):
            self._execute("INSERT OR IGNORE INTO captions VALUES (?,?)", row_id, is_caption)

    @cached_property
    def _database(self) -> sqlite3.Connection:
        import sqlite3

        database = sqlite3.connect("")  # A private temporary file.
        database.executescript(_SCHEMA)
        return database

    def _execute(self, statement: str, *parameters: Any) -> sqlite3.Cursor:
        try:
            return self._database.execute(statement, parameters)
        except self._database.OperationalError as error:
            raise OutputError(f"cannot write to the temporary directory: {error}") from error


def get_unfinished_lines(frame: FrameResult) -> Iterable[TimedLine]:
    """Return the active lines of `frame`, extended to its end."""
    finished = {(line.track_id, line.start) for line in frame.finished}
    return [
        replace(line, end=frame.time + frame.duration)
        for line in frame.active
        if (line.track_id, line.start) not in finished
    ]


def _get_key(line: TimedLine) -> tuple[float, float, float, bytes | None]:
    left, top = line.polygon[0]
    text = None if line.text is None else line.text.encode(errors="surrogatepass")
    return float(line.start), float(top), float(left), text
