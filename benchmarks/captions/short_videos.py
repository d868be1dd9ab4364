"""Portrait short videos, with brief mid-screen captions among other text.

Each has a fixed title, a user name, stickers, printed packaging and about one cut per second.
"""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
import pysubs2

from benchmarks.captions.rendering import (
    FRAME_MS,
    SCRIPT_FONTS,
    Backgrounds,
    TimedText,
    VideoPlan,
    add_event,
    create_subtitles,
    crop_to_size,
    iter_pan_frames,
)

SIZE = WIDTH, HEIGHT = 720, 1280
DURATION_MS = 15_000
WORD_MS = 6 * FRAME_MS  # The interval between the words of a reveal.
COLORS = "FFFFFF", "FFFFFF", "00F0FF", "60FF60", "FFE060", "A080FF"  # In ASS order: BGR.
TITLES = "Five cheap dinners", "MY MORNING ROUTINE", "Day 12 of the move", "Is it worth the price?"
STICKERS = "WOW", "LOL", "NEW", "SALE", "Follow", "100%", "OMG!", "Part 2"
PACKAGING = "OAT MILK\n1 litre", "Green Tea\n20 bags", "SEA SALT", "Tomato Soup\nNet 400 g", "RICE"


@dataclass(frozen=True)
class Style:
    length_range: tuple[int, int] = (4, 18)  # Characters per row.
    frame_counts: tuple[int, ...] = (13, 18, 25, 35)
    is_varied: bool = False  # The color and size change with each cue.
    has_pop_in: bool = False
    has_reveal: bool = False
    second_language: str | None = None


STYLES = {
    "pop": Style(is_varied=True, has_pop_in=True),
    "varied": Style(is_varied=True),
    "reveal": Style((10, 22), has_reveal=True),
    "brief": Style((1, 3), (12, 13, 15, 20), is_varied=True),
    "bilingual": Style((2, 10), second_language="en"),
}
SHORT_VIDEOS = "en-pop es-varied en-reveal zh_cn-brief zh_cn-bilingual ja-pop".split()


@dataclass(frozen=True)
class Shot:
    start_ms: int
    end_ms: int
    packaging: str | None


def create_cues(
    rng: random.Random, style: Style, language: str, sentences: dict
) -> list[TimedText]:
    min_length, max_length = style.length_range
    max_length = min(max_length, 9) if language in SCRIPT_FONTS else max_length
    texts = [text for text in sentences[language] if min_length <= len(text) <= max_length]
    if style.has_reveal:
        texts = [text for text in texts if len(text.split()) >= 3]
    cues, start_ms = [], rng.choice([0, 200])
    for text in rng.sample(texts, len(texts)):
        end_ms = start_ms + rng.choice(style.frame_counts) * FRAME_MS
        end_ms += WORD_MS * text.count(" ") * style.has_reveal
        if end_ms > DURATION_MS:
            break
        if style.second_language:
            text += "\n" + rng.choice([t for t in sentences[style.second_language] if len(t) < 30])
        cues.append(TimedText(start_ms, end_ms, text))
        start_ms = end_ms + rng.choice([0, 0, 0, 2, 8]) * FRAME_MS
    return cues


def add_caption(
    rng: random.Random, subtitles: pysubs2.SSAFile, cue: TimedText, style: Style, y: float
) -> None:
    tags = rf"\pos({WIDTH / 2},{y})"
    if style.is_varied:
        tags += rf"\c&H{rng.choice(COLORS)}&\fs{rng.choice([52, 60, 68, 80])}"
    if style.has_pop_in:
        tags += r"\fscx40\fscy40\t(0,100,\fscx112\fscy112)\t(100,180,\fscx100\fscy100)"
    if not style.has_reveal:
        text = cue.text.replace("\n", "\n" + r"{\fnOpen Sans\fs42\c&H80F0FF&}")
        add_event(subtitles, cue._replace(text=text), tags)
        return
    words = cue.text.split()
    for index in range(len(words)):
        start_ms = cue.start_ms + index * WORD_MS
        end_ms = start_ms + WORD_MS if index + 1 < len(words) else cue.end_ms
        text = " ".join([*words[:index], words[index] + r"{\alpha&HFF&}", *words[index + 1 :]])
        add_event(subtitles, TimedText(start_ms, end_ms, text), tags)


