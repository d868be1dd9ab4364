"""The inputs of a trainer: labeled images, fonts, text and backgrounds."""

import random
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from spotter.errors import DataError
from spotter.evaluation.labels import load_dataset
from spotter.output.progress import iter_with_progress
from spotter.training.synthesis.backgrounds import Backgrounds
from spotter.training.synthesis.crops import WordCrop, extract_word_crops
from spotter.training.synthesis.fonts import FontPool
from spotter.training.synthesis.scenes import Scene, iter_views, load_scene
from spotter.training.synthesis.text_rendering import Typesetter


class TrainingData:
    def __init__(
        self,
        directories: Sequence[Path] = (),
        font_paths: Sequence[Path] = (),
        corpus_paths: Sequence[Path] = (),
    ) -> None:
        """Read the label files of `directories` and the corpus; images and fonts load lazily."""
        self._datasets = [load_dataset(directory) for directory in directories]
        images = [image for dataset in self._datasets for image in dataset]
        self.training = [image for image in images if not image.held_out]
        self.validation = [image for image in images if image.held_out]
        self.corpus = [line for path in corpus_paths for line in _read_corpus(path)]
        self._font_paths = font_paths
        self._scenes: dict[bool, list[list[Scene]]] = {}

    @cached_property
    def fonts(self) -> FontPool:
        return FontPool(self._font_paths)

    @cached_property
    def typesetter(self) -> Typesetter:
        """The typesetter for detectors, whose text is not restricted to an alphabet."""
        return Typesetter(self.fonts, corpus=self.corpus)

    @cached_property
    def backgrounds(self) -> Backgrounds:
        """The training photos that are labeled as containing no text."""
        images = [image for image in self.training if not image.words and image.text is None]
        return Backgrounds([i.gray() for i in iter_with_progress(images, "loading backgrounds")])

    def load_crops(self, held_out: bool = False) -> list[WordCrop]:
        """Extract the word crops of the training or validation images."""
        split = self.validation if held_out else self.training
        images = [image for image in split if image.words or image.text is not None]
        return [c for i in iter_with_progress(images, "cropping") for c in extract_word_crops(i)]

    def load_scenes(self, held_out: bool = False) -> list[list[Scene]]:
        """Decode the training or validation photos of each dataset that has any; cached."""
        if held_out not in self._scenes:
            splits = [
                [image for image in dataset if image.held_out == held_out and image.text is None]
                for dataset in self._datasets
            ]
            self._scenes[held_out] = [
                [load_scene(image) for image in iter_with_progress(split, "loading")]
                for split in splits
                if split
            ]
        return self._scenes[held_out]

    def iter_views(
        self, rng: random.Random, height: int, width: int, held_out: bool = False
    ) -> Iterator[Scene]:
        """Yield random crops of the photos and of synthetic scenes, indefinitely."""
        datasets = self.load_scenes(held_out)
        return iter_views(rng, datasets, self.typesetter, self.backgrounds, (height, width))


def _read_corpus(path: Path) -> list[str]:
    try:
        lines = [line for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
    except UnicodeDecodeError:
        raise DataError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise DataError(f"{path}: cannot be read: {error.strerror}") from None
    if not lines:
        raise DataError(f"{path}: contains no text; expected a word or sentence on each line")
    return lines
