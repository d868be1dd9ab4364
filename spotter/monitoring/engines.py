"""The engines that read the regions of a watch, and the assignment of their lines to regions."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from spotter.config import Region
from spotter.core.geometry import Array, Rectangle, compute_bounds
from spotter.engine.pipeline import Spotter
from spotter.monitoring.rules import Rule
from spotter.results import Polygon, TimedLine
from spotter.video import Frame


class RegionEngines:
    """Regions share an engine unless their characters differ or one line could span them."""

    def __init__(self, rules: Sequence[Rule], options: Mapping[str, Any]) -> None:
        self._rules, self._options = rules, options
        self._regions = [Region.parse(rule.box or "0,0,1,1") for rule in rules]
        self._engines: dict[tuple[int, ...], Spotter] = {}  # By the indices of their rules.
        self._previous: dict[tuple[int, ...], tuple[TimedLine, ...]] = {}
        self._lines: list[Sequence[TimedLine]] = [()] * len(rules)

    def load_engines(self, width: int, height: int) -> None:
        """Create the engines. Raises UsageError for a region outside a frame of this size."""
        for indices in group_regions(self._rules, self._get_rectangles(width, height)):
            boxes = [box for index in indices if (box := self._rules[index].box)]
            options = {**self._options, "region": boxes or None}
            if characters := self._rules[indices[0]].characters:
                options["characters"] = characters
            self._engines[tuple(indices)] = engine = Spotter(**options)
            for exclusion in engine.config.exclusions:
                exclusion.to_rectangle(width, height)

    def read_frame(self, frame: Frame) -> tuple[list[Sequence[TimedLine]], list[str]]:
        """Return the lines on screen for each rule, and the engines' notices."""
        notices: list[str] = []
        for indices, engine in self._engines.items():
            result = engine.process(frame)
            notices += result.notices
            is_still = frame.is_page or (frame.last and result.index == 0)
            lines = result.finished if is_still else result.active
            if lines is not self._previous.get(indices):
                self._previous[indices] = lines
                rectangles = self._get_rectangles(result.width, result.height)
                owners = list(_assign_lines(lines, np.array([rectangles[i] for i in indices])))
                for position, index in enumerate(indices):
                    pairs = zip(lines, owners, strict=True)
                    self._lines[index] = [line for line, owner in pairs if owner == position]
        return self._lines, list(dict.fromkeys(notices))

    def close(self) -> None:
        for engine in self._engines.values():
            engine.close()

    def _get_rectangles(self, width: int, height: int) -> list[Rectangle]:
        return [region.to_rectangle(width, height) for region in self._regions]


def group_regions(rules: Sequence[Rule], rectangles: Sequence[Rectangle]) -> list[list[int]]:
    """Partition the indices of `rules` into groups that one engine can read."""
    groups: list[list[int]] = []
    for index, (rule, rectangle) in enumerate(zip(rules, rectangles, strict=True)):
        for group in groups:
            if rules[group[0]].characters == rule.characters and not any(
                _are_adjacent(rectangle, rectangles[other]) for other in group
            ):
                group.append(index)
                break
        else:
            groups.append([index])
    return groups


def _are_adjacent(first: Rectangle, second: Rectangle) -> bool:
    """Return whether the rectangles share rows, and are closer than a wide word space."""
    shared_height = min(first[3], second[3]) - max(first[1], second[1])
    gap = max(first[0], second[0]) - min(first[2], second[2])
    return shared_height > 0 and gap < 2 * shared_height


def get_polygon(line: TimedLine) -> Polygon:
    """Return the position of `line` at its latest reading."""
    return line.keyframes[-1].polygon if line.keyframes else line.polygon


def _assign_lines(lines: Sequence[TimedLine], rectangles: Array) -> Iterator[int]:
    """Yield, for each line, the index of the nearest of the (n, 4) `rectangles`."""
    for line in lines:
        if len(rectangles) == 1:
            yield 0
            continue
        center = compute_bounds(np.array(get_polygon(line))).reshape(2, 2).mean(0)
        offsets = np.maximum(rectangles[:, :2] - center, center - rectangles[:, 2:])
        yield int(offsets.max(1).argmin())
