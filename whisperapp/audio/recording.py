"""Any input as gap-free 16 kHz blocks."""

import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import IO, TYPE_CHECKING, Any, Self, cast

import numpy as np

from ..errors import AudioError, OptionError
from . import BLOCK_SECONDS, RATE, limits
from .arrays import Samples, is_tensor
from .container import Container
from .downmix import Downmix
from .source import Chunk, Source

if TYPE_CHECKING:
    from torch import Tensor
else:
    Tensor = Any  # Reading a file needs no torch.

type AudioInput = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | np.ndarray | Tensor

BLOCK = BLOCK_SECONDS * RATE
WORTH_SKIPPING = 3 * BLOCK  # Between excerpts. A source has decoded up to two blocks more than it has given.
LOUDEST = 8.0  # Times full scale. Float recorders do go above 1.


def open_audio(
    audio: AudioInput,
    sample_rate: int | None = None,
    track: int | None = None,
    split_channels: bool = False,
    start: float = 0.0,
    end: float | None = None,
    *,
    languages: tuple[str, ...] = (),
) -> Recording:
    """Read an input's header. Its sound is decoded as `blocks` asks for it.

    Without `track`, one that is tagged with any of `languages` is preferred.
    """
    if start > limits.MAX_HOURS * 3600:
        raise OptionError(
            f"start ({start:g} s) is past the end of any recording: the limit is {limits.MAX_HOURS} hours"
        )
    if isinstance(audio, np.ndarray) or is_tensor(audio):
        if track:
            raise OptionError(f"an array has no audio track {track}")
        return Recording(Samples(cast(Any, audio), sample_rate or RATE), split_channels, start, end)
    if not isinstance(audio, str | os.PathLike | bytes | bytearray | memoryview) and not hasattr(audio, "read"):
        raise AudioError(
            f"audio must be a path, bytes, a binary file, an array or a tensor, not {type(audio).__name__}"
        )
    if sample_rate is not None:
        raise OptionError("sample_rate is for arrays and tensors; a file states its own")
    return Recording(Container(audio, track, languages), split_channels, start, end)


class Recording:
    """An open input, to be read once and by one thread at a time."""

    def __init__(self, source: Source, split_channels: bool, start: float, end: float | None) -> None:
        self._source, self._start, self._end = source, start, end
        self._downmix = Downmix()
        self.name, self.track, self.frame_rate = source.name, source.track, source.frame_rate
        self.warnings, self.seekable = source.warnings, source.seekable
        self.duration = source.duration  # The header's figure, until `blocks` has reached the end.
        self.speakers: list[str | None] = [None]
        if split_channels:
            self.speakers = [f"Channel {number + 1}" for number in range(source.channels)]

    def blocks(self, cores: int = 1) -> Generator[np.ndarray]:
        """float32 [speakers, n], a few seconds each, from `start` on, with silence where the timestamps leave gaps.

        `cores` lets a long file be decoded in that many processes, which changes no sample.
        """
        first = position = round(self._start * RATE)
        last = round(min(self._end or np.inf, 2 * limits.MAX_HOURS * 3600) * RATE)
        with closing(self._source.chunks(self._start, self._end, cores)) as chunks:
            for chunk in chunks:
                limits.check_length(self.name, min(chunk.position, last) / RATE)
                for block in self._blocks_of(chunk, position, last):
                    position += block.shape[1]
                    self.duration = self.duration and max(self.duration, position / RATE)
                    yield block
                if chunk.end > last:
                    self.duration = max(self.duration or 0, position / RATE)
                    return
        if position == first:
            if first:
                raise OptionError(f"start ({self._start:g} s) is past the end of {self.name}")
            raise AudioError(f"{self.name} has no audio that can be decoded")
        self.duration = position / RATE

    def excerpts(self, spans: Iterable[tuple[float, float]]) -> Iterator[np.ndarray]:
        """Instead of `blocks`: the mono samples of each (start, end), in order of time. Past the end they are fewer."""
        chunks: Iterator[Chunk] | None = None
        chunk: Chunk | None = None
        for start, end in spans:
            position, last = round(start * RATE), round(end * RATE)
            if chunks is None or (chunk and position - chunk.end > WORTH_SKIPPING):
                chunks = self._source.chunks(start, None, 1)
                chunk = next(chunks, None)
            blocks = [np.zeros(0, np.float32)]
            while chunk:
                for block in self._blocks_of(chunk, position, last):
                    position += block.shape[1]
                    blocks.append(block.sum(0))
                if chunk.end >= last:
                    break
                chunk = next(chunks, None)
            yield np.concatenate(blocks)

    def shot_changes(self) -> list[float]:
        """When each shot of the picture begins, between `start` and `end`. Call it when done with `blocks`."""
        return self._source.shot_changes(self._start, self._end)

    def _blocks_of(self, chunk: Chunk, position: int, last: int) -> Iterator[np.ndarray]:
        """The silence before a chunk, and what it adds between `position` and `last`."""
        silent_until = min(chunk.position, last)
        for silent in range(position, silent_until, BLOCK):
            yield np.zeros((len(self.speakers), min(BLOCK, silent_until - silent)), np.float32)
        samples = chunk.samples[:, max(0, position - chunk.position) : max(0, last - chunk.position)]
        if samples.size:
            yield np.ascontiguousarray(self._for_speakers(in_range(self.name, samples), chunk.centre))

    def _for_speakers(self, samples: np.ndarray, centre: int | None) -> np.ndarray:
        wanted = len(self.speakers)
        if len(samples) > wanted:  # Channels that appear mid-stream join the last, so that their speech is kept.
            mixed = self._downmix(samples[wanted - 1 :], centre if wanted == 1 else None)
            return np.concatenate([samples[: wanted - 1], mixed])
        return samples if len(samples) == wanted else np.pad(samples, ((0, wanted - len(samples)), (0, 0)))

    def close(self) -> None:
        self._source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def in_range(name: str, samples: np.ndarray) -> np.ndarray:
    """Refuse what is not a number, scale floats that were integers, and clip stray values."""
    peak = max(samples.max(), -samples.min())
    if not np.isfinite(peak):
        raise AudioError(f"{name} has samples that are NaN or infinite")
    if peak <= LOUDEST:
        return samples
    if np.count_nonzero(np.abs(samples) > 1) > np.count_nonzero(samples) / 2:
        samples = samples / np.float32(2**15 if peak < 2**16 else 2**31)
    return samples.clip(-LOUDEST, LOUDEST)