def add_overlays(rng: random.Random, subtitles: pysubs2.SSAFile) -> list[TimedText]:
    """Add the title, the user name and the stickers, and return them."""
    title = TimedText(0, DURATION_MS, rng.choice(TITLES))
    user_name = TimedText(0, DURATION_MS, f"@kitchen_notes{rng.randrange(100)}")
    add_event(subtitles, title, rf"\fnLato\fs56\pos({WIDTH / 2},{HEIGHT * rng.uniform(0.1, 0.2)})")
    add_event(subtitles, user_name, rf"\fnOpen Sans\fs36\bord1\an1\pos(30,{HEIGHT * 0.92})")
    overlays, start_ms = [title, user_name], rng.randrange(10, 60) * FRAME_MS
    while (end_ms := start_ms + rng.randrange(15, 50) * FRAME_MS) < DURATION_MS:
        x, y = WIDTH * rng.uniform(0.2, 0.8), HEIGHT * rng.choice([0.28, 0.34, 0.78, 0.84])
        angle = rng.choice([0, rng.uniform(-18, 18), rng.uniform(-18, 18)])
        tags = rf"\fnLato\fs{rng.randint(60, 100)}\3c&H3020E0&\bord8\frz{angle}\pos({x},{y})"
        overlays.append(TimedText(start_ms, end_ms, rng.choice(STICKERS)))
        add_event(subtitles, overlays[-1], tags)
        start_ms = end_ms + rng.randrange(25, 90) * FRAME_MS
    return overlays


def create_shots(rng: random.Random) -> list[Shot]:
    shots, start_ms = [], 0
    while start_ms < DURATION_MS:
        end_ms = start_ms + rng.randint(18, 32) * FRAME_MS
        shots.append(Shot(start_ms, end_ms, rng.choice(PACKAGING) if rng.random() < 0.4 else None))
        start_ms = end_ms
    return shots


def draw_packaging(rng: random.Random, image: np.ndarray, text: str) -> None:
    """Draw a slightly rotated, printed label on `image`, in place."""
    label = np.full((150, 300, 3), [rng.randint(150, 240) for _ in range(3)], np.uint8)
    for index, row in enumerate(text.split("\n")):
        position, font = (20, 65 + 50 * index), cv2.FontFace("sans")
        cv2.putText(label, row, position, (50, 40, 30), font, 40 - 12 * index, 600)
    matrix = cv2.getRotationMatrix2D((150, 75), rng.gauss(0, 5), rng.uniform(0.6, 1))
    matrix[:, 2] += WIDTH * rng.uniform(0.3, 0.7) - 150, HEIGHT * rng.uniform(0.3, 0.75) - 75
    cv2.warpAffine(label, matrix, SIZE, image, borderMode=cv2.BORDER_TRANSPARENT)


def generate_frames(
    rng: random.Random, shots: list[Shot], backgrounds: Backgrounds
) -> Iterator[np.ndarray]:
    for shot in shots:
        image = crop_to_size(cv2.imread(str(rng.choice(backgrounds.photos))), SIZE)
        if shot.packaging:
            draw_packaging(rng, image, shot.packaging)
        frame_count = (shot.end_ms - shot.start_ms) // FRAME_MS
        yield from iter_pan_frames(rng, image, SIZE, frame_count, rng.choice([0, 0.2, 0.5]))


def create_plan(name: str, seed: int, sentences: dict[str, list[str]]) -> VideoPlan:
    """Plan the video `name`, which is LANGUAGE-STYLE."""
    language, style_name = name.split("-")
    style, rng = STYLES[style_name], random.Random(f"{name}{seed}")
    ass_style = pysubs2.SSAStyle(
        fontname=SCRIPT_FONTS.get(language, rng.choice(["Lato", "Open Sans", "Liberation Sans"])),
        fontsize=72 if language in SCRIPT_FONTS else 58,
        bold=True,
        outline=4,
        shadow=0,
        alignment=pysubs2.Alignment.MIDDLE_CENTER,
    )
    subtitles = create_subtitles(SIZE, ass_style)
    cues, y = create_cues(rng, style, language, sentences), HEIGHT * rng.uniform(0.45, 0.68)
    for cue in cues:
        add_caption(rng, subtitles, cue, style, y)
    overlays, shots = add_overlays(rng, subtitles), create_shots(rng)
    labels = [TimedText(s.start_ms, s.end_ms, s.packaging) for s in shots if s.packaging]
    return VideoPlan(
        cues,
        overlays + labels,
        (y / HEIGHT - 0.06, y / HEIGHT + 0.06),
        (3 if style.has_pop_in else 1) * FRAME_MS + 5,
        subtitles,
        DURATION_MS // FRAME_MS,
        partial(generate_frames, rng, shots),
    )
