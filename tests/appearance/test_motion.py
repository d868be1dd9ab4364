import numpy as np
import pytest

from spotter.appearance.motion import Trajectory
from spotter.config import TrackerConfig


def follow_path(xs):
    boxes = [np.array([x, 50, 100, 20, 0, 1], np.float32) for x in xs]
    trajectory = Trajectory(boxes[0], 0, TrackerConfig())
    for index, box in enumerate(boxes[1:], 1):
        trajectory.add_position(box, index / 25)
    return trajectory


@pytest.mark.parametrize(
    ("xs", "is_fixed"),
    [
        ([100] * 20, True),
        ([100, 105, 96, 103, 95, 104, 98, 102], True),
        ([100, 100, 104, 104], True),
        ([100, 101, 102, 103], False),
        ([100, 100, 160, 160], False),
    ],
)
def test_shake_is_fixed_and_drift_is_not(xs, is_fixed):
    assert follow_path(xs).is_fixed == is_fixed


def test_prediction_continues_the_last_velocity():
    assert follow_path([100, 107, 114]).predict_box(4 / 25)[0] == pytest.approx(128)


def test_static_text_has_one_keyframe():
    trajectory = follow_path([100] * 50)
    assert len(trajectory.get_keyframes(trajectory.box, 0, 2)) == 1


@pytest.mark.parametrize("seed", range(5))
def test_keyframes_interpolate_to_the_measured_path(seed):
    velocities = np.repeat(np.random.default_rng(seed).choice([0, 0, -6, 3, 9], 8), 12)
    xs = 500 + np.cumsum(velocities)
    trajectory = follow_path(xs)
    keyframes = trajectory.get_keyframes(trajectory.box, 0, 9)
    centers = [np.mean(keyframe.polygon, 0)[0] for keyframe in keyframes]
    actual = np.interp(np.arange(len(xs)) / 25, [keyframe.time for keyframe in keyframes], centers)
    assert np.abs(actual - xs).max() < 2.5
    assert len(keyframes) < len(xs) / 3
