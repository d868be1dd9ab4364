"""Export of networks as 8-bit ONNX files, and restoration of trainable weights from them."""

import copy
import logging
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import nn

from spotter.core.geometry import Array
from spotter.core.model_files import write_model
from spotter.core.onnx_model import FORMAT, FORMAT_KEY, KIND_KEY, load_onnx_model
from spotter.errors import ModelError
from spotter.read.ctc import ALL_CLASSES_INPUT, ALPHABET_KEY
from spotter.read.scripts import EAST_ASIAN_SCRIPTS, get_script

# isort: split
from onnxruntime import quantization  # After onnx_model, which disables its telemetry.

_STATE_PREFIX = "training/"  # Of the initializers that no node reads.
_HEAD_NODE = "/head/Conv"
_HEAD_WEIGHTS, _HEAD_SCALES = "head/all/weights", "head/all/scales"
_MAX_WEIGHT = 63  # 8-bit weights overflow on processors without VNNI.


class _CalibrationData(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, examples: Iterable[Array]) -> None:
        self._feeds = ({"input": example} for example in examples)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


def export(
    network: nn.Module, examples: list[Array], path: Path, kind: str, metadata: Mapping[str, str]
) -> None:
    """Write `network` to `path`, with activation ranges calibrated on the `examples` batches.

    A reader's `metadata` must have its alphabet.
    """
    network = copy.deepcopy(network).cpu().eval()
    model = _quantize_network(network, examples)
    if kind == "reader":
        _quantize_head(model, metadata[ALPHABET_KEY])
    for name, tensor in network.state_dict().items():
        if tensor.dim() < 4:  # `restore` takes the convolution weights from the graph.
            state = numpy_helper.from_array(tensor.numpy(), _STATE_PREFIX + name)
            model.graph.initializer.append(state)
    helper.set_model_props(model, {KIND_KEY: kind, FORMAT_KEY: str(FORMAT), **metadata})
    write_model(path, model.SerializeToString())


def _quantize_network(network: nn.Module, examples: list[Array]) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as directory, warnings.catch_warnings(action="ignore"):
        float_path, quantized_path = Path(directory, "float.onnx"), Path(directory, "int8.onnx")
        torch.onnx.export(
            network,
            (torch.from_numpy(examples[0]),),
            float_path,
            input_names=["input"],
            dynamic_axes={"input": {0: "count", 2: "rows", 3: "columns"}},
            dynamo=False,
        )
        logging.disable(logging.WARNING)
        try:
            quantization.quantize_static(
                float_path,
                quantized_path,
                _CalibrationData(examples),
                nodes_to_exclude=[_HEAD_NODE],  # Logits range too widely for 8-bit outputs.
                per_channel=True,
                reduce_range=True,  # See `_MAX_WEIGHT`.
                activation_type=quantization.QuantType.QUInt8,
                extra_options={"CalibMovingAverage": True},
            )
        finally:
            logging.disable(logging.NOTSET)
        return onnx.load(quantized_path)


