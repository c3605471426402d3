"""When a scheduler's thread runs, and on how many cores."""

from collections.abc import Callable
from queue import SimpleQueue


class Worker:
    def __init__(self, use_cores: Callable[[int], None], cores: int, busy: set[Worker]) -> None:
        """The workers in `busy` divide the cores among them, so a lone clip gets them all."""
        self.is_stopped = False
        self._use_cores, self._cores, self._busy = use_cores, cores, busy
        self._sharing = 0
        self._wakeup = SimpleQueue[None]()  # Unlike a condition, it is safe to signal from a finalizer.

    def run(self, step: Callable[[], bool]) -> None:
        """Take steps until stopped, and sleep whenever one finds nothing to do."""
        while not self.is_stopped:
            self._wakeup.get()
            self._busy.add(self)
            self._share_cores()
            while not self.is_stopped and step():
                while not self._wakeup.empty():
                    self._wakeup.get()
                self._share_cores()
            self._busy.discard(self)

    def wake(self) -> None:
        if self._wakeup.empty():
            self._wakeup.put(None)

    def stop(self) -> None:
        self.is_stopped = True
        self.wake()

    def has_news(self) -> bool:
        return not self._wakeup.empty() or len(self._busy) != self._sharing

    def _share_cores(self) -> None:
        if (sharing := len(self._busy)) != self._sharing:
            self._sharing = sharing
            self._use_cores(max(self._cores // sharing, 1))
