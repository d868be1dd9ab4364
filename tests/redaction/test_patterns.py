import re

import pytest

from spotter.errors import UsageError
from spotter.redaction.patterns import PRESETS, TextSelector


def select_texts(selector, text):
    matches = selector.find_matches(text) or selector.find_similar(text)
    return [text[match.start : match.end] for match in matches]


@pytest.mark.parametrize(
    ("preset", "secret"),
    [
        ("email", "ann.lee+tag@mail.example.org"),
        ("email", "ann @example. org"),
        ("email", "ANN@EXAMPLE.ORG"),
        ("phone", "+44 20 7946 0958"),
        ("phone", "(202) 555-0143"),
        ("phone", "202.555.0143"),
        ("phone", "01 99 00 12 34"),
        ("phone", "555-O143"),
        ("card", "4111 1111 1111 1112"),
        ("card", "4111-11l1-1111-1111"),
        ("card", "4111111111111111"),
        ("card", "3782 822463 10005"),
        ("ip", "203.0.113.7"),
        ("ip", "203.O. 113.7"),
        ("ip", "2001:db8::8a2e:7334"),
        ("token", "sk-exampleexampleexample"),
        ("token", "sk- HЗIPAWZsg qw3qNN7hVugNOKd"),
        ("token", "sk-PEGNHHq AP3 Lal9hb9aSGsBUD"),
        ("email", "ann@e xample.org"),
        ("token", "AKIAEXAMPLEEXAMPLE00"),
        ("token", "Bearer abcdefghij"),
        ("token", "password: correcthorse"),
        ("token", "3f9a1c7e5b2d4f6a8c0e1b3d"),
    ],
)
def test_preset_selects_exactly_the_secret(preset, secret):
    assert select_texts(TextSelector((), preset), f"see {secret} here") == [secret]


@pytest.mark.parametrize(
    "text",
    [
        "2026-09-23 07:45:04",
        "09-23-2026 07:45",
        "version 3.14.2",
        "Total 1,234,567.89",
        "user@host:~$ make install",
        "Follow @spotter. Thanks",
        "internationalization_settings",
        "task-list for the release",
        "1920x1080 at 60 fps",
        "std::vector",
    ],
)
def test_presets_ignore_ordinary_text(text):
    assert select_texts(TextSelector((), list(PRESETS)), text) == []


def test_misreadings_and_large_pieces_of_a_match_are_selected():
    selector = TextSelector(re.compile(r"ID-\w+"), ())
    assert select_texts(selector, "use ID-kx83mzq7wpt45 now") == ["ID-kx83mzq7wpt45"]
    assert select_texts(selector, "use lD kx83mzq7wpt45 now") == ["lD kx83mzq7wpt45"]
    assert select_texts(selector, "83mzq7wpt45") == ["83mzq7wpt45"]
    assert select_texts(selector, "an unrelated sentence") == select_texts(selector, "t45") == []


@pytest.mark.parametrize(
    ("match", "preset", "message"),
    [("secret(", (), "invalid regular"), ("", (), "non-empty"), ((), "mail", "expected one of")],
)
def test_invalid_selection_is_rejected_without_quoting_the_pattern(match, preset, message):
    with pytest.raises(UsageError, match=message) as caught:
        TextSelector(match, preset)
    assert "secret" not in str(caught.value)
