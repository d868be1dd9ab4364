"""Accuracy, time and memory of `.md` notes, on generated talks and screencasts.

    python -m benchmarks.notes talk DIRECTORY [--seed N]
    python -m benchmarks.notes scroll DIRECTORY [--seed N] [--stepped] [--numbered] [--font FILE]
    python -m benchmarks.notes cost VIDEO
    python -m benchmarks.notes memory

Videos and their `.json` results are cached in DIRECTORY. Delete a result to read its video again.
"""

import difflib
import math
import random
import re
import sysconfig
import tempfile
import tracemalloc
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cyclopts
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from rapidfuzz.distance import Levenshtein

import spotter
from benchmarks.outputs import measure_cpu_seconds
from spotter.core.geometry import Array
from spotter.results import FrameResult, FrameStats, TimedLine
from tests.clips import create_background, write_clip

_SIZE = 1280, 720
_FRAME_RATE = 15
_SLIDE_COUNT = 20
_BUILD_FRAME_COUNT = 18  # Frames per build step.
_CODE_ROW_COUNT = 100
_MODULE_NAMES = "shlex", "queue", "netrc", "filecmp", "sched", "fileinput", "cmd", "wave"
_WORDS = (
    "cache latency memory thread queue request server index budget review design network storage "
    "release quality signal sample model result method process value error limit report growth "
    "market energy system client batch update backup policy metric region window buffer schedule "
    "reduces improves requires measures explains follows before after between without every small"
)
_FOOTER = "Systems Engineering Seminar"

app = cyclopts.App(help=__doc__)


@dataclass(frozen=True)
class SlideText:
    """One string of a slide, visible from build step `step`."""

    text: str
    position: tuple[int, int]
    step: int = 0
    size: int = 28
    font: str = "DejaVuSans.ttf"


def create_slide(index: int, rng: random.Random) -> list[SlideText]:
    """Return the strings of a slide in reading order: bullets, two columns, a table or code."""

    def create_phrase(word_count: int) -> str:
        return " ".join(rng.sample(_WORDS.split(), word_count)).capitalize()

    texts = [SlideText(create_phrase(3), (70, 50), size=46, font="DejaVuSans-Bold.ttf")]
    match index % 5:
        case 1:
            return texts + [
                SlideText(create_phrase(3), (70 + 560 * column, 170 + 52 * row), column)
                for column in range(2)
                for row in range(4)
            ]
        case 3:
            return texts + [
                SlideText(
                    str(rng.randrange(10, 9000)) if row and column else create_phrase(1),
                    (90 + 280 * column, 180 + 60 * row),
                    row // 2,
                )
                for row in range(4)
                for column in range(3)
            ]
        case 4 if index % 2:
            first, second, third = rng.sample(_WORDS.split(), 3)
            rows = (
                f"def get_{first}({second}, count=10):",
                f"    for {third} in {second}:",
                f"        if {third}.size > count:",
                f"            return {third}",
                "    return None",
            )
            return texts + [
                SlideText(text, (90, 180 + 38 * row), 0, 26, "DejaVuSansMono.ttf")
                for row, text in enumerate(rows)
            ]
    return texts + [
        SlideText("• " + create_phrase(rng.randint(3, 6)), (90, 170 + 62 * row), row)
        for row in range(rng.randint(3, 5))
    ]


def iter_talk_frames(slides: list[list[SlideText]]) -> Iterator[Array]:
    """Yield BGR frames with builds, a footer, a moving speaker inset and a moving pointer."""
    frame_index = 0
    for number, texts in enumerate(slides, 1):
        footer = SlideText(_FOOTER, (70, 670), size=18), SlideText(str(number), (900, 670), size=18)
        for step in range(max(text.step for text in texts) + 2):
            page = Image.new("RGB", _SIZE, (248, 248, 244))
            for text in (*texts, *footer):
                if text.step <= step:
                    font = ImageFont.truetype(text.font, text.size)
                    ImageDraw.Draw(page).text(text.position, text.text, (60, 30, 20), font)
            for _ in range(_BUILD_FRAME_COUNT):
                frame_index += 1
                yield _draw_speaker_and_pointer(page.copy(), frame_index)


