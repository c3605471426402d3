"""One channel in stretches of a fixed length, measured for the cutter."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..audio.level import frame_levels, normalise_gain
from ..models.vad import CONTEXT, FRAME, VoiceDetector, voice_features
from .window import SILENT

STRIDE = 256 * FRAME  # Samples measured at once. It is fixed, so that cuts do not depend on how a file is packed.
MUTE = SILENT - 10


@dataclass(frozen=True, eq=False)
class Stride:
    samples: np.ndarray
    level: np.ndarray  # dBFS, per frame.
    heard: np.ndarray | None  # What the voice detector is given; None when it is off.
    features: np.ndarray | None = None
    voice: np.ndarray | None = None  # The probability of speech, per frame.

    def with_features(self) -> Stride:
        """Most of the detector's work. It needs no state, so any thread can do it, in any order."""
        return self if self.heard is None else replace(self, heard=None, features=voice_features(self.heard))

    def with_voice(self, detector: VoiceDetector) -> Stride:
        """The rest of its work, which takes a channel's strides in order."""
        if self.features is None:
            return self
        return Stride(self.samples, self.level, None, voice=detector.probabilities(self.features) * (self.level > MUTE))


class Strider:
    def __init__(self, vad: bool) -> None:
        self._rest: list[np.ndarray] = []
        self._context = np.zeros(CONTEXT, np.float32) if vad else None

    def feed(self, samples: np.ndarray) -> Iterator[Stride]:
        while len(samples) >= (lacking := STRIDE - sum(map(len, self._rest))):
            parts, self._rest, samples = [*self._rest, samples[:lacking]], [], samples[lacking:]
            yield self._measured(np.concatenate(parts))
        if len(samples):
            self._rest.append(samples)

    def finish(self) -> Iterator[Stride]:
        if self._rest:
            yield self._measured(np.concatenate(self._rest))

    def _measured(self, samples: np.ndarray) -> Stride:
        padded = np.pad(samples, (0, short), mode="reflect") if (short := -len(samples) % FRAME) else samples
        level, heard = frame_levels(padded), None
        if self._context is not None:
            heard = np.concatenate([self._context, normalise_gain(padded, level)])
            self._context = heard[-CONTEXT:]
        return Stride(samples, level, heard)
