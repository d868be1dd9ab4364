import json
import os

import cv2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

import spotter
from spotter.archive import query as query_module
from spotter.archive.index import IndexedLine
from spotter.archive.search import iter_hits
from spotter.cli.main import main
from spotter.errors import UsageError
from tests.archive.support import write_index
from tests.clips import write_clip
from tests.video.support import create_numbered_frames

TEXTS = [
    "Gate 12 is open",
    "Gate 13 is OPEN",
    "Tren a MÁLAGA, señor",
    "Straße nach Łódź",
    'say "this" OR that*',
    "NEAR(a b) AND c:d",
    "100% --> [red]\x1b[2J",
    "東京駅の出口",
    "Dcpartures and arrivais",
    "Plat form 9",
]


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    archive = tmp_path_factory.mktemp("archive")
    write_clip(archive / "a.mp4", create_numbered_frames(50))
    lines_by_path = {"a.mp4": TEXTS, os.fsdecode(b"old\xff.mp4"): ["Gate 7"]}
    return write_index(archive / "index #1?", archive, lines_by_path)


@pytest.fixture(scope="module")
def index_lines(tmp_path_factory):
    """A function that replaces the lines of one reused index."""
    directory = tmp_path_factory.mktemp("reused")
    return lambda *lines: write_index(directory, directory, {"a.mp4": lines})


def search_texts(text, index, **options):
    return [hit.text for hit in spotter.search(text, index, **options)]


def create_row(text, y, x=0, start=0, end=2, height=20):
    return IndexedLine(text, start, end, 0.9, start + 0.5, x, y, 100, height)


@pytest.mark.parametrize(
    ("text", "expected_indices"),
    [
        ("is open", [0, 1]),
        ("gate 12", [0]),
        ("gate 1", []),
        ("open is", []),
        ("is op", [0, 1]),
        ("gat 12", []),
        ("ate", []),
        ("malaga senor", [2]),
        ("MA\u0301LAGA", [2]),
        ("strasse nach lodz", [3]),
        ('"this" OR that*', [4]),
        ("gate OR tren", []),
        ("NEAR(a b", [5]),
        ("c:d", [5]),
        ('"', [4]),
        ("-->", [6]),
        ("--->", []),
        ("% -", [6]),
        ("'; DROP TABLE lines; --", []),
        ("gate l2", [0]),
        ("1OO", [6]),
        ("15", []),
    ],
)
def test_query_matches_expected_lines(index, text, expected_indices):
    assert search_texts(text, index) == [TEXTS[each] for each in expected_indices]


@pytest.mark.parametrize(
    ("line", "matching_text", "other_text"),
    [
        ("欢迎来到北京站", "北京", "南京"),
        ("𠮷野家", "野家", "吉野"),
        ("ビール3本とスープ", "スープ", "ヒール"),
        ("ｽｰﾌﾟ", "スープ", "スーフ"),
        ("ผมอยากไปกรุงเทพพรุ่งนี้", "กรุงเทพ", "กรงเทพ"),
        ("학교에서 만나요", "학교", "학생"),
        ("दिल से", "दिल", "दाल"),
        ("தமிழ் மொழி", "மொழி", "மழி"),
        ("كِتَابٌ أَحْمَر", "كتاب احمر", "كاتب"),
        ("بوابة ١٢", "12", "21"),
        ("می\u200cروم", "میروم", "روم"),
        ("שָׁלוֹם", "שלום", "חלום"),
        ("Ёлка в Москве", "елка", "белка"),
        ("ΟΔΟΣ", "οδός", "όρος"),
        ("Đường Việt", "duong viet", "huong"),
    ],
)
def test_terms_in_each_script(index_lines, line, matching_text, other_text):
    index = index_lines(line)
    assert search_texts(matching_text, index, exact=True) == [line]
    assert search_texts(other_text, index) == []


@pytest.mark.parametrize("max_phrase_count", [1, 16])
def test_hits_are_ranked_by_match_kind(index_lines, monkeypatch, max_phrase_count):
    monkeypatch.setattr(query_module, "_MAX_PHRASE_COUNT", max_phrase_count)
    index = index_lines("Room 1015", "R0om 1OO5", "Room 10052", "Room 1005", "1005 room", "10053")
    hits = spotter.search("room 1005", index, fuzzy=True)
    assert [(hit.start, hit.match) for hit in hits] == [
        (3, "exact"),
        (2, "prefix"),
        (1, "look-alike"),
        (0, "fuzzy"),
    ]
    assert spotter.search("room 1005", index) == hits[:3]
    assert spotter.search("room 1005", index, limit=2) == hits[:2]
    assert spotter.search("room 1005", index, exact=True) == hits[:1]


def test_wrapped_phrase_gives_one_hit_for_both_rows(index_lines):
    index = index_lines(
        create_row("Gate 12 closes", 0), create_row("in ten minutes", 25, x=10, start=1, end=3)
    )
    [hit] = spotter.search("12 closes in ten", index)
    assert (hit.text, hit.start, hit.end, hit.time) == ("Gate 12 closes in ten minutes", 1, 2, 1.5)
    assert (hit.box, hit.match) == ((0, 0, 110, 45), "exact")
    for text, kind in ("closes in te", "prefix"), ("cl0ses in", "look-alike"):
        assert [hit.match for hit in spotter.search(text, index)] == [kind]
    assert search_texts("in ten", index) == ["in ten minutes"]
    assert search_texts("13 closes in", index) == search_texts("minutes gate", index) == []


