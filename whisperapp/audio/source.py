"""What a recording needs of the container or the array behind it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np


class Chunk(NamedTuple):
    """Sound at 16 kHz and its place on the recording's clock. Chunks may leave gaps, or overlap."""

    position: int  # In samples.
    samples: np.ndarray  # float32 [channels, n]
    centre: int | None = None  # The channel that carries dialogue in a surround layout.


class Source(ABC):
    name: str
    channels: int
    duration: float | None = None
    track: int | None = None
    frame_rate: float | None = None

    def __init__(self) -> None:
        self.warnings: list[str] = []

    @abstractmethod
    def chunks(self, start: float) -> Iterator[Chunk]:
        """The sound from `start`, or from somewhat before it, to the end."""

    @abstractmethod
    def close(self) -> None:
        """Free what was opened for reading."""
