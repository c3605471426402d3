"""Share a kernel's tasks between the calling thread and its own helper threads.

A decoding step is a hundred kernels of some tens of microseconds each, less than it takes to wake a thread. So helpers
spin on the pool's task state, without the GIL, and sleep only after a quiet spell. Tasks are claimed one by one, so the
caller never waits for a helper that is late.
"""

import ctypes
import os
import struct
import sys
import threading
import weakref
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any

import torch
from llvmlite import binding, ir
from numba import types

from ..resources import usable_cores
from .buffers import untouched_zeros
from .compiler import ISA, Integers, Kernel, inline, instruction
from .vectors import LONG, WORD, Builder, Value, assemble, call

# Places in the task state. Each counter has a cache line to itself, which is 128 bytes on Apple's processors.
_UNCLAIMED, _FINISHED, _HELPERS, _KERNEL, _TASKS, _ARGUMENTS = 0, 16, 32, 48, 49, 50
_MOST_ARGUMENTS = 16
_LAUNCH = 2 + _MOST_ARGUMENTS  # Places from `_KERNEL` on.

# In microseconds.
_YIELD_AFTER = 40  # On a busy machine, the thread that we wait for may need our core.
_SLEEP_AFTER = 2000  # This outlasts the work between two decoding steps.
_SLEEP_AFTER_IF_LIMITED = 100  # Spinning counts against a CPU quota, yield or not. This outlasts that between kernels.

_system_yield = ctypes.windll.kernel32.SwitchToThread if sys.platform == "win32" else ctypes.CDLL(None).sched_yield  # type: ignore[attr-defined]
binding.add_symbol("whisperapp_yield", ctypes.cast(_system_yield, ctypes.c_void_p).value)


@instruction(types.int64)
def _load_acquire(builder: Builder, counter: Value) -> Value:
    return builder.load_atomic(counter, "acquire", 8)


@instruction(types.void)
def _store_release(builder: Builder, counter: Value, value: Value) -> None:
    builder.store_atomic(value, counter, "release", 8)


@instruction(types.int64)
def _fetch_and_add(builder: Builder, counter: Value, value: Value) -> Value:
    return builder.atomic_rmw("add", counter, value, "acq_rel")


@instruction(types.int64)
def _pause(builder: Builder) -> Value:
    """Rest for a moment, and read a clock in rough microseconds."""
    if ISA.is_arm:
        ticks = assemble(builder, "isb\nmrs $0, cntvct_el0", "=r", LONG, volatile=True)
        return builder.udiv(ticks, builder.udiv(assemble(builder, "mrs $0, cntfrq_el0", "=r", LONG), LONG(10**6)))
    call(builder, "llvm.x86.sse2.pause", ir.VoidType())
    return builder.udiv(call(builder, "llvm.readcyclecounter", LONG), LONG(2500))


@instruction(types.void)
def _yield(builder: Builder) -> None:
    call(builder, "whisperapp_yield", WORD)


@instruction(types.void)
def _call_kernel(builder: Builder, task_state: Value, task: Value) -> None:
    """One call fits every kernel, as all their parameters are 64-bit integers or pointers.

    Linux, macOS and Windows pass those two alike on both architectures, and the caller removes any spare ones from the
    stack. A float would travel in another register, and Apple packs narrower integers, so `Kernel` allows neither.
    """
    places = _KERNEL, *range(_ARGUMENTS, _ARGUMENTS + _MOST_ARGUMENTS)
    address, *arguments = (builder.load(builder.gep(task_state, [LONG(place)])) for place in places)
    prototype = ir.FunctionType(ir.VoidType(), [LONG] * len(places))
    builder.call(builder.inttoptr(address, prototype.as_pointer()), [task, *arguments])


@inline
def _take_tasks(task_state: Integers) -> None:
    while True:
        left = _fetch_and_add(task_state + _UNCLAIMED, -1)
        if left <= 0:
            return
        _call_kernel(task_state, task_state[_TASKS] - left)  # The state stays until this task counts as finished.
        _fetch_and_add(task_state + _FINISHED, 1)


@inline
def _wait(since: int) -> int:
    waited = _pause() - since
    if waited > _YIELD_AFTER:
        _yield()
    return waited


