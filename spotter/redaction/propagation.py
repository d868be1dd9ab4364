"""Propagation of selected text through the frames by appearance, in either direction of time.

This is independent of the engine's tracker, which reports a line only while it is legible.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from spotter.core.geometry import Array, compute_bounds, measure_quad
from spotter.redaction.detection import Seed
from spotter.redaction.masks import (
    Mask,
    Trajectory,
    clip_rectangle,
    measure_shared_area,
)
from spotter.redaction.matching import (
    MAX_EVIDENCE,
    compute_features,
    get_sample_step,
    match_template,
)
from spotter.video import Frame
from spotter.video.frame import TIME_DIGITS

type _Offset = tuple[int, int]

_HOLD_DURATION = 0.13  # Seconds for which a mask outlasts its last match.
# The first typed characters can be too narrow to match, so a small static part is held longer.
_TYPING_HOLD_DURATION = 0.6
_MAX_TYPING_CORRELATION = 0.5  # Of the whole template, while only a part matches.
_MAX_UNCHANGED_DIFFERENCE = 2  # Gray levels; below this, a patch is not matched again.
_MIN_EVIDENCE_RATIO = 0.75  # A larger drop in evidence starts a wider search.
_MIN_FADE_CORRELATION = 0.2  # While the correlation falls toward this, the text is fading out.
_MIN_FADE_STEP = 0.005  # Of the correlation per frame.
_MAX_FADE_STEP = 0.35
_LOCAL_RADIUS, _AREA_RADIUS, _SCROLL_RADIUS = 0.5, 8, 25  # Text heights per frame.
_SCALE_FACTORS = 0.97, 1.03, 0.93, 1.07  # Per frame.
_MAX_SHARED_MOTIONS = 4
_MIN_DUPLICATE_OVERLAP = 0.9  # Fraction of a mask that lies inside an equivalent one.


class _Match(NamedTuple):
    position: _Offset
    scale: float
    evidence: float


class _TemplateTracker:
    """Tracks the pixels of one seed. `mask` is its mask in the latest frame."""

    def __init__(self, seed: Seed, luma: Array) -> None:
        self.seed, self.shape = seed, luma.shape
        self._text_height = max(measure_quad(seed.match_quad)[1], 1.0)
        self._step = get_sample_step(self._text_height)
        bounds = compute_bounds(seed.match_quad) + np.array([-1, 0, 1, 1]) * self._step
        left, top, right, bottom = clip_rectangle(tuple(bounds.astype(int).tolist()), luma.shape)
        self._template = self._patch = luma[top : max(bottom, 0), left : max(right, 0)].copy()
        self._features = compute_features(self._template, self._step)
        self._line_offsets = seed.line_quad - (left, top)
        self._position, self._scale = (left, top), 1.0
        self.motion = 0, 0  # Pixels per frame.
        self.is_matched = self.may_jump = True
        self.evidence = MAX_EVIDENCE  # The best since the last exhaustive search.
        self._match_time, self._correlation, self._hold = seed.time, 1.0, _HOLD_DURATION
        self.mask = Mask(seed.line_quad, self, seed.rule)

    def update(self, frame: Frame, shared_motions: Sequence[_Offset]) -> bool:
        """Move to the adjacent `frame`. Return False if the text is gone."""
        luma, (x, y) = frame.luma, self._position
        if luma.shape != self.shape or not self._features.size:
            return False
        patch = self._crop_patch(luma)
        if self.is_matched and _are_equal(patch, self._patch):
            self._match_time, self.motion = frame.time, (0, 0)
            return True
        scale, was_matched = self._scale, self.is_matched
        position = self._locate(luma, shared_motions)
        self.is_matched = position is not None
        if position is not None:
            self._match_time, self.motion = frame.time, (position[0] - x, position[1] - y)
        elif max(abs(frame.time - self._match_time), frame.duration * was_matched) > self._hold:
            return False
        if self.motion != (0, 0) or scale != self._scale:
            self._position = x + self.motion[0], y + self.motion[1]
            quad = self._line_offsets * self._scale + self._position
            self.mask = Mask(quad, self, self.seed.rule)
        self._patch = self._crop_patch(luma).copy()
        return True

    def has_jumped(self, previous: _TemplateTracker) -> bool:
        """Return whether the last update left the path that the copy `previous` predicts."""
        deviation = math.dist(self.motion, previous.motion)
        return self.may_jump and self.motion != (0, 0) and deviation > self._text_height

    def restrict_to_path(self) -> None:
        """Make this copy an independent tracker that searches only near its predictions."""
        self.may_jump, self.mask = False, Mask(self.mask.line_quad, self, self.seed.rule)

    def get_match_rectangle(self) -> tuple[int, int, int, int]:
        (x, y), (height, width) = self._position, self._template.shape
        return x, y, x + round(width * self._scale), y + round(height * self._scale)

    def _crop_patch(self, luma: Array) -> Array:
        left, top, right, bottom = clip_rectangle(self.get_match_rectangle(), luma.shape)
        return luma[top : max(bottom, 0), left : max(right, 0)]

    def _locate(self, luma: Array, shared_motions: Sequence[_Offset]) -> _Offset | None:
        """Return the best position, from searches of increasing cost, or None for no match."""
        predicted = np.array([(0, 0), self.motion, *shared_motions], np.int64) + self._position
        best, correlation = self._match(luma, predicted, self._scale)
        for search in self._search_near, self._search_far, self._search_scales:
            if best.evidence >= _MIN_EVIDENCE_RATIO * self.evidence:
                self.evidence = max(self.evidence, best.evidence)
                break
            center = np.array(best.position) if best.evidence else predicted[1]
            for positions, scale in search(luma, center):
                candidate, _ = self._match(luma, positions, scale)
                if candidate.evidence > best.evidence:
                    best = candidate
                    if best.evidence >= _MIN_EVIDENCE_RATIO * self.evidence:
                        break
        else:
            self.evidence = best.evidence or self.evidence
        decrease, self._correlation = self._correlation - correlation, correlation
        if best.evidence:
            self._features, self._scale = self._get_features(best.scale), best.scale
            is_typing = best.position == self._position and correlation < _MAX_TYPING_CORRELATION
            self._hold = _TYPING_HOLD_DURATION if is_typing else _HOLD_DURATION
            return best.position
        is_fading = (
            correlation > _MIN_FADE_CORRELATION and _MIN_FADE_STEP < decrease < _MAX_FADE_STEP
        )
        return self._position if is_fading else None

    # Each search yields (n, 2) positions with a template scale.

    def _search_near(self, luma: Array, center: Array) -> Iterator[tuple[Array, float]]:
        yield center + _create_grid(1, 1) * ((self._step + 1) // 2), self._scale
        radius = round(_LOCAL_RADIUS * self._text_height * self._scale / self._step)
        yield center + _create_grid(radius, radius) * self._step, self._scale

    def _search_far(self, luma: Array, center: Array) -> Iterator[tuple[Array, float]]:
        """Search along both scroll axes, and then the surrounding area."""
        if not self.may_jump or not (self.is_matched or self.motion != (0, 0)):
            return
        step, height = self._step, self._text_height * self._scale
        radius = round(_SCROLL_RADIUS * height / step)
        yield self._position + _create_grid(0, radius) * step, self._scale
        yield self._position + _create_grid(radius, 0) * step, self._scale
        center = self._correlate_area(luma, round(_AREA_RADIUS * height))
        yield center + _create_grid(2, 2) * ((step + 1) // 2), self._scale

    def _search_scales(self, luma: Array, center: Array) -> Iterator[tuple[Array, float]]:
        size = np.array(self._template.shape[::-1]) * self._scale
        for factor in _SCALE_FACTORS:
            corner = center + np.rint(size * (1 - factor) / 2).astype(np.int64)
            yield corner + _create_grid(4, 2) * self._step, self._scale * factor

    def _correlate_area(self, luma: Array, radius: int) -> Array:
        """Return the position within `radius` pixels at which the whole template fits best."""
        left, top, right, bottom = self.get_match_rectangle()
        area = left - radius, top - radius, right + radius, bottom + radius
        left, top, right, bottom = clip_rectangle(area, luma.shape)
        features = compute_features(luma[top : max(bottom, 0), left : max(right, 0)], self._step)
        if any(np.less(features.shape, self._features.shape)):
            return np.array(self._position)
        scores = cv2.matchTemplate(features, self._features, cv2.TM_CCORR)
        column, row = cv2.minMaxLoc(scores)[3]
        return np.array([left + column * self._step, top + row * self._step])

    def _get_features(self, scale: float) -> Array:
        if scale == self._scale:
            return self._features
        height, width = (max(round(side * scale), 1) for side in self._template.shape)
        return compute_features(cv2.resize(self._template, (width, height)), self._step)

    def _match(self, luma: Array, positions: Array, scale: float) -> tuple[_Match, float]:
        """Return the best match, and the correlation at the first of `positions`."""
        features = self._get_features(scale)
        if not features.size:
            return _Match(self._position, scale, 0.0), 0.0
        is_search = len(positions) > len(_create_grid(1, 1))
        index, evidence, correlation = match_template(
            luma, features, self._step, self._text_height * scale, positions, is_search
        )
        x, y = positions[index].tolist()
        return _Match((x, y), scale, evidence), correlation


class Propagator:
    """Propagates `seeds` through consecutive frames. Both are in forward or in reverse order."""

    def __init__(self, seeds: Iterable[Seed], is_reversed: bool = False) -> None:
        self.pending_seeds = list(seeds)[::-1]  # The next one is last.
        self.trackers: list[_TemplateTracker] = []
        self._direction = -1 if is_reversed else 1

    def process_frame(self, frame: Frame) -> list[Mask]:
        masks = self._update_trackers(frame)
        seeds = self.pending_seeds
        while seeds and (seeds[-1].time - frame.time) * self._direction <= 0:
            masks += self._add_tracker(_TemplateTracker(seeds.pop(), frame.luma))
        return masks + [tracker.mask for tracker in self.trackers]

    def _update_trackers(self, frame: Frame) -> list[Mask]:
        motions: list[_Offset] = []  # Lines on one page scroll together.
        trackers, self.trackers, jumped = self.trackers, [], []
        for tracker in trackers:
            previous = copy(tracker)
            if not tracker.update(frame, motions):
                continue
            if tracker.has_jumped(previous):
                # The match can be a similar line, so a copy continues on the predicted path.
                previous.restrict_to_path()
                if previous.update(frame, motions) and (
                    previous.is_matched or any(previous.motion)
                ):
                    self.trackers.append(previous)
                jumped.append(tracker)
            else:
                self.trackers.append(tracker)
            is_new_motion = tracker.is_matched and tracker.motion not in ((0, 0), *motions)
            if is_new_motion and len(motions) < _MAX_SHARED_MOTIONS:
                motions.append(tracker.motion)
        return [mask for tracker in jumped for mask in self._add_tracker(tracker)]

    def _add_tracker(self, tracker: _TemplateTracker) -> list[Mask]:
        """Add `tracker`, keeping one of equivalent trackers. Return the masks of those removed.

        A new seed replaces an equivalent tracker, because its template is more recent.
        """
        removed = [
            other
            for other in self.trackers
            if _is_covered_by(other, tracker) and tracker.evidence >= other.evidence
        ]
        for other in removed:
            tracker.motion = tracker.motion if any(tracker.motion) else other.motion
            self.trackers.remove(other)
        if any(t.is_matched and t.may_jump and _is_covered_by(tracker, t) for t in self.trackers):
            removed.append(tracker)
        else:
            self.trackers.append(tracker)
        return [other.mask for other in removed]


class TrajectoryRecorder:
    """Records the masks of frames that arrive in reverse order."""

    def __init__(self) -> None:
        self._records: dict[object, tuple[list[float], list[Mask], float, tuple[int, ...]]] = {}

    def add_frame(self, frame: Frame, masks: Sequence[Mask]) -> None:
        end = frame.time + 10**-TIME_DIGITS
        for mask in masks:
            times, history, _, _ = self._records.setdefault(
                mask.owner, ([], [], end, frame.luma.shape)
            )
            if len(history) > 1 and history[-1] is history[-2] is mask:
                times[-1] = frame.time
            else:
                times.append(frame.time)
                history.append(mask)

    def get_trajectories(self) -> list[Trajectory]:
        return [
            Trajectory(
                times[::-1], [mask.line_quad for mask in masks[::-1]], end, shape, masks[0].rule
            )
            for times, masks, end, shape in self._records.values()
        ]


def _is_covered_by(tracker: _TemplateTracker, other: _TemplateTracker) -> bool:
    pairs = (
        (tracker.mask.rectangle, other.mask.rectangle),
        (tracker.get_match_rectangle(), other.get_match_rectangle()),
    )
    return all(measure_shared_area(*pair)[0] >= _MIN_DUPLICATE_OVERLAP for pair in pairs)


def _are_equal(first: Array, second: Array) -> bool:
    return bool(
        first.size
        and first.shape == second.shape
        and cv2.norm(first, second, cv2.NORM_INF) <= _MAX_UNCHANGED_DIFFERENCE
    )


@cache
def _create_grid(x_radius: int, y_radius: int) -> Array:
    """Return the (n, 2) int64 offsets within the radii, nearest first."""
    grid = np.mgrid[-x_radius : x_radius + 1, -y_radius : y_radius + 1].reshape(2, -1).T
    return np.ascontiguousarray(grid[np.argsort(np.abs(grid).sum(1), kind="stable")], np.int64)
