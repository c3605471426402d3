"""One use of a transcriber. Its pipelines share a thread, so nothing that they do can hold up another call."""

import asyncio
import os
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from ..engine.engine import Engine
from ..errors import ModelError
from ..threads import start_thread
from .request import Request


class Call:
    def __init__(self, engine: Engine, request: Request) -> None:
        self.engine, self.request = engine, request
        # Windows that depend on one another run singly, which leaves the batch to other recordings.
        in_turn = request.options.condition_on_previous_text
        self.lookahead = 2 if in_turn else 2 * engine.plan.lookahead  # Windows that one recording may hold.
        self.room = asyncio.Semaphore(engine.plan.lookahead * (1 + in_turn))  # For windows in work, of all recordings.
        self.readers = asyncio.Semaphore(sum(engine.plan.slots) if in_turn else engine.plan.readers)
        self.reading = 0  # Recordings being read.
        self._process, self._loop = os.getpid(), asyncio.new_event_loop()
        self._cancelled = asyncio.Event()

    def start(self, main: Callable[[], Coroutine[Any, Any, None]], failed: Callable[[BaseException], None]) -> None:
        """`failed` is told if `main` raises or is cancelled, once all its tasks have ended."""

        async def run_until_cancelled() -> None:
            task, cancelled = asyncio.create_task(main()), asyncio.create_task(self._cancelled.wait())
            await asyncio.wait([task, cancelled], return_when=asyncio.FIRST_COMPLETED)
            if not task.done():
                raise ModelError("this transcriber was closed before the end of the recording")
            task.result()

        def run() -> None:
            try:
                with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                    runner.run(run_until_cancelled())
            except BaseException as error:
                failed(error)

        start_thread("pipeline", run, stop=self.cancel)

    def check_process(self) -> None:
        if os.getpid() != self._process:
            raise ModelError("this transcription began before a fork, and goes on only in the parent process")

    def soon(self, callback: Callable[[], object]) -> None:
        """Run a callback on the call's thread. This takes no lock, so even a finalizer may use it."""
        with suppress(RuntimeError):  # The call has ended.
            self._loop.call_soon_threadsafe(callback)

    def cancel(self) -> None:
        self.soon(self._cancelled.set)
