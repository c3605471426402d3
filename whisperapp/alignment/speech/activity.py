"""When there is speech in a recording, found an excerpt at a time and only where it is asked for."""

import numpy as np

from ...audio import RATE, level

FRAME_SECONDS = level.FRAME / RATE
EXCERPT = 500  # Frames that are read, and matched, as one.
EXCERPT_SECONDS = EXCERPT * FRAME_SECONDS
HANGOVER = 2  # Frames that a detector goes on hearing after a word.


class Activity:
    """The probability of speech in each frame; NaN in excerpts that have not been read."""

    def __init__(self, duration: float, start: float = 0.0) -> None:
        self.start, self.duration = start, duration
        self.excerpts = np.full((int(duration / EXCERPT_SECONDS) + 1, EXCERPT), np.nan, np.float32)

    @classmethod
    def of(cls, speech: np.ndarray, start: float, end: float) -> Activity:
        """From the spans [n, 2] of the words that were heard between two times."""
        activity = cls(end, start)
        activity.excerpts[int(start / EXCERPT_SECONDS) :] = 0
        for first, last in (speech / FRAME_SECONDS).round().astype(int):
            activity.voice[first : last + HANGOVER] = 1
        return activity

    @property
    def voice(self) -> np.ndarray:
        return self.excerpts.reshape(-1)

    @property
    def is_read(self) -> np.ndarray:
        return np.isfinite(self.excerpts[:, 0])

    def read(self, wanted: np.ndarray) -> bool:
        """Fill in the wanted excerpts, and say whether any was new."""
        return False
