"""Frames that encode their own number, so that a test can identify each one."""

import cv2
import numpy as np

from spotter.video import Frame, open_source

BIT_COUNT = 8


def create_numbered_frames(count: int, first: int = 0) -> list[np.ndarray]:
    frames = []
    for number in range(first, first + count):
        bits = np.array([[220 if number >> bit & 1 else 30 for bit in range(BIT_COUNT)]], np.uint8)
        frames.append(cv2.resize(bits, (128, 48), interpolation=cv2.INTER_NEAREST))
    return frames


def get_frame_number(frame: Frame) -> int:
    return decode_frame_number(frame.luma)


def decode_frame_number(gray: np.ndarray) -> int:
    bits = cv2.resize(gray, (BIT_COUNT, 1), interpolation=cv2.INTER_AREA)[0] > 128
    return sum(int(on) << bit for bit, on in enumerate(bits))


def read_frames(source, **options) -> list[Frame]:
    with open_source(source, **options) as frames:
        return list(frames)


def assert_frame_sequence(frames: list[Frame], numbers: range, rate: int = 25) -> None:
    """Assert that `frames` show `numbers`, with the matching indices and times."""
    assert [get_frame_number(frame) for frame in frames] == list(numbers)
    assert [frame.index for frame in frames] == list(numbers)
    np.testing.assert_allclose([f.time for f in frames], np.array(numbers) / rate, atol=1e-3)
