"""Share a kernel's tasks between the calling thread and its own helper threads.

A decoding step is a hundred kernels of some tens of microseconds each, less than it takes to wake a thread. So helpers
spin on a board, without the GIL, and sleep only after a quiet spell. Tasks are claimed one by one, so the caller never
waits for a helper that is late.
"""

import ctypes
import os
import struct
import threading
import weakref
from queue import SimpleQueue
from typing import Any

import torch
from llvmlite import ir
from numba import types

from .buffers import untouched_zeros
from .compiler import Integers, Kernel, inline, instruction
from .vectors import LONG, WORD, Builder, Value, call

# Places on the board. The counters have a cache line each.
_UNCLAIMED, _FINISHED, _HELPERS, _KERNEL, _TASKS, _ARGUMENTS = 0, 8, 16, 24, 25, 26
_MOST_ARGUMENTS = 16

# In clock cycles. On a busy machine, the thread that we wait for may need our core, so long waits offer it up.
_POLITENESS = 100_000
_PATIENCE = 5_000_000  # About two milliseconds, which outlasts the work between two decoding steps.


@instruction(types.int64)
def _peek(builder: Builder, counter: Value) -> Value:
    return builder.load_atomic(counter, "acquire", 8)


@instruction(types.void)
def _post(builder: Builder, counter: Value, value: Value) -> None:
    builder.store_atomic(value, counter, "release", 8)


@instruction(types.int64)
def _fetch_and_add(builder: Builder, counter: Value, value: Value) -> Value:
    return builder.atomic_rmw("add", counter, value, "acq_rel")


@instruction(types.int64)
def _pause(builder: Builder) -> Value:
    """Rest for a moment, and read the clock."""
    call(builder, "llvm.x86.sse2.pause", ir.VoidType())
    return call(builder, "llvm.readcyclecounter", LONG)


@instruction(types.void)
def _give_way(builder: Builder) -> None:
    call(builder, "SwitchToThread" if os.name == "nt" else "sched_yield", WORD)


@instruction(types.void)
def _perform(builder: Builder, board: Value, task: Value) -> None:
    """On x86-64 pointers are passed like integers, and spare arguments are ignored, so one call fits every kernel."""
    places = _KERNEL, *range(_ARGUMENTS, _ARGUMENTS + _MOST_ARGUMENTS)
    address, *arguments = (builder.load(builder.gep(board, [LONG(place)])) for place in places)
    prototype = ir.FunctionType(ir.VoidType(), [LONG] * len(places))
    builder.call(builder.inttoptr(address, prototype.as_pointer()), [task, *arguments])


@inline
def _take_tasks(board: Integers) -> None:
    while True:
        left = _fetch_and_add(board + _UNCLAIMED, -1)
        if left <= 0:
            return
        _perform(board, board[_TASKS] - left)  # The board cannot change until this task is counted as finished.
        _fetch_and_add(board + _FINISHED, 1)


@inline
def _wait(since: int) -> int:
    waited = _pause() - since
    if waited > _POLITENESS:
        _give_way()
    return waited


@Kernel
def _lead(board: Integers) -> None:
    board[_FINISHED] = 0
    _post(board + _UNCLAIMED, board[_TASKS])
    _take_tasks(board)
    since = _pause()
    while _peek(board + _FINISHED) < board[_TASKS]:
        _wait(since)


@Kernel
def _follow(board: Integers, member: int) -> None:
    """Take tasks until none has come for a while, or the team has shrunk."""
    since = _pause()
    while member <= _peek(board + _HELPERS) and _wait(since) < _PATIENCE:
        if _peek(board + _UNCLAIMED) > 0:
            _take_tasks(board)
            since = _pause()


# ctypes lets go of the GIL.
_start_leading = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(_lead.address)
_start_following = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)(_follow.address)
_WRITERS = [struct.Struct(f"{2 + count}q").pack_into for count in range(_MOST_ARGUMENTS + 1)]


class Team:
    """One thread's board and helpers."""

    def __init__(self) -> None:
        self.cores = 1
        self._board: Any = untouched_zeros(_ARGUMENTS + _MOST_ARGUMENTS, dtype=torch.int64).numpy()
        self._address = self._board.ctypes.data
        self._alarms: list[SimpleQueue[bool]] = []
        self._asleep: set[int] = set()

    def resize(self, cores: int) -> None:
        self.cores, self._board[_HELPERS] = cores, cores - 1
        for member in range(len(self._alarms) + 1, cores):
            self._alarms.append(alarm := SimpleQueue[bool]())
            self._asleep.add(member)
            weakref.finalize(self, alarm.put, False)
            arguments = self._board, member, alarm, self._asleep
            threading.Thread(target=_help, args=arguments, name="whisperapp-kernels", daemon=True).start()

    def run(self, kernel: Kernel, tasks: int, *arguments: int) -> None:
        """Call `kernel(task, *arguments)` for each task below `tasks`. The caller keeps the memory alive."""
        if self._asleep and tasks > 1:
            for member in self._asleep.intersection(range(self.cores)):
                self._asleep.remove(member)
                self._alarms[member - 1].put(True)
        _WRITERS[len(arguments)](self._board, 8 * _KERNEL, kernel.address, tasks, *arguments)
        _start_leading(self._address)


def _help(board: Any, member: int, alarm: SimpleQueue[bool], asleep: set[int]) -> None:
    while alarm.get():
        _start_following(board.ctypes.data, member)
        asleep.add(member)


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.team = Team()


this_thread = _ThisThread()
