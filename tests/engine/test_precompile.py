"""The process that compiles kernels in parallel on the first run."""

import sys
from unittest.mock import Mock

import pytest

from spotter.engine import precompile


@pytest.mark.parametrize("is_cache_empty", [True, False])
def test_process_starts_only_if_the_cache_is_empty(tmp_path, monkeypatch, is_cache_empty):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("subprocess.Popen", popen := Mock())
    (tmp_path / "spotter").mkdir()
    if not is_cache_empty:
        (tmp_path / "spotter/kernel.nbc").touch()
    precompile.start_precompilation.__wrapped__()
    expected = [[sys.executable, "-m", "spotter.engine.precompile"]] if is_cache_empty else []
    assert [call.args[0] for call in popen.call_args_list] == expected


def test_later_stages_run_before_any_cascade_kernel(monkeypatch):
    monkeypatch.setattr("spotter.cascade.scan.compute_window_planes", None)
    monkeypatch.setattr("spotter.engine.warm_up.warm_up_stages", warm_up := Mock())
    precompile.compile_later_stages()
    warm_up.assert_called_once_with("network", "network")
