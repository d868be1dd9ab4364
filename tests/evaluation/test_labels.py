"""Label files as people and their programs save them, and the images that they list."""

import csv
import io
import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from spotter.errors import DataError
from spotter.evaluation.labels import LabeledImage, load_dataset

POINTS = [[1, 2], [30.5, 2], [30.5, 9], [1, 9]]
WORDS = json.dumps([{"transcription": text, "points": POINTS} for text in ("Cafe\u0301", "###")])
ROWS = {
    "Label.txt": [("a.png", WORDS), ("b é.png", "[]")],
    "rec_gt.txt": [("a.png", 'Café "Rio"'), ("b é.png", "007")],
}
EXPECTED = {
    "Label.txt": [
        ("a.png", None, [("Café", False, POINTS), ("###", True, POINTS)]),
        ("b é.png", None, []),
    ],
    "rec_gt.txt": [("a.png", 'Café "Rio"', []), ("b é.png", "007", [])],
}


def format_rows(rows, end="\n"):
    return "".join(f"{name}\t{label}{end}" for name, label in rows)


def format_spreadsheet(rows, quoting):
    text = io.StringIO()
    csv.writer(text, "excel-tab", quoting=quoting).writerows(rows)
    return text.getvalue()


SERIALIZERS = {
    "plain": format_rows,
    "byte-order mark": lambda rows: "\ufeff" + format_rows(rows),
    "crlf": lambda rows: format_rows(rows, "\r\n"),
    "cr": lambda rows: format_rows(rows, "\r"),
    "blank lines": lambda rows: format_rows(rows, "\n\n \t\n"),
    "no last line end": lambda rows: format_rows(rows).rstrip(),
    "trailing tabs": lambda rows: format_rows(rows, "\t\n"),
    "spaces": lambda rows: format_rows((f" {name} ", f" {label} ") for name, label in rows),
    "decomposed accents": lambda rows: format_rows(rows).replace("é", "e\u0301"),
    "directory prefix": lambda rows: format_rows((f"set\\{name}", label) for name, label in rows),
    "renamed directory": lambda rows: format_rows((f"old/{name}", label) for name, label in rows),
    "spreadsheet": lambda rows: format_spreadsheet(rows, csv.QUOTE_MINIMAL),
    "all quoted": lambda rows: format_spreadsheet(rows, csv.QUOTE_ALL),
}


@pytest.fixture(scope="module")
def load_labels(tmp_path_factory):
    directory = tmp_path_factory.mktemp("labels") / "set"
    directory.mkdir()
    for name in "a.png", "b é.png":
        (directory / name).touch()

    def load_labels(name, content):
        (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        try:
            return load_dataset(directory)
        finally:
            (directory / name).unlink()

    return load_labels


@pytest.mark.parametrize("name", ROWS)
@pytest.mark.parametrize("variant", SERIALIZERS)
def test_serialization_variants_load_identically(load_labels, name, variant):
    assert [
        (p.path.name, p.text, [(word.text, word.ignored, word.points.tolist()) for word in p.words])
        for p in load_labels(name, SERIALIZERS[variant](ROWS[name]))
    ] == EXPECTED[name]


def test_literal_quotes_in_crop_label_are_kept(load_labels):
    assert load_labels("rec_gt.txt", 'a.png\t"Rio"')[0].text == '"Rio"'


def format_word_row(**changes):
    return "a.png\t" + json.dumps([{"transcription": "a", "points": POINTS} | changes])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no images"),
        ("a.png\t[]".encode("utf-16"), "save it as UTF-8"),
        ("\na.png,[]", "line 2: expected a file name, a tab"),
        ("a.png\t[]\tchecked", "more than two columns"),
        ("c.png\t[]", "no such image: c.png"),
        ("c" * 999 + "\t[]", "no such image"),
        ("a.png\tEXIT", "expected a JSON list"),
        ('a.png\t[{"points": []}]', "expected a JSON list"),
        (format_word_row(points=[[1, 2], [3]]), "expected a JSON list"),
        (format_word_row(points=POINTS[:2]), "three or more"),
        (format_word_row(points=[1, 2, 3, 4]), "three or more"),
        (format_word_row(points=[[None, 0]] * 4), "three or more"),
        (format_word_row(transcription=None), "transcription=null: expected a string"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_invalid_file_error_names_cause(load_labels, content, cause):
    with pytest.raises(DataError, match=cause):
        load_labels("Label.txt", content)


@settings(max_examples=60)
@given(st.integers(0, len(WORDS)), st.integers(0, 9), st.text('[]{}",:\t\n\\0e-', max_size=3))
def test_mutated_label_loads_or_raises_one_line_error(load_labels, offset, deleted_count, inserted):
    try:
        samples = load_labels(
            "Label.txt", f"a.png\t{WORDS[:offset]}{inserted}{WORDS[offset + deleted_count :]}"
        )
    except DataError as error:
        assert "Label.txt, line " in str(error)
        assert "\n" not in str(error)
    else:
        assert all(word.points.shape[1] == 2 for word in samples[0].words)


def test_only_notext_directory_needs_no_label_file(tmp_path):
    for name in "notext", "other":
        (tmp_path / name).mkdir()
        cv2.imwrite(str(tmp_path / name / "a.png"), np.zeros((4, 4), np.uint8))
        (tmp_path / name / "notes.txt").write_text("not an image")
    assert load_dataset(tmp_path / "notext") == [LabeledImage(tmp_path / "notext/a.png")]
    for name in "other", "missing", "other/a.png":
        with pytest.raises(DataError, match=r"expected a directory with a Label\.txt"):
            load_dataset(tmp_path / name)


def test_held_out_split_is_one_eighth_in_any_directory():
    first, second = ([LabeledImage(Path(f, f"{n}.jpg")).held_out for n in range(800)] for f in "ab")
    assert first == second
    assert 80 < sum(first) < 120


def test_exif_orientation_is_applied(tmp_path):
    pixels, exif = np.zeros((16, 32), np.uint8), Image.Exif()
    pixels[:, :16], exif[0x0112] = 255, 6  # Orientation: 90 degrees clockwise.
    Image.fromarray(pixels).save(tmp_path / "a.jpg", exif=exif)
    np.testing.assert_allclose(
        LabeledImage(tmp_path / "a.jpg").gray(), np.rot90(pixels, -1), atol=2
    )


def test_black_text_on_transparent_background_is_visible(tmp_path):
    pixels = np.zeros((16, 32, 4), np.uint8)
    pixels[4:8, :, 3] = 255
    cv2.imwrite(str(tmp_path / "a.png"), pixels)
    np.testing.assert_array_equal(LabeledImage(tmp_path / "a.png").gray(), 255 - pixels[..., 3])


def test_undecodable_image_error_names_file(load_labels):
    with pytest.raises(DataError, match=r"a\.png"):
        load_labels("Label.txt", "a.png\t[]")[0].gray()


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"difficult": False}, False),
        ({"difficult": True}, True),
        ({"transcription": "TEMPORARY"}, True),
        ({"transcription": "待识别"}, True),
    ],
)
def test_difficult_and_untranscribed_boxes_are_ignored(load_labels, fields, expected):
    assert load_labels("Label.txt", format_word_row(**fields))[0].words[0].ignored is expected
