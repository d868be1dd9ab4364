"""Generated screen recordings in which a secret appears in ways that are hard to redact.

    python -m benchmarks.screen_recordings samples/screen.mp4

Needs the DejaVu fonts. The command writes the sample for `spotter redact`.
"""

import argparse
import string
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tests.clips import write_clip

RATE = 30
PRESETS = "email", "phone", "card", "ip", "token"
_FONTS = "DejaVuSans.ttf", "DejaVuSansMono.ttf", "DejaVuSerif.ttf"
_WORDS = (
    "account billing report window server update project review status network export folder "
    "invoice backup branch message profile setting archive monitor service release request"
).split()
_LABELS = {"email": "Contact", "phone": "Call", "card": "Card", "ip": "Host", "token": "Using"}


@dataclass(frozen=True)
class Scene:
    """A frame, and the opacity (0 to 255) of the secret and of the other text in it."""

    image: np.ndarray
    secret_alpha: np.ndarray
    other_alpha: np.ndarray


def create_secret(preset: str, random: Random) -> str:
    def sample(count: int, alphabet: str = string.digits) -> str:
        return "".join(random.choices(alphabet, k=count))

    return {
        "email": f"{sample(7, string.ascii_lowercase)}.{sample(2)}@example.org",
        "phone": f"+1 {sample(3)} 555 01{sample(2)}",
        "card": f"4{sample(3)} {sample(4)} {sample(4)} {sample(4)}",
        "ip": f"203.0.113.{random.randint(100, 254)}",
        "token": f"sk-{sample(24, string.ascii_letters + string.digits)}",
    }[preset]


class Recording:
    """A page of text under a toolbar, with one secret. Each scenario yields its frames."""

    def __init__(self, preset: str, seed: object, size: tuple[int, int] = (1280, 720)) -> None:
        self._random = random = Random(str(seed))
        self.secret, self._label = create_secret(preset, random), _LABELS[preset]
        self._width, self._height = size
        self._font = ImageFont.truetype(random.choice(_FONTS), random.randint(13, 24))
        self._pitch = round(self._font.size * random.uniform(1.25, 2.0))
        self._background, self._foreground = random.choice([(250, 30), (28, 220)])
        self._toolbar_height = 2 * self._pitch
        self._row_count = self._height // self._pitch
        self._rows = [
            " ".join(random.sample(_WORDS, random.randint(2, 4))).capitalize()
            for _ in range(4 * self._row_count)
        ]

    def iter_typing(self) -> Iterator[Scene]:
        """Typed with a caret and a pause, and then deleted."""
        length = len(self.secret)
        counts = [0] * 10 + [count for count in range(length) for _ in range(3 + 40 * (count == 6))]
        for count in [*counts, *[length] * 20, *range(length, -1, -1), *[0] * 10]:
            yield self._compose(*self._draw_page(self._row_count // 2, count, has_caret=True))

    def iter_smooth_scroll(self) -> Iterator[Scene]:
        """Enters at the bottom edge, pauses half visible, and leaves under the toolbar."""
        row = self._row_count + 2
        page, pause = self._draw_page(row), row * self._pitch + self._font.size * 0.7 - self._height
        end = (row + 2) * self._pitch - self._toolbar_height
        for offset in [*np.linspace(0, pause, 15), *[pause] * 20, *np.linspace(pause, end, 85)]:
            yield self._compose(*page, y=round(offset))

    def iter_step_scroll(self) -> Iterator[Scene]:
        """Scrolls down and back in steps of a mouse wheel."""
        page = self._draw_page(self._row_count + 2)
        offsets = list(range(0, self._height + 4 * self._pitch, self._random.randint(70, 120)))
        for offset in offsets + offsets[::-1]:
            yield from [self._compose(*page, y=offset)] * 6

    def iter_fade(self) -> Iterator[Scene]:
        secret, other = self._draw_page(self._row_count // 2)
        for opacity in np.clip(2.5 - np.abs(np.linspace(-3.2, 3.2, 120)), 0, 1):
            yield self._compose(cv2.convertScaleAbs(secret, alpha=opacity), other)

    def iter_slide(self) -> Iterator[Scene]:
        """The page slides in from the right, and out to the left."""
        page = self._draw_page(self._row_count // 2)
        entry = -self._width * np.linspace(1, 0, 40) ** 2
        for offset in [*entry, *[0] * 30, *(700 * np.linspace(0, 1, 40) ** 2)]:
            yield self._compose(*page, x=round(offset))

    def iter_flash(self) -> Iterator[Scene]:
        """Visible for 3, 1 and 10 frames, as with a reveal button."""
        row = self._row_count // 2
        hidden, shown = (self._compose(*self._draw_page(row, count)) for count in (0, None))
        for count in 3, 1, 10, 0:
            yield from [hidden] * 25 + [shown] * count

    def _draw_page(
        self, secret_row: int, length: int | None = None, has_caret: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the opacity of the secret and of the rows other than the secret's."""
        size = self._width, len(self._rows) * self._pitch
        secret, other = Image.new("L", size), Image.new("L", size)
        draw = ImageDraw.Draw(other)
        for row, text in enumerate(self._rows if length is None else self._rows[: self._row_count]):
            draw.text(
                (40, row * self._pitch), self._label if row == secret_row else text, 255, self._font
            )
        x, y = 40 + self._font.getlength(self._label + " "), secret_row * self._pitch
        text = self.secret[:length]
        ImageDraw.Draw(secret).text((x, y), text, 255, self._font)
        if has_caret:
            x += self._font.getlength(text) + 1
            draw.line([(x, y), (x, y + self._font.size * 1.2)], 255)
        return np.asarray(secret), np.asarray(other)

    def _compose(self, secret: np.ndarray, other: np.ndarray, x: int = 0, y: int = 0) -> Scene:
        shift, size = np.float32([[1, 0, -x], [0, 1, -y]]), (self._width, self._height)
        secret, other = (cv2.warpAffine(layer, shift, size, flags=0) for layer in (secret, other))
        secret[: self._toolbar_height] = other[: self._toolbar_height] = 0
        table = np.rint(np.linspace(self._background, self._foreground, 256)).astype(np.uint8)
        image = cv2.cvtColor(cv2.LUT(cv2.max(secret, other), table), cv2.COLOR_GRAY2BGR)
        image[: self._toolbar_height] = 150, 100, 60
        return Scene(image, secret, other)


SCENARIOS: dict[str, Callable[[Recording], Iterator[Scene]]] = {
    name.removeprefix("iter_"): method
    for name, method in vars(Recording).items()
    if name.startswith("iter_")
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parts = ("email", "typing"), ("card", "smooth_scroll"), ("token", "fade")
    images = (
        scene.image
        for preset, name in parts
        for scene in SCENARIOS[name](Recording(preset, f"sample {name}", (640, 360)))
    )
    write_clip(parser.parse_args().output, images, RATE, options={"crf": "26", "preset": "slow"})


if __name__ == "__main__":
    main()
