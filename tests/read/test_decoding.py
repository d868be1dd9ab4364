import math

import pytest

from spotter.read.confusables import unify_scripts
from spotter.read.consensus import find_consensus
from spotter.read.decoding import DecodedCharacter, decode_best_path, get_path_text
from spotter.read.homoglyphs import resolve_homoglyphs
from spotter.read.monospace import respace_monospaced
from spotter.read.refinement import Effort, refine_output
from tests.read.fakes import create_output, create_posteriors


def test_best_path_merges_repeats_except_across_a_blank():
    posteriors = create_posteriors(*"GGOOD")
    posteriors.labels[1, 0] = ord("G")
    assert get_path_text(decode_best_path(posteriors)) == "GOOD"


@pytest.mark.parametrize(("zero_probability", "expected"), [(0.6, "GOOD"), (0.99, "GO0D")])
def test_only_a_low_confidence_character_follows_its_neighbors(zero_probability, expected):
    output = create_output("G", "O", {"0": zero_probability, "O": 1 - zero_probability}, "D")
    assert get_path_text(resolve_homoglyphs(output.path, output.posteriors)) == expected


def test_consensus_takes_each_character_from_the_confident_pass():
    outputs = (
        create_output({"G": 0.99}, {"O": 0.99}, {"G": 0.55, "D": 0.44}),
        create_output({"D": 0.55, "G": 0.44}, {"O": 0.99}, {"D": 0.99}),
    )
    assert find_consensus(outputs).text == "GOD"


def test_character_spread_over_two_steps_keeps_its_probability():
    posteriors = create_posteriors({"-": 0.55}, "A")
    posteriors.labels[1, 1], posteriors.probabilities[1, :2] = ord("-"), (0.6, 0.4)
    assert decode_best_path(posteriors)[0].probability == pytest.approx(0.95)


@pytest.mark.parametrize(
    ("decoded", "default_script", "expected"),
    [
        ("Д\u006fм", None, "Д\u043eм"),
        ("w\u043erd", None, "word"),
        ("Hy дa", None, "\u041d\u0443 д\u0430"),
        ("\u041eK", None, "OK"),
        ("if x：", None, "if x:"),
        ("好：", None, "好："),
        ("OH", "cyrillic", "\u041e\u041d"),
        ("Мой Windows", None, "Мой Windows"),
    ],
)
def test_each_word_gets_one_script(decoded, default_script, expected):
    assert unify_scripts(create_output(*decoded), default_script).text == expected


def test_only_the_uncertain_word_gets_a_further_pass():
    output, spans = create_output(*"GO T", {"Q": 0.5, "O": 0.45}, *"P"), []

    def run_pass(span):
        spans.append(span)
        return create_output(*"GO TOP")

    assert refine_output(output, [run_pass] * 3, 0.1, Effort(0.5, 0.7)).text == "GO TOP"
    assert spans == [(output.path[2].position, math.inf)]


@pytest.mark.parametrize(
    ("decoded", "expected"), [("'Όχι", "Όχι"), ("Ư'ng", "Ưng"), ("σ'το", "σ'το")]
)
def test_accent_is_not_repeated_as_an_apostrophe(decoded, expected):
    assert unify_scripts(create_output(*decoded), None).text == expected


@pytest.mark.parametrize(
    ("suffix", "capital_probability", "expected"),
    [
        ("an", 0.1, "Ian"),
        ("and", 0.1, "land"),
        ("'m", 0.1, "I'm"),
        ("'eau", 0.1, "l'eau"),
        ("t", 0.1, "It"),
        ("an", 0, "lan"),
    ],
)
def test_initial_stem_is_resolved_by_its_suffix(suffix, capital_probability, expected):
    output = create_output({"l": 1 - capital_probability, "I": capital_probability}, *suffix)
    assert get_path_text(resolve_homoglyphs(output.path, output.posteriors)) == expected


def create_path(text, cells):
    return [DecodedCharacter(c, cell / 30, 1) for c, cell in zip(text, cells, strict=True)]


def test_monospaced_line_has_spaces_exactly_at_empty_cells():
    cells = [0, 1, 2, 2.5, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 14]
    assert (
        get_path_text(respace_monospaced(create_path("res ult[i].x =1", cells)))
        == "result[i].x = 1"
    )


def test_proportional_line_is_not_respaced():
    cells = [0, 0.6, 1.1, 1.5, 2, 2.5, 3.2, 4.5, 5.7, 6.5, 7.2, 8.5, 9.5]
    assert respace_monospaced(create_path("fill two more", cells)) is None
