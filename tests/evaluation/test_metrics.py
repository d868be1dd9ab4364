"""The metrics, on cases with known values and on random boxes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spotter.core.geometry import rectangle_to_quad
from spotter.evaluation.labels import GroundTruthWord
from spotter.evaluation.metrics import MatchCounts, normalize_word, score_crops, score_image
from spotter.results import Word


def score_rectangles(truth, detections):
    """Score two lists of (left, top, right, bottom) with an optional text."""
    truth_words = [GroundTruthWord(rectangle_to_quad(*row[:4]), (*row, "word")[4]) for row in truth]
    words = [Word(rectangle_to_quad(*row[:4]).tolist(), 1, (*row, "word")[4]) for row in detections]
    return score_image(truth_words, words)


WORD, LEFT, RIGHT = (0, 0, 100, 10), (0, 0, 45, 10), (55, 0, 100, 10)
DISTANT = 0, 50, 100, 60


@pytest.mark.parametrize(
    ("metric", "truth", "detections", "precision", "recall"),
    [
        ("iou", [WORD], [(0, 0, 51, 10)], 1, 1),
        ("iou", [WORD], [(0, 0, 50, 10)], 0, 0),
        ("iou", [WORD], [WORD, WORD], 0.5, 1),
        ("iou", [WORD, DISTANT], [WORD], 1, 0.5),
        ("wolf", [WORD], [(0, 0, 80, 10)], 1, 1),
        ("wolf", [WORD], [(0, 0, 79, 10)], 0, 0),
        ("wolf", [WORD], [(0, 0, 100, 25)], 1, 1),
        ("wolf", [WORD], [(0, 0, 100, 26)], 0, 0),
        ("wolf", [WORD], [LEFT, RIGHT, DISTANT], 1.6 / 3, 0.8),
        ("wolf", [WORD], [LEFT, (70, 0, 100, 10)], 0, 0),
        ("wolf", [LEFT, RIGHT, DISTANT], [WORD], 1, 2 / 3),
        ("wolf", [(0, 0, 15, 10), (85, 0, 100, 10)], [WORD], 0, 0),
        ("icdar2003", [(0, 0, 10, 10)], [(5, 5, 15, 15)], 25 / 225, 25 / 225),
        ("icdar2003", [WORD], [LEFT, DISTANT], 0.45 / 2, 0.45),
        ("area", [WORD], [LEFT, LEFT, DISTANT], 450 / 1450, 0.45),
        ("read", [(*WORD, "Exit!")], [(*WORD, "EXIT")], 1, 1),
        ("read", [(*WORD, "exit")], [(*WORD, "exits")], 0, 0),
        ("read", [(*WORD, "exit")], [(*LEFT, "exit")], 0, 0),
        ("read", [(*LEFT, "no"), (*RIGHT, "way")], [(*WORD, "no way - out")], 2 / 3, 1),
        ("read", [(*LEFT, "no"), (*RIGHT, "no")], [(*WORD, "no")], 1, 0.5),
        ("read", [(*WORD, "no way")], [(*LEFT, "no"), (*DISTANT, "way")], 0.5, 0.5),
        ("read", [(*WORD, "exit"), (*DISTANT, "&")], [(*WORD, "exit"), (*DISTANT, None)], 1, 1),
        ("read", [(*WORD, "北京西站")], [(*LEFT, "北京"), (*RIGHT, "西站")], 1, 1),
        ("read", [(*WORD, "北京西站")], [(*WORD, "北京南站")], 0.75, 0.75),
        ("read", [(*WORD, "ไม้ดี")], [(*WORD, "ไม่ ดี")], 2 / 3, 2 / 3),
        ("read", [(*WORD, "서울 역")], [(*WORD, "서을 역")], 0.5, 0.5),
        ("read", [(*WORD, "दिल")], [(*WORD, "दाल")], 0, 0),
        ("read", [(*WORD, "１２")], [(*WORD, "12")], 1, 1),
        ("read", [(5, 5, 5, 5)], [DISTANT], 0, 0),
    ],
)
def test_metric_has_expected_precision_and_recall(metric, truth, detections, precision, recall):
    counts = score_rectangles(truth, detections)[metric]
    assert (counts.precision, counts.recall) == pytest.approx((precision, recall))


def test_detection_mostly_inside_ignored_word_is_dropped():
    truth = [DISTANT, (*WORD, "###")]
    assert score_rectangles(truth, [DISTANT, (0, 0, 100, 19)]) == score_rectangles(
        [DISTANT], [DISTANT]
    )
    assert score_rectangles(truth, [DISTANT, (0, 0, 100, 20)])["iou"].precision == 0.5


def test_rotated_words_are_compared_by_bounds():
    diamond = GroundTruthWord(np.float32([[50, 0], [100, 5], [50, 10], [0, 5]]), "word")
    assert score_image([diamond], [Word(rectangle_to_quad(*WORD).tolist(), 1)])["icdar2003"].f == 1


def test_metrics_pool_words_or_average_images():
    images = (
        score_rectangles([WORD], [WORD]),
        score_rectangles([LEFT, RIGHT, DISTANT], []),
        score_rectangles([], []),
    )
    totals = {name: sum((image[name] for image in images), MatchCounts()) for name in images[0]}
    assert {name: (t.precision, t.recall) for name, t in totals.items()} == {
        "iou": (1, 0.25), "wolf": (1, 0.25), "read": (1, 0.25),
        "icdar2003": (0.5, 0.5), "area": (0.5, 0.5),
    }  # fmt: skip
    assert totals["iou"].f == pytest.approx(0.4)


def test_word_accuracy_ignores_case_and_character_error_does_not():
    pairs = [("Exit.", "exit"), ("café", "cafe\u0301"), ("café", "cafe"), ("abc", "")]
    assert score_crops(pairs) == {"word_accuracy": 0.5, "character_error": (2 + 0 + 1 + 3) / 16}


def test_character_error_counts_composed_visible_characters():
    decomposed_korean = "\u1109\u1165\u110b\u116e\u11af"
    pairs = [(decomposed_korean, "서을"), ("\u200fשם", "שם")]
    assert score_crops(pairs)["character_error"] == 1 / 4


def test_normalize_word_keeps_letters_of_every_script():
    assert normalize_word("Straße, 12!") == normalize_word("STRASSE12") == "strasse12"
    assert normalize_word("कि") != normalize_word("का")


RECTANGLES = st.lists(
    st.builds(
        lambda x, y, w, h: (x, y, x + w, y + h), *[st.integers(0, 12)] * 2, *[st.integers(0, 9)] * 2
    ),
    max_size=5,
)


@settings(max_examples=60)
@given(RECTANGLES, RECTANGLES)
def test_scores_are_fractions_invariant_to_scale_and_offset(truth, detections):
    metrics = score_rectangles(truth, detections)
    transformed = score_rectangles(
        *([tuple(4 * side - 30 for side in row) for row in s] for s in (truth, detections))
    )
    for name, counts in metrics.items():
        assert (
            0 <= min(counts.precision, counts.recall) <= max(counts.precision, counts.recall) <= 1
        )
        assert vars(transformed[name]) == pytest.approx(vars(counts))


@settings(max_examples=60)
@given(RECTANGLES, RECTANGLES)
def test_area_metric_equals_pixel_count(truth, detections):
    masks = np.zeros((2, 21, 21), bool)
    for mask, rectangles in zip(masks, (truth, detections), strict=True):
        for left, top, right, bottom in rectangles:
            mask[top:bottom, left:right] = True
    counts, fractions = (
        score_rectangles(truth, detections)["area"],
        masks.all(0).sum() / masks.sum((1, 2)).clip(1),
    )
    assert (counts.recall, counts.precision) == pytest.approx(tuple(fractions))


@settings(max_examples=20)
@given(st.permutations(range(5)))
def test_ground_truth_scores_one_and_false_positive_lowers_only_precision(order):
    truth = [(0, 20 * row, 30 + row, 20 * row + 10, f"w{row}") for row in range(5)]
    detections = [truth[row] for row in order]
    assert {counts.f for counts in score_rectangles(truth, detections).values()} == {1}
    for counts in score_rectangles(truth, [*detections, (200, 0, 230, 10)]).values():
        assert counts.precision < counts.recall == 1
