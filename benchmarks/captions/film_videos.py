"""Videos subtitled like films: seven styles and 15 languages, with a logo and a lower third."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
import pysubs2

from benchmarks.captions.rendering import (
    FRAME_MS,
    FRAME_RATE,
    SCRIPT_FONTS,
    Backgrounds,
    TimedText,
    VideoPlan,
    add_event,
    create_subtitles,
    crop_to_size,
    iter_pan_frames,
)

DURATION_SECONDS = 36


@dataclass(frozen=True)
class Style:
    size: tuple[int, int]
    font: str
    font_size: int
    outline: float = 2
    shadow: float = 0
    tags: str = ""
    margin: float = 0.05  # The fraction of the frame height below the caption.
    crf: int = 25
    border_style: int = 1
    tolerance_ms: int = FRAME_MS + 5


STYLES = {
    "outline": Style((1280, 720), "Liberation Sans", 42),
    "thin": Style((1920, 1080), "Lato", 58, outline=1.3, shadow=1.5),
    "boxed": Style((854, 480), "Open Sans", 30, outline=3, border_style=3, crf=31),
    "italic": Style((960, 540), "Liberation Serif", 36, shadow=1, tags=r"\i1\c&H00FFFF&"),
    "fade": Style((1280, 720), "Open Sans", 48, tags=r"\fad(160,160)", tolerance_ms=165),
    "portrait": Style((720, 1280), "Lato", 54, outline=4, tags=r"\b1", margin=0.42),
    "karaoke": Style(
        (1280, 720), "Liberation Sans", 50, outline=3, tags=r"\b1\c&H30A0FF&\2c&HFFFFFF&"
    ),
}
LATIN_VIDEOS = [f"en-{style}" for style in STYLES] + ["es-outline", "de-thin", "fr-boxed"]
OTHER_VIDEOS = (
    "vi-outline ru-italic el-outline zh_cn-portrait zh_tw-outline ja-fade ko-thin ar-outline "
    "he-boxed hi-outline th-outline"
).split()


def create_cues(rng: random.Random, sentences: list[str], min_frame_count: int) -> list[TimedText]:
    """Return random cues. Adjacent entries of the sorted `sentences` give similar cues."""
    cues, frame_index, index, previous_text = [], 10, 0, ""
    while frame_index < (DURATION_SECONDS - 3) * FRAME_RATE:
        is_similar = rng.random() < 0.25
        index = (index + 1) % len(sentences) if is_similar else rng.randrange(len(sentences))
        text, kind = sentences[index], rng.random()
        if kind < 0.15:
            text = f"- {text}\n- {rng.choice(sentences)}"
        elif kind < 0.35:
            text = f"{text}\n{rng.choice(sentences)}"
        elif kind < 0.39:
            text = f"♪ {text} ♪"
        gap = rng.choice([0, 0, 0, 2, 4, 12, 25])
        if kind > 0.95 and previous_text:
            text, gap = previous_text, rng.choice([4, 12])
        elif text == previous_text:
            continue
        frame_count = max(rng.choice([10, 20, 30, 40, 55]), min_frame_count, len(text) // 2)
        frame_index, previous_text = frame_index + gap + frame_count, text
        cues.append(TimedText((frame_index - frame_count) * FRAME_MS, frame_index * FRAME_MS, text))
    return cues


def generate_frames(
    rng: random.Random, size: tuple[int, int], backgrounds: Backgrounds
) -> Iterator[np.ndarray]:
    """Yield shots of 40 to 130 frames: parts of clips, and pans over photographs."""
    while True:
        is_clip = rng.random() < 0.3 and backgrounds.clips
        path = str(rng.choice(backgrounds.clips if is_clip else backgrounds.photos))
        frame_count = rng.randint(40, 130)
        if not is_clip:
            yield from iter_pan_frames(rng, cv2.imread(path), size, frame_count, speed=1)
            continue
        capture = cv2.VideoCapture(path)
        while frame_count and (image := capture.read()[1]) is not None:
            frame_count -= 1
            yield crop_to_size(image, size)


def create_plan(name: str, seed: int, sentences: dict[str, list[str]]) -> VideoPlan:
    """Plan the video `name`, which is LANGUAGE-STYLE."""
    language, style_name = name.split("-")
    style, rng = STYLES[style_name], random.Random(f"{name}{seed}")
    width, height = style.size
    cues = create_cues(rng, sentences[language], 20 if style_name == "fade" else 10)
    ass_style = pysubs2.SSAStyle(
        fontname=SCRIPT_FONTS.get(language, style.font),
        fontsize=style.font_size * (1.25 if language in SCRIPT_FONTS else 1),
        outline=style.outline,
        shadow=style.shadow,
        borderstyle=style.border_style,
        marginv=round(style.margin * height),
        encoding=-1,
    )
    subtitles = create_subtitles(style.size, ass_style)
    for cue in cues:
        fill_tag = rf"\kf{(cue.end_ms - cue.start_ms) // 10}" if style_name == "karaoke" else ""
        add_event(subtitles, cue, style.tags + fill_tag)
    logo = TimedText(0, DURATION_SECONDS * 1000, "NOVA 24")
    lower_third = TimedText(12_300, 17_100, "Dana Kowalczyk\nHarbour pilot")
    tags = rf"\fnOpen Sans\b1\bord1\fs{min(width, height) // 20}"
    add_event(subtitles, logo, rf"{tags}\an9\alpha&H50&\pos({width * 0.96},{height * 0.04})", 1)
    add_event(subtitles, lower_third, rf"{tags}\an1\pos({width * 0.04},{height * 0.72})", 1)
    return VideoPlan(
        cues,
        [logo, lower_third],
        (1 - style.margin - 2.2 * ass_style.fontsize / height, 1.02 - style.margin),
        style.tolerance_ms,
        subtitles,
        DURATION_SECONDS * FRAME_RATE,
        partial(generate_frames, rng, style.size),
        style.crf,
    )
