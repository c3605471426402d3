"""Cut one channel into windows as it streams by.

Windows follow one another without holes, so the voice detector decides where to cut but drops nothing: a stretch in
which it hears no speech becomes a window of its own, for the model to judge. Only silence and steady noise are skipped.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..audio import RATE
from ..audio.level import STEADY
from .strides import STRIDE, Stride
from .window import SILENT, Window, frames

LONGEST = frames(30)
LONG_PAUSE = frames(4)  # No window, and so no segment, spans one.
MARGIN = frames(0.5)  # Kept on either side of speech, for the soft sounds that the detector misses.


class Cutter:
    def __init__(self, start: float, speaker: str | None, vad: bool) -> None:
        empty = np.empty(0, np.float32)
        self._rest = Window(start, empty, empty, empty if vad else None, speaker)
        self._added: list[Stride] = []  # They join the rest only once there is enough for a cut.

    @property
    def position(self) -> float:
        """No window still to come starts before this time."""
        return self._rest.start

    def add(self, stride: Stride) -> Iterator[Window]:
        self._added.append(stride)
        while len(stride.samples) == STRIDE and sum(len(part.level) for part in self._parts()) > LONGEST + LONG_PAUSE:
            self._join()
            yield from self._cut()

    def finish(self) -> Iterator[Window]:
        self._join()
        self._rest = replace(self._rest, closing=True)
        while len(self._rest.samples) >= RATE // 100:
            yield from self._cut()

    def _parts(self) -> list[Window | Stride]:
        return [self._rest, *self._added]

    def _join(self) -> None:
        parts, self._added = self._parts(), []
        samples = np.concatenate([each.samples for each in parts])
        level = np.concatenate([each.level for each in parts])
        voices = [each.voice for each in parts if each.voice is not None]
        self._rest = replace(self._rest, samples=samples, level=level, voice=np.concatenate(voices) if voices else None)

    def _cut(self) -> Iterator[Window]:
        window, self._rest = self._rest.split(self._next_cut())
        if window.voice is None or window.speech.any() or _may_hide_speech(window):
            closing = self._rest.closing and not len(self._rest.samples)
            yield replace(window, samples=window.samples.copy(), closing=closing)

    def _next_cut(self) -> int:
        rest = self._rest
        if rest.voice is not None and (cut := self._edge_of_speech()) and cut <= LONGEST:
            return cut
        if len(rest.samples) <= 30 * RATE:
            return len(rest.level)
        # The last two windows share what is left, since a scrap of a second or two has no context.
        latest = min(LONGEST, len(rest.level) - frames(3))
        return rest.best_pause(LONGEST // 2, latest, wanted=latest)

    def _edge_of_speech(self) -> int | None:
        """Where a long pause first begins or ends."""
        speech = self._rest.speech
        heard = np.flatnonzero(speech)
        if not len(heard):
            return None
        if heard[0] >= LONG_PAUSE - MARGIN:
            return int(heard[0]) - MARGIN
        ends = np.diff(heard, append=len(speech)) - 1 >= LONG_PAUSE
        return int(heard[ends.argmax()] + 1 + MARGIN) if ends.any() else None


def _may_hide_speech(window: Window) -> bool:
    """Singing and whispering escape the detector, but like any speech they rise and fall."""
    loud = np.sort(window.level)[-min(frames(0.25), len(window.level))]
    return bool(loud > SILENT and loud - np.percentile(window.level, 10) > STEADY)
