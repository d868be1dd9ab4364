"""Generated clips with dense, moving or changing text: the worst cases for speed.

    python -m benchmarks.busy_clips PHOTO_DIRECTORY OUTPUT_DIRECTORY [SEED]

PHOTO_DIRECTORY contains photos without text, which are the backgrounds.
"""

import math
import random
from collections.abc import Iterator
from itertools import chain, count, islice
from pathlib import Path

import av
import cv2
import cyclopts
import numpy as np

FRAME_RATE, FRAME_COUNT = 25, 200
FONT = cv2.FontFace("sans")
WHITE, BLACK, YELLOW = (255, 255, 255), (0, 0, 0), (60, 220, 255)
WORDS = (
    "north harbour train ticket coffee window letter market bridge garden silver travel council "
    "weather record museum station bakery river energy winter report central office hotel school "
    "island minister budget football airport library pharmacy theatre election storm price"
).split()

type Frames = Iterator[np.ndarray]


def create_phrase(rng: random.Random, word_count: int) -> str:
    return " ".join(rng.sample(WORDS, word_count)).capitalize()


def measure_width(text: str, size: int) -> int:
    return cv2.getTextSize((0, 0), text, (0, 0), FONT, size, 600)[2]


def draw_text(image, text, origin, size, color=WHITE, background=None) -> None:
    """Draw `text` at baseline `origin`, on a rectangle of color `background` or with an outline."""
    x, y = origin
    if background:
        bottom_right = x + measure_width(text, size) + size // 2, y + size // 2
        cv2.rectangle(image, (x - size // 2, y - size * 5 // 4), bottom_right, background, -1)
    else:
        for dx, dy in (-2, -2), (-2, 2), (2, -2), (2, 2):
            cv2.putText(image, text, (x + dx, y + dy), BLACK, FONT, size, 600)
    cv2.putText(image, text, origin, color, FONT, size, 600)


def load_scene(rng: random.Random, photos: list[Path], size: tuple[int, int]) -> np.ndarray:
    """Return a random photo, resized to 1.5 times the frame `size` to allow for camera motion."""
    return cv2.resize(cv2.imread(rng.choice(photos)), (size[0] * 3 // 2, size[1] * 3 // 2))


def iter_camera_frames(scene: np.ndarray, size: tuple[int, int], speed: float = 1) -> Frames:
    """Yield views of `scene` from a hand-held camera that pans, rotates and zooms."""
    center, frame_size = np.array(scene.shape[1::-1]) / 2, np.array(size)
    for index in count():
        time = speed * index / FRAME_RATE
        angle, scale = 1.5 * math.sin(1.3 * time), 1.05 + 0.08 * math.sin(0.7 * time)
        matrix = cv2.getRotationMatrix2D(center, angle, scale)
        pan = 0.2 * np.sin(np.array([0.6, 0.4]) * time) + 0.002 * np.sin(np.array([11, 17]) * time)
        matrix[:, 2] += frame_size * (0.5 + pan) - center
        yield cv2.warpAffine(scene, matrix, size, borderMode=cv2.BORDER_REFLECT)


def iter_shots(rng, photos, size, shot_frame_count: int, speed: float = 1) -> Frames:
    """Yield camera frames, with a scene cut after every `shot_frame_count` frames."""
    while True:
        frames = iter_camera_frames(load_scene(rng, photos, size), size, speed)
        yield from islice(frames, shot_frame_count)


def generate_news(rng: random.Random, photos: list[Path]) -> Frames:
    """Yield 270p frames with a logo, a clock, a changing headline and a ticker."""
    ticker = "  -  ".join(create_phrase(rng, 4) for _ in range(6))
    for index, frame in enumerate(iter_shots(rng, photos, (480, 270), 70, 0.5)):
        if index % 100 == 0:
            headline = create_phrase(rng, 4).upper()
        draw_text(frame, "NEWS 24", (396, 26), 14, background=(30, 30, 190))
        draw_text(frame, headline, (20, 226), 17, BLACK, (240, 240, 240))
        frame[244:] = 90, 30, 10
        cv2.putText(frame, ticker, (70 - 2 * index, 262), WHITE, FONT, 14, 500)
        draw_text(frame, f"18:42:{index // FRAME_RATE:02}", (6, 262), 14, BLACK, YELLOW)
        yield frame


def generate_signs(rng: random.Random, photos: list[Path]) -> Frames:
    """Yield 720p frames of a moving camera over 48 signs."""
    scene = load_scene(rng, photos, (1280, 720))
    for row, column in np.ndindex(8, 6):
        origin = 30 + 315 * column + rng.randrange(30), 70 + 130 * row + rng.randrange(50)
        dark = tuple(rng.randrange(110) for _ in range(3))
        colors = rng.sample([rng.choice([WHITE, YELLOW]), dark], 2)
        draw_text(
            scene, create_phrase(rng, rng.randint(1, 2)), origin, rng.randint(18, 30), *colors
        )
    return iter_camera_frames(scene, (1280, 720))


def generate_game(rng: random.Random, photos: list[Path]) -> Frames:
    """Yield 720p frames with counters and a message log over fast motion."""
    messages = [create_phrase(rng, 3) for _ in range(FRAME_COUNT // 40 + 4)]
    for index, frame in enumerate(iter_shots(rng, photos, (1280, 720), FRAME_COUNT, 4)):
        draw_text(frame, f"SCORE {1200 + 35 * (index // 12)}", (30, 50), 30, YELLOW)
        draw_text(frame, f"04:{59 - index // FRAME_RATE}", (600, 50), 30)
        draw_text(frame, "Level 7 North Harbour", (1020, 44), 20)
        draw_text(frame, f"HEALTH {100 - 3 * (index // 30)}", (30, 690), 26)
        draw_text(frame, f"AMMO {60 - index // 8}", (1110, 690), 26)
        for row, message in enumerate(messages[index // 40 :][:4]):
            draw_text(frame, message, (30, 520 + 28 * row), 18)
        yield frame


def generate_scrolling(rng: random.Random, _: list[Path]) -> Frames:
    """Yield 720p frames of a page of text that alternately scrolls and rests for one second."""
    page = np.full((720 + 4 * FRAME_COUNT, 1280, 3), 245, np.uint8)
    for y in range(80, len(page), 30):
        if rng.random() < 0.85:
            text = create_phrase(rng, rng.randint(4, 12))
            cv2.putText(page, text, (260, y), (30, 30, 30), FONT, 18, 400)
    top = 0
    for index in count():
        top += 8 * (index // FRAME_RATE % 2)
        frame = page[top : top + 720].copy()
        frame[:44] = 60
        cv2.putText(frame, "File   Edit   View   Help", (20, 29), WHITE, FONT, 17, 400)
        yield frame


def generate_portrait(rng: random.Random, photos: list[Path]) -> Frames:
    """Yield 720x1280 frames with a scene cut and a new caption every second."""
    for index, frame in enumerate(iter_shots(rng, photos, (720, 1280), FRAME_RATE, 2)):
        if index % FRAME_RATE == 0:
            rows = [create_phrase(rng, 2), create_phrase(rng, 2).lower()]
        for row, text in enumerate(rows):
            draw_text(frame, text, (360 - measure_width(text, 52) // 2, 760 + 68 * row), 52)
        draw_text(frame, "@north_harbour", (30, 1200), 26)
        yield frame


GENERATORS = {
    "news": generate_news,
    "signs": generate_signs,
    "game": generate_game,
    "scrolling": generate_scrolling,
    "portrait": generate_portrait,
}


def write_clip(path: Path, frames: Frames, frame_count: int = FRAME_COUNT) -> None:
    first_frame, partial_path = next(frames), path.with_suffix(".partial")
    with av.open(partial_path, "w", "mp4") as container:
        stream = container.add_stream("libx264", FRAME_RATE, {"preset": "veryfast"})
        stream.codec_context.height, stream.codec_context.width = first_frame.shape[:2]
        for frame in islice(chain([first_frame], frames), frame_count):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "bgr24")))
        container.mux(stream.encode(None))
    partial_path.replace(path)


def render_busy_clips(photo_directory: Path, output_directory: Path, seed: int = 0) -> list[Path]:
    """Render the clips that `output_directory` does not contain yet, and return all paths."""
    photos = [path for path in sorted(photo_directory.iterdir()) if cv2.haveImageReader(path)]
    output_directory.mkdir(parents=True, exist_ok=True)
    paths = [output_directory / f"{name}-{seed}.mp4" for name in GENERATORS]
    for path, generate_frames in zip(paths, GENERATORS.values(), strict=True):
        if not path.exists():
            write_clip(path, generate_frames(random.Random(path.stem), photos))
    return paths


if __name__ == "__main__":
    cyclopts.run(render_busy_clips)
