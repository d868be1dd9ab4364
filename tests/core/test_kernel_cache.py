"""Invalidation and integrity of the kernel cache."""

import sys
from types import ModuleType
from unittest.mock import Mock

import pytest

SOURCE = """
import numpy as np
from spotter.core.kernel import kernel
"""
CALLEE_SOURCE = '''
OFFSET, TABLE, UNUSED = 1, np.array([10]), 7
@kernel
def add_offset(value, extra=0):
    """Add the offsets."""
    return value + OFFSET + TABLE[0] + extra
'''
CALLER_SOURCE = """
import callee
from callee import add_offset
@kernel
def compute_total(value):
    return add_offset(value) + 1000 * callee.OFFSET
"""


@pytest.fixture
def run_kernel(tmp_path, monkeypatch):
    """Return a function that defines both modules again, and returns (result, is_cache_hit)."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))

    def run(callee_source=CALLEE_SOURCE, value=100, callee_name="callee"):
        for name, source in ("callee", callee_source), ("caller", CALLER_SOURCE):
            module = ModuleType(callee_name if name == "callee" else name)
            monkeypatch.setitem(sys.modules, name, module)
            monkeypatch.setitem(sys.modules, module.__name__, module)
            exec(SOURCE + source, vars(module))
        return module.compute_total(value), bool(module.compute_total.stats.cache_hits)

    assert run() == (1111, False)
    return run


def test_change_to_a_dependency_in_another_module_recompiles_the_caller(run_kernel):
    assert run_kernel(CALLEE_SOURCE.replace("value +", "-value +")) == (911, False)
    assert run_kernel(CALLEE_SOURCE.replace("= 1,", "= 2,")) == (2112, False)
    assert run_kernel(CALLEE_SOURCE.replace("[10]", "[20]")) == (1121, False)
    assert run_kernel(CALLEE_SOURCE.replace("extra=0", "extra=5")) == (1116, False)
    assert run_kernel(value=0.5) == (1011.5, False)


def test_unrelated_change_reuses_the_entry(run_kernel):
    source = "# Comment.\n" + CALLEE_SOURCE.replace(", 7", ", 8").replace("Add the", "Sum the")
    assert run_kernel(source) == (1111, True)


def test_truncated_entry_is_replaced(run_kernel, tmp_path):
    for path in tmp_path.rglob("*.nbc"):
        path.write_bytes(path.read_bytes()[:-100])
    assert run_kernel() == (1111, False)
    assert run_kernel() == (1111, True)


def test_moved_callee_recompiles_the_caller(run_kernel):
    assert run_kernel(callee_name="moved_callee") == (1111, False)


def test_entry_that_cannot_be_unpickled_is_a_miss(run_kernel, monkeypatch):
    monkeypatch.setattr(
        "spotter.core.kernel_cache.pickle", Mock(loads=Mock(side_effect=ImportError))
    )
    assert run_kernel() == (1111, False)
