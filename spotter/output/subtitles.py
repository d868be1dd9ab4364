"""SubRip and WebVTT subtitles."""

import html
import re

from spotter.captions.cues import Cue
from spotter.output.escaping import format_timestamp, print_message
from spotter.output.text import format_rows
from spotter.output.writer import LineWriter

# SubRip has no escapes. An invisible word joiner splits what players would parse as a tag, an
# entity, a line break or a timing line. Players hide text in braces, so those become full-width.
_SUBRIP_MARKUP = re.compile(r"<(?=.*>)|&(?=#?\w+;)|\\(?=[Nnh{}])|--(?=>)", re.DOTALL)
WORD_JOINER = "\u2060"
_WIDE_BRACES = str.maketrans("{}", "\uff5b\uff5d")


def escape_braces(text: str) -> str:
    return text.translate(_WIDE_BRACES) if "}" in text.partition("{")[2] else text


def format_subrip_entry(number: int, cue: Cue) -> str:
    text = _SUBRIP_MARKUP.sub(rf"\g<0>{WORD_JOINER}", format_rows(cue.text.split("\n")))
    return f"{number}\n{_format_interval(cue).replace('.', ',')}\n{escape_braces(text)}\n"


def format_webvtt_entry(cue: Cue) -> str:
    text = html.escape(format_rows(cue.text.split("\n")), quote=False)
    return f"{_format_interval(cue)}{' line:0' if cue.top else ''}\n{text}\n"


def _format_interval(cue: Cue) -> str:
    return f"{format_timestamp(cue.start)} --> {format_timestamp(cue.end)}"


class SubtitleWriter(LineWriter):
    """`.srt` and `.vtt`."""

    def close(self) -> None:
        cue_count = 0
        if is_webvtt := self.destination.name.lower().endswith(".vtt"):
            self.destination.write("WEBVTT\n\n")
        for cue_count, cue in enumerate(self.store.iter_cues(), 1):
            self.destination.write(
                format_webvtt_entry(cue) if is_webvtt else format_subrip_entry(cue_count, cue)
            )
        if not cue_count:
            report_missing_captions(self)


def report_missing_captions(writer: LineWriter) -> None:
    """Explain why the subtitles of `writer` are empty, if the source had text."""
    if writer.store.statistics.line_count:
        cause = (
            "no line was classified as a caption; --every-line or --region selects all text"
            if any(line.text for line in writer.store.iter_lines())
            else "none of it was read"
        )
        print_message(f"{writer.destination.name} is empty: text was found, but {cause}")
