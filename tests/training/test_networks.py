"""Training of the readers and the localizer."""

import json
import math
import os
import random
from functools import partial
from itertools import islice

import cv2
import numpy as np
import pytest

import spotter
from spotter.cli.main import main
from spotter.core.onnx_model import load_onnx_model, space_to_depth
from spotter.core.resources import MODELS
from spotter.read.ctc import ALPHABET_KEY, FOREIGN, standardize_crop
from spotter.training.synthesis.backgrounds import Backgrounds
from spotter.training.synthesis.lines import LineSource
from spotter.training.synthesis.text_rendering import Typesetter
from tests.scenes import FONT, create_background, draw_text

torch = pytest.importorskip("torch")

from spotter.training import reader  # noqa: E402
from spotter.training.augmentation import LineAugmenter, convert_space_to_depth  # noqa: E402
from spotter.training.batches import iter_device_batches  # noqa: E402
from spotter.training.ctc_loss import ReaderLoss, compute_ctc_losses  # noqa: E402
from spotter.training.fit import Schedule, fit_network  # noqa: E402
from spotter.training.networks import LocalizerNetwork  # noqa: E402
from spotter.training.optimizer import orthogonalize_matrix  # noqa: E402

CPU = torch.device("cpu")
torch.set_num_threads(1)  # Tests run in parallel processes, where OpenMP threads only contend.


def create_crop(text):
    image = np.full((40, 24 * len(text)), 230, np.uint8)
    cv2.putText(image, text, (6, 30), (20,), FONT, 28, 500)
    return image


def decode_greedily(scores, alphabet):
    """Decode (columns, classes) scores."""
    path = scores.argmax(1).tolist()
    pairs = zip(path, [0, *path], strict=False)
    return "".join(alphabet[index - 1] for index, previous in pairs if index not in (0, previous))


def test_fine_tuning_extends_the_alphabet_of_the_bundled_reader(tmp_path, monkeypatch, font_pool):
    monkeypatch.setitem(reader._BATCH_COLUMN_COUNTS, "cpu", 200)
    monkeypatch.setattr(reader, "_CALIBRATION_BATCH_COUNT", 6)
    for index in range(12):
        cv2.imwrite(str(tmp_path / f"{index}.png"), create_crop("Жук"))
    (tmp_path / "rec_gt.txt").write_text("\n".join(f"{i}.png\tЖук" for i in range(12)), "utf-8")
    (tmp_path / "corpus.txt").write_text("ქა\n" * 3, "utf-8")
    model = tmp_path / "tuned.onnx"
    arguments = [str(tmp_path), "--corpus", str(tmp_path / "corpus.txt"), "--steps", "1"]
    assert main(["train", "reader", *arguments, "-o", str(model)]) == 0
    bundled_alphabet = load_onnx_model(MODELS / "reader.onnx").metadata[ALPHABET_KEY]
    assert load_onnx_model(model).metadata[ALPHABET_KEY] == bundled_alphabet + "Жкуაქ"
    assert spotter.Spotter(reader=model).read_crop(create_crop("Harbour")).text == "Harbour"


def test_fine_tuning_starts_from_the_bundled_localizer(tmp_path, font_pool):
    image = draw_text(create_background(), "Harbour")
    cv2.imwrite(str(tmp_path / "a.png"), image)
    label = [{"transcription": "Harbour", "points": spotter.Spotter().read(image)[0].polygon}]
    (tmp_path / "Label.txt").write_text(f"a.png\t{json.dumps(label)}\n")
    model = tmp_path / "tuned.onnx"
    assert main(["train", "localizer", str(tmp_path), "-o", str(model), "--steps", "2"]) == 0
    assert [word.text for word in spotter.Spotter(model).read(image)] == ["Harbour"]


@pytest.mark.parametrize(("name", "text"), [("reader", "Harbour"), ("multilingual", "Гавань")])
def test_bundled_readers_restore_to_working_networks(name, text):
    network, alphabet = reader.load_reader_network(MODELS / f"{name}.onnx")
    line = torch.from_numpy(standardize_crop(cv2.resize(create_crop(text), (128, 32)))[None])
    assert decode_greedily(network.eval().compute_log_probabilities(line)[0], alphabet) == text


def test_augmented_lines_are_standardized_and_legible(font_pool):
    network, alphabet = reader.load_reader_network(MODELS / "reader.onnx")
    rng, backgrounds = random.Random(0), Backgrounds()
    torch.manual_seed(0)
    source = LineSource(Typesetter(font_pool, alphabet), backgrounds)
    augmenter = LineAugmenter(torch.from_numpy(backgrounds.create_atlas(rng, 2)) / 255, rng)
    matches = []
    for batch in islice(iter_device_batches(lambda r: source.iter_batches(r, 1), CPU, 0, 1), 6):
        lines = augmenter.augment_lines(*batch[:3], batch.resolutions)
        assert lines.mean((1, 2, 3)).abs().max() < 1e-3
        with torch.no_grad():
            scores = network.eval().compute_log_probabilities(lines)
        labels = ["".join(map(chr, row[row > 0].tolist())) for row in batch.code_points]
        matches += [decode_greedily(s, alphabet) == t for s, t in zip(scores, labels, strict=True)]
    assert 0.5 < np.mean(matches) < 1