def _draw_speaker_and_pointer(image: Image.Image, frame_index: int) -> Array:
    time, draw = frame_index / _FRAME_RATE, ImageDraw.Draw(image)
    image.paste(Image.fromarray(create_background(frame_index // 3, (280, 190))), (985, 515))
    x, y = 1125 + 18 * math.sin(1.7 * time), 590 + 6 * math.sin(2.9 * time)
    draw.ellipse((x - 70, y + 35, x + 70, 704), (110, 60, 40))
    draw.ellipse((x - 34, y - 44, x + 34, y + 44), (140, 170, 220))
    for dx, dy, width in (-14, -10, 5), (14, -10, 5), (0, 20, 12):
        draw.ellipse((x + dx - width, y + dy - 4, x + dx + width, y + dy + 4), (40, 30, 50))
    time -= math.sin(1.1 * time) / 1.1  # The pointer slows to a stop about every six seconds.
    x, y = 480 + 380 * math.sin(0.6 * time), 290 + 190 * math.sin(0.37 * time + 1)
    outline = (0, 0), (0, 22), (5, 17), (9, 25), (12, 24), (9, 16), (16, 16)
    draw.polygon([(x + dx, y + dy) for dx, dy in outline], (0, 0, 0), (255, 255, 255))
    return np.asarray(image)


def select_code_rows(seed: int) -> list[str]:
    """Return 100 consecutive rows of a standard library module, from the start of a function."""
    path = Path(sysconfig.get_path("stdlib"), f"{_MODULE_NAMES[seed % len(_MODULE_NAMES)]}.py")
    rows = [row.rstrip() for row in path.read_text("utf-8").splitlines()]
    start = next(index for index, row in enumerate(rows) if row.startswith(("def ", "class ")))
    return rows[start : start + _CODE_ROW_COUNT]


def iter_scroll_frames(
    rows: list[str], font_name: str, size: int, is_stepped: bool, is_numbered: bool
) -> Iterator[Array]:
    """Yield BGR frames of an editor with a title bar, scrolled from the first row to the last."""
    font, row_height, bar_height = ImageFont.truetype(font_name, size), round(1.4 * size), 40
    view_height = _SIZE[1] - bar_height
    page = Image.new("RGB", (_SIZE[0], row_height * (len(rows) + 2)), (30, 30, 30))
    for index, row in enumerate(rows):
        draw, y = ImageDraw.Draw(page), row_height * (index + 0.5)
        draw.text((50 + 2 * size * is_numbered, y), row, (212, 212, 212), font)
        if is_numbered:
            draw.text((20, y), f"{index + 1:3}", (140, 140, 140), font)
    bar = Image.new("RGB", (_SIZE[0], bar_height), (70, 62, 60))
    title_font = ImageFont.truetype("DejaVuSans.ttf", 18)
    ImageDraw.Draw(bar).text((540, 9), "example.py - Editor", (230, 230, 230), title_font)
    max_offset = page.height - view_height
    step, frame_count = (9 * row_height, _FRAME_RATE) if is_stepped else (9, 1)
    offsets = [offset for offset in range(0, max_offset, step) for _ in range(frame_count)]
    for offset in [0] * _FRAME_RATE + offsets + [max_offset] * _FRAME_RATE:
        yield np.vstack([bar, page.crop((0, offset, page.width, offset + view_height))])


def create_notes(video_path: Path, frames: Iterator[Array]) -> str:
    """Return the notes of the video of `frames`, reusing the cached video and result."""
    result_path, notes_path = video_path.with_suffix(".json"), video_path.with_suffix(".md")
    video_path.parent.mkdir(parents=True, exist_ok=True)
    if not video_path.exists():
        write_clip(video_path, frames, _FRAME_RATE, options={"crf": "23", "g": "60"})
    if not result_path.exists():
        spotter.save(spotter.spot(video_path), result_path)
    spotter.save(result_path, notes_path, overwrite=True)
    return notes_path.read_text("utf-8")


def strip_markup(section: str) -> str:
    """Return the title and text of a section as words separated by single spaces."""
    section = re.sub(r"(?m)^(!\[.*|```.*|\*\d\d:.*|[-| ]+)$|^ *- ", "", section)
    return " ".join(re.sub(r"\\(.)|\||\\$", r"\1", section, flags=re.MULTILINE).split())


@app.command(name="talk")
def report_talk(directory: Path, seed: int = 1) -> None:
    """Print the section count and character error rate for a talk of 20 slides."""
    rng = random.Random(seed)
    slides = [create_slide(index, rng) for index in range(_SLIDE_COUNT)]
    notes = create_notes(directory / f"talk{seed}.mp4", iter_talk_frames(slides))
    actual = [strip_markup(section) for section in notes.split("\n## ")[1:]]
    expected = [
        " ".join(word for text in texts for word in text.text.removeprefix("•").split())
        for texts in slides
    ]
    for row in difflib.unified_diff(expected, actual, n=0, lineterm=""):
        print(row)
    error_rate = Levenshtein.distance(*map(" ".join, (expected, actual))) / len(" ".join(expected))
    print(f"{len(actual)} sections for {len(slides)} slides, {error_rate:.2%} character error")


@app.command(name="scroll")
def report_scroll(
    directory: Path,
    seed: int = 1,
    stepped: bool = False,
    numbered: bool = False,
    font: str = "DejaVuSansMono.ttf",
    size: int = 20,
) -> None:
    """Print how many rows of a scrolled Python file are exact, indentation included."""
    expected = select_code_rows(seed)
    name = f"{'stepped' if stepped else 'smooth'}{seed}-{Path(font).stem}-{size}"
    frames = iter_scroll_frames(expected, font, size, stepped, numbered)
    notes = create_notes(directory / f"{name}{'-numbered' * numbered}.mp4", frames)
    blocks = re.findall(r"(?ms)^```+\n(.*?)\n```+$", notes)
    actual = "\n".join(blocks).split("\n")
    actual += [""] * (len(expected) - len(actual))  # Trailing blank rows are invisible.
    for row in difflib.unified_diff(expected, actual, n=0, lineterm=""):
        print(row)
    matcher = difflib.SequenceMatcher(None, expected, actual, autojunk=False)
    exact_count = sum(block.size for block in matcher.get_matching_blocks())
    print(
        f"{exact_count} of {len(expected)} rows exact, {len(actual)} rows written, "
        f"{notes.count('\n## ')} sections, {len(blocks)} code blocks"
    )


@app.command(name="cost")
def report_cost(video: Path) -> None:
    """Print the CPU time of a run without outputs, and of a run that writes notes."""
    deque(spotter.spot(video, end=2), 0)  # Loads the kernels.
    baseline = measure_cpu_seconds(lambda: deque(spotter.spot(video), 0))
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "notes.md")
        seconds = measure_cpu_seconds(lambda: spotter.save(spotter.spot(video), path))
    print(f"no output {baseline:.2f} s, .md {seconds:.2f} s, {seconds / baseline:.2f}x")


def iter_generated_results(minutes: int) -> Iterator[FrameResult]:
    """Yield one result per slide of a talk with 10 s slides, without running the engine."""
    rng, image = random.Random(0), create_background(size=(320, 180))
    for index in range(6 * minutes):
        lines, end = [], 10.0 * (index + 1)
        for text in create_slide(index, rng):
            (left, top), start = text.position, 10.0 * index + 2 * text.step
            right, bottom = left + 0.55 * text.size * len(text.text), top + text.size
            polygon = (left, top), (right, top), (right, bottom), (left, bottom)
            lines.append(TimedLine(text.text, start, end, 1, (), polygon, start, True))
        fields = index, end - 10, 10, *_SIZE, (), tuple(lines), FrameStats(), ()
        yield FrameResult(*fields, make_image=lambda: image, make_heat=lambda: image[..., 0])


@app.command(name="memory")
def report_memory() -> None:
    """Print the peak of Python's allocations while writing notes of longer and longer talks."""
    for minutes in 1, 10, 120:  # The first run imports the writer.
        with tempfile.TemporaryDirectory() as directory:
            tracemalloc.start()
            spotter.save(iter_generated_results(minutes), path := Path(directory, "notes.md"))
            peak_bytes = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            section_count = path.read_text("utf-8").count("\n## ")
        print(f"{minutes:4} minutes, {section_count:4} sections, peak {peak_bytes / 1e6:.2f} MB")


if __name__ == "__main__":
    app()
