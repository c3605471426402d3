"""A loaded model, and its workers."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch

from ..errors import ModelError
from ..models.backends import DeviceError, choose_device, choose_operations
from ..models.checkpoint import Checkpoint, CheckpointError
from ..models.forking import no_fork
from ..models.resources import usable_cores
from ..models.whisper import Whisper
from ..models.widened import widened
from ..options import Settings
from ..text.tokenizer import Tokenizer
from ..threads import in_thread
from ..timing.heads import choose_heads
from .capture import release_gpu_memory
from .plan import Plan
from .pool import WorkerPool
from .sequence import Generate, Sequence, Work


class Engine(WorkerPool):
    """In float16, a window that overflows moves to a second pool, which computes in float32."""

    def __init__(self, settings: Settings, usual: Callable[[Tokenizer, Checkpoint, torch.device], Generate]) -> None:
        """`usual` gives the search whose graphs are captured at the start, on a device that has graphs."""
        self.cores = settings.threads or usable_cores()
        try:
            device = str(choose_device(settings.device))
            ops = in_thread(no_fork()(choose_operations), device, settings.precision).result()
            # Downloads stay on the caller's thread, where Ctrl-C reaches them.
            self.checkpoint = Checkpoint(settings.model, settings.revision)
            self.tokenizer, weights = Tokenizer(self.checkpoint), self.checkpoint.weights()

            @no_fork()
            def load() -> tuple[Whisper, Whisper | None, Plan, Generate | None]:
                ops.share_cores(self.cores)
                model = Whisper(weights, self.checkpoint.dimensions, ops)
                wide = widened(model) if ops.dtype == torch.float16 else None
                plan = Plan.suiting(model, self.cores, settings.batch_size)
                return model, wide, plan, usual(self.tokenizer, self.checkpoint, ops.device) if plan.recorder else None

            model, wide, plan, search = in_thread(load).result()
        except (CheckpointError, DeviceError) as error:
            raise ModelError(str(error)) from error
        self.name, self.device, self.precision = settings.model, ops.device, ops.precision
        heads = partial(choose_heads, tokenizer=self.tokenizer, named=self.checkpoint.alignment_heads)
        self._wide = wide and WorkerPool(wide, self.tokenizer, heads, plan.for_one_window())
        super().__init__(model, self.tokenizer, heads, plan, search)

    async def run[T](self, sequence: Sequence, work: Work[T]) -> T:
        if self._wide and sequence.widened:
            return await self._wide.run(sequence.widened, work)
        result = await super().run(sequence, work)
        if not self._wide or work.is_finite(result):
            return result
        sequence.widened = replace(sequence, work=None, reply=None)
        super().release(sequence)
        return await self.run(sequence, work)

    def release(self, sequence: Sequence) -> None:
        super().release(sequence)
        if self._wide and sequence.widened:
            self._wide.release(sequence.widened)

    def stop(self) -> None:
        super().stop()
        if self._wide:
            self._wide.stop()

    def close(self) -> None:
        super().close()
        if self._wide:
            self._wide.close()
        if self.device.type == "cuda":
            release_gpu_memory()
