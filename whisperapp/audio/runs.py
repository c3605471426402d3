"""Decoded frames, gathered and resampled. Decoding processes start sooner without NumPy, so this does without it."""

import math
from bisect import bisect_right
from itertools import accumulate
from typing import NamedTuple

import av

from . import BLOCK_SECONDS, RATE

MAX_BLOCK = 1 << 22  # Samples, over all channels.
STEP = 1 << 16  # Samples resampled at a time, over all channels. So few stay in the processor's cache.
SAMPLE_BYTES = 4


class FrameRun(NamedTuple):
    """Frames of one format that were decoded one after another, whatever their timestamps say."""

    pts: list[int | None]  # Of each frame.
    tick: float  # A frame's timestamp is pts * tick - origin.
    origin: float
    lengths: list[int]  # Of each frame, in samples at `rate`.
    rate: int
    channels: int
    samples: bytearray  # float32 [channels, n] at 16 kHz.
    centre: int | None  # The channel that carries dialogue in a surround layout.
    offset: int  # In the file, of the first packet since the last that was lost.
    size: int  # Bytes in the frames' packets.


class RunBuilder:
    """Frames queue inside FFmpeg, which costs little for each."""

    def __init__(self, frame: av.AudioFrame, tick: float, origin: float, offset: int) -> None:
        self._tick, self._origin, self._offset, self._rate = tick, origin, offset, frame.sample_rate
        names = [channel.name for channel in frame.layout.channels]
        self._channels, self._centre = len(names), names.index("FC") if "FC" in names else None
        self._block = self._due = min(BLOCK_SECONDS * self._rate, MAX_BLOCK // len(names))
        self.room = min(STEP // len(names), self._due)  # Input samples. Below zero, it is time to call `take`.
        self._resampler = av.AudioResampler("fltp", rate=RATE, threads=1)
        self._queued, self._resampled = av.AudioFifo(), av.AudioFifo()
        self._pts: list[int | None] = []
        self._lengths: list[int] = []
        self._start = 0  # Input samples before the frames in those lists.
        self._given = 0  # Output samples that were given or passed over.
        self.size = 0

    def add(self, frame: av.AudioFrame) -> bool:
        """False if the frame has another rate, layout or number format."""
        pts, frame.pts = frame.pts, None  # The queue would insist on exact ones.
        try:
            self._queued.write(frame)
        except ValueError:
            frame.pts = pts
            return False
        self._pts.append(pts)
        self._lengths.append(length := frame.samples)
        self.room -= length
        return True

    def begin(self, seconds: float) -> None:
        """The frames so far only fill the resampler's filter. The next lies `seconds` into the track."""
        # The resampler must stand in the phase that it would have had from the track's start.
        period, queued = self._rate // math.gcd(self._rate, RATE), self._queued.samples
        if 0 < (surplus := (queued - round(seconds * self._rate)) % period) < queued / 2:
            self._queued.read(surplus)
        self._start, self._pts, self._lengths = self._queued.samples, [], []

    def take(self) -> list[FrameRun]:
        """Resample the queue. Once a block is full, return its frames but the few that the resampler holds back."""
        self._resample(flush=False)
        is_full = self._queued.samples_written > self._due
        self._due += self._block * is_full
        self.room = min(STEP // self._channels, self._due - self._queued.samples_written)
        if not is_full:
            return []
        ends = list(accumulate(self._lengths[:-1], initial=self._start))[1:]
        return self._run(bisect_right(ends, self._resampled.samples_written, key=self._output), to_the_end=False)

    def finish(self, following: list[av.AudioFrame]) -> list[FrameRun]:
        """`following` are the frames that the next run will begin with, which the filter needs to see."""
        count = len(self._lengths)
        for frame in following:
            if not self.add(frame):
                break
        self._resample(flush=True)
        return self._run(count, to_the_end=count == len(self._lengths))

    def _resample(self, flush: bool) -> None:
        queued = self._queued.read()
        for frame in [queued] * bool(queued) + [None] * flush:
            for resampled in filter(None, self._resampler.resample(frame)):
                resampled.pts = None
                self._resampled.write(resampled)

    def _output(self, samples: int) -> int:
        return -(-samples * RATE // self._rate)

    def _run(self, count: int, to_the_end: bool) -> list[FrameRun]:
        if not count:
            return []
        pts, lengths = self._pts[:count], self._lengths[:count]
        del self._pts[:count], self._lengths[:count]
        first, self._start = self._output(self._start) - self._given, self._start + sum(lengths)
        last = self._resampled.samples
        if not to_the_end:
            last = min(last, self._output(self._start) - self._given)
        self._given += last
        planes = frame.planes if last and (frame := self._resampled.read(last)) else ()
        samples = bytearray().join(memoryview(plane)[first * SAMPLE_BYTES : last * SAMPLE_BYTES] for plane in planes)
        size, self.size = self.size, 0
        timing = pts, self._tick, self._origin, lengths, self._rate
        return [FrameRun(*timing, self._channels, samples, self._centre, self._offset, size)]
