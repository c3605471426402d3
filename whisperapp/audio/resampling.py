"""FFmpeg's resampler, for sound that arrives bit by bit."""

from collections.abc import Iterable

import av
import numpy as np

from . import RATE


class Resampler:
    """One unbroken stream of one format, to float32 [channels, n] at 16 kHz. It holds a few samples until `flush`."""

    def __init__(self, channels: int) -> None:
        self.channels = channels
        self._resampler = av.AudioResampler("fltp", rate=RATE, threads=1)

    def from_samples(self, samples: np.ndarray, rate: int) -> np.ndarray:
        """`samples` is float32 [channels, n]."""
        if not samples.size:
            return samples
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), "fltp", f"{self.channels} channels")
        frame.sample_rate = rate
        return self._joined(self._resampler.resample(frame))

    def flush(self) -> np.ndarray:
        return self._joined(self._resampler.resample(None))

    def _joined(self, frames: Iterable[av.AudioFrame | None]) -> np.ndarray:
        parts = [frame.to_ndarray() for frame in frames if frame]
        return np.concatenate([np.zeros((self.channels, 0), np.float32), *parts], axis=1)
