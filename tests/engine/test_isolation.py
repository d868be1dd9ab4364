"""Isolation: concurrent engines, child processes, read-only installations and telemetry."""

import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import pytest

import spotter
from tests.clips import read_timed_text


def test_concurrent_engines_give_the_sequential_result(two_captions):
    expected = read_timed_text(two_captions)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(read_timed_text, [two_captions] * 2)) == [expected] * 2
    assert len(expected) == 2


@pytest.mark.parametrize(
    "method", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()})
)
def test_child_process_gives_the_parent_result(two_captions, method):
    expected = read_timed_text(two_captions)
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert pool.submit(read_timed_text, two_captions).result(300) == expected
        with pytest.raises(spotter.SpotterError, match="no such file"):
            pool.submit(read_timed_text, two_captions.with_name("missing.mp4")).result(300)


def run_script(script, directory, environment):
    command = [sys.executable, "-c", script]
    result = subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def test_read_only_installation_runs_kernels_and_finds_models(tmp_path):
    package_directory = tmp_path / "site/spotter"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(spotter.__file__).parent, package_directory, ignore=ignore)
    (package_directory / "models").mkdir(exist_ok=True)
    # A file at the path of each cache directory blocks root too, unlike permissions.
    for module_path in package_directory.rglob("__init__.py"):
        (module_path.parent / "__pycache__").touch()
    (tmp_path / "home").touch()
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= dict.fromkeys(["HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"], str(tmp_path / "home"))
    paths_before = set(tmp_path.rglob("*"))
    script = """
from spotter.core.kernel import kernel
from spotter.core.resources import MODELS
print(MODELS, kernel(lambda value: 2 * value)(21), sep="\\n")
"""
    output_lines = run_script(script, package_directory.parent, environment)
    assert output_lines == [str(package_directory / "models"), "42"]
    assert set(tmp_path.rglob("*")) == paths_before


def test_telemetry_is_disabled_before_and_after_onnxruntime_is_imported():
    # A fake module records the calls, so the real library never loads with telemetry enabled.
    script = """
import importlib.machinery, os, sys
class FakeImporter:
    def find_spec(self, name, *_):
        return importlib.machinery.ModuleSpec(name, self) if name == "onnxruntime" else None
    def create_module(self, spec): pass
    def exec_module(self, module):
        print(os.environ["ORT_DISABLE_TELEMETRY"])
        module.disable_telemetry_events = lambda: print("events disabled")
sys.meta_path.insert(0, FakeImporter())
import spotter.core.onnx_model
"""
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    output_lines = run_script(script, Path(spotter.__file__).parents[1], environment)
    assert output_lines == ["1", "events disabled"]
