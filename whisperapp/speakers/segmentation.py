"""What the segmentation network hears in a window: where voices change, and where they overlap.

It tells apart up to three voices within a chunk of 10 s, and numbers them anew in each chunk.
"""

import math

import numpy as np

from ..audio import RATE
from .model import SpeakerModel

LONGEST, SHORTEST = 10 * RATE, 2 * RATE
SHARED = 3 * RATE // 2  # With the next chunk, so that any two neighbouring words lie in one.
FIRST_STEP, STEP = 495 / RATE, 270 / RATE  # Seconds to the middle of the first output, and between outputs.
# Each output class's weight for each of the three voices. Overlap says little about whose word it is.
VOICES = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [0.1, 0.1, 0], [0.1, 0, 0.1], [0, 0.1, 0.1]])
PAIRS = slice(4, None)

Span = tuple[float, float]


class Segmentation:
    """Times are seconds from the start of the samples."""

    def __init__(self, model: SpeakerModel, samples: np.ndarray) -> None:
        samples = np.pad(samples, (0, max(SHORTEST - len(samples), 0)))
        count = math.ceil((len(samples) - SHARED) / (LONGEST - SHARED))
        stride = (len(samples) - SHARED) // count
        firsts = np.arange(count) * stride
        self._chunks = np.stack(model.segment(samples[first : first + stride + SHARED] for first in firsts))
        self._starts, self._seconds = firsts / RATE, (stride + SHARED) / RATE

    def change(self, before: Span, after: Span) -> float:
        """The probability that two neighbouring words are in different voices."""
        chunk = int(self._chunk_at(np.array((before[1] + after[0]) / 2)))
        start = self._starts[chunk]
        if before[1] < start + 0.05 or after[0] > start + self._seconds - 0.05:
            return 0.5  # The pause between them is too long for one chunk to hold both.
        return 1 - float(self._voice(chunk, before) @ self._voice(chunk, after))

    def overlap(self, times: np.ndarray) -> np.ndarray:
        """Whether two voices speak at once, at each time."""
        chunks = self._chunk_at(times)
        return self._chunks[chunks, self._step(chunks, times), PAIRS].sum(axis=-1) > 0.5

    def _voice(self, chunk: int, span: Span) -> np.ndarray:
        first, last = self._step(chunk, np.array(span))
        shares = self._chunks[chunk, first : max(first, last) + 1].mean(axis=0) @ VOICES + 1e-3
        return shares / shares.sum()

    def _chunk_at(self, times: np.ndarray) -> np.ndarray:
        """The chunk that has the most context around each time."""
        return np.searchsorted(self._starts[1:] + SHARED / RATE / 2, times)

    def _step(self, chunks: np.ndarray | int, times: np.ndarray) -> np.ndarray:
        steps = (times - self._starts[chunks] - FIRST_STEP) / STEP
        return steps.round().astype(int).clip(0, self._chunks.shape[1] - 1)