@inline
def _share_tasks(task_state: Integers) -> None:
    task_state[_FINISHED] = 0
    _store_release(task_state + _UNCLAIMED, task_state[_TASKS])
    _take_tasks(task_state)
    since = _pause()
    while _load_acquire(task_state + _FINISHED) < task_state[_TASKS]:
        _wait(since)


@Kernel
def _run_tasks(task_state: Integers) -> None:
    _share_tasks(task_state)


@Kernel
def _run_launches(task_state: Integers, launches: Integers, size: int) -> None:
    for first in range(0, size, _LAUNCH):
        for place in range(_LAUNCH):
            task_state[_KERNEL + place] = launches[first + place]
        _share_tasks(task_state)


@Kernel
def _help_with_tasks(task_state: Integers, helper: int, sleep_after: int) -> None:
    """Take tasks until none has come for a while, or the pool has shrunk."""
    since = _pause()
    while helper <= _load_acquire(task_state + _HELPERS) and _wait(since) < sleep_after:
        if _load_acquire(task_state + _UNCLAIMED) > 0:
            _take_tasks(task_state)
            since = _pause()


# ctypes lets go of the GIL.
_run = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(_run_tasks.address)
_replay = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)(_run_launches.address)
_help = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)(_help_with_tasks.address)
_WRITERS = [struct.Struct(f"{2 + count}q").pack_into for count in range(_MOST_ARGUMENTS + 1)]


class ThreadPool:
    """One thread's helpers."""

    def __init__(self) -> None:
        self.cores = 1
        self._task_state: Any = untouched_zeros(_ARGUMENTS + _MOST_ARGUMENTS, dtype=torch.int64).numpy()
        self._address = self._task_state.ctypes.data
        self._wake_ups: list[SimpleQueue[bool]] = []
        self._asleep: set[int] = set()
        self._recorded: array[int] | None = None

    def resize(self, cores: int) -> None:
        self.cores, self._task_state[_HELPERS] = cores, cores - 1
        for helper in range(len(self._wake_ups) + 1, cores):
            self._wake_ups.append(wake_up := SimpleQueue[bool]())
            self._asleep.add(helper)
            weakref.finalize(self, wake_up.put, False)
            arguments = self._task_state, helper, wake_up, self._asleep
            threading.Thread(target=_serve, args=arguments, name="whisperapp-kernels", daemon=True).start()

    def run(self, kernel: Kernel, tasks: int, *arguments: int) -> None:
        """Call `kernel(task, *arguments)` for each task below `tasks`. The caller keeps the memory alive."""
        if self._recorded is not None:
            self._recorded.extend([kernel.address, tasks, *arguments, *[0] * (_MOST_ARGUMENTS - len(arguments))])
            return
        if self._asleep and tasks > 1:
            self._wake(tasks)
        _WRITERS[len(arguments)](self._task_state, 8 * _KERNEL, kernel.address, tasks, *arguments)
        _run(self._address)

    @contextmanager
    def recording(self) -> Iterator[array[int]]:
        """In the block, `run` only notes each launch, for `replay`."""
        self._recorded = array("q")
        try:
            yield self._recorded
        finally:
            self._recorded = None

    def replay(self, launches: array[int]) -> None:
        self._wake(self.cores)
        _replay(self._address, *launches.buffer_info())

    def _wake(self, tasks: int) -> None:
        for helper in self._asleep.intersection(range(min(self.cores, tasks))):
            self._asleep.remove(helper)
            self._wake_ups[helper - 1].put(True)


def _serve(task_state: Any, helper: int, wake_up: SimpleQueue[bool], asleep: set[int]) -> None:
    sleep_after = _SLEEP_AFTER_IF_LIMITED if usable_cores() < (os.cpu_count() or 1) else _SLEEP_AFTER
    while wake_up.get():
        _help(task_state.ctypes.data, helper, sleep_after)
        asleep.add(helper)


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.pool = ThreadPool()


this_thread = _ThisThread()
if hasattr(os, "register_at_fork"):  # A child has the forking thread's pool, but none of its helpers.
    os.register_at_fork(after_in_child=lambda: setattr(this_thread, "pool", ThreadPool()))
