import codecs
import csv
import gc
import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

import spotter
from spotter.output.escaping import escape_controls, to_json
from spotter.output.statistics import RunStatistics
from spotter.output.structured import escape_cell
from spotter.results import FrameStats
from tests.output.fakes import (
    BOTTOM_POLYGON,
    TOP_POLYGON,
    FakeRun,
    create_frame,
    create_line,
    create_run,
    create_word,
)

SPECIAL_TEXTS = [
    "=1+1",
    "<b>",
    r"{\an8}",
    "-->",
    "[red]",
    "\x1b[2J\x9b",
    '"a", b',
    "- Sí, señor",
    "'s",
]


def test_jsonl_has_one_row_per_frame(tmp_path):
    words = create_word("Café"), create_word(None, TOP_POLYGON, 1)
    displayed = [(), words, words, (create_word("\x1b\u2028\n"),), ()]
    spotter.save(
        FakeRun(create_frame(n, words=w) for n, w in enumerate(displayed)), tmp_path / "a.jsonl"
    )
    rows = [json.loads(row) for row in (tmp_path / "a.jsonl").read_text().splitlines()]
    texts = [[actual["text"] for actual in row["words"]] for row in rows]
    assert texts == [[actual.text for actual in each] for each in displayed]
    first = {
        "polygon": list(map(list, BOTTOM_POLYGON)),
        "score": 0.9,
        "text": "Café",
        "track": 7,
        "line": 0,
    }
    assert rows[2].pop("words")[0] == first
    assert rows[2] == {"format": 1, "frame": 2, "time": 0.08, "width": 320, "height": 180}


def test_json_has_sorted_lines_with_caption_flags(tmp_path):
    lines = create_line("Hello there", 2, 4), create_line("EXIT", 1, 9, TOP_POLYGON, fixed=False)
    spotter.save(create_run(*lines), tmp_path / "a.json")
    document = json.loads((tmp_path / "a.json").read_text())
    sign, caption = document.pop("lines")
    size = {"width": 320, "height": 180}
    assert document == {"format": 1, "source": "fake.mp4", "start": 0, "duration": 10, **size}
    assert (sign["text"], sign["caption"]) == ("EXIT", False)
    assert caption == {
        **{"text": "Hello there", "start": 2, "end": 4, "time": 2, "score": 0.9},
        **{"tracks": [7], "caption": True, "polygon": list(map(list, BOTTOM_POLYGON))},
        **{"fixed": True, "track_id": None, "color": None, "style": None, "keyframes": []},
    }


def test_markup_and_controls_are_preserved_as_text(tmp_path):
    lines = [create_line(text, n, n + 1) for n, text in enumerate(SPECIAL_TEXTS)]
    spotter.save(create_run(*lines), *(tmp_path / f"a.{kind}" for kind in ("json", "CSV", "txt")))
    stored = json.loads((tmp_path / "a.json").read_text())["lines"]
    assert [actual["text"] for actual in stored] == SPECIAL_TEXTS
    displayed = list(map(escape_controls, SPECIAL_TEXTS))
    assert (tmp_path / "a.txt").read_text().splitlines() == displayed
    head, *rows = csv.reader((tmp_path / "a.CSV").read_text("utf-8-sig").splitlines())
    assert (tmp_path / "a.CSV").read_bytes().startswith(codecs.BOM_UTF8)
    assert head == ["start", "end", "text", "score", "x", "y", "width", "height"]
    assert rows[0] == ["0.000", "1.000", "'=1+1", "0.900", "100", "140", "120", "20"]
    assert [row[2].removeprefix("'") for row in rows] == displayed


@given(st.text("=+-@' \t\r1a"))
def test_escaped_cell_is_not_formula_and_is_reversible(text):
    assert not escape_cell(text).lstrip().startswith(tuple("=+-@"))
    assert escape_cell(text).removeprefix("'") == escape_controls(text)


@given(st.text(st.characters(max_codepoint=0x2100)))
def test_escaped_text_is_one_line_and_round_trips_through_json(text):
    assert json.loads(to_json(text)) == text
    for displayed in escape_controls(text), to_json(text):
        assert len(f"<{displayed}>".splitlines()) == 1
        assert not set(displayed) & set("\x1b\x9b\x07\x08\u202e")


def test_undecodable_file_name_round_trips_through_json():
    assert json.loads(to_json("caf\udce9.mp4").encode()) == "caf\udce9.mp4"


def test_statistics_are_totals_over_the_run(tmp_path):
    last = create_frame(2, stats=FrameStats(create_frame().stats.stages, 40.0, 5, 1, "heavy"))
    spotter.save(FakeRun([create_frame(0), create_frame(1), last]), stats=tmp_path / "stats")
    stats = json.loads((tmp_path / "stats").read_text())
    assert stats["stages"][0] == {"name": "cascade 1", "entered": 3000, "passed": 300, "ms": 1.5}
    assert stats["latency_ms"] == pytest.approx({"median": 2, "p95": 40}, rel=0.011)
    counts = [stats[key] for key in ("format", "frames", "dropped", "damaged", "decoder")]
    assert counts == [1, 3, 5, 1, "heavy"]


@given(st.lists(st.floats(0.01, 1e5), min_size=1, max_size=41))
def test_median_latency_is_accurate_to_one_percent(times):
    statistics = RunStatistics()
    for ms in times:
        statistics.add(create_frame(stats=FrameStats(ms=ms)))
    assert statistics.get_latency_ms(0.5) == pytest.approx(
        sorted(times)[(len(times) - 1) // 2], rel=0.011
    )


def test_memory_is_independent_of_line_count(tmp_path):
    allocated_bytes = []

    def iter_frames():
        for n in range(1001):
            if n in (200, 1000):
                gc.collect()
                allocated_bytes.append(tracemalloc.get_traced_memory()[0])
            if n == 1000:
                tracemalloc.stop()  # Tracing the writers' `close` would only slow the test.
            yield create_frame(
                n,
                words=(create_word(f"w{n}"),),
                finished=(create_line(f"w{n}", n, n + 1, fixed=False),),
            )

    outputs = [tmp_path / f"a.{kind}" for kind in ("jsonl", "json", "csv", "srt")]
    save = spotter.save
    tracemalloc.start()
    try:
        save(FakeRun(iter_frames()), *outputs)
    finally:
        tracemalloc.stop()
    assert allocated_bytes[1] - allocated_bytes[0] < 50_000  # The lines would take 250 kB.
    assert len(outputs[2].read_text().splitlines()) == 1002
