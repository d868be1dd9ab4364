"""The `search` command."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import batched, chain
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from spotter.errors import UsageError
from spotter.output.destination import Destination, wrap_write_errors
from spotter.output.escaping import escape_controls, format_timestamp, print_message, to_json

if TYPE_CHECKING:
    from spotter.archive.search import Hit

_Flag = Annotated[bool, Parameter(negative=(), show_default=False)]
_JSON_FORMAT = 1  # Increment it when a key is removed or changes its meaning.
_HITS_PER_WRITE = 100
_OUTPUT_SUFFIXES = ".html", ".jpg", ".jpeg", ".png"


def search(
    text: Annotated[str, Parameter(allow_leading_hyphen=True)],
    index: str,
    /,
    *,
    exact: _Flag = False,
    fuzzy: _Flag = False,
    json: _Flag = False,
    limit: Annotated[int | None, Parameter(metavar="N")] = None,
    output: Annotated[str | None, Parameter(alias="-o", metavar="FILE")] = None,
    overwrite: _Flag = False,
    folder: str | None = None,
) -> None:
    """Print the file, time and line wherever a word or phrase appears, exact hits first.

    Parameters
    ----------
    text
        A word or phrase. Case, accents and punctuation are ignored.
    index
        A directory created by spotter batch.
    exact
        Match whole words only: no prefixes, and no look-alikes such as O and 0.
    fuzzy
        Also allow a misread character.
    json
        Print a JSON object for each hit.
    limit
        Stop after this many hits.
    output
        Also save a review page (.html) or a contact sheet (.jpg, .png) of the hits.
    overwrite
        Replace the output file if it exists.
    folder
        The archive directory, if it has moved without its index.
    """
    from spotter.archive.search import iter_hits

    if output is not None and not output.lower().endswith(_OUTPUT_SUFFIXES):
        raise UsageError(f"output={output!r}: expected one of {' '.join(_OUTPUT_SUFFIXES)}")
    remaining = iter_hits(text, index, exact=exact, fuzzy=fuzzy, limit=limit, folder=folder)
    if (first_hit := next(remaining, None)) is None:
        print_message("no line matches" + ("" if fuzzy else "; --fuzzy allows a misread character"))
        return
    hits: Iterable[Hit] = chain([first_hit], remaining)
    if output is not None:
        hits = list(hits)
        _save_hits(hits, text, output, overwrite)
    rows = map(_format_json if json else _format_text, hits)
    with wrap_write_errors(Destination.name), suppress(BrokenPipeError):
        for page in batched(rows, _HITS_PER_WRITE, strict=False):
            Destination().write("\n".join(page) + "\n")


def _save_hits(hits: list[Hit], text: str, output: str, overwrite: bool) -> None:
    if output.lower().endswith(".html"):
        from spotter.archive.review import MAX_HIT_COUNT, save_review_page

        save_review_page(hits, output, title=f"Search: {text}", overwrite=overwrite)
        max_count = MAX_HIT_COUNT
    else:
        from spotter.archive.sheet import MAX_TILE_COUNT, save_contact_sheet

        save_contact_sheet(hits, output, overwrite=overwrite)
        max_count = MAX_TILE_COUNT
    if len(hits) > max_count:
        print_message(f"{output} shows the first {max_count} of {len(hits)} hits")


def _format_text(hit: Hit) -> str:
    source = hit.source if hit.path else f"{hit.source} (gone)"
    interval = f"{format_timestamp(hit.start)}  {format_timestamp(hit.end)}"
    return escape_controls(f"{source}  {interval}  {hit.text}")


def _format_json(hit: Hit) -> str:
    names = "source", "start", "end", "text", "score", "time", "box", "match"
    row = {name: getattr(hit, name) for name in names}
    return to_json({"format": _JSON_FORMAT, **row, "gone": hit.path is None})
