import json
from contextlib import closing
from pathlib import Path

import pytest

import spotter
from spotter.errors import DataError, UsageError
from spotter.output.result_file import load_result
from spotter.results import Keyframe, TextStyle
from tests.output.fakes import (
    BOTTOM_POLYGON,
    TOP_POLYGON,
    FakeRun,
    create_frame,
    create_line,
    create_run,
)

RESULT = Path(__file__).with_name("result_format_1.json")  # Has none of the optional fields.
LINES = (
    create_line(
        *("EXIT", 0.2, 9, TOP_POLYGON),
        fixed=False,
        keyframes=(Keyframe(0.2, TOP_POLYGON), Keyframe(5, BOTTOM_POLYGON, visible=False)),
        style=TextStyle(240.5, -80, 2.25),
        track_id=3,
    ),
    create_line("مرحبا بالعالم!"),
    create_line("你好，世界", 3, 4.5),
    create_line(None, 6, 7),
)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_lines_round_trip_through_json():
    spotter.save(create_run(*LINES), "a.json")
    with closing(load_result("a.json")) as store:
        assert tuple(store.iter_lines()) == LINES


@pytest.mark.parametrize("every_line", [False, True])
@pytest.mark.parametrize("suffix", ["srt", "vtt", "ass", "csv", "txt"])
def test_conversion_equals_direct_output(suffix, every_line):
    spotter.save(create_run(*LINES), "a.json")
    spotter.save(create_run(*LINES), f"direct.{suffix}", every_line=every_line)
    spotter.save("a.json", f"converted.{suffix}", every_line=every_line)
    content = Path(f"converted.{suffix}").read_text()
    assert content == Path(f"direct.{suffix}").read_text()
    assert "مرحبا بالعالم!" in content and "你好，世界" in content


def test_result_without_optional_fields_converts():
    expected = [
        line["text"] for line in json.loads(RESULT.read_bytes())["lines"] if line["caption"]
    ]
    assert "\n".join(cue.text for cue in spotter.cues(RESULT)).split("\n") == expected != []


def test_edited_caption_flags_and_colors_are_preserved():
    document = json.loads(RESULT.read_bytes())
    for index, line in enumerate(document["lines"]):
        line.update(caption=index == 1, color="#0080ff")
    Path("a.json").write_text(json.dumps(document, indent=2), "utf-8-sig")
    assert [cue.text for cue in spotter.cues("a.json")] == [document["lines"][1]["text"]]
    spotter.save("a.json", "b.json")
    assert {line["color"] for line in json.loads(Path("b.json").read_bytes())["lines"]} == {
        "#0080ff"
    }


def test_saved_image_converts_in_reading_order():
    right = tuple((x + 130, y - 2) for x, y in TOP_POLYGON)  # Sorts first by its top.
    lines = create_line("left", 0, 0, TOP_POLYGON), create_line("right", 0, 0, right)
    spotter.save(FakeRun([create_frame(duration=0, finished=lines)], "image"), "a.json")
    spotter.save("a.json", "a.txt")
    assert Path("a.txt").read_text().split() == ["left", "right"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format":1', '"format":2', "format=2"),
        ('"lines"', '"frames"', "list of lines"),
        ('"width"', '"columns"', "'width' is missing"),
        ('"end":', '"end":NaN,"x":', r"lines\[0\]: end=nan"),
        ('"end":', '"end":-1,"x":', "end=-1"),
        ('"polygon":', '"polygon":[[1,2]],"x":', "four"),
        ('"text":', '"text":5,"x":', "text=5"),
        ('"text":', '"label":', r"lines\[0\].*'text'"),
        ('"caption":', '"caption":"no","x":', "caption='no'"),
        ('"caption":', '"color":"red","caption":', "color='red'"),
        ("\n]}", "", "line"),
    ],
)
def test_invalid_result_names_cause(old, new, cause):
    Path("a.json").write_text(RESULT.read_text().replace(old, new, 1))
    with pytest.raises(DataError, match=f"a.json: .*{cause}"):
        spotter.save("a.json", "a.srt")
    assert [path.name for path in Path().iterdir()] == ["a.json"]


def test_video_path_is_rejected_as_result():
    with pytest.raises(UsageError, match=r"spot\(path\)"):
        spotter.cues("film.mp4")


def test_lines_are_scaled_to_first_frame_after_resolution_change():
    doubled = tuple((2 * x, 2 * y) for x, y in BOTTOM_POLYGON)
    line = create_line("Hello", polygon=doubled, keyframes=(Keyframe(0.4, doubled),))
    spotter.save([create_frame(0), create_frame(50, (640, 360), finished=(line,))], "a.json")
    with closing(load_result("a.json")) as store:
        (stored,) = store.iter_lines()
    assert stored.polygon == stored.keyframes[0].polygon == BOTTOM_POLYGON
