"""How work is laid out on a device."""

import os
from collections.abc import Callable
from dataclasses import dataclass

import psutil
import torch

from ..decoding.graphs import CudaRecorder, Run
from ..models.whisper import Whisper
from ..options import Settings

MOST_WORKERS = 4  # More would queue for the interpreter's lock, so further cores go to each worker's operations.
CORES_PER_WORKER = 2  # At least. One batch on two cores reads the weights half as often as two batches do.
WINDOWS_PER_CORE = 4  # Twice as many are a tenth faster, for a quarter more memory.
MOST_WINDOWS_ON_GPU = 128


@dataclass(frozen=True)
class Plan:
    cores: int
    workers: int
    windows: int  # Per worker.
    memory: int | None  # Bytes that a worker's batch may take; None when the user chose its size.
    readers: int  # Recordings decoded at once.
    group: int = 1  # Windows encoded at once.
    steps: int = 1  # Decoding steps between two looks at their results.
    fold_step: int = 1  # Windows are folded at multiples of this many frames, so that they can share a group.
    recorder: Callable[[], Callable[[Run], Run]] | None = None

    @classmethod
    def suiting(cls, model: Whisper, settings: Settings) -> "Plan":
        cores, device, chosen = cores_for(settings), model.ops.device, settings.batch_size
        if device.type == "cpu":
            workers = min(max(cores // CORES_PER_WORKER, 1), MOST_WORKERS, chosen or cores)
            memory = None if chosen else psutil.virtual_memory().available // 3 // workers
            return cls(cores, workers, (chosen or WINDOWS_PER_CORE * cores) // workers, memory, max(cores // 4, 1))
        if device.type == "cuda":
            # The rest is for the encoder's activations and the graphs.
            memory = None if chosen else int(torch.cuda.mem_get_info(device)[0] * 0.6)
            readers = max(cores - 2, 1)
            return cls(1, 1, chosen or MOST_WINDOWS_ON_GPU, memory, readers, 16, 8, 250, CudaRecorder)
        return cls(1, 1, chosen or 8, None, readers=1, steps=4)

    def capacity(self, window_bytes: int) -> int:
        return self.windows if self.memory is None else max(min(self.windows, self.memory // window_bytes), 1)

    @property
    def lookahead(self) -> int:
        """Windows to have cut: enough to fill every batch and to refill it without a wait."""
        return self.workers * (self.windows + 2 * self.group)


def cores_for(settings: Settings) -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return settings.threads or usable or 1
