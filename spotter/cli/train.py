"""`spotter train`: one command per model."""

import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import App, Parameter, validators

from spotter.errors import OutputError, SpotterError, UsageError
from spotter.output.escaping import print_message

if TYPE_CHECKING:
    from spotter.training.dataset import TrainingData
    from spotter.training.fit import Schedule

train = App(
    name="train",
    help="Train a model on your own images or fonts.",
    usage="spotter train MODEL [DATA]... -o FILE [OPTIONS]",
)

_TRAINING_MODULES = "torch", "onnx", "PIL", "fontTools", "wordfreq"
_BUNDLED_NETWORKS = "reader", "multilingual", "localizer"
_DEFAULT_STEP_COUNT = 1000
_FINE_TUNING_RATE, _SCRATCH_RATE = 3e-4, 2.5e-3
Positive = Parameter(validator=validators.Number(gt=0))
Fraction = Parameter(validator=validators.Number(gt=0, lt=1))


@Parameter(name="*", negative=())
@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    output: Annotated[Path, Parameter(name=("--output", "-o"))]
    """The model file to write."""

    overwrite: bool = False
    """Replace the output file if it exists."""

    font: tuple[Path, ...] = ()
    """A font file, or a directory of fonts, to render text in. Repeatable."""

    corpus: tuple[Path, ...] = ()
    """A UTF-8 file of further text to render, with a word or sentence on each line. Repeatable."""

    seed: Annotated[int, Parameter(validator=validators.Number(gte=0))] = 0
    """The random seed."""

    @contextmanager
    def guard_output(self, suffix: str) -> Iterator[None]:
        """Check before training that the output has `suffix` and is writable; report it after."""
        if self.output.suffix.lower() != suffix:
            raise UsageError(f"{self.output}: this model's file name must end in {suffix}")
        if self.output.exists() and not self.overwrite:
            raise OutputError(f"{self.output} exists; add --overwrite to replace it")
        try:
            tempfile.TemporaryFile(dir=self.output.parent).close()
        except OSError as error:
            raise OutputError(f"cannot write {self.output}: {error.strerror}") from None
        try:
            yield
        except ModuleNotFoundError as error:
            if error.name not in _TRAINING_MODULES:
                raise
            raise SpotterError(f"training needs {error.name}: pip install '.[train]'") from None
        print_message(f"wrote {self.output}")

    def load_data(self, data: tuple[Path, ...]) -> TrainingData:
        from spotter.training.dataset import TrainingData

        return TrainingData(data, self.font, self.corpus)


@Parameter(name="*", negative=())
@dataclass(frozen=True, kw_only=True)
class ScheduleOptions:
    start: Annotated[Path | None, Parameter(name="--from")] = None
    """The model to fine-tune: a file, or `multilingual` for that bundled reader.
    Default: the bundled Latin reader or localizer."""

    scratch: bool = False
    """Start from random weights."""

    steps: Annotated[int | None, Positive] = None
    """Stop after this many steps; 1000 unless --minutes is given."""

    minutes: Annotated[float | None, Positive] = None
    """Stop after this many minutes."""

    rate: Annotated[float | None, Positive] = None
    """The initial learning rate: 0.0003, or 0.0025 with --scratch."""

    def get_initial_path(self, model_name: str) -> Path | None:
        """Return --from, by default the bundled `model_name`; None with --scratch."""
        if self.scratch and self.start:
            raise UsageError("--scratch and --from are mutually exclusive; give only one")
        return None if self.scratch else _resolve_model(self.start or Path(model_name))

    def create_schedule(self, seed: int) -> Schedule:
        from spotter.training.fit import Schedule

        steps = self.steps or (math.inf if self.minutes else _DEFAULT_STEP_COUNT)
        learning_rate = self.rate or (_SCRATCH_RATE if self.scratch else _FINE_TUNING_RATE)
        return Schedule(steps, self.minutes or math.inf, learning_rate, seed)


_DEFAULT_SCHEDULE = ScheduleOptions()


