"""Single images through the shipped models."""

import cv2
import numpy as np
import pytest

import spotter
from spotter.core.boxes import NO_BOXES
from spotter.core.recognition import LineRecognition
from spotter.core.resources import MODELS
from spotter.engine import pipeline
from spotter.errors import ModelError, UsageError
from tests.scenes import FONT, create_background, draw_text, measure_text_width


@pytest.fixture(scope="module")
def engine():
    return spotter.Spotter()


def create_page(*texts, size=(640, 360), height=26, foreground=20, background=235):
    """Each text is (words, x, baseline)."""
    image = np.full(size[::-1], background, np.uint8)
    for text, x, y in texts:
        cv2.putText(image, text, (x, y), (foreground,), FONT, height, 400)
    return image


def read_text(engine, image):
    return spotter.text_of(engine.read(image))


@pytest.mark.parametrize(("foreground", "background"), [(20, 235), (240, 30), (100, 140)])
@pytest.mark.parametrize("height", [12, 26, 70, 150])
def test_light_dark_and_faint_text_of_any_size(engine, foreground, background, height):
    image = create_page(
        ("Harbour", 30, 220),
        size=(900, 400),
        height=height,
        foreground=foreground,
        background=background,
    )
    assert read_text(engine, image) == "Harbour"


@pytest.mark.parametrize("degrees", [-28, -12, 9, 25])
def test_tilted_words_get_tilted_boxes(engine, degrees):
    rotation = cv2.getRotationMatrix2D((320, 180), degrees, 1)
    upright = create_page(("Northern Station", 200, 190), height=32)
    words = engine.read(cv2.warpAffine(upright, rotation, (640, 360), borderValue=(235,)))
    assert spotter.text_of(words) == "Northern Station"
    (x0, y0), (x1, y1) = words[0].polygon[:2]
    assert np.degrees(np.arctan2(y0 - y1, x1 - x0)) == pytest.approx(degrees, abs=4)


def test_boxes_are_tight(engine):
    image = create_page(("EXIT", 200, 150), height=48)
    x, y, width, height = cv2.boundingRect((image < 128).view(np.uint8))
    corners = [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]
    assert np.abs(np.subtract(engine.read(image)[0].polygon, corners)).max() < height / 4


@pytest.mark.parametrize("text", ["7", "R", "£4.50", "KX19 ZQW", "23:59:07", "Größe Łódź café"])
def test_single_characters_codes_and_accents_are_read_as_they_stand(engine, text):
    assert read_text(engine, create_page((text, 150, 200), height=40)) == text


def test_text_at_the_edges(engine):
    assert (
        read_text(
            engine, create_page(("Top", 0, 20), ("Bottom", 639 - measure_text_width("Bottom"), 359))
        )
        == "Top\nBottom"
    )


def test_long_line(engine):
    text = " ".join(["the quick brown fox jumps over the lazy dog"] * 5)
    assert read_text(engine, create_page((text, 10, 40), size=(2400, 60), height=20)) == text


def test_columns_of_prose_are_read_in_turn_and_tables_by_row(engine):
    left = ["the morning train leaves from here", "and reaches the coast before noon"] * 3
    right = ["tickets are sold near the entrance", "where coffee is served every day"] * 3
    rows = [(t, x, 40 + 24 * i) for x, ts in ((20, left), (420, right)) for i, t in enumerate(ts)]
    assert read_text(engine, create_page(*rows, size=(820, 200), height=18)) == "\n".join(
        left + right
    )
    cells = [("Tea", 40, 60), ("2.10", 400, 60), ("Cake", 40, 100), ("3.75", 400, 100)]
    assert read_text(engine, create_page(*cells)) == "Tea\n2.10\nCake\n3.75"


def test_small_images_are_enlarged_unless_told_otherwise(engine):
    small = cv2.resize(
        create_page(("SMALL PRINT", 200, 190), height=26), None, None, 1 / 3, 1 / 3, 3
    )
    assert read_text(engine, small) == "SMALL PRINT"
    assert spotter.Spotter(min_height=30).read(small) == []


@pytest.mark.parametrize("seed", range(3))
def test_images_without_text_give_nothing(engine, seed):
    noise = np.random.default_rng(seed).integers(0, 256, (200, 300), np.uint8)
    assert (
        engine.read(create_background(seed=seed))
        == engine.read(noise)
        == engine.read(create_page())
        == []
    )


def test_read_crop_takes_margins_and_always_answers(engine):
    assert engine.read_crop(create_page(("Market", 12, 34), size=(110, 48))).text == "Market"
    assert engine.read_crop(create_page(size=(80, 30))).score < 0.5


def test_unreadable_script_gets_one_notice(shared_engine, monkeypatch):
    def fail_to_read(_, requests, __):
        return [LineRecognition(NO_BOXES, (), unreadable=(200, 300, 440, 340)) for _ in requests]

    monkeypatch.setattr(pipeline, "recognize_lines", fail_to_read)
    image = draw_text(create_background(), "Unknown script")
    notices = [n for step in range(30) for n in shared_engine.update(image, step / 25).notices]
    shared_engine.finish()
    assert len(notices) == 1 and "--reader PATH" in notices[0]


def test_each_cascade_stage_takes_what_the_last_one_passed(engine):
    stages = {
        s.name: s for s in engine.update(draw_text(create_background(), "Funnel"), 0).stats.stages
    }
    engine.finish()
    ran = [s for name, s in stages.items() if name.startswith("cascade") and s.entered]
    assert [s.passed for s in ran] == [s.entered for s in (*ran[1:], stages["localizer"])]
    assert ran[-1].passed < ran[0].entered / 20 and stages["reader"].passed == 1


def test_with_no_gate_the_localizer_sees_everything():
    assert read_text(spotter.Spotter(gate=0), create_page(("Harbour", 30, 220))) == "Harbour"


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"reader": "tesseract"}, UsageError, "network, bank"),
        ({"reader": "absent.onnx"}, ModelError, "absent.onnx"),
        ({"reader": MODELS / "localizer.onnx"}, ModelError, "a localizer model"),
        ({"localizer": MODELS / "reader.onnx"}, ModelError, "a reader model"),
        ({"localizer": MODELS / "cascade.npz"}, ModelError, "a cascade model"),
        ({"reader": __file__}, ModelError, "not an ONNX model"),
        ({"threads": 0}, UsageError, "threads"),
        ({"gate": 99}, UsageError, "gate"),
        ({"min_height": 0}, UsageError, "height"),
        ({"region": "1,2,3"}, UsageError, "X,Y,WIDTH,HEIGHT"),
    ],
)
def test_bad_options_are_named(options, error, cause):
    with pytest.raises(error, match=cause):
        spotter.Spotter(**options)
