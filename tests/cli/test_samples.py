"""The command line with the real models, on the sample clips."""

import json

import pysubs2
import pytest
from rapidfuzz import fuzz

from spotter.cli.main import main
from spotter.core.resources import SAMPLES

MIN_SIMILARITY = 90  # Percent; these tests cover the outputs, not the reader's accuracy.


def test_subtitles_match_ground_truth(tmp_path):
    assert main([str(SAMPLES / "captions.mp4"), "-o", str(tmp_path / "a.srt")]) == 0
    actual, truth = pysubs2.load(tmp_path / "a.srt"), pysubs2.load(SAMPLES / "captions.srt")
    for cue, expected in zip(actual, truth, strict=True):
        assert fuzz.ratio(cue.plaintext, expected.plaintext) >= MIN_SIMILARITY
        assert (cue.start, cue.end) == pytest.approx((expected.start, expected.end), abs=100)


def test_image_signs_are_printed(capsys):
    assert main([str(SAMPLES / "signs.jpg")]) == 0
    printed = capsys.readouterr().out.splitlines()
    truth = json.loads((SAMPLES / "signs.json").read_text("utf-8"))["lines"]
    for sign in (line["text"] for line in truth[:5]):
        assert max(fuzz.ratio(sign, line) for line in printed) >= MIN_SIMILARITY


def test_several_sources_give_same_result_as_one(tmp_path):
    clip, options = str(SAMPLES / "captions.mp4"), ["--end", "1.2", "-o"]
    assert main([clip, *options, str(tmp_path / "alone.json")]) == 0
    assert main([str(SAMPLES / "signs.mp4"), clip, *options, str(tmp_path / "{name}.json")]) == 0
    result = (tmp_path / "captions.json").read_text()
    assert result == (tmp_path / "alone.json").read_text()
    assert all(line["color"] for line in json.loads(result)["lines"]) and '"keyframes":[{' in result
