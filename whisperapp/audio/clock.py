"""Which of a container's timestamps to believe."""

from collections import deque
from collections.abc import Iterator

import av

from . import limits
from .damage import Damage

TOLERANCE = 0.015  # Seconds. Less than one packet of most codecs, and more than timestamps are rounded by.
AUDIBLE_GAP = 0.05  # Shorter ones come from a recorder whose clock drifts.
OPENING = 0.25  # A gap this early is how a fragmented MP4 delays its sound.
MAX_OVERLAP = 1.0  # A longer step back is a clock that starts again, as in joined files, and not sound sent twice.
LOOK_AHEAD = (0.5, 15.0)  # A jump is believed if it lasts as long as it is large, within these bounds.
STUCK = 0.1  # Timestamps that fall this much further behind while we look ahead are not running.
MAX_AHEAD = 1000  # Frames.

Timed = tuple[float | None, av.AudioFrame]


class Clock:
    """Gives each frame a time at which it follows the one before without a seam, or marks a real gap or overlap."""

    def __init__(self, name: str, frames: Iterator[Timed], position: float | None, damage: Damage) -> None:
        """`position` is where the first frame is expected; after a seek, only that frame can tell."""
        self._name, self._frames, self._position = name, frames, position
        self._damage = damage
        self.end: float | None = None  # Of the last frame given.
        self._ahead: deque[Timed] = deque()
        self._shift = 0.0
        self._gaps = 0.0

    def __iter__(self) -> Iterator[tuple[float, bool, av.AudioFrame]]:
        """Yields a frame's time, whether the clock jumped to get there, and the frame."""
        position = self._position
        while timed := self._ahead.popleft() if self._ahead else next(self._frames, None):
            stamp, frame = timed
            if position is None:
                position = stamp or 0.0
            jump = 0.0
            if stamp is not None and abs(stamp + self._shift - position) > TOLERANCE:
                jump = self._jump(self._offsets(stamp, frame, position))
                # A demuxer passes over damage without a word.
                if jump > AUDIBLE_GAP and self.end is not None and position > OPENING:
                    self._damage.lost(position)
            yield position + jump, jump != 0, frame
            self.end = position = position + jump + frame.samples / frame.sample_rate

    def _offsets(self, stamp: float, frame: av.AudioFrame, position: float) -> list[float]:
        """How far this frame and the next ones are stamped from where they would fall, up to one that fits."""
        offsets = [stamp + self._shift - position]
        horizon = position + min(max(abs(offsets[0]), LOOK_AHEAD[0]), LOOK_AHEAD[1])
        for index in range(MAX_AHEAD):
            position += frame.samples / frame.sample_rate
            if position > horizon or abs(offsets[-1]) <= TOLERANCE:
                break
            if index == len(self._ahead):
                if not (timed := next(self._frames, None)):
                    break
                self._ahead.append(timed)
            later, frame = self._ahead[index]
            if later is not None:
                offsets.append(later + self._shift - position)
        return offsets

    def _jump(self, offsets: list[float]) -> float:
        jump = min(offsets, key=abs)
        if abs(jump) <= TOLERANCE:  # Jitter, or a damaged timestamp.
            return 0.0
        if jump > LOOK_AHEAD[1] and not self._ahead:  # The last frame, which no other can bear out.
            return 0.0
        if jump > 0:
            self._gaps += jump
            limits.check_gaps(self._name, self._gaps)
        elif jump < -MAX_OVERLAP or offsets[-1] < jump - STUCK:  # The clock starts again, or is stuck.
            self._shift -= jump
            return 0.0
        return jump
