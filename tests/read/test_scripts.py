"""The default reader on rendered text in each script, and the script and character options."""

import pytest
from PIL import features

import spotter
from spotter.errors import UsageError
from spotter.read.scripts import detect_script
from tests.read.rendering import (
    EAST_ASIAN_FONT,
    create_engine,
    read_text,
    render_caption,
    render_texts,
)
from tests.scenes import EngineRun


@pytest.mark.parametrize(
    "text",
    [
        "- Where did you park?",
        "♪ Under the summer moon ♪",
        "¿Dónde está el tren?",
        "Well.. maybe not...",
        "Chúng tôi đã đến muộn.",
        "Он не хочет кофе.",
        "Я купил новый iPhone",
        "Καλημέρα σας, φίλοι μου.",
    ],
)
def test_alphabetic_caption_is_read_exactly(text):
    assert read_text(render_caption(text)) == text


@pytest.mark.skipif(not features.check("raqm"), reason="needs Pillow with Raqm")
@pytest.mark.parametrize("text", ["הרכבת יוצאת בשעה 18:30 היום", "أين محطة القطار؟"])
def test_right_to_left_caption_is_in_logical_order(text):
    words = create_engine().read(render_caption(text))
    assert spotter.text_of(words) == text
    lefts = [word.polygon[0][0] for word in words]
    assert lefts == sorted(lefts, reverse=True)


@pytest.mark.parametrize(
    "text",
    [
        "今天天气很好，我们去公园吧！",
        "谢谢",
        "我不知道 你问他吧",
        "電車が来ました",
        "내일 다시 만나요",
    ],
)
def test_east_asian_caption_is_read_exactly(text):
    assert read_text(render_caption(text, family=EAST_ASIAN_FONT)) == text


def render_columns(*columns):
    items = (
        (character, 420 - 52 * column_index, 50 + 33 * index)
        for column_index, column in enumerate(columns)
        for index, character in enumerate(column)
    )
    return render_texts(*items, family=EAST_ASIAN_FONT)


def test_vertical_columns_are_read_from_right_to_left():
    assert read_text(render_columns("春眠不觉晓", "处处闻啼鸟")) == "春眠不觉晓\n处处闻啼鸟"


def test_vertical_column_is_one_timed_line():
    run = EngineRun([render_columns("欢迎光临本店")] * 12)
    assert [line.text for line in run.lines] == ["欢迎光临本店"]


def test_short_caption_rows_are_not_read_as_columns():
    image = render_caption("你好吗", "我很好", "那就好", family=EAST_ASIAN_FONT)
    assert read_text(image).split("\n")[:2] == ["你好吗", "我很好"]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (None, "我们明天再说\nWe will talk tomorrow"),
        ("chinese", "我们明天再说"),
        ("latin", "We will talk tomorrow"),
        ("cyrillic", ""),
    ],
)
def test_script_option_selects_rows_of_bilingual_caption(script, expected):
    image = render_caption("我们明天再说", "We will talk tomorrow", family=EAST_ASIAN_FONT)
    assert read_text(image, script=script) == expected


def test_script_option_resolves_look_alike_letters():
    image = render_caption("ОКЕАН")
    assert read_text(image, script="cyrillic") == "\u041e\u041a\u0415\u0410\u041d"
    assert read_text(image, script="latin") == "OKEAH"


def test_characters_option_omits_other_characters():
    assert read_text(render_caption("4827.5 kWh"), characters="0123456789.") == "4827.5"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"script": "klingon"}, "script='klingon': expected one of latin, cyrillic"),
        ({"characters": " "}, "characters=' ': expected at least one"),
        ({"reader": "bank", "characters": "012"}, "reader='bank'"),
    ],
)
def test_invalid_option_is_rejected(options, message):
    with pytest.raises(UsageError, match=message):
        spotter.Spotter(**options)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("我用iPhone", "han"), ("東京に行く", "japanese"), ("5 μm wide", "latin"), ("12:30", None)],
)
def test_script_of_mixed_line(text, expected):
    assert detect_script(text) == expected
