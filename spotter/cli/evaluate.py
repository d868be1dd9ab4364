"""The `evaluate` command."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from spotter.cli.options import DEFAULT_ENGINE, EngineOptions
from spotter.output.escaping import to_json

if TYPE_CHECKING:
    from spotter.evaluation.evaluate import CropScores, PhotoScores

_Flag = Annotated[bool, Parameter(negative=(), show_default=False)]


def evaluate(
    data: Path,
    /,
    *,
    held_out: _Flag = False,
    json: _Flag = False,
    engine: EngineOptions = DEFAULT_ENGINE,
) -> None:
    """Score the models on a labeled dataset.

    Parameters
    ----------
    data
        A directory of images with a Label.txt, or of word crops with a rec_gt.txt.
    held_out
        Score only the validation split, which the trainers do not train on.
    json
        Print the scores as one JSON object.
    """
    from spotter.evaluation.evaluate import evaluate as evaluate_dataset
    from spotter.output.progress import iter_with_progress

    scores = evaluate_dataset(
        data,
        held_out=held_out,
        progress=lambda samples: iter_with_progress(samples, "scoring"),
        **engine.to_kwargs(),
    )
    print(to_json(scores.as_dict()) if json else "\n".join(_format_scores(scores)))


def _format_scores(scores: PhotoScores | CropScores) -> Iterator[str]:
    from spotter.evaluation.evaluate import CropScores

    yield f"images: {scores.pictures}, at {scores.ms:.1f} ms each"
    if isinstance(scores, CropScores):
        yield f"word accuracy: {scores.word_accuracy:.1%}"
        yield f"character error: {scores.character_error:.1%}"
        return
    if scores.left_empty is not None:
        yield f"without text: {scores.text_free}, with no detection in {scores.left_empty:.1%}"
    if scores.metrics:
        yield f"{'metric':<10}{'precision':>10}{'recall':>8}{'F':>7}"
    for name, counts in scores.metrics.items():
        yield f"{name:<10}{counts.precision:>10.3f}{counts.recall:>8.3f}{counts.f:>7.3f}"
