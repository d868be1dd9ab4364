"""Array allocation inside kernels."""

import numpy as np
import pytest

from spotter.core.kernel import kernel


@kernel
def allocate_arrays(size, template):
    filled = np.empty((2, size), dtype=template.dtype)
    filled.fill(7)
    return np.zeros(size), np.zeros((size, 3, 5), np.int16), np.zeros(size, np.bool_), filled


@pytest.mark.parametrize("size", [0, 1, 37])
def test_allocated_arrays_match_numpy(size):
    arguments = size, np.empty(1, np.float32)
    expected_arrays = allocate_arrays.py_func(*arguments)
    for actual, expected in zip(allocate_arrays(*arguments), expected_arrays, strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)
        assert actual.flags.c_contiguous


def test_negative_size_raises_value_error():
    with pytest.raises(ValueError, match="negative dimensions"):
        allocate_arrays(-1, np.empty(1, np.float32))
