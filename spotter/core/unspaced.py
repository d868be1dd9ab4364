"""Segment text in the scripts that are written without spaces between words."""

import re
import unicodedata

# Inclusive code point ranges: Thai and Lao, Myanmar, Khmer.
_SOUTHEAST_ASIAN_RANGES = (0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF)
_KANA_AND_HAN = "\u3005-\u3007\u3041-\u30ff\u31f0-\u31ff\u3400-\u9fff\U00020000-\U000323af"
_SOUTHEAST_ASIAN = "".join(f"{first:c}-{last:c}" for first, last in _SOUTHEAST_ASIAN_RANGES)
_MARKS = "".join(
    chr(code)
    for first, last in _SOUTHEAST_ASIAN_RANGES
    for code in range(first, last + 1)
    if unicodedata.category(chr(code)).startswith("M")
)
_UNSPACED = _KANA_AND_HAN + _SOUTHEAST_ASIAN
_UNSPACED_LINE_BREAK = re.compile(rf"(?<=[{_UNSPACED}])\n(?=[{_UNSPACED}])")
_TOKEN = re.compile(rf"[{_UNSPACED}][{_MARKS}]*|[^\s{_UNSPACED}]+")


def split_tokens(text: str) -> list[str]:
    """Split NFC `text` at whitespace, and around each character of an unspaced script.

    A character keeps its combining marks. Word boundaries in these scripts are not visible, so
    only a comparison of characters is independent of how a line was segmented.
    """
    return _TOKEN.findall(text)


def join_rows(text: str) -> str:
    """Replace each line break with a space, or with nothing inside an unspaced script."""
    return _UNSPACED_LINE_BREAK.sub("", text).replace("\n", " ")
