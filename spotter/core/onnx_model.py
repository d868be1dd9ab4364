"""ONNX networks, each loaded once per process and run on the calling thread."""

import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from spotter.core.geometry import Array
from spotter.core.kernel import kernel
from spotter.core.model_files import check_kind, open_model
from spotter.errors import ModelError

# onnxruntime uploads usage data unless this variable is set when it is imported. If the
# application has imported it already, the API call suppresses all later non-essential events.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

onnxruntime.disable_telemetry_events()

FORMAT = 2
KIND_KEY, FORMAT_KEY = "spotter.kind", "spotter.format"


@dataclass(frozen=True)
class OnnxModel:
    path: Path
    session: onnxruntime.InferenceSession
    input_name: str
    metadata: dict[str, str]

    def __call__(self, inputs: Array) -> Array:
        outputs: Array = self.session.run(None, {self.input_name: inputs})[0]
        return outputs

    def require(self, kind: str) -> OnnxModel:
        """Return this model, or raise ModelError unless its metadata declares `kind`."""
        if KIND_KEY not in self.metadata:
            raise ModelError(f"{self.path}: an ONNX model, but not a {kind}")
        actual = self.metadata[KIND_KEY], int(self.metadata[FORMAT_KEY])
        check_kind(self.path, actual, kind, FORMAT)
        return self


def load_onnx_model(path: Path) -> OnnxModel:
    """Return the model at `path`, which is loaded again only if the file has changed."""
    with open_model(path) as file:
        status = os.fstat(file.fileno())
    return _create_model(path, (status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=4)
def _create_model(path: Path, _file_signature: tuple[int, int, int]) -> OnnxModel:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # The engine's thread pool provides the parallelism.
    options.enable_mem_pattern = False  # Input shapes rarely repeat.
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    except Exception:  # onnxruntime's exceptions have no common base class.
        raise ModelError(f"{path}: damaged, or not an ONNX model") from None
    metadata = session.get_modelmeta().custom_metadata_map
    return OnnxModel(path, session, session.get_inputs()[0].name, metadata)


@kernel
def space_to_depth(crop: Array, mean: float, scale: float) -> Array:
    """Convert a (height, width) uint8 crop with even sides to the input of Spotter's networks.

    Pixels become (value - mean) / scale, with a 1 px border of zeros. Each 2x2 px block becomes
    four channels, which onnxruntime convolves faster than one: (4, height / 2 + 1, width / 2 + 1).
    """
    row_count, column_count = crop.shape[0] // 2, crop.shape[1] // 2
    planes = np.zeros((2, 2, row_count + 1, column_count + 1), np.float32)
    offset, gain = np.float32(mean), np.float32(1 / scale)
    for y in range(2 * row_count):
        pixels, channels = crop[y], planes[(y + 1) % 2]
        evens, odds = channels[1, (y + 1) // 2], channels[0, (y + 1) // 2, 1:]
        for x in range(column_count):
            evens[x] = (np.float32(pixels[2 * x]) - offset) * gain
            odds[x] = (np.float32(pixels[2 * x + 1]) - offset) * gain
    return planes.reshape(4, row_count + 1, column_count + 1)
