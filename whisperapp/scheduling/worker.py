"""A thread that keeps one batch full: it admits waiting windows, steps them together, and hands back finished ones."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from threading import Thread
from typing import Any

import torch

from ..decoding.attempt import Attempt
from ..decoding.batch import Batch
from ..decoding.draft import TIMESTAMP_STEP
from ..decoding.reading import Steps
from ..errors import ModelError
from ..models.whisper import Whisper
from ..timing.words import Utterance, WordTimer
from ..windows.cutter import raised
from .plan import Plan
from .queue import Queue, Task

LONGEST_FOLDED = 24.0  # Seconds. Longer windows have little padding to save.
UNFOLDED_MARGIN = 1.0


class Abandoned(Exception):
    """Nobody waits any more for the windows that are being encoded."""


@dataclass
class Seat:
    task: Task
    steps: Steps


class Worker(Thread):
    def __init__(self, model: Whisper, timer: WordTimer, plan: Plan, queue: Queue) -> None:
        super().__init__(name="whisperapp-worker", daemon=True)
        self._model, self._timer, self._plan, self._queue = model, timer, plan, queue
        self._batch: Batch | None = None  # Kept between calls, with its buffers and graphs.
        self._seats: list[Seat] = []  # One for each of the batch's slots.
        self._arriving: list[Task] = []
        self._admitted = 0  # Since the batch was last empty.
        self._most_windows = plan.windows

    def run(self) -> None:
        device = self._model.ops.device
        with torch.inference_mode(), torch.cuda.device(device if device.type == "cuda" else -1):
            while self._wait_for_work():
                try:
                    self._work()
                except Exception as error:
                    self._recover(error)
                with self._queue.changed:
                    self._queue.busy_workers -= 1
        self._batch = None

    def _wait_for_work(self) -> bool:
        with self._queue.changed:
            while not self._queue.is_closed:
                if tasks := self._queue.take(min(self._plan.group, self._most_windows)):
                    self._arriving, self._admitted = tasks, 0
                    self._queue.busy_workers += 1
                    return True
                self._queue.changed.wait()
        return False

    def _work(self) -> None:
        batch = self._batch_for(self._arriving[0])
        while self._arriving or self._seats:
            self._share_cores()
            if self._arriving:
                self._admit(batch)
            else:
                self._answer(batch, batch.advance(self._plan.steps))
            self._leave(batch, [index for index, seat in enumerate(self._seats) if seat.task.job.is_stopped])
            self._arriving = self._arriving or self._top_up(batch)

    def _batch_for(self, task: Task) -> Batch:
        request = task.job.call.request
        if self._batch is None or self._batch.recipe != request.recipe:
            self._batch = None  # Frees its memory first.
            capacity = min(
                self._plan.capacity(self._model.decoder.cache_bytes(request.recipe.rows)), self._most_windows
            )
            record = self._plan.recorder() if self._plan.recorder else None
            self._batch = Batch(self._model, request.tokenizer, request.recipe, capacity, record)
        while len(self._arriving) > self._batch.capacity:
            self._queue.put(self._arriving.pop(), urgent=True)
        return self._batch

    def _top_up(self, batch: Batch) -> list[Task]:
        """Refill free slots, except that a batch runs dry after one filling when windows wait that cannot join it."""
        group = max(min(self._plan.group, batch.capacity // 4), 1)
        has_had_turn = self._admitted >= batch.capacity and self._queue.holds_other_than(batch.recipe)
        if not self._seats or has_had_turn or batch.capacity - len(self._seats) < group:
            return []
        return self._queue.take(group, batch.recipe)

    def _admit(self, batch: Batch) -> None:
        """Seat those of the arriving windows that are folded like the first."""
        keep, first = self._fold_at(self._arriving[0]), len(self._seats)
        tasks = [task for task in self._arriving if self._fold_at(task) == keep]

        def between_layers() -> None:
            if all(task.job.is_stopped for task in tasks):
                raise Abandoned
            self._share_cores()

        windows = [task.window for task in tasks]
        sounds = [each.samples if each.voice is None else raised(each.samples, each.level) for each in windows]
        try:
            for task, impression in zip(tasks, batch.admit(sounds, keep, between_layers), strict=True):
                self._seats.append(Seat(task, task.job.reading(task, impression, keep is not None).steps()))
        except Abandoned:
            pass
        self._arriving = [task for task in self._arriving if task not in tasks]
        self._admitted += len(tasks)
        self._answer(batch, dict.fromkeys(range(first, len(self._seats))))

    def _fold_at(self, task: Task) -> int | None:
        window, step = task.window, self._plan.fold_step
        if not (task.job.options.fold_padding and window.foldable and window.duration <= LONGEST_FOLDED):
            return None
        return math.ceil((window.duration + UNFOLDED_MARGIN) / TIMESTAMP_STEP / step) * step

    def _answer(self, batch: Batch, answers: dict[int, Any]) -> None:
        """Give readings what they asked for, and do what they ask next, until each is decoding again or is done."""
        attempts: dict[int, Attempt] = {}
        done = {}
        while answers:
            utterances: dict[int, Utterance] = {}
            for index, answer in answers.items():
                try:
                    asked = self._seats[index].steps.send(answer)
                except StopIteration as end:
                    done[index] = end.value
                    continue
                if isinstance(asked, Attempt):
                    attempts[index] = asked
                else:
                    utterances[index] = asked
            answers = self._time_words(batch, utterances)
        for run in _runs(sorted(attempts)):
            batch.begin(run[0], [attempts[index] for index in run])
        tasks = {index: self._seats[index].task for index in done}
        self._leave(batch, sorted(done))
        for index, task in tasks.items():
            task.job.finish(task, done[index])

    def _time_words(self, batch: Batch, utterances: dict[int, Utterance]) -> dict[int, Any]:
        if not utterances:
            return {}
        indices = list(utterances)
        # Neighbours are a view of the cache; others are copied, to go through the decoder in one pass all the same.
        slots = slice(indices[0], indices[-1] + 1) if len(list(_runs(indices))) == 1 else indices
        return dict(zip(indices, self._timer(batch.cache[slots], list(utterances.values()), batch.frames), strict=True))

    def _leave(self, batch: Batch, indices: list[int]) -> None:
        for index in reversed(indices):
            batch.remove(index)
            self._seats[index] = self._seats[-1]
            self._seats.pop()

    def _share_cores(self) -> None:
        """A lone clip gets every core, and under load each worker gets its share."""
        self._model.ops.share_cores(self._plan.cores // self._queue.busy_workers)

    def _recover(self, error: Exception) -> None:
        """Out of memory halves the batch and starts its windows again. Any other error fails their jobs."""
        tasks = list(dict.fromkeys([seat.task for seat in self._seats] + self._arriving))
        size = self._batch.capacity if self._batch else self._most_windows
        self._batch, self._seats, self._arriving = None, [], []
        if _is_out_of_memory(error) and size > 1:
            self._most_windows = size // 2
            for task in reversed(tasks):
                self._queue.put(task, urgent=True)
            return
        if _is_out_of_memory(error):
            error = ModelError(f"out of memory on {self._model.ops.device}, even for one window: use a smaller model")
        for task in tasks:
            task.job.fail(error)


def _is_out_of_memory(error: Exception) -> bool:
    """On the CPU and on mps, torch raises a plain RuntimeError."""
    says_so = "can't allocate memory" in str(error) or "out of memory" in str(error)
    return isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and says_so)


def _runs(indices: list[int]) -> Iterator[list[int]]:
    """[1, 2, 5] -> [1, 2], [5]"""
    for _, run in groupby(enumerate(indices), key=lambda pair: pair[1] - pair[0]):
        yield [index for _, index in run]
