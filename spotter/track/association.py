"""Assigning detected word boxes to tracks, and forming the lines to read."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from spotter.appearance.panels import split_at_panel
from spotter.appearance.registration import GOOD_CORRELATION, MIN_CORRELATION
from spotter.core.boxes import (
    HEIGHT,
    LENGTH,
    SCORE,
    Y,
    compute_local_offset,
    intersect_boxes,
    is_centered_in,
    measure_overlap,
    merge_boxes,
)
from spotter.core.geometry import Array, Rectangle
from spotter.core.layout import group_lines
from spotter.core.recognition import NO_LIMITS, Limits, RecognitionRequest
from spotter.core.types import FramePlanes
from spotter.track.layers import MIN_LAYER_DIFFERENCE, Layers, Member
from spotter.track.track import Track, TrackState

_MAX_HEIGHT_RATIO = 1.4  # Of a detected word to its line.
_MAX_OWN_SCORE = 0.9  # The detection score given to a track's word that was not detected again.
_CERTAIN_SCORE = 0.99
_MIN_LIMIT = 0.2  # Text heights that a crop always extends, for a full stop outside the boxes.
_UNOWNED, _DISCARDED = -1, -2


@dataclass(frozen=True)
class Line:
    """Word boxes to read together, and the registered tracks that they continue."""

    boxes: Array
    tracks: list[Track]
    is_detected: bool = True  # The localizer found at least one of the words.
    limits: Limits = NO_LIMITS
    frame_count: int = 1  # If more, the mean of its track's latest frames is read.
    is_occluded: bool = False  # A panel covers one of its ends.
    floor: int = 0  # Gray levels up to this belong to other text behind it, and are erased.

    def to_request(self, frame: FramePlanes) -> RecognitionRequest:
        track, luma = self.tracks[0] if self.tracks else None, frame.luma
        if track and track.integrator and self.frame_count > 1:
            luma = track.integrator.compose(luma)
        elif self.floor:
            luma = np.maximum(luma, self.floor)
        previous = track.segment.reference.reading if track else None
        return RecognitionRequest(luma, self.boxes, self.limits, previous)


def stack_boxes(boxes: Sequence[Array]) -> Array:
    return np.array(boxes, np.float32).reshape(-1, 6)


def find_lines(
    boxes: Array,
    scanned: Sequence[Rectangle],
    tracks: list[Track],
    due: Collection[Track],
    layers: Layers,
) -> list[Line]:
    """Return the lines to read: the `due` tracks, and the detected `boxes` that no track owns."""
    frame_height = len(layers.frame.luma)  # A row that the frame's edge cuts cannot be read yet.
    is_whole = abs(boxes[:, Y] - frame_height / 2) + 0.3 * boxes[:, HEIGHT] < frame_height / 2
    boxes = _apply_position_prior(boxes[is_whole], tracks, layers)
    tracks = [track for track in tracks if track.state is TrackState.REGISTERED]
    track_boxes, lines = stack_boxes([track.box for track in tracks]), list[Line]()
    owners = _find_owners(boxes, tracks, track_boxes, layers)
    # Each box carries its index in place of its score, to identify it after grouping.
    items = np.concatenate([track_boxes, boxes[owners == _UNOWNED]])
    scores, items[:, SCORE] = items[:, SCORE].copy(), np.arange(len(items))
    for chain in group_lines(items) if due or len(items) > len(tracks) else ():
        indices = chain[:, SCORE].astype(int).tolist()
        if all(index < len(tracks) and tracks[index] not in due for index in indices):
            continue
        chain[:, SCORE] = scores[indices]
        members: list[Member] = [
            tracks[i] if i < len(tracks) else box for i, box in zip(indices, chain, strict=True)
        ]
        cuts = [i for i, pair in enumerate(pairwise(members), 1) if layers.are_separate(*pair)]
        for first, last in pairwise([0, *cuts, len(members)]):
            run = [index for index in indices[first:last] if index < len(tracks)]
            new = stack_boxes([m for m in members[first:last] if not isinstance(m, Track)])
            # Outside `scanned`, only coarse levels were searched, and imprecisely.
            if any(tracks[index] in due for index in run) or is_centered_in(new, scanned).any():
                detected = np.concatenate([new, *(boxes[owners == index] for index in run)])
                lines += _create_lines(detected, len(new), [tracks[i] for i in run], layers.frame)
    for track in due:  # A line may be legible where its template and the localizer fail.
        is_plausible = track.segment.is_confirmed and track.correlation > MIN_CORRELATION / 2
        is_fixed = track.state is TrackState.FAILED and track.segment.trajectory.is_fixed
        has_style = is_fixed and layers.has_style_of(track.box, track)
        if (has_style or (is_fixed and is_plausible)) and not intersect_boxes(
            boxes, track.box[None]
        ).any():
            own = track.get_word_boxes()
            own[:, SCORE] = _CERTAIN_SCORE if has_style else _MAX_OWN_SCORE
            lines.append(Line(own, [], is_detected=False))
    return lines


def _apply_position_prior(boxes: Array, tracks: list[Track], layers: Layers) -> Array:
    """The localizer doubts a lone character and may box only a part of it. One that replaces text
    of its own style is certainly text, and as tall as that text."""
    changed = [t for t in tracks if t.state is not TrackState.REGISTERED or t.monitor.has_alarm]
    for index, other in np.argwhere(intersect_boxes(boxes, stack_boxes([t.box for t in changed]))):
        box, track = boxes[index], changed[other]
        if len(track.segment.text) == 1 and box[HEIGHT] < 0.7 * track.box[HEIGHT]:
            box = track.box
        if box[LENGTH] < 2 * box[HEIGHT] and layers.has_style_of(box, track):
            boxes[index] = *box[:SCORE], _CERTAIN_SCORE
    return boxes


def _find_owners(boxes: Array, tracks: list[Track], track_boxes: Array, layers: Layers) -> Array:
    """Return the index of the track on which each box lies, or _UNOWNED or _DISCARDED."""
    if not tracks:
        return np.full(len(boxes), _UNOWNED)
    heights = np.minimum(boxes[:, HEIGHT, None], track_boxes[:, HEIGHT])
    overlap = intersect_boxes(boxes, track_boxes) / boxes[:, LENGTH, None] / heights
    overlap *= boxes[:, HEIGHT, None] < 2.5 * heights
    owners = np.where(overlap.max(1) > 0.6, overlap.argmax(1), _UNOWNED)
    for index in np.flatnonzero(owners >= 0).tolist():
        track, box = tracks[owners[index]], boxes[index]
        is_replaced = track.monitor.has_alarm and track.is_replaced_at(box)
        if box[HEIGHT] > _MAX_HEIGHT_RATIO * track.box[HEIGHT]:  # Larger text, or a loose box.
            is_new = is_replaced and track.correlation < GOOD_CORRELATION
            owners[index] = _UNOWNED if is_new else _DISCARDED
        elif is_replaced and layers.are_separate(track, box):
            owners[index] = _UNOWNED
    return owners


def _create_lines(
    detected: Array, new_count: int, tracks: list[Track], frame: FramePlanes
) -> Iterator[Line]:
    """Complete the `detected` boxes with the tracks' words that are unchanged but undetected."""
    tracks.sort(key=lambda track: (not track.segment.is_confirmed, -track.box[LENGTH]))
    if not (len(detected) or tracks[0].segment.is_confirmed or tracks[0].closed):
        return  # Only a second detection confirms a track.
    parts, frame_count = [detected], 1
    for track in tracks:
        own = track.get_word_boxes()
        own = own[intersect_boxes(own, detected).sum(1) < 0.5 * own[:, LENGTH] * own[:, HEIGHT]]
        own[:, SCORE] = _CERTAIN_SCORE if len(track.segment.text) == 1 else _MAX_OWN_SCORE
        parts += [box[None] for box in own if not (len(detected) and track.is_replaced_at(box))]
        if track.integrator and len(tracks) + new_count == 1 and not track.monitor.has_alarm:
            frame_count = track.integrator.frame_count
    panels = split_at_panel(frame.luma, np.concatenate(parts))
    for boxes, limits, is_occluded in panels:
        kept, box = tracks, merge_boxes(boxes)
        if len(panels) > 1:
            kept = [t for t in tracks if measure_overlap(box, t.box)[0] > 0.8 * t.box[LENGTH]]
        yield Line(boxes, kept, bool(len(detected)), limits, frame_count, is_occluded)


