"""The decoder's cache. A window's keys and values stay in the slot and the rows where they were written."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import torch.nn.functional as F
from torch import Tensor

from .operations import CrossKV, Layers


@dataclass(frozen=True)
class KVCache:
    """A window has one slot for its audio, and one row for the tokens of each of its beams."""

    cross_kv: list[CrossKV]  # Per layer, indexed by slot.
    self_kv: list[Tensor]  # Per layer, [rows, context, 2 * width].
    merged: dict[int, Tensor] = field(default_factory=dict)  # By slot, `Encoded.places` where there are any.
    graphs: dict[Hashable, Layers] = field(default_factory=dict)  # Recorded passes, which hold its addresses.

    @property
    def rows(self) -> int:
        return len(self.self_kv[-1])

    def grow(self, rows: int) -> None:
        """Have at least this many rows. Layers are moved one by one, so little more memory is needed than is kept."""
        self.graphs.clear()
        for index, layer in enumerate(self.self_kv):
            if len(layer) < rows:
                self.self_kv[index] = F.pad(layer, (0, 0, 0, 0, 0, rows - len(layer)))
