"""Which sequence has which slot, and what runs next. It holds no tensors, and one thread drives it."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NoReturn, Protocol

from ..errors import ModelError
from .sequence import Attend, Classify, Deferred, Generate, Sequence
from .waiting import WaitingQueue

MOST_FAVOURS = 80  # Batches in a row that leave out all but urgent windows: enough for a sentence.
PATIENCE = 6  # Batches of steps for which part of a group waits for the rest.
RECOVERY = 4  # Full batches that pass, after a shortage of memory, before the batch grows back.
MOST_RECOVERY = 256  # That doubles with each shortage, up to this.


class Runner(Protocol):
    """What a scheduler drives. Results come by slot."""

    def resize(self, slots: int) -> range:
        """Drop all that the slots hold. Returns the rows that beams may have besides their slot's own."""

    def encode(self, sequences: dict[int, Sequence]) -> Iterator[None]:
        """It is done once exhausted. It may pause for other work, but only where windows are encoded singly."""

    def classify(self, slots: list[int]) -> dict[int, Deferred[Any]]: ...

    def attend(self, work: dict[int, Attend]) -> dict[int, Deferred[Any]]: ...

    def begin(self, work: dict[int, Generate], rows: dict[int, list[int]]) -> None: ...

    def step(self, slots: list[int]) -> dict[int, Deferred[Any]]:
        """Advance searches that have one `BatchKey`, and give the results of those that have ended."""

    def stop(self, slot: int) -> None: ...


@dataclass(eq=False)
class Slot:
    sequence: Sequence
    is_encoded: bool = False
    encoding: Iterator[None] | None = None  # While that is paused.
    rows: list[int] = field(default_factory=list)  # One for each beam, while its search runs.
    batch: Hashable = None  # Searches with the same one step together.
    is_isolated: bool = False  # It was in a batch that failed, and repeats that work alone.

    @property
    def lacking_rows(self) -> int:
        """Those that its search needs besides its own, before it can begin."""
        work = self.sequence.work
        return work.width - 1 if isinstance(work, Generate) and not self.rows else 0


