"""Delivery of training batches to the device."""

import multiprocessing
import os
import queue
import random
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import cv2
import torch
from torch.utils.data import DataLoader, IterableDataset, default_convert

type Batch = Sequence[Any]
type BatchGenerator = Callable[[random.Random], Iterator[Batch]]

_REPLAY_BUFFER_LENGTH = 400  # Batches.
_PREFETCH_LENGTH = 16  # Batches.
_RESERVED_CORE_COUNT = 2  # For the training loop and the transfers.


class _BatchDataset(IterableDataset[Batch]):
    def __init__(self, generate_batches: BatchGenerator) -> None:
        self._generate_batches = generate_batches

    def __iter__(self) -> Iterator[Batch]:
        return self._generate_batches(random.Random(torch.initial_seed()))  # Differs per worker.


def iter_device_batches(
    generate_batches: BatchGenerator, device: torch.device, seed: int, max_reuse: int
) -> Iterator[Batch]:
    """Yield the batches of `generate_batches`, with their arrays as tensors on `device`.

    On a CPU they are generated in this thread, reproducibly. For a GPU, worker processes generate
    them, and recent batches are replayed while none is ready, `max_reuse` times on average at most.
    """
    if device.type == "cpu":
        yield from map(default_convert, generate_batches(random.Random(seed)))
        return
    fresh_batches = _start_prefetching(generate_batches)
    rng, replay_credit = random.Random(seed), 0
    replay_buffer: deque[Batch] = deque(maxlen=_REPLAY_BUFFER_LENGTH)
    while True:
        if replay_credit and fresh_batches.empty():
            replay_credit -= 1
            yield rng.choice(replay_buffer)
            continue
        batch = fresh_batches.get()
        if isinstance(batch, Exception):
            raise batch
        replay_buffer.append(
            [v.to(device, non_blocking=True) if torch.is_tensor(v) else v for v in batch]
        )
        replay_credit += max_reuse - 1
        yield replay_buffer[-1]


def _start_prefetching(generate_batches: BatchGenerator) -> queue.Queue[Batch | Exception]:
    can_fork = "fork" in multiprocessing.get_all_start_methods()  # Fonts cannot be pickled.
    worker_count = max((os.process_cpu_count() or 1) - _RESERVED_CORE_COUNT, 1) * can_fork
    cv2.setNumThreads(1)  # A forked process would deadlock on the threads of OpenCV's pool.
    loader = DataLoader(
        _BatchDataset(generate_batches),
        batch_size=None,
        num_workers=worker_count,
        multiprocessing_context="fork" if can_fork else None,
        in_order=False,
    )
    batches, use_cuda = iter(loader), torch.cuda.is_available()
    fresh_batches: queue.Queue[Batch | Exception] = queue.Queue(_PREFETCH_LENGTH)

    def forward_batches() -> None:
        try:
            for batch in batches:
                # DataLoader's own pinning thread prints a traceback when the workers exit.
                pinned = [v.pin_memory() if use_cuda and torch.is_tensor(v) else v for v in batch]
                fresh_batches.put(pinned)
        except Exception as error:
            fresh_batches.put(error)

    threading.Thread(target=forward_batches, daemon=True).start()
    return fresh_batches
