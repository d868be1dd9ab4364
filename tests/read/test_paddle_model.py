from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import pytest

import spotter
from spotter.engine.loading import load_reader
from spotter.errors import ModelError
from tests.scenes import EngineRun, create_background, create_caption_frames


@pytest.fixture(scope="module")
def paddle():
    if (package := find_spec("rapidocr")) is None:
        pytest.skip("needs the rapidocr package, for its PP-OCR model")
    return Path(package.origin).parent / "models"


def test_pp_ocr_model_reads_latin_captions(paddle):
    frames = create_caption_frames(8, ("Where are you going?", 1, 7))
    run = EngineRun(frames, reader=next(paddle.glob("*rec*.onnx")))
    assert run.cues == [("Where are you going?", 0.04, 0.28)]


def test_pp_ocr_model_reads_chinese_without_spaces(paddle):
    fonts = list(Path("/usr/share/fonts").rglob("wqy-*.ttc"))
    if not fonts:
        pytest.skip("needs a WenQuanYi font")
    image, text = create_background() // 2, "今天的天气非常好我们去公园"
    cv2.putText(image, text, (110, 320), (255, 255, 255), cv2.FontFace(str(fonts[0])), 32)
    assert (
        spotter.text_of(spotter.Spotter(reader=next(paddle.glob("*rec*.onnx"))).read(image)) == text
    )


def test_pp_ocr_detector_is_not_a_reader(paddle):
    with pytest.raises(ModelError, match="recognition"):
        spotter.Spotter(reader=next(paddle.glob("*det*.onnx")))


def read_constant_model(path, dictionary, classes):
    """Write a PP-OCR model that always emits `classes`, with `dictionary`, and read with it."""
    onnx = pytest.importorskip("onnx")
    helper, class_count = onnx.helper, len(dictionary.splitlines()) + 2
    steps = [index for class_index in classes for index in (class_index, 0)]
    output = onnx.numpy_helper.from_array(np.eye(class_count, dtype=np.float32)[steps][None])
    graph = helper.make_graph(
        [helper.make_node("Constant", [], ["y"], value=output)],
        "constant",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [1, 3, 48, None])],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, output.dims)],
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    path.with_suffix(".txt").write_bytes(dictionary.encode())
    return load_reader(path).read_crop(np.zeros((48, 300), np.uint8)).text


@pytest.mark.parametrize("line_ending", ["\n", " \n", "\r\n"])
def test_dictionary_line_endings_do_not_change_the_text(tmp_path, line_ending):
    dictionary = "".join(character + line_ending for character in "abc")
    assert read_constant_model(tmp_path / "rec.onnx", dictionary, [3, 1, 4, 2]) == "ca b"


@pytest.mark.parametrize(("name", "expected"), [("arabic_rec.onnx", "با"), ("rec.onnx", "اب")])
def test_only_an_arabic_model_is_reordered(tmp_path, name, expected):
    assert read_constant_model(tmp_path / name, "ا\nب\n", [1, 2]) == expected
