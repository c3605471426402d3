"""The decoder's keys and values. They are allocated once, and stay where they were written."""

from dataclasses import dataclass

from torch import Tensor

from .operations import CrossKV


@dataclass(frozen=True)
class KVCache:
    """A window has one slot for its audio, and one row for the tokens of each of its beams."""

    cross_kv: list[CrossKV]  # Per layer, indexed by slot.
    self_kv: list[Tensor]  # Per layer, [rows, context, 2 * width].