def _quantize_head(model: onnx.ModelProto, alphabet: str) -> None:
    """Replace a reader's float head by an integer product with (n, steps, classes) float logits.

    If East Asian classes make up most of `alphabet` and end it, the graph gets a boolean input
    that omits them when false.
    """
    graph = model.graph
    head = next(node for node in graph.node if node.name == _HEAD_NODE)
    dequantizer = next(node for node in graph.node if head.input[0] in node.output)
    features, feature_scale, feature_zero = dequantizer.input
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    weights, biases = (numpy_helper.to_array(tensors[name]) for name in head.input[1:])
    scales = np.maximum(abs(weights).max((1, 2, 3)), np.float32(1e-8)) / _MAX_WEIGHT
    integers = np.rint(weights[:, :, 0, 0].T / scales).astype(np.int8)
    for name in head.input[1:]:
        graph.initializer.remove(tensors[name])
    graph.node.remove(head)
    graph.node.remove(dequantizer)
    graph.initializer.append(numpy_helper.from_array(np.array([2]), "head/row_axis"))
    graph.node.append(helper.make_node("Squeeze", [features, "head/row_axis"], ["head/row"]))
    graph.node.append(helper.make_node("Transpose", ["head/row"], ["head/steps"], perm=[0, 2, 1]))
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))

    def create_product(name: str, class_count: int) -> onnx.GraphProto:
        arrays = {"weights": integers, "scales": scales, "biases": biases}
        names = [f"{name}/{key}" for key in arrays]
        inputs = ["head/steps", names[0], feature_scale, names[1], feature_zero, "", names[2]]
        node = helper.make_node("MatMulIntegerToFloat", inputs, [name], domain="com.microsoft")
        for key, array in zip(names, arrays.values(), strict=True):
            graph.initializer.append(numpy_helper.from_array(array[..., :class_count], key))
        return helper.make_graph([node], name, [], [_describe_logits(name)])

    product = create_product("head/all", len(biases))
    alphabetic_count = max(
        (i for i, c in enumerate(alphabet, 2) if get_script(c) not in (None, *EAST_ASIAN_SCRIPTS)),
        default=len(biases),
    )
    if 2 * alphabetic_count < len(biases):
        graph.input.append(helper.make_tensor_value_info(ALL_CLASSES_INPUT, TensorProto.BOOL, []))
        branches = {
            "then_branch": product,
            "else_branch": create_product("head/alphabetic", alphabetic_count),
        }
        graph.node.append(helper.make_node("If", [ALL_CLASSES_INPUT], ["logits"], **branches))
    else:
        graph.node.extend(product.node)
    graph.output[0].CopyFrom(_describe_logits(graph.node[-1].output[0]))


def _describe_logits(name: str) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * 3)


def restore(network: nn.Module, path: Path, kind: str) -> None:
    """Load the weights of the exported `kind` model at `path` into `network`. Raises ModelError."""
    load_onnx_model(path).require(kind)
    graph = onnx.load(path).graph
    arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    state = {
        name.removeprefix(_STATE_PREFIX): torch.tensor(array)
        for name, array in arrays.items()
        if name.startswith(_STATE_PREFIX)
    }
    try:
        if "head.weight" not in state:  # Format 1 stores a 16-bit copy of every weight.
            state |= _unfold_weights(network, _dequantize_weights(graph, arrays), state)
        network.load_state_dict(state)
    except RuntimeError, ValueError, KeyError:
        raise ModelError(f"{path}: its weights do not fit this version's {kind}") from None


def _dequantize_weights(graph: onnx.GraphProto, arrays: Mapping[str, Array]) -> Iterator[Array]:
    """Yield the float weights of each convolution, in execution order."""
    producers = {node.output[0]: node for node in graph.node}
    for node in graph.node:
        if node.op_type == "Conv" and node.input[1] in arrays:
            yield arrays[node.input[1]]
        elif node.op_type == "Conv":
            integers, scales = (arrays[name] for name in producers[node.input[1]].input[:2])
            yield integers * scales.reshape(-1, 1, 1, 1)
    if _HEAD_WEIGHTS in arrays:
        yield (arrays[_HEAD_WEIGHTS] * arrays[_HEAD_SCALES]).T[:, :, None, None]


def _unfold_weights(
    network: nn.Module, weights: Iterable[Array], state: Mapping[str, torch.Tensor]
) -> dict[str, torch.Tensor]:
    """Name the convolution `weights`, and divide out the batch normalization folded into them."""
    modules = pairwise([*network.named_modules(), ("", None)])
    pairs = [pair for pair in modules if isinstance(pair[0][1], nn.Conv2d)]
    unfolded = {}
    for ((name, _), (next_name, next_module)), array in zip(pairs, weights, strict=True):
        weight = torch.tensor(array)
        if isinstance(next_module, nn.BatchNorm2d):
            deviation = (state[f"{next_name}.running_var"] + next_module.eps).sqrt()
            gain = state[f"{next_name}.weight"] / deviation
            weight = (weight / gain.reshape(-1, 1, 1, 1)).nan_to_num(0, 0, 0)
        unfolded[f"{name}.weight"] = weight
    return unfolded
