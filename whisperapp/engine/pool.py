"""The threads that drive one model's schedulers."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import cache, partial
from queue import SimpleQueue
from typing import Any

import torch

from ..errors import ModelError
from ..models.forking import no_fork
from ..models.whisper import Whisper
from ..text.tokenizer import Tokenizer
from ..threads import evaluated, join, start_thread
from ..timing.heads import Heads
from .plan import Plan
from .runner import ModelRunner
from .scheduler import Scheduler
from .sequence import Deferred, Generate, Sequence, Work
from .waiting import WaitingQueue
from .worker import Worker


class WorkerPool:
    """Any thread may call it. Nothing here takes a lock that `stop` needs, so a finalizer may call that."""

    def __init__(
        self,
        model: Whisper,
        tokenizer: Tokenizer,
        choose_heads: Callable[[Whisper], Heads],
        plan: Plan,
        usual: Generate | None = None,
    ) -> None:
        """Given the `usual` search, this returns once the workers have their memory and their graphs for it."""
        self.plan, self._waiting = plan, WaitingQueue()
        heads, busy, device = cache(partial(choose_heads, model)), set[Worker](), model.ops.device
        self._workers = [Worker(model.ops.share_cores, plan.cores, busy) for _ in plan.slots]
        self._unfetched = SimpleQueue[Callable[[], None] | None]()
        started = [Future[None]() for _ in plan.slots]

        def work(worker: Worker, slots: int, ready: Future[None]) -> None:
            with torch.inference_mode(), torch.cuda.device(device if device.type == "cuda" else -1):
                try:
                    runner = ModelRunner(model, tokenizer, heads, plan, worker.has_news)
                    scheduler = Scheduler(runner, self._waiting, slots, plan.group, plan.reserved)
                    if usual:
                        with suppress(torch.OutOfMemoryError):  # The first window will make the batch shrink.
                            runner.warm_up(usual, scheduler.group)
                except BaseException as error:
                    return ready.set_exception(error)
                ready.set_result(None)
                fetchers = [start_thread("fetcher", self._fetch)] if plan.looks_late else []
                try:
                    worker.run(no_fork()(scheduler.step))
                finally:  # However this thread ends, no caller is left waiting.
                    self.stop()
                    scheduler.fail_all(_closed())
                    self._unfetched.put(None)
                    join(fetchers)

        shares = zip(self._workers, plan.slots, started, strict=True)
        self._threads = [start_thread("worker", partial(work, *share), stop=self.stop) for share in shares]
        try:
            for ready in started:
                ready.result()
        except BaseException:
            self.stop()
            raise

    async def run[T](self, sequence: Sequence, work: Work[T]) -> T:
        """Do one piece of work on a sequence. The first waits for a slot, and encodes the audio."""
        loop = asyncio.get_running_loop()
        answer: asyncio.Future[Deferred[T]] = loop.create_future()
        is_new, sequence.reply = sequence.reply is None, partial(self._reply, partial(_deliver, loop, answer))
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

    def _reply(self, deliver: Callable[[Deferred[Any]], None], result: Deferred[Any]) -> None:
        if self.plan.looks_late:
            self._unfetched.put(lambda: deliver(evaluated(result).result))
        else:
            deliver(result)

    def _fetch(self) -> None:
        """A result may be far back in the device's queue. A call that waited for it could start no other window."""
        while fetch := self._unfetched.get():
            fetch()

    def _wake(self) -> None:
        for worker in self._workers:
            worker.wake()


def _deliver(loop: asyncio.AbstractEventLoop, answer: asyncio.Future[Any], result: Deferred[Any]) -> None:
    with suppress(RuntimeError):  # The call has ended, and its loop is closed.
        loop.call_soon_threadsafe(lambda: None if answer.done() else answer.set_result(result))


def _closed() -> ModelError:
    return ModelError("this transcriber was closed before the end of the recording")
