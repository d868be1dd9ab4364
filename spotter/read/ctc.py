"""The input format and metadata that the network readers and their trainer share."""

import cv2

from spotter.core.geometry import Array
from spotter.core.onnx_model import space_to_depth

HEIGHT = 32  # Pixels of an input line.
STRIDE = 4  # Input pixels per CTC step.
ALPHABET_KEY = "spotter.alphabet"  # In a model file's metadata.
ALL_CLASSES_INPUT = "all_classes"  # A model's second input, if any; false omits East Asian classes.
FOREIGN = "\ufffd"  # The class for a character of a script outside the alphabet.
_MIN_DEVIATION = 4.0  # Gray levels; keeps the noise of a uniform crop from being amplified.


def standardize_crop(crop: Array) -> Array:
    """Convert a gray crop to the network's input, with zero mean and about unit deviation."""
    mean, deviation = cv2.meanStdDev(crop)
    return space_to_depth(crop, mean.item(), deviation.item() + _MIN_DEVIATION)
