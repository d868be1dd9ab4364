"""When the large model runs, and what a line's recognition tells the tracker."""

import numpy as np
import pytest

from spotter.core.boxes import rectangles_to_boxes
from spotter.core.onnx_model import load_onnx_model
from spotter.core.recognition import RecognitionRequest
from spotter.core.thread_pool import ThreadPool
from spotter.engine.loading import FALLBACK_READER, READERS
from spotter.read import fallback
from spotter.read.models import CtcModel
from spotter.read.words import recognize_lines
from tests.read.rendering import ALPHABETIC_FONT, load_font, render_caption


@pytest.fixture
def reader():
    return fallback.FallbackReader(load_onnx_model(READERS["network"]), FALLBACK_READER)


@pytest.fixture
def model_calls(monkeypatch):
    """The list of the models that ran: "fast" or "large" for each pass."""
    calls, predict = [], CtcModel.predict

    def record_call(model, *arguments):
        calls.append("large" if "中" in model.alphabet else "fast")
        return predict(model, *arguments)

    monkeypatch.setattr(CtcModel, "predict", record_call)
    return calls


def recognize_caption(reader, text, omitted_prefix="", **fields):
    """Read `text` from a box that is tight on it, except for `omitted_prefix`."""
    font = load_font(ALPHABETIC_FONT)
    left, top, right, bottom = np.add(font.getbbox(text, anchor="mm"), (320, 270) * 2)
    rectangle = left + font.getlength(omitted_prefix), top, right, bottom
    boxes = rectangles_to_boxes(np.array([rectangle]), np.array([0.92]))
    request = RecognitionRequest(render_caption(text), boxes, **fields)
    return recognize_lines(reader, [request], ThreadPool())[0]


def test_clear_latin_line_takes_one_fast_pass_and_loads_nothing(reader, model_calls, monkeypatch):
    monkeypatch.delattr(fallback, "load_onnx_model")
    assert recognize_caption(reader, "Thank you very much").text == "Thank you very much"
    assert model_calls == ["fast"]


def test_previous_foreign_reading_skips_the_fast_model(reader, model_calls):
    first = recognize_caption(reader, "Добрый вечер")
    assert (first.text, model_calls) == ("Добрый вечер", ["fast", "large"])
    model_calls.clear()
    second = recognize_caption(reader, "Good evening", previous=first.reading)
    assert (second.text, model_calls) == ("Good evening", ["large"])
    assert not second.reading.needs_fallback


def test_line_is_followed_past_its_boxes_up_to_the_limits(reader):
    text, prefix = "Please close the door", "Please close "
    assert recognize_caption(reader, text, prefix).text == text
    assert recognize_caption(reader, text, prefix, limits=(4, 4)).text == "the door"


@pytest.mark.parametrize(
    ("text", "other_text"), [("I can go.", "I can't go."), ("Я не могу.", "Я могу.")]
)
def test_likelihood_prefers_the_shown_text(reader, text, other_text):
    recognition = recognize_caption(reader, text)
    assert recognition.probability > 0.5
    assert recognition.log_likelihood(recognition.text) > -1
    assert recognition.log_likelihood(other_text) < -8


def test_line_with_an_undetected_word_is_joined(reader):
    text, font = "Take the second turning", load_font(ALPHABETIC_FONT)
    left, top, right, bottom = np.add(font.getbbox(text, anchor="mm"), (320, 270) * 2)
    spans = (left, left + font.getlength("Take the")), (right - font.getlength("turning"), right)
    luma, rectangles = render_caption(text), np.array([(a, top, b, bottom) for a, b in spans])
    boxes = rectangles_to_boxes(rectangles, np.full(2, 0.92))
    results = recognize_lines(
        reader, [RecognitionRequest(luma, b[None]) for b in boxes], ThreadPool()
    )
    assert [result.text for result in results] == [text, ""]


def test_texture_costs_at_most_one_fast_pass(reader, model_calls):
    boxes = rectangles_to_boxes(np.array([(100, 100, 220, 130)]), np.array([0.78]))
    request = RecognitionRequest(render_caption(), boxes)
    assert recognize_lines(reader, [request], ThreadPool())[0].score < 0.5
    assert model_calls in ([], ["fast"])
