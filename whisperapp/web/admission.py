"""The places for uploads, direct requests and live sessions, and the two steps by which a server stops."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

from .refusals import Refusal


class Admission:
    def __init__(self, places: int) -> None:
        self.places, self.taken = places, 0
        self.is_draining = False  # Nothing new is let in.
        self.is_stopped = False  # What is still in work is refused too.
        self._lock = Lock()

    @contextmanager
    def place(self) -> Iterator[None]:
        with self._lock:
            if self.is_draining:
                raise Refusal.shutting_down()
            if self.taken >= self.places:
                raise Refusal(429, f"the queue is full ({self.taken} requests); try again soon", "queue_full")
            self.taken += 1
        try:
            yield
        finally:
            with self._lock:
                self.taken -= 1
