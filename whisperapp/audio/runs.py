"""Decoded frames, gathered into blocks and resampled."""

from collections.abc import Iterable, Iterator

import av
import numpy as np

from . import BLOCK_SECONDS, RATE, limits
from .resampling import Resampler
from .source import Chunk

MAX_QUEUED = 1 << 22  # Samples, over all channels.


def resampled(name: str, frames: Iterable[tuple[float, bool, av.AudioFrame]]) -> Iterator[Chunk]:
    run = None
    for time, jumped, frame in frames:
        frame.pts = None  # The clock has read it, and the queue would insist on exact ones.
        if run is None or jumped or not run.add(frame):
            if run:
                yield run.finish()
            limits.check_format(name, frame.sample_rate, frame.layout.nb_channels)
            run = _Run(time, frame)
        elif time >= run.due:
            yield run.take()
    if run:
        yield run.finish()


class _Run:
    """Frames of one format that follow each other. They queue inside FFmpeg, which costs little for each."""

    def __init__(self, time: float, frame: av.AudioFrame) -> None:
        self._seconds = min(BLOCK_SECONDS, MAX_QUEUED / (frame.sample_rate * frame.layout.nb_channels))
        self.due = time + self._seconds
        self._position = round(time * RATE)
        names = [channel.name for channel in frame.layout.channels]
        self._centre = names.index("FC") if "FC" in names else None
        self._resampler = Resampler(len(names))
        self._queue = av.AudioFifo()
        self._queue.write(frame)

    def add(self, frame: av.AudioFrame) -> bool:
        """False if the frame has another rate, layout or number format."""
        try:
            self._queue.write(frame)
        except ValueError:
            return False
        return True

    def take(self) -> Chunk:
        self.due += self._seconds
        return self._chunk(self._drained())

    def finish(self) -> Chunk:
        return self._chunk(np.concatenate([self._drained(), self._resampler.flush()], axis=1))

    def _drained(self) -> np.ndarray:
        frame = self._queue.read()
        return self._resampler.from_frame(frame) if frame else np.zeros((self._resampler.channels, 0), np.float32)

    def _chunk(self, samples: np.ndarray) -> Chunk:
        chunk = Chunk(self._position, samples, self._centre)
        self._position += samples.shape[1]
        return chunk
