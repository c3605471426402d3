"""Blocks of samples as a microphone gives them, to one unbroken 16 kHz channel."""

import numpy as np
import torch

from ..audio import RATE
from ..audio.arrays import Samples
from ..audio.downmix import Downmix
from ..audio.recording import in_range
from ..audio.resampling import Resampler
from ..errors import AudioError, OptionError


class Intake:
    def __init__(self) -> None:
        self._downmix, self._resampler, self._rate = Downmix(), Resampler(1), RATE

    def take(self, samples: np.ndarray | torch.Tensor, rate: int) -> np.ndarray:
        """A bad block raises, and leaves the stream as it was. The rate may change between blocks."""
        if not isinstance(samples, np.ndarray | torch.Tensor):
            raise AudioError(f"a block of live audio is an array or a tensor, not {type(samples).__name__}")
        if not isinstance(rate, int | float | np.number) or rate % 1:
            raise OptionError(f"sample_rate is a whole number of samples a second, not {rate!r:.40}")
        if 0 in samples.shape:
            return np.zeros(0, np.float32)
        mono = self._downmix(in_range("the block", Samples(samples, int(rate)).read()))
        held = [self.flush()] if rate != self._rate else []
        self._rate = int(rate)
        return np.concatenate([*held, (mono if rate == RATE else self._resampler.from_samples(mono, self._rate))[0]])

    def flush(self) -> np.ndarray:
        resampler, self._resampler = self._resampler, Resampler(1)
        return resampler.flush()[0]  # type: ignore[no-any-return]