class Scheduler:
    def __init__(self, runner: Runner, waiting: WaitingQueue, slots: int, group: int = 1, reserved: int = 0) -> None:
        """Up to `group` windows are encoded at once. The last `reserved` slots go only to callers who have none."""
        self._runner, self._waiting = runner, waiting
        self._planned, self._group, self._reserved = slots, group, reserved
        self._slots: dict[int, Slot] = {}  # Those in use, oldest first.
        self._free_rows: list[int] = []
        self._turn = self._favours = self._waited = 0
        self._recovery, self._until_regrowth = RECOVERY, 0
        self._resize(slots)

    @property
    def group(self) -> int:
        """Windows to encode at once."""
        return max(min(self._group, self._capacity // 4), 1)

    def step(self) -> bool:
        """Run one batch. False if there is nothing to run until a caller asks for more."""
        for index in [index for index, slot in self._slots.items() if slot.sequence.is_released]:
            self._free(index)
        if self._capacity < self._planned:
            self._regrow()
        if not (batch := self._next_batch()):
            return False
        run, indices = batch
        try:
            run(indices)
        except BaseException as error:
            self._recover(indices, error)
        return True

    def fail_all(self, error: BaseException) -> None:
        sequences = [slot.sequence for slot in self._slots.values()]
        for sequence in (*sequences, *iter(self._waiting.take, None)):
            _reply(sequence, partial(_raise, error))

    def _next_batch(self) -> tuple[Callable[[list[int]], None], list[int]] | None:
        """Short work comes first, since it frees slots or fills the step; then new windows; then a step."""
        slots = self._favoured()
        if asking := [i for i, slot in slots.items() if slot.sequence.work and slot.is_encoded and not slot.rows]:
            for kind, run in (Classify, self._classify), (Attend, self._attend), (Generate, self._begin):
                ready = [index for index in asking if isinstance(slots[index].sequence.work, kind)]
                if ready := self._together(self._given_rows(ready) if kind is Generate else ready):
                    return run, ready
        if self._waiting and len(self._slots) < self._capacity and self._admit():
            slots = self._favoured()
        if new := [index for index, slot in slots.items() if not slot.is_encoded]:
            return self._encode, self._together(new[: self._group])
        batches: dict[Hashable, list[int]] = {}
        for index, slot in slots.items():
            if slot.rows:
                batches.setdefault(slot.batch, []).append(index)
        self._turn += 1
        return (self._advance, list(batches.values())[self._turn % len(batches)]) if batches else None

    def _favoured(self) -> dict[int, Slot]:
        """Where windows run singly, a step takes longer the more it holds. So for a while, urgent ones step alone."""
        urgent = {index: slot for index, slot in self._slots.items() if slot.sequence.is_urgent}
        self._favours = self._favours + 1 if urgent else 0
        # One that waits for rows needs the others to end.
        has_rows = len(self._free_rows) >= sum(slot.lacking_rows for slot in urgent.values())
        return urgent if urgent and self._group == 1 and self._favours <= MOST_FAVOURS and has_rows else self._slots

    def _together(self, indices: list[int]) -> list[int]:
        return next(([index] for index in indices if self._slots[index].is_isolated), indices)

    def _given_rows(self, indices: list[int]) -> list[int]:
        """Those whose beams there are rows for. None overtakes a wider one, which could otherwise wait for ever."""
        left, fitting = len(self._free_rows), []
        for index in indices:
            left -= (extra := self._slots[index].lacking_rows)
            if left >= 0 or not extra:
                fitting.append(index)
        return fitting

    def _admit(self) -> bool:
        free = [index for index in range(self._capacity) if index not in self._slots]
        reserved, group = self._reserved if self._capacity == self._planned else 0, self.group
        # The encoder does better with several windows at once, so a caller who has slots waits for a group of them.
        is_crowded = len(free) - reserved < group
        is_crowded |= any(slot.sequence.is_urgent or slot.encoding for slot in self._slots.values())
        is_crowded |= self._waiting.has_urgent(excluded=self._callers())
        if not is_crowded and len(self._waiting) < group and any(slot.rows for slot in self._slots.values()):
            self._waited += 1  # More may be on their way, and the device has searches to go on with.
            is_crowded = self._waited <= PATIENCE
        if not is_crowded:
            self._waited = 0
        for taken, index in enumerate(free[:group]):
            only_new = is_crowded or len(free) - taken <= reserved
            sequence = self._waiting.take(self._callers() if only_new else ())
            if sequence is None:
                return taken > 0
            self._slots[index] = Slot(sequence)
        return True

    def _callers(self) -> set[Hashable]:
        return {slot.sequence.caller for slot in self._slots.values()}

    def _encode(self, indices: list[int]) -> None:
        first = self._slots[indices[0]]
        encoding = first.encoding or self._runner.encode({index: self._slots[index].sequence for index in indices})
        first.encoding = None
        for _ in encoding:
            first.encoding = encoding
            return
        for index in indices:
            self._slots[index].is_encoded, self._slots[index].is_isolated = True, False

    def _classify(self, indices: list[int]) -> None:
        self._finish(self._runner.classify(indices))

    def _attend(self, indices: list[int]) -> None:
        self._finish(self._runner.attend({index: self._work(index) for index in indices}))

    def _begin(self, indices: list[int]) -> None:
        work = {index: self._work(index) for index in indices}
        for index, each in work.items():
            slot, extra = self._slots[index], self._slots[index].lacking_rows
            slot.rows, self._free_rows = [index, *self._free_rows[:extra]], self._free_rows[extra:]
            slot.batch = slot if slot.is_isolated else each.key
        self._runner.begin(work, {index: self._slots[index].rows for index in indices})

    def _advance(self, indices: list[int]) -> None:
        self._finish(self._runner.step(indices))

    def _work(self, index: int) -> Any:
        return self._slots[index].sequence.work

    def _finish(self, results: dict[int, Deferred[Any]]) -> None:
        for index, result in results.items():
            self._end_search(index)
            self._slots[index].is_isolated = False
            _reply(self._slots[index].sequence, result)

    def _end_search(self, index: int) -> None:
        if rows := self._slots[index].rows:
            self._runner.stop(index)
            self._free_rows, self._slots[index].rows = sorted(self._free_rows + rows[1:]), []

    def _free(self, index: int) -> None:
        self._end_search(index)
        del self._slots[index]
        self._until_regrowth -= 1

    def _recover(self, indices: list[int], error: BaseException) -> None:
        """An error fails only a sequence that meets it alone. The others do their work again."""
        if _is_out_of_memory(error):
            if self._capacity > 1:
                self._until_regrowth = self._recovery * self._planned
                return self._resize(self._capacity // 2)
            error = ModelError("out of memory, even for one window: use a smaller model")
        for index in indices:
            self._end_search(index)
            self._slots[index].is_isolated = True
        if len(indices) == 1:
            _reply(self._slots.pop(indices[0]).sequence, partial(_raise, error))
        return None

    def _regrow(self) -> None:
        """Growing costs the windows in work their encoding, so it is worth more when there are none."""
        if not self._slots and not self._waiting:
            self._until_regrowth -= RECOVERY * self._planned
        if self._until_regrowth <= 0:
            self._recovery = min(2 * self._recovery, MOST_RECOVERY)
            self._resize(self._planned)

    def _resize(self, capacity: int) -> None:
        """The sequences that had slots wait again, and are encoded again."""
        for slot in self._slots.values():
            self._waiting.put(slot.sequence)
        self._slots, self._capacity = {}, capacity
        self._free_rows = list(self._runner.resize(capacity))


def _reply(sequence: Sequence, result: Deferred[Any]) -> None:
    sequence.work = None
    if sequence.reply:
        sequence.reply(result)


def _raise(error: BaseException) -> NoReturn:
    raise error


def _is_out_of_memory(error: BaseException) -> bool:
    """On the CPU and on mps, torch raises a plain RuntimeError."""
    says_so = "can't allocate memory" in str(error) or "out of memory" in str(error)
    return isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and says_so)
