"""Windows of different lengths pass the encoder end to end, as one tensor [1, frames, d], so that none is padded."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

from torch import Tensor


class Span(NamedTuple):
    start: int
    length: int
    unbiased: int  # How many frames at its start are sure to have a bias of 0.


@dataclass(frozen=True)
class Packing:
    spans: list[Span]
    table: Tensor  # The same, [n, 3], on the device.
    bias: Tensor  # [frames], added to each key's score: the log of how many frames it stands for.

    @classmethod
    def of(cls, sizes: Sequence[tuple[int, int]], bias: Tensor, integers: Callable[[Any], Tensor]) -> Packing:
        """From each window's length and unbiased frames."""
        starts = accumulate((length for length, _ in sizes), initial=0)
        spans = [Span(start, *size) for size, start in zip(sizes, starts, strict=False)]
        return cls(spans, integers(spans), bias)

    @property
    def longest(self) -> int:
        return max(span.length for span in self.spans)

    def windows(self, x: Tensor) -> Iterator[tuple[Tensor, Tensor | None]]:
        """Each one's part of x, and its bias if it has any."""
        for start, length, unbiased in self.spans:
            yield x[:, start : start + length], self.bias[start : start + length] if unbiased < length else None
