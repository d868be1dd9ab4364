import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from spotter.errors import UsageError
from spotter.video.frame import create_frame
from tests.clips import draw_text

shapes = st.tuples(st.integers(1, 9), st.integers(1, 9), st.sampled_from([(), (1,), (3,), (4,)]))
images = shapes.flatmap(lambda shape: arrays(np.uint8, (*shape[:2], *shape[2])))


@given(images, st.sampled_from([np.asfortranarray, np.flipud, lambda image: image[:, ::-2]]))
def test_result_is_independent_of_memory_layout(image, view):
    strided = view(image)
    strided.flags.writeable = False
    frame, plain = create_frame(strided), create_frame(strided.copy("C"))
    assert frame.luma.flags.c_contiguous and frame.luma.flags.writeable
    assert frame.luma.shape == strided.shape[:2]
    assert frame.colour().shape == (*strided.shape[:2], 3)
    assert np.array_equal(frame.luma, plain.luma)


@given(images)
def test_frame_is_independent_of_input_buffer(image):
    frame, kept = create_frame(image), create_frame(image.copy())
    image ^= 255
    assert np.array_equal(frame.luma, kept.luma)
    assert np.array_equal(frame.colour(), kept.colour())


@pytest.mark.parametrize("alpha", [0, 255])
def test_constant_alpha_channel_is_ignored(alpha):
    bgr = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)
    bgra = np.dstack([bgr, np.full((8, 8), alpha, np.uint8)])
    assert np.array_equal(create_frame(bgra).colour(), bgr)


@pytest.mark.parametrize("foreground", [0, 255])
def test_text_in_alpha_channel_is_visible(foreground):
    mask = draw_text(np.zeros((60, 160), np.uint8), "EXIT")
    luma = create_frame(np.dstack([np.full((60, 160, 3), foreground, np.uint8), mask])).luma
    assert np.abs(luma.astype(int) - (mask if foreground else 255 - mask)).max() <= 1


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (None, "cv2.imread"),
        (b"a.png", "not bytes"),
        (np.zeros((4, 4), np.float32), "float32"),
        (np.zeros((4, 4, 2), np.uint8), r"\(4, 4, 2\)"),
        (np.zeros((3, 40, 40), np.uint8), r"\(3, 40, 40\)"),
        (np.zeros(4, np.uint8), r"\(4,\)"),
        (np.zeros((0, 4), np.uint8), "empty"),
        (np.broadcast_to(np.uint8(0), (9000, 9000)), "9000x9000 exceeds the limit"),
        (np.zeros((1, 40000), np.uint8), "40000x1 exceeds the limit"),
    ],
)
def test_invalid_array_error_names_the_cause(image, message):
    with pytest.raises(UsageError, match=message):
        create_frame(image)


@pytest.mark.parametrize("time", [float("nan"), float("inf"), None, "1"])
def test_non_finite_time_is_rejected(time):
    with pytest.raises(UsageError, match="time"):
        create_frame(np.zeros((4, 4), np.uint8), time)
