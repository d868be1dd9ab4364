"""The engines that are compared, each as a function from a BGR image to words."""

import os
from collections.abc import Callable

import cv2
import numpy as np

import spotter
from spotter.core.thread_pool import count_available_cores

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # The other engines load onnxruntime themselves.

BASELINE = "PP-OCRv6 tiny"
BASELINE_640, RAPIDOCR = f"{BASELINE}, 640 px", "RapidOCR small"
Engine = Callable[[np.ndarray], list[spotter.Word]]


def create_baseline(max_side: int) -> Engine:
    import faster_paddle

    engine = faster_paddle.OcrEngine(
        model_size="tiny", threads=count_available_cores(), det_max_side=max_side, det_min_side=0
    )

    def read(image: np.ndarray) -> list[spotter.Word]:
        words = []
        for line in engine.ocr(cv2.imencode(".bmp", image)[1].tobytes())["bounds"].values():
            (left, top), (right, bottom) = line["topLeftCoord"], line["bottomRightCoord"]
            polygon = (left, top), (right, top), (right, bottom), (left, bottom)
            if line["confidence"] >= 0.8:
                words.append(spotter.Word(polygon, line["confidence"], line["text"]))
        return words

    return read


def _load_rapidocr():
    from rapidocr import RapidOCR

    threads = {"EngineConfig.onnxruntime.intra_op_num_threads": count_available_cores()}
    return RapidOCR(params={"Global.use_cls": False, "Global.log_level": "critical", **threads})


def create_rapidocr_crop_reader() -> Callable[[np.ndarray], str]:
    engine = _load_rapidocr()
    return lambda crop: "".join(engine(crop, use_det=False).txts or ())


def create_rapidocr() -> Engine:
    engine = _load_rapidocr()

    def read(image: np.ndarray) -> list[spotter.Word]:
        lines = getattr(engine(image, return_word_box=True), "word_results", ())
        words = (word for line in lines if line for word in line if isinstance(word, tuple))
        return [spotter.Word(box, score, text) for text, score, box in words if box is not None]

    return read


ENGINES: dict[str, Callable[[], Engine]] = {
    "Spotter": lambda: spotter.Spotter().read,
    BASELINE: lambda: create_baseline(1280),
    BASELINE_640: lambda: create_baseline(640),
    RAPIDOCR: create_rapidocr,
}
