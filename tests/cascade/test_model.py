"""Evaluation and storage of a cascade."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spotter.cascade.model import FORMAT, Cascade, compute_log_ratios
from spotter.core.model_files import save_arrays
from spotter.engine.loading import CASCADE
from spotter.errors import ModelError, OutputError
from spotter.training.weak_classifiers import Windows
from tests.cascade import naive

TABLE = np.random.default_rng(0).random((151, 300), np.float32)
MIXED_CASCADE = naive.create_random_cascade(TABLE, 0, gaussian_fraction=0.5)


def create_windows(table):
    return Windows(table, np.zeros(table.shape[1], bool))


@pytest.mark.parametrize("gaussian_fraction", [0, 0.5, 1])
@pytest.mark.parametrize("pass_fraction", [0.9, 0.02], ids=["dense", "sparse"])
@settings(max_examples=6)
@given(window_count=st.sampled_from([2000, 1, 7, 333]), seed=st.integers(0, 999))
def test_kernel_matches_the_naive_reference(gaussian_fraction, pass_fraction, window_count, seed):
    table = np.random.default_rng(seed).random((151, window_count), np.float32)
    cascade = naive.create_random_cascade(table, seed, gaussian_fraction, pass_fraction)
    passed, scores = create_windows(table).run_cascade(cascade)
    expected, expected_scores = naive.run_cascade(cascade, table)
    np.testing.assert_array_equal(passed, expected)
    assert (passed == 3).any()
    np.testing.assert_array_equal(scores[passed >= 2], expected_scores[passed >= 2])


@pytest.mark.parametrize("input_count", [1, 2, 9, 16])
def test_log_ratios_match_the_naive_reference(input_count):
    rng, windows = np.random.default_rng(input_count), create_windows(TABLE)
    inputs = np.r_[rng.permutation(151)[:input_count], [-1] * (16 - input_count)].astype(np.int32)
    form, indices = (
        rng.normal(size=(17, 17)).astype(np.float32),
        np.uint32([299, 0, 5, 5, 17]),
    )
    ratios = compute_log_ratios(TABLE.reshape(-1), windows.offsets, inputs, form, indices)
    np.testing.assert_allclose(
        ratios, naive.compute_log_ratios(TABLE, inputs, form)[indices], atol=1e-4
    )


@pytest.mark.parametrize("depth", [1, 2])
def test_passed_count_is_limited_to_depth(depth):
    passed, _ = MIXED_CASCADE.run(TABLE.reshape(-1), create_windows(TABLE).offsets, 300, depth)
    np.testing.assert_array_equal(
        passed, np.minimum(naive.run_cascade(MIXED_CASCADE, TABLE)[0], depth)
    )


def test_no_window_passes_after_a_stage_rejects_all():
    strict = replace(MIXED_CASCADE, thresholds=np.float32([99, -99, -99]))
    assert not create_windows(TABLE).run_cascade(strict)[0].any()


def test_saved_cascade_loads_unchanged(tmp_path):
    MIXED_CASCADE.save(tmp_path / "model.npz")
    np.testing.assert_equal(vars(Cascade.load(tmp_path / "model.npz")), vars(MIXED_CASCADE))
    assert [path.name for path in tmp_path.iterdir()] == ["model.npz"]


def test_bundled_cascade_matches_the_naive_reference():
    cascade = Cascade.load(CASCADE)
    table = TABLE * np.repeat(np.float32([20, 80, 0.25]), [7, 16, 128])[:, None]
    passed = create_windows(table).run_cascade(cascade)[0]
    np.testing.assert_array_equal(passed, naive.run_cascade(cascade, table)[0])
    assert len(set(passed)) > 1


@pytest.mark.parametrize(
    "change",
    [
        {"inputs": MIXED_CASCADE.inputs + 151},
        {"inputs": MIXED_CASCADE.inputs - 2},
        {"inputs": MIXED_CASCADE.inputs.astype(float)},
        {"inputs": MIXED_CASCADE.inputs[:, :3]},
        {"splits": MIXED_CASCADE.splits[1:]},
        {"splits": MIXED_CASCADE.splits.astype(str)},
        {"votes": MIXED_CASCADE.votes * np.nan},
        {"form_of": MIXED_CASCADE.form_of - 50},
        {"form_of": MIXED_CASCADE.form_of[:, None]},
        {"forms": MIXED_CASCADE.forms[:1]},
        {"ends": MIXED_CASCADE.ends + 1},
        {"ends": MIXED_CASCADE.ends[::-1]},
        {"ends": MIXED_CASCADE.ends[:0], "thresholds": MIXED_CASCADE.thresholds[:0]},
        {"thresholds": MIXED_CASCADE.thresholds[1:]},
        {"thresholds": MIXED_CASCADE.thresholds[:, None]},
        {"gate": np.int32(0)},
        {"gate": np.int32(4)},
        {"gate": np.int32([1])},
    ],
    ids="-".join,
)
def test_invalid_arrays_are_rejected(tmp_path, change):
    replace(MIXED_CASCADE, **change).save(tmp_path / "model.npz")
    with pytest.raises(ModelError, match=r"model\.npz: damaged"):
        Cascade.load(tmp_path / "model.npz")


@pytest.mark.parametrize(
    ("write_file", "message"),
    [
        (lambda path: None, "cannot read"),
        (lambda path: path.mkdir(), "cannot read"),
        (lambda path: path.touch(), "damaged"),
        (lambda path: path.write_bytes(CASCADE.read_bytes()[:-99]), "damaged"),
        (lambda path: np.savez(path, weights=TABLE), "not a cascade"),
        (lambda path: np.savez(path, kind=np.array({}, object), format=1), "not a cascade"),
        (
            lambda path: save_arrays(path, "cascade", FORMAT, {"ends": MIXED_CASCADE.ends}),
            "damaged",
        ),
        (lambda path: save_arrays(path, "bank", FORMAT, vars(MIXED_CASCADE)), "a bank model"),
        (
            lambda path: save_arrays(path, "cascade", FORMAT + 1, vars(MIXED_CASCADE)),
            "newer Spotter",
        ),
    ],
)
def test_invalid_file_error_names_path_and_cause(tmp_path, write_file, message):
    write_file(tmp_path / "model.npz")
    with pytest.raises(ModelError, match=rf"model\.npz: .*{message}"):
        Cascade.load(tmp_path / "model.npz")


def test_corrupt_byte_is_rejected_or_has_no_effect(tmp_path):
    path = tmp_path / "model.npz"
    MIXED_CASCADE.save(path)
    content, error_count = path.read_bytes(), 0
    directory_offset = content.index(b"PK\x01\x02")  # ZIP records have no checksum.
    for offset in [
        *range(40),
        *range(40, directory_offset, 199),
        *range(directory_offset, directory_offset + 50),
    ]:
        path.write_bytes(content[:offset] + bytes([content[offset] ^ 0x41]) + content[offset + 1 :])
        try:
            np.testing.assert_equal(vars(Cascade.load(path)), vars(MIXED_CASCADE))
        except ModelError:
            error_count += 1
    assert error_count > 40


def test_save_to_missing_directory_raises_output_error(tmp_path):
    with pytest.raises(OutputError, match="cannot write the model"):
        MIXED_CASCADE.save(tmp_path / "missing" / "model.npz")
