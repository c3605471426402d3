"""The processor settings of all the slots of a batch."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .chain import Chain
from .history import History, Processor
from .rule import Rule


class SlotTables:
    """Tables are written in place, so a captured graph goes on working when a slot gets other settings."""

    def __init__(self, slots: int) -> None:
        self.moves = 0  # How often a table was reallocated, which invalidates the graphs captured before.
        self._chains: list[Chain | None] = [None] * slots
        self._rules: dict[type, Rule] = {}

    def combine(
        self, slots: Sequence[int], chains: Sequence[Chain], rounded: Callable[[int], int] = int
    ) -> tuple[Chain, Hashable]:
        """One chain that treats the rows of each slot as its own chain would, given their `History.slots`.

        With it comes a key, which is equal for chains that run the same operations on the same shapes.
        """
        for slot, chain in zip(slots, chains, strict=True):
            if self._chains[slot] is not chain:
                self._write(slot, chain)
        distinct = list(dict.fromkeys(chains))
        sources = {kind: [chain.rules[kind] for chain in distinct if kind in chain.rules] for kind in self._rules}
        rules = [self._rules[kind].bounded(sources[kind], rounded) for kind in sources if sources[kind]]
        key: Any = tuple((type(rule), rule.bounds) for rule in rules)
        own = [
            partial(_on_slots, processor, [slot for slot, each in zip(slots, chains, strict=True) if each is chain])
            for chain in distinct
            for processor in chain.own
        ]
        return Chain(chains[0].vocabulary, rules, own), key

    def _write(self, slot: int, chain: Chain) -> None:
        before, self._chains[slot] = self._chains[slot], None
        for kind in chain.rules.keys() - self._rules.keys():
            self._rules[kind] = chain.rules[kind].blank(len(self._chains))
        for kind, rule in self._rules.items():
            if before is None or kind in before.rules or kind in chain.rules:
                self.moves += rule.write(slot, chain.rules.get(kind))
        self._chains[slot] = chain


def _on_slots(processor: Processor, slots: list[int], logits: Tensor, history: History) -> Tensor:
    """A user's processor sees the rows of its own call alone."""
    assert history.slots is not None
    rows = torch.isin(history.slots, history.slots.new_tensor(slots)).nonzero()[:, 0]
    return logits.index_copy_(0, rows, processor(logits[rows], history.select(rows)).float())
