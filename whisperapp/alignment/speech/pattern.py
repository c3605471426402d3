"""The speech and pauses that cues lead one to expect, and how well a recording's agree with them."""

import numpy as np

from .activity import EXCERPT, EXCERPT_SECONDS, FRAME_SECONDS

STEP = 4 * FRAME_SECONDS  # Seconds between the places that are compared.
RISE, LINGER = 0.1, 0.8  # Seconds: how far speech may start from its cue's start, and end before its cue's end.
TWIN = 0.25  # Seconds. A cue that another follows so soon says nothing about the speech.
LONGEST_CUE = 40.0  # Seconds. A longer one is a sign.
MOST_Z, USUAL_Z = 4.2, 2.4  # A correlation's standard score: the most that is believed, and a true match's.
LEAST_SCORE = -1.5  # Any excerpt may fail to match: it has a song, an unsubtitled line or loud noise.
SLOW, DAMPING = 21, 0.7  # Steps over which the mean is taken, and the share of it that is removed.
FLAT = 0.001  # A variance that says nothing.
LEAST_SPREAD = 0.1  # Of an excerpt's correlations over all places.


def _sharpened(values: np.ndarray) -> np.ndarray:
    """Slow changes are damped: they agree by chance far more often than the edges of speech do."""
    padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(SLOW // 2, SLOW // 2)], "edge")
    means = np.lib.stride_tricks.sliding_window_view(padded, SLOW, axis=-1).mean(axis=-1)
    return (values - DAMPING * means).astype(np.float32)


def distinct(spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of cues in order, those that are shown for a while before the next begins, and their spans until then."""
    usable = np.flatnonzero((spans[:, 1] - spans[:, 0] >= TWIN) & (spans[:, 1] - spans[:, 0] <= LONGEST_CUE))
    starts, ends = spans[usable].T
    ends = np.minimum(np.maximum.accumulate(ends), np.append(starts[1:], np.inf))
    kept = ends - starts >= TWIN
    return usable[kept], np.stack([starts, ends], axis=1)[kept]


class Pattern:
    """How likely speech is at each time of a subtitle file, from 0 to 1."""

    def __init__(self, spans: np.ndarray) -> None:
        self.spans = spans
        starts, ends = spans.T
        full = np.maximum(ends - LINGER, (starts + ends) / 2)
        until = np.minimum(ends + RISE, np.append(starts[1:], np.inf) - RISE)
        self._times = np.maximum.accumulate(np.stack([starts - RISE, starts + RISE, full, until], axis=1).ravel())
        self._values = np.tile([0.0, 1.0, 1.0, 0.0], len(spans))
        self.origin = float(starts[0]) - 2 * EXCERPT_SECONDS
        self._sampled = _sharpened(self(np.arange(self.origin, ends[-1] + 2 * EXCERPT_SECONDS, STEP)))
        self.steps = len(self._sampled)

    def __call__(self, times: np.ndarray) -> np.ndarray:
        return np.interp(times, self._times, self._values)

    def scores(self, excerpts: np.ndarray, pace: float, firsts: np.ndarray, width: int) -> np.ndarray:
        """Log odds [excerpts, width] that each excerpt of activity has its middle at each step from its first on."""
        half = int(EXCERPT_SECONDS / pace / STEP / 2) - 1
        length = 2 * half + 1
        edges = (EXCERPT / 2 + (np.arange(-half, half + 2) - 0.5) * STEP * pace / FRAME_SECONDS).round().astype(int)
        heard = np.add.reduceat(excerpts[:, : edges[-1]], edges[:-1], axis=1) / np.diff(edges).astype(np.float32)
        usual = USUAL_Z * np.minimum(heard.std(axis=1) / 0.25, 1)  # Silence or unbroken speech can tell nothing.
        heard = _sharpened(heard)
        heard -= heard.mean(axis=1, keepdims=True)
        heard /= np.sqrt((heard**2).sum(axis=1, keepdims=True) + np.float32(3 * FLAT * length))
        padded, box = np.pad(self._sampled, half), np.full(length, 1 / length, np.float32)
        variance = np.convolve(padded**2, box, "valid") - np.convolve(padded, box, "valid") ** 2
        scale = 1 / np.sqrt(length * (variance + FLAT))
        scores = np.empty((len(excerpts), width), np.float32)
        for row, excerpt, first, mean in zip(scores, heard, firsts, usual, strict=True):
            places = slice(first, first + width)
            z = np.arctanh(np.correlate(padded[first : first + width + 2 * half], excerpt) * scale[places])
            has_cues = variance[places] > 3 * FLAT
            z /= max(np.sqrt(z @ z / max(has_cues.sum(), 1)), LEAST_SPREAD)
            np.maximum(mean * np.minimum(z, MOST_Z) - mean**2 / 2, LEAST_SCORE, out=row)
        return scores