def _resolve_model(path: Path) -> Path:
    """Return the bundled model that `path` names, or else `path`."""
    from spotter.core.resources import MODELS

    return MODELS / f"{path}.onnx" if str(path) in _BUNDLED_NETWORKS else path


@train.command
def reader(
    *data: Path,
    options: TrainingOptions,
    schedule: ScheduleOptions = _DEFAULT_SCHEDULE,
    teacher: Path | None = None,
) -> None:
    """A network that reads words.

    Parameters
    ----------
    data
        Directories with a Label.txt or a rec_gt.txt.
    teacher
        A reader to distil from: a file, or `multilingual` for that bundled reader.
    """
    initial_path = schedule.get_initial_path("reader")
    with options.guard_output(".onnx"):
        from spotter.training import reader as trainer

        trainer.train(
            options.load_data(data),
            options.output,
            initial_path,
            schedule.create_schedule(options.seed),
            teacher and _resolve_model(teacher),
        )


@train.command
def localizer(
    *data: Path, options: TrainingOptions, schedule: ScheduleOptions = _DEFAULT_SCHEDULE
) -> None:
    """The network that finds word boxes.

    Parameters
    ----------
    data
        Directories with a Label.txt.
    """
    initial_path = schedule.get_initial_path("localizer")
    with options.guard_output(".onnx"):
        from spotter.training import localizer as trainer

        training_data = options.load_data(data)
        trainer.train(
            training_data, options.output, initial_path, schedule.create_schedule(options.seed)
        )


@train.command
def cascade(
    *data: Path,
    options: TrainingOptions,
    rule: Literal["cost", "adaboost", "cadaboost-1", "cadaboost-2", "cadaboost-3"] = "cost",
    pool: Literal["both", "gaussian", "trees"] = "trees",
    stages: Annotated[int, Parameter(validator=validators.Number(gt=0, lt=100))] = 10,
    gate: Annotated[int, Positive] = 7,
    detection: Annotated[float, Fraction] = 0.945,
    false_alarms: Annotated[float, Fraction] = 0.35,
    most_weak: Annotated[int, Positive] = 140,
    views: Annotated[int, Positive] = 24_000,
) -> None:
    """The boosted cascade that rejects most of an image.

    Parameters
    ----------
    data
        Directories with a Label.txt.
    rule
        The rule that selects each round's weak classifier.
    pool
        The candidate weak classifiers; the cost rule always selects trees.
    stages
        The number of stages to train.
    gate
        The number of stages that a window must pass to reach the localizer.
    detection
        The fraction of text windows that each stage must pass.
    false_alarms
        The fraction of background windows that each stage may pass.
    most_weak
        The maximum number of weak classifiers in a stage.
    views
        The number of image crops to sample windows from.
    """
    with options.guard_output(".npz"):
        from spotter.training import cascade as trainer

        targets = trainer.CascadeTargets(
            stages, detection, false_alarms, most_weak, view_count=views
        )
        trainer.train(options.load_data(data), targets, rule, pool, gate, options.seed).save(
            options.output
        )


@train.command
def components(
    *data: Path,
    options: TrainingOptions,
    cascade_file: Annotated[Path | None, Parameter(name="--cascade")] = None,
) -> None:
    """The perceptron of the connected-components localizer.

    Parameters
    ----------
    data
        Directories with a Label.txt.
    cascade_file
        The cascade that it will be used with; the bundled one by default.
    """
    with options.guard_output(".npz"):
        from spotter.training import components as trainer

        trainer.train(
            options.load_data(data), options.output, cascade=cascade_file, seed=options.seed
        )


@train.command
def bank(*, options: TrainingOptions, alphabet: str | None = None) -> None:
    """A bank of decoders for degraded print in one font.

    Parameters
    ----------
    alphabet
        The characters to read; printable ASCII by default.
    """
    if len(options.font) != 1:
        raise UsageError(f"--font was given {len(options.font)} times; a bank requires exactly one")
    with options.guard_output(".npz"):
        from spotter.training import bank as trainer

        trainer.train(options.font[0], options.output, alphabet=alphabet, seed=options.seed)
