"""Make a fork wait until no other thread is computing.

A child gets every lock as it stood, but not the threads that hold them. MKL takes one for each allocation and Numba
one while it compiles, so a child that was forked at such a moment would hang in its first transcription.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition, get_ident

LONGEST_WAIT = 30.0  # Seconds. A user's processor may itself be waiting for the thread that forks.


class ForkGuard:
    def __init__(self) -> None:
        self._changed = Condition()
        self._computing: list[int] = []  # A thread is here once for each block that it is in.
        self._forks = 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        """A block, or a decorated function, that a fork waits for. It must not wait for another such block."""
        thread = get_ident()
        with self._changed:
            self._changed.wait_for(lambda: not self._forks or thread in self._computing)
            self._computing.append(thread)
        try:
            yield
        finally:
            with self._changed:
                self._computing.remove(thread)
                self._changed.notify_all()

    def before_fork(self) -> None:
        with self._changed:
            self._forks += 1
            self._changed.wait_for(lambda: set(self._computing) <= {get_ident()}, LONGEST_WAIT)

    def in_parent(self) -> None:
        with self._changed:
            self._forks -= 1
            self._changed.notify_all()

    def in_child(self) -> None:
        self._changed, self._forks = Condition(), 0
        self._computing = [thread for thread in self._computing if thread == get_ident()]


no_fork = ForkGuard()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=no_fork.before_fork, after_in_parent=no_fork.in_parent, after_in_child=no_fork.in_child)
