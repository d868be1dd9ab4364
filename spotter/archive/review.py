"""The review page of search hits, with a thumbnail of each hit's frame."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from spotter.archive.search import Hit
from spotter.errors import UsageError
from spotter.output.destination import check_path_conflicts, open_atomic_file
from spotter.output.html import (
    describe_crop,
    describe_media,
    encode_image_url,
    read_media_info,
    write_review_page,
)
from spotter.output.line_images import FrameSeeker, crop_polygon
from spotter.results import Polygon
from spotter.video import SourceInfo

MAX_HIT_COUNT = 500  # Each hit costs a seek, and about 30 kB of the page.
_MAX_THUMBNAIL_SIZE = 480  # Pixels of the longer side.


def save_review_page(
    hits: Sequence[Hit],
    path: str | os.PathLike[str],
    *,
    title: str = "Search results",
    overwrite: bool = False,
) -> None:
    """Write the first `MAX_HIT_COUNT` hits to the `.html` file `path`."""
    name, hits = os.fspath(path), hits[:MAX_HIT_COUNT]
    if Path(name).suffix.lower() != ".html":
        raise UsageError(f"path={name!r}: expected the extension .html")
    check_path_conflicts([name], *{hit.path for hit in hits})
    hits_by_source: dict[str, list[Hit]] = {}
    for hit in hits:
        hits_by_source.setdefault(hit.source, []).append(hit)
    with open_atomic_file(name, overwrite) as file:
        sources, items = [], {}
        for source_index, source_hits in enumerate(hits_by_source.values()):
            sources.append(describe_media(_read_source_info(source_hits), name))
            for hit, images in _iter_hit_images(source_hits):
                items[hit] = _describe_hit(hit) | {"source": source_index} | images
        write_review_page(file, title, sources, (items[hit] for hit in hits))


def _read_source_info(hits: Sequence[Hit]) -> SourceInfo:
    """Describe the file of `hits`. If it is unreadable, the frame is one that contains them."""
    if info := read_media_info(hits[0].path):
        return replace(info, name=hits[0].source)
    width, height = (
        round(max(hit.box[axis] + hit.box[axis + 2] for hit in hits)) + 1 for axis in (0, 1)
    )
    return SourceInfo(hits[0].source, "file", width=width, height=height)


def _iter_hit_images(hits: Sequence[Hit]) -> Iterator[tuple[Hit, dict[str, object]]]:
    """Yield the `hits` of one file in order of time, each with its thumbnail and crop."""
    if (path := hits[0].path) is None:
        yield from ((hit, {}) for hit in hits)
        return
    with closing(FrameSeeker(path)) as seeker:
        for hit in sorted(hits, key=lambda hit: hit.time):
            images: dict[str, object] = {}
            if (image := seeker.read_image(hit.time)) is not None:
                images["thumbnail"] = encode_image_url(image, _MAX_THUMBNAIL_SIZE)
                if sample := crop_polygon(image, _get_polygon(hit), hit.time):
                    images["crops"] = [describe_crop(sample.to_crop())]
            yield hit, images


def _describe_hit(hit: Hit) -> dict[str, object]:
    fields = {name: getattr(hit, name) for name in ("text", "start", "end", "score", "match")}
    line = {"polygon": _get_polygon(hit), "box": hit.box, "time": hit.time}
    return fields | {"caption": True, "top": False, "lines": [line], "crops": []}


def _get_polygon(hit: Hit) -> Polygon:
    x, y, width, height = hit.box
    return (x, y), (x + width, y), (x + width, y + height), (x, y + height)
