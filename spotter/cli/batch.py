"""The `batch` command."""

import logging
from itertools import islice
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from spotter.cli.options import DEFAULT_ENGINE, DONE, PARTLY_DONE, EngineOptions
from spotter.output.escaping import print_message

if TYPE_CHECKING:
    from spotter.archive.batch import BatchReport


def batch(
    folder: str,
    /,
    *,
    output: Annotated[str, Parameter(alias="-o", metavar="INDEX")],
    cluster: Annotated[str | None, Parameter(metavar="ADDRESS")] = None,
    segment: Annotated[float | None, Parameter(metavar="SECONDS")] = None,
    engine: EngineOptions = DEFAULT_ENGINE,
) -> int:
    """Index the text in a directory of videos and images. A rerun reads only what changed.

    Parameters
    ----------
    folder
        The archive directory. Subdirectories are read too.
    output
        The index directory, which is created if necessary. An index covers one archive.
    cluster
        A Dask scheduler, such as tcp://127.0.0.1:8786, whose workers see the same files.
    segment
        Split long videos into parts of about this length; two minutes by default.
    """
    from rich.console import Console
    from rich.progress import Progress

    from spotter.archive.batch import batch as run_batch
    from spotter.archive.split import DEFAULT_SEGMENT_SECONDS

    # Dask logs tracebacks about a lost scheduler, which batch reports in one line.
    logging.getLogger("distributed.client").disabled = True
    console = Console(stderr=True)
    printed_count = 0
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Indexing", total=None)

        def show_progress(report: BatchReport) -> None:
            nonlocal printed_count
            bar.update(task, total=report.files, completed=report.done)
            for name, message in islice(report.problems.items(), printed_count, None):
                print_message(f"{name}: {message}")
            printed_count = len(report.problems)

        segment = DEFAULT_SEGMENT_SECONDS if segment is None else segment
        report = run_batch(
            folder,
            output,
            cluster=cluster,
            segment=segment,
            progress=show_progress,
            **engine.to_kwargs(),
        )
    for name in report.gone:
        print_message(f"{name}: gone; its lines are kept")
    print_message(_format_summary(report))
    return PARTLY_DONE if report.problems else DONE


def _format_summary(report: BatchReport) -> str:
    counts = {
        "already done": len(report.skipped),
        "with problems": len(report.problems),
        "gone": len(report.gone),
        "neither video nor image": report.others,
    }
    details = "".join(f", {count} {label}" for label, count in counts.items() if count)
    return f"files: {len(report.indexed)} indexed{details}; lines added: {report.lines}"
