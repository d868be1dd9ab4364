"""The readers' training objective: CTC, with optional distillation from a teacher."""

import sys

import torch
from torch import Tensor
from torch.nn import functional

from spotter.read.ctc import FOREIGN

# Weight of a line that is mostly in a foreign script. The reader only has to flag such a line,
# so its capacity is not spent on counting the characters.
_FOREIGN_LINE_WEIGHT = 0.15
_DISTILLATION_WEIGHT = 0.5


class ReaderLoss:
    def __init__(self, alphabet: str, teacher_alphabet: str, device: torch.device) -> None:
        """Characters outside `alphabet` map to its `FOREIGN` class. Class 0 is the CTC blank."""
        self._foreign_class = alphabet.find(FOREIGN) + 1
        self._class_of_code_point = torch.full((sys.maxunicode + 1,), self._foreign_class)
        self._class_of_code_point[[0, *map(ord, alphabet)]] = torch.arange(len(alphabet) + 1)
        self._class_of_code_point = self._class_of_code_point.to(device)
        self._class_of_teacher_class = self._class_of_code_point[[0, *map(ord, teacher_alphabet)]]

    def compute_loss(
        self,
        log_probabilities: Tensor,
        code_points: Tensor,
        label_lengths: list[int],
        teacher_log_probabilities: Tensor | None = None,
    ) -> Tensor:
        """Return the mean loss per four columns of (n, columns, classes) `log_probabilities`."""
        labels = self._class_of_code_point[code_points]
        losses = compute_ctc_losses(log_probabilities, labels, label_lengths)
        if teacher_log_probabilities is not None:
            classes = self._class_of_teacher_class
            probabilities = teacher_log_probabilities[:, :, : len(classes)].exp()
            target = _sum_classes(probabilities, classes, log_probabilities.shape[2])
            divergence = functional.kl_div(log_probabilities, target, reduction="none")
            losses = losses + _DISTILLATION_WEIGHT * divergence.sum((1, 2))
        if self._foreign_class:
            is_foreign = (labels == self._foreign_class).sum(1) * 3 > (labels > 0).sum(1)
            losses = losses * torch.where(is_foreign, _FOREIGN_LINE_WEIGHT, 1.0)
        return losses.mean() * 4 / log_probabilities.shape[1]


def _sum_classes(probabilities: Tensor, classes: Tensor, class_count: int) -> Tensor:
    """Add each class of `probabilities` to the output class that `classes` assigns it to."""
    return probabilities @ functional.one_hot(classes, class_count).float()


def compute_ctc_losses(log_probabilities: Tensor, labels: Tensor, lengths: list[int]) -> Tensor:
    """Return each line's CTC loss, for (n, max length) `labels` padded with 0.

    Only the classes of each label are gathered, so the cost is independent of the alphabet's size.
    """
    line_count, column_count, _ = log_probabilities.shape
    classes = functional.pad(labels, [1, 0])[:, None].expand(-1, column_count, -1)
    selected = log_probabilities.gather(2, classes)
    local_labels = (labels[:, :, None] == labels[:, None]).float().argmax(2) + 1
    losses = functional.ctc_loss(
        selected.transpose(0, 1),
        local_labels,
        [column_count] * line_count,  # type: ignore[arg-type]
        lengths,  # type: ignore[arg-type]
        reduction="none",
        zero_infinity=True,
    )
    # The gradient of ctc_loss includes exp(input), which assumes a full softmax; cancel that term.
    mass = selected.exp().sum((1, 2))
    return losses - (mass - mass.detach()) * (losses > 0)
