"""Decoded frames, gathered and resampled. Decoding processes start sooner without NumPy, so this does without it."""

import math
from bisect import bisect_right
from itertools import accumulate
from typing import NamedTuple

import av

from . import BLOCK_SECONDS, RATE

MAX_QUEUED = 1 << 22  # Samples, over all channels.
SAMPLE_BYTES = 4


class Run(NamedTuple):
    """Frames of one format that were decoded one after another, whatever their timestamps say."""

    pts: list[int | None]  # Of each frame.
    tick: float  # A frame's timestamp is pts * tick - origin.
    origin: float
    lengths: list[int]  # Of each frame, in samples at `rate`.
    rate: int
    channels: list[bytes]  # float32 at 16 kHz.
    centre: int | None  # The channel that carries dialogue in a surround layout.
    offset: int  # In the file, of the first packet since the last that was lost.
    size: int  # Bytes in the frames' packets.


class RunBuilder:
    """Frames queue inside FFmpeg, which costs little for each."""

    def __init__(self, frame: av.AudioFrame, tick: float, origin: float, offset: int) -> None:
        self._tick, self._origin, self._offset, self._rate = tick, origin, offset, frame.sample_rate
        names = [channel.name for channel in frame.layout.channels]
        self._channels, self._centre = len(names), names.index("FC") if "FC" in names else None
        self._block = self._due = min(BLOCK_SECONDS * self._rate, MAX_QUEUED // len(names))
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
        self._lengths.append(frame.samples)
        return True

    @property
    def is_full(self) -> bool:
        return self._queued.samples_written > self._due

    def begin(self, seconds: float) -> None:
        """The frames so far only fill the resampler's filter. The next lies `seconds` into the track."""
        # The resampler must stand in the phase that it would have had from the track's start.
        period, queued = self._rate // math.gcd(self._rate, RATE), self._queued.samples
        if 0 < (surplus := (queued - round(seconds * self._rate)) % period) < queued / 2:
            self._queued.read(surplus)
        self._start, self._pts, self._lengths = self._queued.samples, [], []

    def take(self) -> list[Run]:
        """The frames that have come through the resampler, which holds a little back."""
        self._due += self._block
        self._resample(flush=False)
        ends = [self._output(end) for end in accumulate(self._lengths[:-1], initial=self._start)][1:]
        return self._run(bisect_right(ends, self._resampled.samples_written), to_the_end=False)

    def finish(self, following: list[av.AudioFrame]) -> list[Run]:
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

    def _run(self, count: int, to_the_end: bool) -> list[Run]:
        if not count:
            return []
        pts, lengths, self._pts, self._lengths = (
            self._pts[:count],
            self._lengths[:count],
            self._pts[count:],
            self._lengths[count:],
        )
        first, self._start = self._output(self._start) - self._given, self._start + sum(lengths)
        last = (
            self._resampled.samples
            if to_the_end
            else min(self._output(self._start) - self._given, self._resampled.samples)
        )
        self._given += last
        channels = [b""] * self._channels
        if last and (frame := self._resampled.read(last)):
            channels = [bytes(memoryview(plane)[first * SAMPLE_BYTES : last * SAMPLE_BYTES]) for plane in frame.planes]
        size, self.size = self.size, 0
        return [Run(pts, self._tick, self._origin, lengths, self._rate, channels, self._centre, self._offset, size)]
