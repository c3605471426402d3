"""What the decoder remembers about a batch of windows, allocated once and written in place."""

from dataclasses import dataclass

from torch import Tensor

from .operations import Memory


@dataclass(frozen=True)
class Cache:
    memories: list[Memory]  # Per layer. The rows of a window share its one copy.
    histories: list[Tensor]  # Per layer, [windows, rows, context, 2 * width].

    def __getitem__(self, windows: slice | list[int]) -> "Cache":
        """Some windows: a slice shares storage with this cache, and a list is a copy."""
        memories = [tuple(part[windows] for part in memory) for memory in self.memories]
        return Cache(memories, [history[windows] for history in self.histories])

    def move(self, source: int, target: int, span: int) -> None:
        """Copy a window, with the first `span` positions of its history, over another."""
        for memory, history in zip(self.memories, self.histories, strict=True):
            history[target, :, :span] = history[source, :, :span]
            for part in memory:
                part[target] = part[source]
