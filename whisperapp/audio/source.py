"""What a recording needs of the container or the array behind it."""

from abc import ABC, abstractmethod
from collections.abc import Generator
from typing import NamedTuple

import numpy as np


class Chunk(NamedTuple):
    """Sound at 16 kHz and its place on the recording's clock. Chunks may leave gaps."""

    position: int  # In samples.
    samples: np.ndarray  # float32 [channels, n]
    centre: int | None = None  # The channel that carries dialogue in a surround layout.

    @property
    def end(self) -> int:
        return self.position + self.samples.shape[1]


class Source(ABC):
    name: str
    channels: int
    duration: float | None = None
    track: int | None = None
    frame_rate: float | None = None
    seekable = True

    def __init__(self) -> None:
        self.warnings: list[str] = []

    @abstractmethod
    def chunks(self, start: float, end: float | None, cores: int) -> Generator[Chunk]:
        """The sound from `start`, or somewhat before it. `end` is only a hint: the caller stops reading there.

        It may be called again with a `start` well after what has been read.
        """

    def shot_changes(self, start: float, end: float | None) -> list[float]:
        return []

    @abstractmethod
    def close(self) -> None:
        """Free what was opened for reading."""
