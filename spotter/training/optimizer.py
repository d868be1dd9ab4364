"""Muon for the hidden convolutions, and AdamW for the other parameters."""

import torch
from torch import Tensor, nn

_MOMENTUM = 0.95
_WEIGHT_DECAY = 0.05
_UPDATE_RMS = 0.2  # That of AdamW, so that both optimizers share one learning rate.
_NEWTON_SCHULZ_COEFFICIENTS = 3.4445, -4.775, 2.0315
_NEWTON_SCHULZ_STEP_COUNT = 5


class Optimizer:
    """`torch.optim.Muon` is not used: it always computes in bfloat16, which most CPUs emulate."""

    def __init__(self, network: nn.Module) -> None:
        self._kernels = [tensor for tensor in network.parameters() if tensor.dim() == 4][1:-1]
        self._momenta = [torch.zeros_like(kernel) for kernel in self._kernels]
        kernel_ids = set(map(id, self._kernels))
        others = [tensor for tensor in network.parameters() if id(tensor) not in kernel_ids]
        self._adam = torch.optim.AdamW(others, weight_decay=0.01, betas=(0.9, 0.98))

    @torch.no_grad()
    def update_weights(self, learning_rate: float) -> None:
        """Apply one step with the gradients that the parameters hold."""
        for kernel, momentum in zip(self._kernels, self._momenta, strict=True):
            assert kernel.grad is not None
            momentum.lerp_(kernel.grad, 1 - _MOMENTUM)
            update = orthogonalize_matrix(kernel.grad.lerp(momentum, _MOMENTUM).flatten(1))
            step_size = learning_rate * _UPDATE_RMS * max(update.shape) ** 0.5
            kernel.mul_(1 - learning_rate * _WEIGHT_DECAY)
            kernel.sub_(update.reshape(kernel.shape), alpha=step_size)
        self._adam.param_groups[0]["lr"] = learning_rate
        self._adam.step()


def orthogonalize_matrix(matrix: Tensor) -> Tensor:
    """Move all singular values of `matrix` close to 1, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalize_matrix(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    matrix = matrix.bfloat16() if matrix.is_cuda else matrix
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(_NEWTON_SCHULZ_STEP_COUNT):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=linear)
    return matrix
