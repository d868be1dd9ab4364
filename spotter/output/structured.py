"""Writers for programs: JSON Lines of frames, a CSV table of lines, and statistics."""

import csv
from collections.abc import Iterable
from dataclasses import asdict

from spotter.output.destination import Destination
from spotter.output.escaping import escape_controls, to_json
from spotter.output.line_store import FORMAT, LineStore
from spotter.output.result_file import TIME_DIGITS
from spotter.output.writer import LineWriter, Writer
from spotter.results import FrameResult, Polygon, Word

_FORMULA_PREFIXES = "=+-@"  # A spreadsheet evaluates a cell that starts with one of these.
_BYTE_ORDER_MARK = "\ufeff"  # Without it, Excel decodes a CSV file in the system code page.


class JsonlWriter(Writer):
    """`.jsonl`: one row per frame."""

    def __init__(self, destination: Destination, store: LineStore) -> None:
        super().__init__(destination, store)
        self._words: tuple[Word, ...] = ()
        self._encoded_words = "[]"
        self._prefix = f'{{"format":{FORMAT},'
        if destination.is_shared:
            self._prefix += f'"source":{to_json(store.info.name)},'

    def write(self, frame: FrameResult) -> None:
        if frame.words is not self._words:  # An unchanged frame shares the previous tuple.
            self._words, self._encoded_words = frame.words, _encode_words(frame.words)
        self.destination.write(
            f'{self._prefix}"frame":{frame.index},"time":{round(frame.time, TIME_DIGITS)},'
            f'"width":{frame.width},"height":{frame.height},"words":{self._encoded_words}}}\n'
        )
        if self.store.info.path is None:  # The source cannot be read again after a kill.
            self.destination.flush()


def _encode_words(words: Iterable[Word]) -> str:
    # Formatting the numbers directly is three times as fast as rounding them for the encoder.
    return f"[{','.join(map(_encode_word, words))}]"


def _encode_word(word: Word) -> str:
    corners = ",".join([f"[{x:.1f},{y:.1f}]" for x, y in word.polygon])
    return (
        f'{{"polygon":[{corners}],"score":{word.score:.3f},"text":{to_json(word.text)},'
        f'"track":{"null" if word.track is None else word.track},"line":{word.line}}}'
    )


class CsvWriter(LineWriter):
    """`.csv`: one row per line."""

    def close(self) -> None:
        self.destination.write(_BYTE_ORDER_MARK)
        table = csv.writer(self.destination)
        table.writerow(["start", "end", "text", "score", "x", "y", "width", "height"])
        for line in self.store.iter_lines():
            times, text = (f"{line.start:.3f}", f"{line.end:.3f}"), escape_cell(line.text or "")
            table.writerow([*times, text, f"{line.score:.3f}", *_compute_box(line.polygon)])


def escape_cell(text: str) -> str:
    """Prevent a spreadsheet from evaluating `text`. Removing one leading apostrophe undoes it."""
    text = escape_controls(text)
    return "'" + text if text.lstrip().startswith((*_FORMULA_PREFIXES, "'")) else text


def _compute_box(polygon: Polygon) -> tuple[int, int, int, int]:
    """Return x, y, width and height of the bounding box, in whole pixels."""
    xs, ys = ([round(value) for value in values] for values in zip(*polygon, strict=True))
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


class StatisticsWriter(Writer):
    """`--stats`."""

    def close(self) -> None:
        statistics = self.store.statistics
        report = {
            "format": FORMAT,
            "source": self.store.info.name,
            "frames": statistics.frame_count,
            "lines": statistics.line_count,
            "seconds": round(statistics.elapsed_seconds, TIME_DIGITS),
            "fps": round(statistics.fps, 2),
            "engine_fps": round(statistics.engine_fps, 2),
            "latency_ms": {
                "median": round(statistics.get_latency_ms(0.5), 3),
                "p95": round(statistics.get_latency_ms(0.95), 3),
            },
            "dropped": statistics.frame_stats.dropped,
            "damaged": statistics.frame_stats.damaged,
            "decoder": statistics.frame_stats.decoder,
            "stages": [asdict(stage) | {"ms": round(stage.ms, 3)} for stage in statistics.stages],
        }
        self.destination.write(to_json(report) + "\n")