def test_phrase_wraps_in_still_image(index_lines):
    index = index_lines(create_row("Mind", 0, end=0), create_row("the gap", 25, end=0))
    assert search_texts("mind the", index) == ["Mind the gap"]


def test_wrapped_chinese_rows_are_joined_without_space(index_lines):
    index = index_lines(create_row("欢迎来到北", 0), create_row("京站", 25))
    assert search_texts("北京", index) == ["欢迎来到北京站"]


@pytest.mark.parametrize(
    "other_rows",
    [
        [create_row("two", 80)],
        [create_row("two", 25, x=150)],
        [create_row("two", 25, start=2, end=4)],
        [create_row("two", 25, height=60)],
        [create_row("between", 22), create_row("two", 44)],
    ],
    ids=["distant", "other column", "later", "other size", "row between"],
)
def test_phrase_does_not_wrap_to_unrelated_line(index_lines, other_rows):
    assert search_texts("one two", index_lines(create_row("one", 0), *other_rows)) == []


@settings(max_examples=40)
@given(st.text(min_size=1).filter(str.strip), st.booleans())
def test_any_text_matches_itself(index_lines, text, fuzzy):
    assert search_texts(text, index_lines(text), fuzzy=fuzzy) == [text]


@pytest.mark.parametrize("max_neighbor_count", [5, 500])
@pytest.mark.parametrize(
    ("text", "expected_indices"),
    [
        ("departures and arrivals", [8]),
        ("platform", [9]),
        ("mal aga", [2]),
        ("gate 42", [0]),
        ("東京馬の出口", [7]),
        ("dxpaxtures", []),
        ("it", []),
    ],
)
def test_fuzzy_allows_one_edit(index, monkeypatch, text, expected_indices, max_neighbor_count):
    monkeypatch.setattr(query_module, "_MAX_NEIGHBOR_COUNT", max_neighbor_count)
    assert search_texts(text, index) == []
    assert search_texts(text, index, fuzzy=True) == [TEXTS[each] for each in expected_indices]


WORDS = st.text("dfg", min_size=3, max_size=5)


@settings(max_examples=40)
@given(st.lists(WORDS, unique=True), WORDS)
def test_fuzzy_hits_equal_naive_reference(index_lines, lines, word):
    expected = [
        line for line in lines if line.startswith(word) or Levenshtein.distance(line, word) <= 1
    ]
    assert sorted(search_texts(word, index_lines(*lines), fuzzy=True)) == sorted(expected)


def test_paused_search_does_not_lock_index_and_pages_are_complete(tmp_path):
    texts = [f"gate {number}" for number in range(1000)]
    hits = iter_hits("gate", write_index(tmp_path, tmp_path, {"a.mp4": texts}))
    first_hit = next(hits)
    write_index(tmp_path, tmp_path, {"b.mp4": ["exit"]})
    assert [hit.text for hit in [first_hit, *hits]] == texts


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (" ", {}, "0 characters"),
        ("a" * 501, {}, "501 characters"),
        ("a", {"limit": 0}, "limit=0"),
        ("a", {"exact": True, "fuzzy": True}, "cannot be combined"),
    ],
    ids=["empty", "long", "limit", "conflict"],
)
def test_invalid_argument_raises(index, text, options, cause):
    with pytest.raises(UsageError, match=cause):
        spotter.search(text, index, **options)


def test_command_escapes_control_characters(index, capsys):
    assert main(["search", "-->", str(index)]) == 0
    expected = "a.mp4  00:00:06.000  00:00:07.000  100% --> [red]\\u001b[2J\n"
    assert capsys.readouterr().out == expected


def test_command_prints_json(index, capsys):
    assert main(["search", "--json", "gate", str(index)]) == 0
    rows = [json.loads(row) for row in capsys.readouterr().out.splitlines()]
    assert [[row[key] for key in ("source", "start", "end", "text", "gone")] for row in rows] == [
        ["a.mp4", 0, 1, TEXTS[0], False],
        ["a.mp4", 1, 2, TEXTS[1], False],
        [os.fsdecode(b"old\xff.mp4"), 0, 1, "Gate 7", True],
    ]
    assert {(row["format"], row["match"]) for row in rows} == {(1, "exact")}


def test_contact_sheet_shows_frames_and_requires_overwrite(index, tmp_path, capsys):
    command = ["search", "gate", str(index), "-o", str(tmp_path / "hits.png")]
    assert main(command) == 0
    sheet = cv2.imread(command[-1], cv2.IMREAD_GRAYSCALE)
    for column, frame_index in enumerate([5, 30]):  # The frames at 0.2 s and 1.2 s.
        bits = sheet[160, column * sheet.shape[1] // 2 + 34 :: 60][:8] > 128
        assert sum(int(is_set) << bit for bit, is_set in enumerate(bits)) == frame_index
    assert main(command) == 1
    assert "already exists" in capsys.readouterr().err
    assert main([*command, "--overwrite"]) == 0
    assert [path.name for path in tmp_path.iterdir()] == ["hits.png"]