def test_batched_space_to_depth_matches_inference():
    image = np.random.default_rng(0).integers(0, 256, (6, 10), np.uint8)
    actual = convert_space_to_depth(torch.from_numpy(image)[None, None].float())[0]
    np.testing.assert_array_equal(actual, space_to_depth(image, 0.0, 1.0))


@pytest.mark.parametrize("seed", range(3))
def test_gathered_ctc_loss_and_gradient_match_the_full_loss(seed):
    torch.manual_seed(seed)
    logits = torch.randn(4, 7, 9, requires_grad=True)
    labels = torch.tensor([[3, 3, 5, 1], [8, 2, 0, 0], [0, 0, 0, 0], [4, 7, 4, 0]])
    lengths = [4, 2, 0, 3]
    actual = compute_ctc_losses(logits.log_softmax(2), labels, lengths)
    expected = torch.nn.functional.ctc_loss(
        logits.log_softmax(2).transpose(0, 1), labels, [7] * 4, lengths, reduction="none"
    )
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(*(torch.autograd.grad(x.sum(), logits) for x in (actual, expected)))


def test_characters_outside_the_alphabet_are_trained_as_foreign():
    def create_path(classes, class_count):
        return (torch.eye(class_count)[classes][None] * 30).log_softmax(2)

    loss, label = ReaderLoss(f"ab{FOREIGN}", "Жab", CPU), torch.tensor([[*map(ord, "abЖ")]])
    student = create_path([1, 2, 0, 3], 4)
    assert loss.compute_loss(student, label, [3]) < 1e-4
    assert loss.compute_loss(create_path([1, 2, 0, 0], 4), label, [3]) > 10
    assert loss.compute_loss(student, label, [3], create_path([2, 3, 0, 1], 4)) < 1e-4
    assert loss.compute_loss(student, label, [3], create_path([2, 3, 1, 0], 4)) > 10


def test_rare_characters_do_not_join_the_alphabet():
    assert reader.find_new_characters(["aЖЖ", "Жщщ", "ююю"], "a") == "Жю"


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
def test_accelerator_batches_come_from_workers_and_propagate_errors(monkeypatch, request):
    def generate_batches(rng):
        yield np.zeros((2, 3)), [os.getpid()]
        raise ValueError("worker failure")

    monkeypatch.setattr(os, "process_cpu_count", lambda: 1)
    request.addfinalizer(partial(cv2.setNumThreads, cv2.getNumThreads()))
    batches = iter_device_batches(generate_batches, torch.device("meta"), 0, 3)
    tensor, (process_id,) = next(batches)
    assert (tensor.device.type, tensor.shape) == ("meta", (2, 3))
    assert process_id != os.getpid()
    with pytest.raises(ValueError, match="worker failure"):
        list(islice(batches, 3))


@pytest.mark.parametrize("shape", [(8, 40), (40, 8)])
def test_orthogonalization_equalizes_singular_values(shape):
    torch.manual_seed(0)
    matrix = torch.randn(shape) * torch.logspace(0, 1, shape[1])
    singular_values = torch.linalg.svdvals(orthogonalize_matrix(matrix))
    assert 0.6 < singular_values.min() < singular_values.max() < 1.25


def test_training_lowers_the_loss_and_skips_non_finite_gradients():
    torch.manual_seed(0)
    network, inputs, losses = LocalizerNetwork(1), torch.randn(4, 4, 9, 9), []

    def iter_losses():
        while True:
            outputs = network.train()(inputs.to(network.head.weight.device)).cpu()
            loss = (outputs - inputs[:, :1, 1::2, 1::2]).square().mean()
            losses.append(loss.item())
            yield loss * (math.nan if len(losses) == 5 else 1)

    fit_network(network, iter_losses(), Schedule(30, learning_rate=0.02), lambda _: "", 1)
    assert len(losses) == 30
    assert losses[-1] < losses[0] / 2


@pytest.mark.parametrize(
    ("arguments", "expected_status", "expected_message"),
    [
        (["reader", "-o", "old.onnx"], 1, "--overwrite"),
        (["reader", "-o", "new.npz"], 2, ".onnx"),
        (["cascade", "-o", "missing/new.npz"], 1, "cannot write"),
        (["reader", "absent", "-o", "new.onnx"], 1, "absent"),
        (["reader", "--font", "old.onnx", "-o", "new.onnx"], 1, "not a usable font"),
        (["reader", "--corpus", "absent.txt", "-o", "new.onnx"], 1, "absent.txt"),
        (["reader", "--from", str(MODELS / "localizer.onnx"), "-o", "new.onnx"], 1, "localizer"),
        (["reader", "--teacher", "localizer", "-o", "new.onnx"], 1, "localizer"),
        (["localizer", "--from", "multilingual", "-o", "new.onnx"], 1, "reader"),
        (["reader", "--scratch", "--from", "old.onnx", "-o", "new.onnx"], 2, "--scratch"),
        (["bank", "-o", "new.npz"], 2, "--font"),
    ],
)
def test_invalid_options_are_rejected_without_output(
    tmp_path, monkeypatch, capsys, arguments, expected_status, expected_message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old.onnx").write_text("previous")
    assert main(["train", *arguments]) == expected_status
    assert expected_message in capsys.readouterr().err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old.onnx": "previous"}
