import random
import string
from dataclasses import replace

import cv2
import numpy as np
import pytest
from markdown_it import MarkdownIt

import spotter
from spotter.errors import OutputError
from spotter.output.markdown import escape_markdown
from tests.clips import write_clip
from tests.notes.support import CODE_ROWS, SIZE, create_code_lines, create_line, create_slide
from tests.output.fakes import FakeRun, create_frame

PARSER = MarkdownIt().enable(["table", "strikethrough"])
TALK_LINES = [
    *create_slide("Latency", ["• Measure <b>first</b>", "• Then *cache*"], 0, 5),
    create_line("• Only reads", 140, 280),
    *create_slide("Example", [], 5, 10),
    *create_code_lines([*CODE_ROWS, "    fence = '```'"], top=200, start=5, end=10),
]


def create_run(lines=TALK_LINES, **fields):
    return FakeRun([create_frame(0, SIZE), create_frame(249, SIZE, finished=lines)], **fields)


def list_files(directory):
    return sorted(path.name for path in directory.rglob("*") if path.is_file())


def test_notes_hold_title_time_image_lists_and_code(tmp_path):
    spotter.save(create_run(), path := tmp_path / "my notes.md")
    assert path.read_text().split("\n") == [
        *("# fake.mp4", "", "## Latency", "", "*00:00:00*", ""),
        *("![Slide 1](my%20notes-images/001.jpg)", ""),
        *(r"- Measure \<b\>first\</b\>", r"- Then \*cache\*", "  - Only reads", ""),
        *("## Example", "", "*00:00:05*", "", "![Slide 2](my%20notes-images/002.jpg)", ""),
        *("````", *CODE_ROWS, "    fence = '```'", "````", ""),
    ]
    assert list_files(tmp_path) == ["001.jpg", "002.jpg", "my notes.md"]


def test_saved_result_takes_each_image_from_its_slide_or_has_none(tmp_path):
    frames = [np.full((72, 128), 50 if index < 10 else 200, np.uint8) for index in range(20)]
    video = write_clip(tmp_path / "talk.mp4", frames, rate=2)
    spotter.save(create_run(), result := tmp_path / "talk.json")
    spotter.save(result, tmp_path / "a.md", video=video)
    means = [cv2.imread(tmp_path / f"a-images/00{number}.jpg").mean() for number in (1, 2)]
    assert means == pytest.approx([50, 200], abs=5)
    spotter.save(result, tmp_path / "b.md")
    text = (tmp_path / "b.md").read_text()
    assert "## Example" in text
    assert "![" not in text


def test_existing_image_is_replaced_only_with_overwrite(tmp_path):
    (image := tmp_path / "a-images/002.jpg").parent.mkdir()
    image.write_text("previous")
    with pytest.raises(OutputError, match=r"002\.jpg already exists"):
        spotter.save(create_run(), tmp_path / "a.md")
    assert (list_files(tmp_path), image.read_text()) == (["002.jpg"], "previous")
    spotter.save(create_run(), tmp_path / "a.md", overwrite=True)
    assert cv2.imread(image) is not None


def test_failed_run_replaces_no_image(tmp_path):
    def iter_frames():
        yield from create_run()
        raise RuntimeError("failure")

    (image := tmp_path / "a-images/001.jpg").parent.mkdir()
    image.write_text("previous")
    with pytest.raises(RuntimeError):
        spotter.save(FakeRun(iter_frames()), tmp_path / "a.md", overwrite=True)
    assert image.read_text() == "previous"


def test_subtitles_are_quoted_below_their_slide(tmp_path):
    texts = ["Welcome to this talk.", "We start with latency.", "It is easy to measure."]
    subtitles = [
        replace(create_line(text, 500, 640, 1.6 * index, 1.6 * index + 1.5), tracks=(index,))
        for index, text in enumerate(texts)
    ]
    spotter.save(create_run(TALK_LINES + subtitles), path := tmp_path / "a.md")
    _, first_section, _ = path.read_text().split("\n## ")
    assert first_section.endswith("".join(f"\n> {text}\n" for text in texts))


def test_escaped_text_renders_as_itself():
    rng = random.Random(0)
    texts = ["1. one", "2) two", "---", "===", "<script>", "[a](b)", "&amp;", "# a #", "+ b"]
    texts += ["".join(rng.choices(string.punctuation + "a1 ", k=6)).strip() for _ in range(500)]
    for text in texts:
        opening, inline, _ = PARSER.parse(escape_markdown(text))
        assert opening.type == "paragraph_open"
        assert [(token.type, token.content) for token in inline.children] == [("text", text)]
