"""A stretch of one channel, with what the voice detector and a level meter made of it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..audio import RATE
from ..models.vad import FRAME

FRAME_SECONDS = FRAME / RATE
SILENT = -70.0  # dBFS; far below the quietest speech that Whisper can read.
VOICED, LIKELY, CERTAIN = 0.5, 0.8, 0.9  # Probabilities of speech.


def frames(seconds: float) -> int:
    return int(seconds / FRAME_SECONDS)


@dataclass(frozen=True, eq=False)
class Window:
    start: float  # On the recording's clock.
    samples: np.ndarray
    level: np.ndarray  # dBFS, per frame.
    voice: np.ndarray | None  # The probability of speech, per frame; None when the detector is off.
    speaker: str | None = None
    opening: bool = False  # The recording's first speech, which a forced prefix belongs to.
    closing: bool = False  # The recording ends with it.
    splits: int = 0  # How often it has been cut again, after a failed check.
    foldable: bool = True

    @cached_property
    def speech(self) -> np.ndarray:
        """Whether each frame holds any, as far as we can tell."""
        return self.level > SILENT if self.voice is None else _speech(self.voice)

    @property
    def duration(self) -> float:
        return len(self.samples) / RATE

    def speech_seconds(self, start: float = 0.0, end: float = 30.0) -> float:
        return int(self.speech[frames(max(start, 0)) : frames(end) + 1].sum()) * FRAME_SECONDS

    def speech_span(self, start: float = 0.0, end: float = 30.0) -> tuple[float, float] | None:
        """When speech first begins and last ends, between two times in the window."""
        heard = np.flatnonzero(self.speech[frames(start) : frames(end) + 1]) + frames(start)
        return (int(heard[0]) * FRAME_SECONDS, int(heard[-1] + 1) * FRAME_SECONDS) if len(heard) else None

    def split(self, frame: int) -> tuple[Window, Window]:
        first, second = self._part(0, frame), self._part(frame, len(self.level))
        return replace(first, closing=False), replace(second, opening=False)

    def best_pause(self, earliest: int, latest: int, wanted: int | None) -> int:
        """The frame in a range where a cut does least harm: in a long, quiet pause, near the wanted frame if any."""
        cost = _smooth(self.level, 5) / 60
        if self.voice is not None:
            cost += _smooth(self.voice, 5) + _smooth(self.voice, 21)
        else:
            cost += _smooth(self.level, 15) / 30
        if wanted is None:  # Length alone then decides between pauses, so it must count for longer.
            cost += _smooth(1.0 * self.speech, 41)
        else:
            cost += 0.06 * np.abs(np.arange(len(cost)) - wanted) * FRAME_SECONDS
        return earliest + int(np.argmin(cost[earliest:latest]))

    def _part(self, first: int, last: int) -> Window:
        return replace(
            self,
            start=self.start + first * FRAME_SECONDS,
            samples=self.samples[first * FRAME : last * FRAME],
            level=self.level[first:last],
            voice=None if self.voice is None else self.voice[first:last],
        )


def _speech(voice: np.ndarray) -> np.ndarray:
    """The voiced runs that somewhere become likely."""
    runs, is_likely = np.cumsum(voice <= VOICED), np.zeros(len(voice) + 1, bool)
    is_likely[runs[voice > LIKELY]] = True
    return (voice > VOICED) & is_likely[runs]  # type: ignore[no-any-return]


def _smooth(values: np.ndarray, width: int) -> np.ndarray:
    return np.convolve(np.pad(values, width // 2, mode="edge"), np.full(width, 1 / width), mode="valid")
