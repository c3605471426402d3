"""Many recordings in one call, with enough of the later ones started to keep the batches full."""

import asyncio
from collections.abc import Generator, Iterable
from contextlib import aclosing
from functools import partial
from queue import SimpleQueue

from ..audio.recording import AudioInput
from ..threads import iterate_in_thread
from .call import Call
from .pipeline import Pipeline
from .reader import open_recording
from .results import Results


def run_many(call: Call, audios: Iterable[AudioInput]) -> Generator[Results]:
    """Results in order. Inputs are taken on another thread, so one that is slow to come delays no earlier result."""
    inputs, room = enumerate(audios), asyncio.Semaphore(2 * call.engine.plan.lookahead)
    started: SimpleQueue[Results | BaseException | None] = SimpleQueue()
    running: set[Results] = set()

    async def run(index: int, audio: AudioInput, results: Results) -> None:
        await Pipeline(call, results, index).run(partial(open_recording, audio, call.request.options))
        running.remove(results)

    async def main() -> None:
        async with (
            asyncio.TaskGroup() as tasks,
            aclosing(iterate_in_thread((each for each in inputs), "inputs")) as rest,
        ):
            try:
                async for index, audio in rest:
                    running.add(results := Results())
                    started.put(results)
                    tasks.create_task(run(index, audio, results))
                    await room.acquire()
            except Exception as error:  # The iterator's own, which comes after the results before it.
                started.put(error)
            started.put(None)

    def failed(error: BaseException) -> None:
        for results in running:
            results.fail(error)
        started.put(error)

    call.start(main, failed)
    try:
        while item := started.get():
            if isinstance(item, BaseException):
                raise item
            yield item
            call.check_process()
            call.soon(room.release)
    finally:
        call.cancel()
