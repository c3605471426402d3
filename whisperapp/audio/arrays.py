"""Arrays and tensors of samples, at any rate and of any number type."""

import math
import sys
from collections.abc import Callable, Generator, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import AudioError
from . import BLOCK_SECONDS, RATE, limits
from .resampling import Resampler
from .source import Chunk, Source

if TYPE_CHECKING:
    import torch

MAX_KERNEL = 1 << 20  # torchaudio's kernel has an entry for each pair of phases: 700 million from 44,101 Hz.
ZERO_CROSSINGS = 16


def is_tensor(audio: object) -> bool:
    """Without importing torch, which takes seconds: if it is not imported yet, nothing is a tensor."""
    return isinstance(audio, getattr(sys.modules.get("torch"), "Tensor", ()))


class Samples(Source):
    """Converts a block at a time, so a long or memory-mapped array is never copied whole."""

    def __init__(self, audio: np.ndarray | torch.Tensor, rate: int) -> None:
        super().__init__()
        self.name = "the tensor" if is_tensor(audio) else "the array"
        self._samples, self._rate = _channels_first(self.name, audio), rate
        self.channels, self._length = self._samples.shape
        limits.check_format(self.name, rate, self.channels)
        self.duration = self._length / rate
        limits.check_length(self.name, self.duration)
        self._zero, self._full_scale = _number_range(self._samples)

    def read(self, first: int = 0, last: int | None = None) -> np.ndarray:
        """float32 [channels, n] at the array's own rate, with full scale at 1."""
        with np.errstate(over="ignore"):  # What overflows is refused as infinite.
            samples = self._samples[:, first:last].astype(np.float32, order="C")
        return samples if self._full_scale == 1 else (samples - self._zero) / self._full_scale

    def chunks(self, start: float, end: float | None, cores: int) -> Generator[Chunk]:
        second = int(min(start, self._length / self._rate))
        firsts = range(second * self._rate, self._length, BLOCK_SECONDS * self._rate)
        blocks: Iterator[np.ndarray]
        if self._rate == RATE:
            blocks = (self.read(first, first + firsts.step) for first in firsts)
        elif resample := _torchaudio_resampler(self._rate):
            blocks = (self._resampled(resample, first, first + firsts.step) for first in firsts)
        else:
            blocks = self._streamed(firsts)
        position = second * RATE
        for block in blocks:
            yield Chunk(position, block)
            position += block.shape[1]

    def close(self) -> None:
        """The array is the caller's."""

    def _resampled(self, resample: Callable[[np.ndarray], np.ndarray], first: int, last: int) -> np.ndarray:
        """With margins of whole periods of both rates, blocks join as if the array had been resampled in one go."""
        period = self._rate // math.gcd(self._rate, RATE)
        margin = period * math.ceil(2 * ZERO_CROSSINGS * max(1, self._rate / RATE) / period)
        before = min(margin, first)
        block = resample(self.read(first - before, last + margin))
        return block[:, before * RATE // self._rate :][:, : (last - first) * RATE // self._rate]

    def _streamed(self, firsts: range) -> Iterator[np.ndarray]:
        resampler = Resampler(self.channels)
        for first in firsts:
            yield resampler.from_samples(self.read(first, first + firsts.step), self._rate)
        yield resampler.flush()


@lru_cache(maxsize=8)
def _torchaudio_resampler(rate: int) -> Callable[[np.ndarray], np.ndarray] | None:
    if rate * RATE > MAX_KERNEL * math.gcd(rate, RATE) ** 2:
        return None
    try:
        from torch import from_numpy
        from torchaudio.transforms import Resample
    except ImportError, OSError:  # Its Linux wheel does not load beside a CPU-only torch.
        return None
    resample = Resample(rate, RATE, lowpass_filter_width=ZERO_CROSSINGS)
    return lambda samples: resample(from_numpy(samples)).numpy()


def _channels_first(name: str, audio: Any) -> np.ndarray:
    if is_tensor(audio):
        try:
            audio = (audio.float() if str(audio.dtype) == "torch.bfloat16" else audio).numpy(force=True)
        except (TypeError, NotImplementedError) as error:
            raise AudioError(f"{name} cannot be read: it must be dense and hold floats or integers") from error
    if audio.dtype.kind not in "fiu":
        raise AudioError(f"{name} holds {audio.dtype} values; samples are floats or integers")
    if not audio.size:
        raise AudioError(f"{name} is empty")
    samples = np.atleast_2d(np.asarray(audio).squeeze())
    if samples.ndim > 2:
        raise AudioError(f"{name} has the shape {audio.shape}; it must have one axis of samples and one of channels")
    return samples if samples.shape[0] <= samples.shape[1] else samples.T


def _number_range(samples: np.ndarray) -> tuple[float, float]:
    """The value of silence, and its distance from full scale."""
    if samples.dtype.kind == "f":
        return 0, 1
    half = 2.0 ** (8 * samples.itemsize - 1)
    if samples.dtype.kind == "u":
        return half, half
    if samples.itemsize > 2:  # A wide type often holds narrow samples, as in an array made from a list.
        peak = max(int(samples.max()), -int(samples.min()))
        half = next(scale for scale in (2.0**15, 2.0**31, half) if peak <= scale)
    return 0, half
