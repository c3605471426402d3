"""The sequences that wait for a slot. Callers take turns, so a long recording cannot starve a short one."""

from bisect import insort
from collections.abc import Container, Hashable
from threading import Lock

from .sequence import Sequence


class WaitingQueue:
    """All of an engine's schedulers share one."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._callers: dict[Hashable, list[Sequence]] = {}  # In the order of their turns.

    def __len__(self) -> int:
        with self._lock:
            return sum(map(len, self._callers.values()))

    def put(self, sequence: Sequence) -> None:
        with self._lock:
            insort(self._callers.setdefault(sequence.caller, []), sequence, key=lambda each: each.order)

    def has_urgent(self, excluded: Container[Hashable]) -> bool:
        with self._lock:
            return any(each[0].is_urgent for caller, each in self._callers.items() if caller not in excluded)

    def take(self, excluded: Container[Hashable] = ()) -> Sequence | None:
        """The first sequence of the next caller who is not excluded."""
        with self._lock:
            for caller in [caller for caller in self._callers if caller not in excluded]:
                sequences = self._callers.pop(caller)
                while sequences:
                    if not (first := sequences.pop(0)).is_released:
                        if sequences:
                            self._callers[caller] = sequences
                        return first
        return None
