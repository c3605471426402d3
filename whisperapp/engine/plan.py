"""How work is laid out on a device."""

from collections.abc import Callable
from dataclasses import dataclass

from ..models.resources import free_memory
from ..models.whisper import Whisper
from .graphs import CudaRecorder, Run

MOST_WORKERS = 4  # More would queue for the interpreter's lock, so further cores go to each worker's operations.
CORES_PER_WORKER = 2  # At least. One batch on two cores reads the weights half as often as two batches do.
SLOTS_PER_CORE = 4  # Twice as many are a tenth faster, for a quarter more memory.
MOST_SLOTS_ON_GPU = 128
MOST_BEAMS = 32


@dataclass(frozen=True)
class Plan:
    cores: int  # For the model's operations.
    slots: tuple[int, ...]  # Of each worker.
    readers: int  # Threads that decode recordings.
    rows_per_slot: int = 5  # Of the self-attention cache, on average: the beams that a full batch can have.
    reserved: int = 0  # Of each worker's slots, those that are kept for callers who have none.
    group: int = 1  # Windows encoded at once.
    steps: int = 1  # Decoding steps between two looks at their results.
    looks_late: bool = False  # At the results of the steps before, so that the device always has the next ones queued.
    fold_step: int = 1  # Windows are folded at multiples of this many frames, so that they can share a group.
    recorder: Callable[[], Callable[[Run], Run]] | None = None

    @classmethod
    def suiting(cls, model: Whisper, cores: int, batch_size: int | None) -> "Plan":
        device, reserved = model.ops.device, int(not batch_size)
        slot_bytes, row_bytes = model.decoder.cache_bytes()
        if device.type == "cpu":
            # Rows take no memory until beams write in them.
            total = batch_size or max(min(SLOTS_PER_CORE * cores, free_memory() // 3 // (slot_bytes + row_bytes)), 1)
            workers = max(min(cores // CORES_PER_WORKER, MOST_WORKERS, total), 1)
            slots = tuple(len(range(worker, total, workers)) + reserved for worker in range(workers))
            return cls(cores, slots, max(cores // 4, 1), reserved=reserved)
        if device.type == "cuda":
            room = free_memory(device) * 0.6 - MOST_BEAMS * row_bytes  # The rest is for activations and graphs.
            total = batch_size or max(min(MOST_SLOTS_ON_GPU, int(room // (slot_bytes + 2 * row_bytes))), 2)
            return cls(1, (total,), max(cores - 2, 1), 2, reserved, 16, 4, True, 250, CudaRecorder)
        return cls(1, (batch_size or 8,), readers=1, rows_per_slot=2, steps=4)

    def rows(self, slots: int) -> int:
        """Any one search fits."""
        return max(slots * self.rows_per_slot, slots + MOST_BEAMS - 1)

    @property
    def lookahead(self) -> int:
        """Windows to have cut: enough to fill every batch and to refill it without a wait."""
        return sum(self.slots) + 2 * self.group * len(self.slots)