def resolve_overlaps(
    lines: list[Line], tracks: list[Track], layers: Layers
) -> Iterator[Line | None]:
    """Yield each line with its crop ended where other text begins, or None if it is a tracked
    line behind other text."""
    tracks = [
        t for t in tracks if t.state is TrackState.REGISTERED or not t.segment.trajectory.is_fixed
    ]
    boxes = [*(merge_boxes(line.boxes) for line in lines), *(track.box for track in tracks)]
    padded, owners = stack_boxes(boxes), [*[None] * len(lines), *tracks]
    padded[:, LENGTH] += 4 * padded[:, HEIGHT]
    overlaps = intersect_boxes(padded[: len(lines)], padded)
    for line, box, row in zip(lines, boxes, overlaps, strict=False):
        limits, floor, height, is_hidden = list(line.limits), 0, float(box[HEIGHT]), False
        for index in np.flatnonzero(row).tolist():
            other, track = boxes[index], owners[index]
            along, across = measure_overlap(box, other)
            if other is box or track in line.tracks or across < 0.3 * min(height, other[HEIGHT]):
                continue
            if track and along > 0 and layers.is_in_front(box, track):
                floor = max(floor, track.levels[-1] + MIN_LAYER_DIFFERENCE // 3)
            # An unread box may be texture, or the line's own dash.
            is_doubtful = not track and (other[SCORE] < 0.85 or other[LENGTH] < 2 * other[HEIGHT])
            if is_doubtful or (track and track.state is not TrackState.REGISTERED):
                continue
            if along > height / 2 and line.tracks:
                own = line.tracks[0]
                is_overlay = track.segment.trajectory.is_fixed if track else True
                is_hidden |= is_overlay and not own.segment.trajectory.is_fixed
                is_hidden |= (
                    layers.get_surface(other).contrast > layers.get_surface(own).contrast + 10
                )
            center, half_length = compute_local_offset(box, other)[0], float(box[LENGTH]) / 2
            for side, sign in enumerate((-1, 1)):
                if sign * center + other[LENGTH] / 2 > half_length:
                    gap = sign * center - float(other[LENGTH]) / 2 - half_length
                    limits[side] = min(limits[side], max(gap, _MIN_LIMIT * height))
        yield None if is_hidden else replace(line, limits=(limits[0], limits[1]), floor=floor)
