"""One channel in stretches of a fixed length, measured for the cutter."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from ..audio.level import frame_levels, normalise_gain
from ..models.vad import CONTEXT, FRAME, voice_features

STRIDE = 256 * FRAME  # Samples measured at once. It is fixed, so that cuts do not depend on how a file is packed.


@dataclass(frozen=True, eq=False)
class Stride:
    samples: np.ndarray
    level: np.ndarray  # dBFS, per frame.
    heard: np.ndarray | None  # What the voice detector is given; None when it is off.
    features: Tensor | None = None

    def with_features(self) -> "Stride":
        """Most of the detector's work. It needs no state, so any thread can do it, in any order."""
        return self if self.heard is None else replace(self, heard=None, features=voice_features(self.heard))


class Strider:
    def __init__(self, vad: bool) -> None:
        self._rest = np.empty(0, np.float32)
        self._context = np.zeros(CONTEXT, np.float32) if vad else None

    def feed(self, samples: np.ndarray) -> Iterator[Stride]:
        samples = np.concatenate([self._rest, samples])
        whole = len(samples) - len(samples) % STRIDE
        self._rest = samples[whole:]
        for first in range(0, whole, STRIDE):
            yield self._measured(samples[first : first + STRIDE])

    def finish(self) -> Iterator[Stride]:
        if len(self._rest):
            yield self._measured(self._rest)

    def _measured(self, samples: np.ndarray) -> Stride:
        padded = np.pad(samples, (0, short), mode="reflect") if (short := -len(samples) % FRAME) else samples
        level, heard = frame_levels(padded), None
        if self._context is not None:
            heard = np.concatenate([self._context, normalise_gain(padded, level)])
            self._context = heard[-CONTEXT:]
        return Stride(samples, level, heard)
