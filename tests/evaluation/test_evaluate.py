"""Scoring a dataset, from Python and from the command line."""

import json

import cv2
import pytest

import spotter
from spotter.cli.main import main
from spotter.errors import DataError, UsageError
from spotter.evaluation.evaluate import evaluate_crops, evaluate_images
from spotter.evaluation.labels import load_dataset
from spotter.results import Word
from tests.evaluation.datasets import create_image_dataset, create_labeled_image


@pytest.fixture(scope="module")
def image_dataset(tmp_path_factory):
    return create_image_dataset(
        tmp_path_factory.mktemp("photos"), ["Platform nine", "Museum", "", ""]
    )


@pytest.fixture(scope="module")
def crop_dataset(tmp_path_factory):
    directory = tmp_path_factory.mktemp("crops")
    image, [(left, top, right, bottom)] = create_labeled_image("Museum")
    cv2.imwrite(str(directory / "0.png"), image[top - 4 : bottom + 4, left - 4 : right + 4])
    (directory / "rec_gt.txt").write_text("0.png\tMuseum\n0.png\tMuseums\n")
    return directory


@pytest.mark.parametrize(("colour", "shape"), [(False, (180, 320)), (True, (180, 320, 3))])
def test_evaluate_images_scores_any_function(image_dataset, colour, shape):
    samples = load_dataset(image_dataset)
    box = Word(samples[0].words[0].points.tolist(), 1, "platform")
    results = iter([[], [box], [], [box], []])  # The first call is a warm-up.

    def detect_words(image):
        assert image.shape == shape
        return next(results)

    scores = evaluate_images(samples, detect_words, colour=colour)
    assert (scores.pictures, scores.text_free, scores.left_empty) == (4, 2, 0.5)
    assert scores.as_dict()["metrics"]["read"] == pytest.approx(
        {"precision": 1 / 2, "recall": 1 / 3, "f": 0.4}
    )


def test_evaluate_crops_scores_any_function(crop_dataset):
    scores = evaluate_crops(load_dataset(crop_dataset), lambda image: "museum")
    assert (scores.word_accuracy, scores.character_error) == (0.5, 3 / 13)


def test_text_free_images_have_only_left_empty(image_dataset):
    scores = evaluate_images(load_dataset(image_dataset)[2:], lambda image: [])
    assert (scores.metrics, scores.left_empty) == ({}, 1)


def test_held_out_selects_validation_split(image_dataset, shared_engine):
    scores = spotter.evaluate(str(image_dataset), engine=shared_engine)
    assert (scores.metrics["iou"].f, scores.metrics["read"].f, scores.left_empty) == (1, 1, 1)
    held_out = spotter.evaluate(image_dataset, held_out=True, engine=shared_engine)
    assert (held_out.pictures, held_out.metrics["iou"].truth_count, held_out.left_empty) == (
        1,
        2,
        None,
    )


def test_invalid_arguments_raise(image_dataset, crop_dataset, shared_engine):
    with pytest.raises(UsageError, match="cannot be combined with reader"):
        spotter.evaluate(image_dataset, engine=shared_engine, reader=None)
    with pytest.raises(DataError, match="no image in the validation split"):
        spotter.evaluate(crop_dataset, held_out=True)
    with pytest.raises(DataError, match="at least one image"):
        evaluate_images([], shared_engine.read)


def test_command_prints_table(image_dataset, capsys):
    assert main(["evaluate", str(image_dataset)]) == 0
    rows = capsys.readouterr().out.splitlines()
    assert rows[1] == "without text: 2, with no detection in 100.0%"
    assert [row.split()[0] for row in rows[3:]] == ["iou", "wolf", "icdar2003", "area", "read"]
    assert rows[3].split()[1:] == ["1.000"] * 3


def test_command_json_omits_read_metric_without_reader(image_dataset, capsys):
    assert main(["evaluate", str(image_dataset), "--json", "--held-out", "--reader", "none"]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert (scores["kind"], scores["pictures"]) == ("photos", 1)
    assert list(scores["metrics"]) == ["iou", "wolf", "icdar2003", "area"]


def test_command_scores_crops(crop_dataset, capsys):
    assert main(["evaluate", str(crop_dataset)]) == 0
    rows = capsys.readouterr().out.splitlines()
    assert rows[1:] == ["word accuracy: 50.0%", "character error: 7.7%"]


def test_command_prints_one_line_per_error(crop_dataset, capsys):
    assert main(["evaluate", str(crop_dataset / "missing")]) == 1
    assert main(["evaluate", str(crop_dataset), "--reader", "none"]) == 2
    path_error, reader_error = capsys.readouterr().err.splitlines()
    assert "missing: expected a directory" in path_error
    assert "require a reader" in reader_error
