import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spotter.core.bidi import reorder_text, reorder_words


@pytest.mark.parametrize(
    ("logical", "visual"),
    [
        ("no change 12", "no change 12"),
        ("אב גד?", "?דג בא"),
        ("אב 12.50 גד", "דג 12.50 בא"),
        ("אבגדה New York וזח", "חזו New York הדגבא"),
        ("the long word אב גד means", "the long word דג בא means"),
    ],
)
def test_order_is_converted_in_both_directions(logical, visual):
    assert (reorder_text(logical), reorder_text(visual)) == (visual, logical)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["אב", "مرحبا", "OK", "12", "3.5", "-", "גד!"]), max_size=6))
def test_each_word_keeps_its_characters_and_its_index(words):
    reordered = reorder_words(words)
    assert sorted(index for index, _ in reordered) == list(range(len(words)))
    assert all(sorted(text) == sorted(words[index]) for index, text in reordered)


@pytest.mark.parametrize("visual", ["(בא)", ")בא("])
def test_brackets_enclose_a_right_to_left_word(visual):
    assert reorder_words([visual]) == [(0, "(אב)")]


def test_words_are_composed():
    assert reorder_words(["e\u0301"]) == [(0, "\u00e9")]
