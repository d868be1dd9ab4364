"""Lookup of a system font that has the glyphs of a text."""

import subprocess
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache

from fontTools.ttLib import TTFont, TTLibError
from PIL import ImageFont

# Tried without fontconfig. Pillow searches the font directories of Windows and macOS for them.
_PLATFORM_FONT_FILES = (
    *("arial.ttf", "Arial.ttf", "Arial Unicode.ttf", "segoeui.ttf", "msyh.ttc", "YuGothM.ttc"),
    *("malgun.ttf", "Nirmala.ttc", "Nirmala.ttf", "LeelawUI.ttf"),
)
_INVISIBLE_CATEGORIES = "Cc", "Cf", "Zs"
_lock = threading.Lock()  # The window and the video encoder draw on different threads.


class SystemFont:
    """One face of a font file. `ascent` and `descent` are its Windows metrics, in ems."""

    def __init__(self, path: str, index: int) -> None:
        self._path, self._index = path, index
        with TTFont(path, fontNumber=index, lazy=True) as tables:
            self.code_points = frozenset(tables.getBestCmap() or ())
            self.family: str = tables["name"].getDebugName(1)
            self.ascent: float = tables["OS/2"].usWinAscent / tables["head"].unitsPerEm
            self.descent: float = tables["OS/2"].usWinDescent / tables["head"].unitsPerEm
        self._faces: dict[int, ImageFont.FreeTypeFont] = {}

    def get_face(self, size: int) -> ImageFont.FreeTypeFont:
        """Return the Pillow font with `size` pixels per em."""
        if size not in self._faces:
            self._faces[size] = ImageFont.truetype(self._path, size, self._index)
        return self._faces[size]


_fonts: list[SystemFont] = []
_unsupported_code_points: set[int] = set()


def find_font(text: str) -> SystemFont | None:
    """Return a font with every glyph of `text`, preferring Arial. Return None if there is none."""
    code_points = frozenset(
        ord(character)
        for character in text
        if unicodedata.category(character) not in _INVISIBLE_CATEGORIES
    )
    with _lock:
        if not _fonts:
            _search_fonts(frozenset(b"Aa"))
        for font in _fonts:
            if code_points <= font.code_points:
                return font
        return None if code_points & _unsupported_code_points else _search_fonts(code_points)


@lru_cache(maxsize=4096)
def _search_fonts(code_points: frozenset[int]) -> SystemFont | None:
    missing_code_points = set(code_points)
    for font in filter(None, (_load_font(*face) for face in _iter_candidates(code_points))):
        if code_points <= font.code_points:
            _fonts.append(font)
            return font
        missing_code_points -= font.code_points
    # Later texts with these characters then start no further process.
    _unsupported_code_points.update(
        point for point in missing_code_points if all(point not in f.code_points for f in _fonts)
    )
    return None


def _iter_candidates(code_points: frozenset[int]) -> Iterator[tuple[str, int]]:
    """Yield the path and the face index of fonts that may have `code_points`."""
    charset = " ".join(f"{point:x}" for point in sorted(code_points))
    pattern = f"Arial,sans\\-serif:scalable=true:color=false:variable=false:charset={charset}"
    try:
        command = ["fc-match", "--format=%{index}:%{file}", pattern]
        output = subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True)
        index, _, path = output.partition(":")
        yield path, int(index) & 0xFFFF  # The upper bits select an instance of a variable font.
    except OSError, ValueError, subprocess.CalledProcessError:
        for name in _PLATFORM_FONT_FILES:
            with suppress(OSError):
                yield str(ImageFont.truetype(name).path), 0


@cache
def _load_font(path: str, index: int) -> SystemFont | None:
    with suppress(OSError, KeyError, TTLibError):
        return SystemFont(path, index)
    return None
