"""How work is laid out on a device."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from ..models.resources import free_memory
from ..models.whisper import Whisper
from .capture import CudaRecorder, Recorder

# The wider a model, the less of a worker's time holds the interpreter's lock; benchmarks.serial_share measures it.
# More than one worker for this much width would queue for it, so further cores go to each worker's operations.
WIDTH_PER_WORKER = 96
CORES_PER_WORKER = 2  # At least. One batch on two cores reads the weights half as often as two batches do.
SLOTS_PER_CORE = 8  # Half as many are a tenth slower, for a fifth less memory.
MOST_SLOTS_ON_GPU = 128
MOST_BEAMS = 32
# A model's cache takes no more of a card than these shares, which leaves room for other models.
SHARE_OF_CARD, SHARE_OF_FREE = 0.25, 0.6
WORKING_MEMORY = 2**29  # Bytes for activations, graphs and libraries, besides what those shares leave.


@dataclass(frozen=True)
class Plan:
    cores: int  # For the model's operations.
    slots: tuple[int, ...]  # Of each worker.
    readers: int  # Threads that decode recordings.
    rows_per_slot: int = 5  # Of the self-attention cache, on average: the beams that a full batch can have.
    reserved: int = 0  # Of each worker's slots, those that are kept for callers who have none.
    has_all_rows: bool = False  # Otherwise the further rows that one wide search needs are added when it comes.
    group: int = 1  # Windows encoded at once.
    steps: int = 1  # Decoding steps between two looks at their results.
    looks_late: bool = False  # At the results of the steps before, so that the device always has the next ones queued.
    recorder: Callable[[], Recorder] | None = None

    @classmethod
    def suiting(cls, model: Whisper, cores: int, batch_size: int | None) -> Plan:
        device, reserved = model.ops.device, int(not batch_size)
        slot_bytes, row_bytes = model.decoder.cache_bytes()
        if device.type == "cpu":
            # Rows take no memory until beams write in them.
            total = batch_size or max(min(SLOTS_PER_CORE * cores, free_memory() // 3 // (slot_bytes + row_bytes)), 1)
            workers = max(min(cores // CORES_PER_WORKER, model.dimensions.width // WIDTH_PER_WORKER, total), 1)
            slots = tuple(len(range(worker, total, workers)) + reserved for worker in range(workers))
            return cls(cores, slots, max(cores // 4, 1), reserved=reserved, has_all_rows=True)
        if device.type == "cuda":
            total_memory = torch.cuda.get_device_properties(device).total_memory
            return cls.on_gpu(free_memory(device), total_memory, slot_bytes, row_bytes, cores, batch_size)
        return cls(1, (batch_size or 8,), readers=1, rows_per_slot=2, steps=4)

    @classmethod
    def on_gpu(cls, free: int, total: int, slot: int, row: int, cores: int, batch_size: int | None) -> Plan:
        """From bytes: those of the card once the weights are on it, and those of the cache's slots and rows."""
        room = int(min(total * SHARE_OF_CARD, (free - WORKING_MEMORY) * SHARE_OF_FREE)) - row
        slots = batch_size or max(min(room // (slot + 2 * row), MOST_SLOTS_ON_GPU), 2)
        return cls(
            cores=1,
            slots=(slots,),
            readers=max(cores - 2, 1),
            rows_per_slot=max(min((room // slots - slot) // row, 5), 2),
            reserved=int(not batch_size and slots > 2),
            group=16,
            steps=4,
            looks_late=True,
            recorder=CudaRecorder,
        )

    def rows(self, slots: int) -> int:
        """Any one search fits."""
        return max(slots * self.rows_per_slot, slots + MOST_BEAMS - 1)

    def first_rows(self, slots: int) -> int:
        return self.rows(slots) if self.has_all_rows else slots * self.rows_per_slot

    def for_one_window(self) -> Plan:
        """The least memory that gets a window done."""
        return Plan(self.cores, (1,), self.readers, rows_per_slot=1, steps=self.steps)

    @property
    def lookahead(self) -> int:
        """Windows to have cut: enough to fill every batch and to refill it without a wait."""
        return sum(self.slots) + 2 * self.group * len(self.slots)
