"""A loaded model, and the threads that drive its schedulers."""

import asyncio
from contextlib import suppress
from functools import cache, partial
from typing import Any, TypeVar

import torch

from ..errors import ModelError
from ..models.backends import DeviceError, choose_device, choose_operations
from ..models.checkpoint import Checkpoint, CheckpointError
from ..models.resources import usable_cores
from ..models.whisper import Whisper
from ..options import Settings
from ..text.tokenizer import Tokenizer
from ..threads import in_thread, join, start_thread
from ..timing.heads import choose_heads
from .plan import Plan
from .runner import ModelRunner
from .scheduler import Scheduler
from .sequence import Deferred, Sequence, Work
from .waiting import WaitingQueue
from .worker import Worker

T = TypeVar("T")


class Engine:
    """Any thread may call it. Nothing here takes a lock that `stop` needs, so a finalizer may call that."""

    def __init__(self, settings: Settings) -> None:
        self.cores = settings.threads or usable_cores()
        try:
            ops = in_thread(choose_operations, str(choose_device(settings.device)), settings.precision).result()
            # Downloads stay on the caller's thread, where Ctrl-C reaches them.
            self.checkpoint = Checkpoint(settings.model, settings.revision)
            self.tokenizer, weights = Tokenizer(self.checkpoint), self.checkpoint.weights()

            def load() -> tuple[Whisper, Plan]:
                ops.share_cores(self.cores)
                model = Whisper(weights, self.checkpoint.dimensions, ops)
                return model, Plan.suiting(model, self.cores, settings.batch_size)

            model, self.plan = in_thread(load).result()
        except (CheckpointError, DeviceError) as error:
            raise ModelError(str(error)) from error
        self.name, self.device, self.precision = settings.model, ops.device, ops.precision
        self._waiting = WaitingQueue()
        heads, busy = (
            cache(partial(choose_heads, model, self.tokenizer, self.checkpoint.alignment_heads)),
            set[Worker](),
        )
        self._workers = [Worker(model.ops.share_cores, self.plan.cores, busy) for _ in self.plan.slots]

        def work(worker: Worker, slots: int) -> None:
            with torch.inference_mode(), torch.cuda.device(ops.device if ops.device.type == "cuda" else -1):
                runner = ModelRunner(model, self.tokenizer, heads, self.plan, worker)
                scheduler = Scheduler(runner, self._waiting, slots, self.plan.group, self.plan.reserved)
                try:
                    worker.run(scheduler.step)
                finally:  # However this thread ends, no caller is left waiting.
                    self.stop()
                    scheduler.fail_all(_closed())

        shares = zip(self._workers, self.plan.slots, strict=True)
        self._threads = [start_thread("worker", partial(work, *share), stop=self.stop) for share in shares]

    async def run(self, sequence: Sequence, work: Work[T]) -> T:
        """Do one piece of work on a sequence. The first waits for a slot, and encodes the audio."""
        loop = asyncio.get_running_loop()
        answer: asyncio.Future[Deferred[T]] = loop.create_future()
        is_new, sequence.reply = sequence.reply is None, partial(_deliver, loop, answer)
        sequence.work = work
        if is_new:
            self._waiting.put(sequence)
        if self._workers[0].is_stopped:
            raise _closed()
        self._wake()
        return (await answer)()

    def release(self, sequence: Sequence) -> None:
        """Give its slot back, and drop any work that it has asked for."""
        sequence.is_released = True
        self._wake()

    def stop(self) -> None:
        """The workers end within one encoder layer or decoding step, and let go of the weights."""
        for worker in self._workers:
            worker.stop()

    def close(self) -> None:
        self.stop()
        join(self._threads)

    def _wake(self) -> None:
        for worker in self._workers:
            worker.wake()


def _deliver(loop: asyncio.AbstractEventLoop, answer: asyncio.Future[Any], result: Deferred[Any]) -> None:
    with suppress(RuntimeError):  # The call has ended, and its loop is closed.
        loop.call_soon_threadsafe(lambda: None if answer.done() else answer.set_result(result))


def _closed() -> ModelError:
    return ModelError("this transcriber was closed before the end of the recording")
