"""`.html`: a self-contained review page. Its markup, style and scripts are in `review/`."""

import base64
import hashlib
import html
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import quote

import cv2

from spotter.core.geometry import Array
from spotter.errors import SourceError
from spotter.output.destination import Destination
from spotter.output.escaping import escape_controls, to_json
from spotter.output.line_images import Crop, encode_jpeg
from spotter.output.line_store import Content
from spotter.output.result_file import (
    TIME_DIGITS,
    describe_interval,
    describe_line,
    describe_source,
)
from spotter.output.writer import LineWriter
from spotter.results import TimedLine
from spotter.video import SourceInfo, open_source

_ASSET_DIRECTORY = Path(__file__).with_name("review")
_SCRIPT_NAMES = "items.js", "formats.js", "player.js", "list.js", "page.js"  # Form one module.
_MAX_STILL_SIZE = 1600  # Pixels of the longer side of an embedded source image.


class HtmlWriter(LineWriter):
    """One item per cue, and one per line that is not a caption."""

    content = Content.LINES | Content.CROPS | Content.COLORS

    def close(self) -> None:
        store, statistics = self.store, self.store.statistics
        size = {"width": statistics.width, "height": statistics.height}
        # A saved result does not record the frame rate or the container's start time.
        info = (store.info.rate is None and read_media_info(store.info.path)) or store.info
        source = describe_media(info, self.destination.name) | size | {"name": store.info.name}
        if source["isImage"] and (image := store.get_frame_image(0)) is not None:
            source["image"] = encode_image_url(image, _MAX_STILL_SIZE)
        result = describe_source(store) | describe_interval(store)
        title = store.info.path.name if store.info.path else store.info.name
        write_review_page(self.destination, title, [source], self._iter_items(), result)

    def _iter_items(self) -> Iterator[dict[str, object]]:
        for cue in self.store.iter_cues():
            item = self._describe_item(cue.text, cue.start, cue.end, cue.lines, is_caption=True)
            yield item | {"top": cue.top}
        for line, is_caption in self.store.iter_classified_lines():
            if not is_caption:
                item = self._describe_item(line.text, line.start, line.end, [line], is_caption)
                center_y = sum(y for _, y in line.polygon) / len(line.polygon)
                yield item | {"top": center_y < self.store.statistics.height / 2}

    def _describe_item(
        self,
        text: str | None,
        start: float,
        end: float,
        lines: Sequence[TimedLine],
        is_caption: bool,
    ) -> dict[str, object]:
        store = self.store
        return {
            "source": 0,
            "text": text or "",
            "start": round(start, TIME_DIGITS),
            "end": round(end, TIME_DIGITS),
            "score": round(min(line.score for line in lines), 3),
            "caption": is_caption,
            "lines": [describe_line(line, is_caption, store.get_color(line)) for line in lines],
            "crops": [describe_crop(crop) for line in lines if (crop := store.get_crop(line))],
        }


def write_review_page(
    destination: Destination,
    title: str,
    sources: Sequence[Mapping[str, object]],
    items: Iterable[Mapping[str, object]],
    result: Mapping[str, object] | None = None,
) -> None:
    """Write the page, streaming `items`. Each item's `source` is an index into `sources`.

    `result` is the header of the `.json` result that the page downloads; None for search hits.
    """
    style = _read_asset("page.css")
    script = "\n".join(map(_read_asset, _SCRIPT_NAMES))
    fields = {
        "title": html.escape(escape_controls(title)),
        "style": style,
        "style_hash": _compute_csp_hash(style),
        "script": script,
        "script_hash": _compute_csp_hash(script),
    }
    head, tail = (
        Template(part).substitute(fields) for part in _read_asset("page.html").split("$data")
    )
    destination.write(head + '{"items":[')
    # The browser stores edits under this digest, so they never apply to other items.
    digest, separator = hashlib.sha256(title.encode(errors="replace")), "\n"
    for item in items:
        digest.update(to_json([item[key] for key in ("source", "text", "start", "end")]).encode())
        destination.write(separator + _to_script_json(item))
        separator = ",\n"
    name = Path(destination.name).stem
    rest = {"sources": sources, "result": result, "name": name, "digest": digest.hexdigest()}
    destination.write("\n]," + _to_script_json(rest).removeprefix("{") + tail)


def read_media_info(path: Path | None) -> SourceInfo | None:
    """Return the properties of the file at `path`, or None if it cannot be opened."""
    if path:
        with suppress(SourceError), open_source(path) as source:
            return source.info
    return None


def describe_media(info: SourceInfo, page_name: str) -> dict[str, Any]:
    """Return the page's object for a source. Only a video file gets a URL, never a stream."""
    is_image = info.kind == "image"
    return {
        "name": info.name,
        "url": None if is_image or not info.path else _get_relative_url(info.path, page_name),
        "isImage": is_image,
        **{name: getattr(info, name) for name in ("width", "height", "offset", "rate")},
    }


def describe_crop(crop: Crop) -> dict[str, object]:
    return {"image": _to_data_url(crop.jpeg), "rectangle": crop.rectangle}


def encode_image_url(image: Array, max_size: int) -> str:
    """Return a JPEG data URL of the BGR `image`, reduced to at most `max_size` pixels per side."""
    height, width = image.shape[:2]
    if (scale := max_size / max(height, width)) < 1:
        size = max(round(width * scale), 1), max(round(height * scale), 1)
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    return _to_data_url(encode_jpeg(image))


def _get_relative_url(path: Path, page_name: str) -> str:
    try:
        relative_path = os.path.relpath(path, Path(page_name).absolute().parent)
    except ValueError:  # On Windows, the file is on another drive.
        return path.absolute().as_uri()
    return quote(os.fsencode(Path(relative_path).as_posix()))


def _to_data_url(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()


def _to_script_json(value: object) -> str:
    """Return JSON that cannot end its `script` element or open a comment in it."""
    return to_json(value).replace("<", "\\u003c")


def _read_asset(name: str) -> str:
    return (_ASSET_DIRECTORY / name).read_text("utf-8")


def _compute_csp_hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
