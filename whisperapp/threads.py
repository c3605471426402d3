"""Our own threads. torch never works on the caller's, whose settings and thread pool are not ours to touch.

That also lets a forked child load a model: only the thread that forked has a pool there, and that pool is broken.
"""

import asyncio
import atexit
import os
import threading
import time
from collections.abc import AsyncGenerator, Callable, Generator, Iterable
from concurrent.futures import Future
from contextlib import closing, suppress
from queue import SimpleQueue
from threading import Thread
from typing import Any

from .models.threads import set_torch_threads

EXIT_SECONDS = 1.0  # How long an exit waits for a thread that cannot be told to stop, such as one that reads a pipe.
_END: Any = object()
_stops: dict[Thread, Callable[[], None]] = {}


def start_thread(name: str, run: Callable[[], object], stop: Callable[[], None] | None = None) -> Thread:
    """`stop` asks it to end, which happens at exit: a thread that the interpreter kills inside torch aborts it."""

    def main() -> None:
        try:
            set_torch_threads(1)
            run()
        finally:
            _stops.pop(threading.current_thread(), None)

    thread = Thread(target=main, name=f"whisperapp-{name}", daemon=True)
    if stop:
        _stops[thread] = stop
    thread.start()
    return thread


def join(threads: Iterable[Thread]) -> None:
    for thread in threads:
        if thread is not threading.current_thread():
            thread.join()


def in_thread[T](function: Callable[..., T], *arguments: Any) -> Future[T]:
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()
    start_thread("task", lambda: _resolve(future, function, *arguments))
    return future


def evaluated[T](function: Callable[[], T]) -> Future[T]:
    """Its result or its error, for another thread to take."""
    _resolve(future := Future[T](), function)
    return future


async def iterate_in_thread[T](items: Generator[T], name: str) -> AsyncGenerator[T]:
    """Take items as they are asked for, on one thread, which may block on them without holding up the loop."""
    asked: SimpleQueue[Future[T] | None] = SimpleQueue()

    def serve() -> None:
        with closing(items):
            while future := asked.get():
                _resolve(future, next, items, _END)

    start_thread(name, serve)
    try:
        while True:
            future: Future[T] = Future()
            future.set_running_or_notify_cancel()
            asked.put(future)
            if (item := await asyncio.wrap_future(future)) is _END:
                return
            yield item
    finally:
        asked.put(None)


def _resolve[T](future: Future[T], function: Callable[..., T], *arguments: Any) -> None:
    try:
        future.set_result(function(*arguments))
    except BaseException as error:
        future.set_exception(error)


@atexit.register
def _stop_all() -> None:
    """Threads that are already ending are waited for too, since freeing a tensor is also work inside torch."""
    for thread, stop in dict(_stops).items():
        stop()
        with suppress(RuntimeError):  # It has not started yet.
            thread.join()
    deadline = time.monotonic() + EXIT_SECONDS
    for thread in threading.enumerate():
        if thread.name.startswith("whisperapp-") and thread.is_alive():
            thread.join(max(deadline - time.monotonic(), 0))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_stops.clear)
