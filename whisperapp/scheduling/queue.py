"""The windows that wait for a worker. Calls take turns, so a long job cannot starve a short one."""

from collections import deque
from dataclasses import dataclass, field
from threading import Condition, RLock
from typing import TYPE_CHECKING
from weakref import WeakSet

import numpy as np

from ..decoding.request import Request
from ..decoding.search import Recipe
from ..transcript import Segment
from ..windows.window import Window

if TYPE_CHECKING:
    from .job import Job


@dataclass(eq=False)
class Task:
    """A window on its way through the engine."""

    job: "Job"
    window: Window
    is_queued: bool = False
    language: str | None = None  # The one that it is read in.
    languages: np.ndarray = field(default_factory=lambda: np.ones(1))  # How likely each of the request's sounded.
    segments: list[Segment] | None = None  # None until it is done.
    is_counted: bool = False  # In the vote on the language.


@dataclass(eq=False)
class Call:
    """One use of a transcriber, on one recording or on many."""

    request: Request
    changed: Condition  # On the queue's lock, but its own, so that news of one call wakes no other's threads.
    is_watched: bool  # Someone waits for its first segment.
    waiting: deque[Task] = field(default_factory=deque)
    unfinished: int = 0  # Windows that are cut and not yet done; their samples are what a call holds in memory.
    is_cancelled: bool = False


class Queue:
    def __init__(self) -> None:
        self._lock = RLock()  # Guards the queue and all of its calls and jobs.
        self.changed = Condition(self._lock)
        self.is_closed = False
        self.busy_workers = 0
        self._turns: deque[Call] = deque()
        self._calls: WeakSet[Call] = WeakSet()

    def new_call(self, request: Request, is_watched: bool) -> Call:
        with self.changed:
            self._calls.add(call := Call(request, Condition(self._lock), is_watched))
        return call

    def put(self, task: Task, urgent: bool = False) -> None:
        """An urgent task goes before the rest of its call, because their segments are waiting for its own."""
        with self.changed:
            call, task.is_queued = task.job.call, True
            if not call.waiting:
                self._turns.append(call)
            call.waiting.insert(0 if urgent else len(call.waiting), task)
            self.changed.notify_all()

    def take(self, most: int, recipe: Recipe | None = None) -> list[Task]:
        """Tasks that can share a batch: of this recipe, or else of the call whose turn it is."""
        tasks: list[Task] = []
        with self.changed:
            while len(tasks) < most:
                call = next((each for each in self._turns if recipe in (None, each.request.recipe)), None)
                if call is None:
                    break
                self._turns.remove(call)
                task = call.waiting.popleft()
                if call.waiting:
                    self._turns.append(call)
                if not task.job.is_stopped:
                    tasks.append(task)
                    recipe = call.request.recipe
        return tasks

    def holds_other_than(self, recipe: Recipe) -> bool:
        with self.changed:
            return any(call.request.recipe != recipe for call in self._turns)

    def cancel(self, call: Call) -> None:
        with self.changed:
            call.is_cancelled = True
            call.changed.notify_all()

    def close(self) -> None:
        with self.changed:
            self.is_closed = True
            self.changed.notify_all()
            for call in self._calls:
                call.changed.notify_all()
