"""The optimization loop that all networks share."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from spotter.output.progress import create_progress_bar
from spotter.training.optimizer import Optimizer

_WARMUP_STEP_COUNT = 100
_CHECKPOINT_INTERVAL = 240  # Seconds.
_AVERAGING_INTERVAL = 4  # Steps.
# Batch statistics are biased, because a batch holds one input size. From this fraction of the
# schedule on, the weights adapt to the running statistics that inference uses.
_FREEZE_BATCH_NORM_PROGRESS = 0.85


@dataclass(frozen=True)
class Schedule:
    """Training ends after `steps` or `minutes`, whichever comes first."""

    steps: float = 2000
    minutes: float = math.inf
    learning_rate: float = 1e-3  # The initial value; it decays linearly to zero.
    seed: int = 0


def select_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def enable_autocast(device: torch.device) -> torch.autocast:
    """Return a context that computes in bfloat16 if `device` supports it natively."""
    if device.type == "cuda":
        return torch.autocast("cuda", torch.bfloat16, torch.cuda.is_bf16_supported(False))
    return torch.autocast("cpu", torch.bfloat16, torch.cpu._is_avx512_bf16_supported())


def move_to_device(network: nn.Module) -> None:
    network.to(select_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]


def fit_network(
    network: nn.Module,
    losses: Iterator[Tensor],
    schedule: Schedule,
    save_checkpoint: Callable[[nn.Module], str],
    batches_per_step: int,
) -> None:
    """Minimize `losses`, accumulating the gradients of `batches_per_step` for each step.

    `save_checkpoint` returns a line to report. It receives the final weights at the end, and their
    exponential moving average periodically and on an interrupt.
    """
    move_to_device(network.train())
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.98), use_buffers=True)
    optimizer = Optimizer(network)
    start_time = checkpoint_time = time.monotonic()
    step, progress, mean_loss = 0, 0.0, 0.0
    with create_progress_bar("training", 1) as bar:
        try:
            while progress < 1:
                step += 1
                network.zero_grad()
                loss = sum(_backpropagate(next(losses)) for _ in range(batches_per_step))
                if nn.utils.clip_grad_norm_(network.parameters(), 5.0).isfinite():
                    mean_loss += (float(loss) / batches_per_step - mean_loss) / min(step, 200)
                    warmup = max(step / _WARMUP_STEP_COUNT, 10 * progress)
                    optimizer.update_weights(schedule.learning_rate * min(warmup, 1 - progress))
                if step % _AVERAGING_INTERVAL == 1:
                    average.update_parameters(network)
                now = time.monotonic()
                progress = max(step / schedule.steps, (now - start_time) / 60 / schedule.minutes)
                if network.training and progress > _FREEZE_BATCH_NORM_PROGRESS:
                    network.eval()
                bar.set_completed(progress)
                if now - checkpoint_time > _CHECKPOINT_INTERVAL:
                    message = save_checkpoint(average.module.eval())
                    bar.print_message(f"step {step}: loss {mean_loss:.3f}, {message}")
                    checkpoint_time = time.monotonic()
        finally:
            if progress > 0:
                message = save_checkpoint((network if progress >= 1 else average.module).eval())
                bar.print_message(f"step {step}: loss {mean_loss:.3f}, {message}")


def _backpropagate(loss: Tensor) -> Tensor:
    loss.backward()
    return loss.detach()
