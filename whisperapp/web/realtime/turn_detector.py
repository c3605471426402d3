"""Where a speaker's turns begin and end, in sound that is still arriving."""

from collections.abc import Iterator

import numpy as np

from ...audio import RATE
from ...audio.level import frame_levels, normalise_gain
from ...models.vad import FRAME, VoiceDetector
from .config import TurnDetection

ONSET = 3  # Frames of speech in a row that begin a turn; a click has fewer.
RELEASE = 0.7  # Times the threshold. Speech must fall below this to end, so that soft syllables keep a turn open.
LEVEL_FRAMES = 250  # The last eight seconds set the gain, so that a quiet microphone is heard too.


class TurnDetector:
    def __init__(self, settings: TurnDetection, position: int, is_speaking: bool) -> None:
        """`position` is the number of the first sample that it will be fed."""
        self.settings, self._position, self._is_speaking = settings, position, is_speaking
        self._detector = VoiceDetector()
        self._unmeasured, self._levels = np.zeros(0, np.float32), np.zeros(0, np.float32)
        self._contrary = 0  # Frames in a row that speak for the other state.

    def feed(self, samples: np.ndarray) -> Iterator[tuple[bool, int]]:
        """Each change: whether a turn begins or ends, and at which sample. Padding and closing silence are inside."""
        samples = np.concatenate([self._unmeasured, samples])
        whole = len(samples) - len(samples) % FRAME
        self._unmeasured = samples[whole:]
        for first in range(0, whole, 32 * FRAME):
            block = samples[first : min(first + 32 * FRAME, whole)]
            self._levels = np.concatenate([self._levels, frame_levels(block)])[-LEVEL_FRAMES:]
            for voice in self._detector(normalise_gain(block, self._levels)):
                self._position += FRAME
                if self._has_changed(float(voice)):
                    lead = ONSET * FRAME + self.settings.prefix_padding_ms * RATE // 1000
                    yield self._is_speaking, self._position - (lead if self._is_speaking else 0)

    def end_turn(self) -> None:
        self._is_speaking, self._contrary = False, 0

    def _has_changed(self, voice: float) -> bool:
        settings = self.settings
        if self._is_speaking:
            is_contrary, needed = (
                voice < RELEASE * settings.threshold,
                settings.silence_duration_ms * RATE / 1000 / FRAME,
            )
        else:
            is_contrary, needed = voice > settings.threshold, ONSET
        self._contrary = self._contrary + 1 if is_contrary else 0
        if self._contrary < max(needed, 1):
            return False
        self._is_speaking, self._contrary = not self._is_speaking, 0
        return True
