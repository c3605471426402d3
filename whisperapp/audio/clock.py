"""Place decoded frames in time, following real gaps and overlaps and ignoring wrong timestamps."""

from collections import deque
from collections.abc import Iterator
from itertools import count, islice
from math import isnan

import numpy as np

from . import RATE, limits
from .damage import Damage
from .demuxer import AUDIBLE_GAP, MAX_OVERLAP
from .frames import Frames
from .source import Chunk

TOLERANCE = 0.015  # Seconds. Less than one packet of most codecs, and more than timestamps are rounded by.
OPENING = 0.25  # A gap this early is no loss: it is how a fragmented MP4 delays its sound.
LOOK_AHEAD = (0.5, 15.0)  # A jump of n seconds is real if it persists for n seconds, clipped to these bounds.
STUCK = 0.1  # Timestamps that fall this much further behind during the look-ahead have stopped.
MAX_AHEAD = 1000  # Frames.
ROUNDING = 16  # A chunk that would start within this many samples of the last one's end starts exactly there.


class Clock:
    """Places frames so that each follows the one before without a seam, except at a real gap or overlap."""

    def __init__(self, name: str, frames: Iterator[Frames], position: float | None, damage: Damage) -> None:
        """`position` is where the first frame is expected; after a seek, only that frame can tell."""
        self._name, self._frames, self._position = name, frames, position
        self._damage = damage
        self.end: float | None = None  # Of the last frame given.
        self._end_sample = 0
        self._ahead: deque[Frames] = deque()
        self._shift = 0.0
        self._gaps = 0.0

    def __iter__(self) -> Iterator[Chunk]:
        origin = self._position  # Where the first of these frames would be, had the clock always run as it does now.
        while frames := self._ahead.popleft() if self._ahead else next(self._frames, None):
            if origin is None:
                origin = float(np.nan_to_num(frames.stamps[0]))
            starts = np.concatenate([[0], frames.seconds.cumsum()])
            origins = frames.stamps - starts[:-1]
            first = index = 0
            while len(mistimed := np.flatnonzero(np.abs(origins[index:] + self._shift - origin) > TOLERANCE)):
                index += mistimed[0]
                position = float(origin + starts[index])
                if jump := self._jump(frames, index, position):
                    if index > first:
                        yield self._chunk(frames, origin, starts, first, index)
                    # A demuxer skips damaged data silently, so a gap is its only sign.
                    if jump > AUDIBLE_GAP and self.end is not None and position > OPENING:
                        self._damage.lost(position)
                    origin, first = origin + jump, index
                index += 1
            yield self._chunk(frames, origin, starts, first, len(origins))
            origin = self.end

    def _chunk(self, frames: Frames, origin: float, starts: np.ndarray, first: int, last: int) -> Chunk:
        position = round((origin + starts[first]) * RATE)
        if self.end is not None and abs(position - self._end_sample) <= ROUNDING:
            position = self._end_sample
        part = slice(round(starts[first] * RATE), round(starts[last] * RATE) if last < len(frames.stamps) else None)
        chunk = Chunk(position, frames.samples[:, part], frames.centre)
        self.end, self._end_sample = float(origin + starts[last]), chunk.end
        return chunk

    def _jump(self, frames: Frames, index: int, position: float) -> float:
        """How far the clock really moves at a frame whose timestamp is not the expected `position`."""
        offsets = self._offsets(frames, index, position)
        jump = min(offsets, key=abs)
        if abs(jump) <= TOLERANCE:  # Jitter, or a damaged timestamp.
            return 0.0
        if jump > LOOK_AHEAD[1] and index == len(frames.stamps) - 1 and not self._ahead:  # No later frame confirms it.
            return 0.0
        if jump > 0:
            self._gaps += jump
            limits.check_gaps(self._name, self._gaps)
        elif jump < -MAX_OVERLAP or offsets[-1] < jump - STUCK:  # The clock starts again, or is stuck.
            self._shift -= jump
            return 0.0
        return jump

    def _offsets(self, frames: Frames, index: int, position: float) -> list[float]:
        """How far this frame and the next ones are stamped from where they would fall, up to one that fits."""
        offsets: list[float] = []
        horizon = position + min(max(abs(frames.stamps[index] + self._shift - position), LOOK_AHEAD[0]), LOOK_AHEAD[1])
        for stamp, seconds in islice(self._onward(frames, index), MAX_AHEAD):
            if not isnan(stamp):
                offsets.append(stamp + self._shift - position)
            position += seconds
            if position > horizon or abs(offsets[-1]) <= TOLERANCE:
                break
        return offsets

    def _onward(self, frames: Frames, index: int) -> Iterator[tuple[float, float]]:
        """The timestamp and length of each frame from this one on."""
        yield from zip(frames.stamps[index:].tolist(), frames.seconds[index:].tolist(), strict=True)
        for number in count():
            if number == len(self._ahead):
                if not (more := next(self._frames, None)):
                    return
                self._ahead.append(more)
            yield from zip(self._ahead[number].stamps.tolist(), self._ahead[number].seconds.tolist(), strict=True)
