import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spotter.errors import UsageError
from spotter.monitoring.engines import group_regions
from spotter.monitoring.rules import Rule, create_rules, parse_number

TABLE = '[regions.speed]\nbox = "0,0,50,20"\n'


@pytest.mark.parametrize(
    ("text", "decimal", "expected"),
    [
        ("87 km/h", ".", 87),
        ("Temp -3.5 C", ".", -3.5),
        ("\u221212", ".", -12),
        ("E-41", ".", 41),
        ("No.5", ".", 5),
        (".5", ".", 0.5),
        ("12,5", ".", 12.5),
        ("0,125", ".", 0.125),
        ("1,234", ".", 1234),
        ("1,234", ",", 1.234),
        ("1.234", ".", 1.234),
        ("1.234,5", ",", 1234.5),
        ("1 234 567", ".", 1234567),
        ("007", ".", 7),
        ("normal", ".", None),
    ],
)
def test_number_is_parsed(text, decimal, expected):
    assert parse_number(text, decimal) == expected


@given(st.integers(-(10**10), 10**10))
def test_formatted_number_is_parsed_in_both_conventions(cents):
    text = f"{cents / 100:,.2f}"
    assert parse_number(f"{text} kWh") == cents / 100
    assert parse_number(text.translate(str.maketrans(".,", ",.")), ",") == cents / 100


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"min": 10, "max": 20}, ["T1 10", "T1 20"]),
        ({"min": 10, "max": 20, "outside": True}, ["T1 9.9", "T1 21"]),
        ({"max": 10}, ["T1 9.9", "T1 10"]),
    ],
)
def test_limits_apply_to_the_first_group_of_the_pattern(settings, expected):
    region = {"t": {"box": "0,0,9,9", "pattern": r"T1 (\S+)", **settings}}
    (rule,) = create_rules((), region, None)
    texts = "T1 9.9", "T1 10", "T1 20", "T1 21", "T1 off", "T2 15"
    assert list(filter(rule.accepts_text, texts)) == expected


def test_line_must_contain_one_match_and_the_pattern():
    (rule,) = create_rules(["a", re.compile("b")], {"r": {"box": "0,0,9,9", "pattern": "x"}}, None)
    assert list(filter(rule.accepts_text, ["ax", "bx", "a", "x"])) == ["ax", "bx"]


@pytest.mark.parametrize(
    ("region", "expected"),
    [
        ("speed=1,2,3,4", [("speed", "1,2,3,4")]),
        (["a=1,2,3,4", "0,80%,100%,20%"], [("a", "1,2,3,4"), ("0,80%,100%,20%",) * 2]),
        ((1, 2, 3, 4), [("1,2,3,4", "1,2,3,4")]),
        ({"a": (1, 2, 3, 4)}, [("a", (1, 2, 3, 4))]),
        ((), [(None, None)]),
    ],
)
def test_regions_are_named(region, expected):
    assert [(rule.name, rule.box) for rule in create_rules((), region, None)] == expected


def test_config_saved_by_notepad_is_read(tmp_path):
    path = tmp_path / "a.toml"
    path.write_text(TABLE + 'characters = "0123"\nmax = 5\n', "utf-8-sig", newline="\r\n")
    assert create_rules((), None, path) == [Rule("speed", "0,0,50,20", characters="0123", max=5)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "at least one"),
        ("[region.speed]", "unknown key 'region'"),
        ("[regions.speed]", "region 'speed': expected box"),
        ("[regions.speed]\nbox = [1, 2, 3]", "expected X,Y,WIDTH,HEIGHT"),
        (TABLE + "minimum = 3", "unknown key 'minimum'"),
        (TABLE + 'min = "3"', "min='3': expected a number"),
        (TABLE + "min = nan", "min=nan: expected a number"),
        (TABLE + "min = 3\nmax = 2", "expected at most max=2"),
        (TABLE + "outside = true", "requires min or max"),
        (TABLE + "characters = 123", "expected a string"),
        (TABLE + "pattern = '('", "expected a regular expression"),
        (TABLE + r'pattern = "\d+"', "single quotes"),
    ],
)
def test_invalid_config_names_the_file_and_the_cause(tmp_path, content, message):
    (path := tmp_path / "a.toml").write_text(content)
    with pytest.raises(UsageError, match=f"a.toml: .*{message}"):
        create_rules((), None, path)


def test_regions_share_an_engine_unless_adjacent_or_with_other_characters():
    rectangles = [(0, 0, 100, 30), (110, 0, 200, 30), (0, 30, 100, 60), (0, 90, 100, 120)]
    rules = [Rule(), Rule(), Rule(), Rule(characters="01")]
    assert group_regions(rules, rectangles) == [[0, 2], [1], [3]]
