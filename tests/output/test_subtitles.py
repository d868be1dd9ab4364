import html
import unicodedata

import pysubs2
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spotter
from spotter.captions.cues import Cue
from spotter.output.escaping import format_timestamp
from spotter.output.subtitles import format_subrip_entry, format_webvtt_entry
from tests.output.fakes import (
    TOP_POLYGON,
    FakeRun,
    create_frame,
    create_line,
    create_run,
    create_word,
)

MARKUP = ["<b>", "</i>", r"{\an8}", "{", "}", "-->", r"\N", "\\", "&amp;", "a", "é", "1", " x"]
markup_texts = st.lists(st.sampled_from(MARKUP), min_size=1, max_size=6).map("".join).map(str.strip)


@pytest.mark.parametrize("kind", ["srt", "vtt"])
def test_subtitles_contain_captions_in_time_order(tmp_path, kind):
    later, sign = (
        create_line("And then", 3, 4.5),
        create_line("EXIT", 0, 9, TOP_POLYGON, fixed=False),
    )
    spotter.save(
        create_run(later, sign, create_line("- Sí, señor... 3.5%")), tmp_path / f"a.{kind}"
    )
    events = [(e.start, e.end, e.plaintext) for e in pysubs2.load(tmp_path / f"a.{kind}")]
    assert events == [(400, 1600, "- Sí, señor... 3.5%"), (3000, 4500, "And then")]


def test_every_line_selects_signs():
    lines = create_line("EXIT", fixed=False), create_line(None, 5, 6)
    assert spotter.cues(create_run(*lines)) == []
    assert [cue.text for cue in spotter.cues(create_run(*lines), every_line=True)] == ["EXIT"]


@given(markup_texts, markup_texts)
def test_subrip_markup_is_parsed_as_text(first, second):
    text = f"{first}\n{second}."
    (event,) = pysubs2.SSAFile.from_string(format_subrip_entry(1, Cue(text, 1, 2, False)), "srt")
    assert unicodedata.normalize("NFKC", event.plaintext).replace("\u2060", "") == text


@given(markup_texts)
def test_webvtt_text_round_trips(text):
    times, displayed = format_webvtt_entry(Cue(text, 1, 2, top=True)).strip().split("\n")
    assert times == "00:00:01.000 --> 00:00:02.000 line:0"
    assert html.unescape(displayed) == text
    assert not {"<", ">"} & set(displayed)


def test_subrip_text_without_markup_is_unchanged():
    text = "R&D: 1 < 2, a\\b {\n=1+1 [red]"
    assert (
        format_subrip_entry(3, Cue(text, 0, 1, True))
        == f"3\n00:00:00,000 --> 00:00:01,000\n{text}\n\n"
    )


@pytest.mark.parametrize(
    ("lines", "expected_message"),
    [
        ([create_line("EXIT", fixed=False)], "--region"),
        ([create_line(None)], "was read"),
        ([], None),
    ],
)
def test_empty_subtitles_report_cause_if_text_was_detected(
    tmp_path, capsys, lines, expected_message
):
    spotter.save(create_run(*lines), tmp_path / "a.srt")
    message = capsys.readouterr().err
    assert (tmp_path / "a.srt").read_text() == ""
    assert expected_message in message if expected_message else message == ""


def test_image_text_is_in_reading_order(tmp_path):
    words = create_word("left"), create_word("foot"), create_word("top", TOP_POLYGON, 1)
    spotter.save(FakeRun([create_frame(words=words)], "image"), tmp_path / "a.txt")
    assert (tmp_path / "a.txt").read_text() == "top\nleft foot\n"


def test_timestamp_rounding_carries_into_hours():
    assert (format_timestamp(3599.9996), format_timestamp(360_000.04)) == (
        "01:00:00.000",
        "100:00:00.040",
    )
