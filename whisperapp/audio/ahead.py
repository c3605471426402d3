"""Work through an iterator on other threads, in order and never far ahead."""

from collections.abc import Callable, Iterator
from functools import partial
from queue import SimpleQueue
from threading import Lock, Semaphore, Thread
from typing import NoReturn, Self


class ReadAhead[T]:
    """The threads take turns to draw a task, and run tasks side by side. An error is raised in its place in the order.

    The standard executor would refuse work once the main thread has ended, though other threads may go on.
    """

    def __init__(
        self, tasks: Iterator[Callable[[], T]], threads: int, depth: int, prepare: Callable[[], None] = lambda: None
    ) -> None:
        """At most `depth` results wait to be taken. Each thread calls `prepare` first."""
        self._tasks, self._prepare = tasks, prepare
        self._turn, self._room = Lock(), Semaphore(depth)
        self._outcomes: SimpleQueue[SimpleQueue[Callable[[], T]]] = SimpleQueue()
        self._closed = False
        self._threads = [Thread(target=self._work, name="whisperapp-reader", daemon=True) for _ in range(threads)]
        for thread in self._threads:
            thread.start()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> T:
        outcome = self._outcomes.get().get()
        self._room.release()
        return outcome()

    def close(self) -> None:
        """Wait for the tasks that have begun."""
        self._closed = True
        self._room.release(len(self._threads))
        for thread in self._threads:
            thread.join()

    def _work(self) -> None:
        self._prepare()
        while self._room.acquire():
            outcome: SimpleQueue[Callable[[], T]] = SimpleQueue()
            try:
                with self._turn:
                    if self._closed:
                        return
                    self._outcomes.put(outcome)
                    task = next(self._tasks)
                outcome.put(partial(_identity, task()))
            except BaseException as error:  # StopIteration too.
                outcome.put(partial(_raise, error))


def _identity[T](value: T) -> T:
    return value


def _raise(error: BaseException) -> NoReturn:
    raise error
