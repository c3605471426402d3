"""A window and its text."""

from dataclasses import dataclass

import numpy as np

from ..transcript import Segment
from ..windows.window import Window


@dataclass(frozen=True)
class Decoded:
    window: Window
    segments: list[Segment]
    language: str  # The one that it was decoded in.
    languages: np.ndarray  # How likely each of the request's sounded.

    @property
    def seconds(self) -> float:
        return sum(segment.end - segment.start for segment in self.segments)
