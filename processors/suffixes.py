"""A prefix tree flattened into a hash table, so that all rows find their branches in a few tensor operations."""

import random
from collections.abc import Mapping, Sequence
from itertools import accumulate
from operator import mul

import torch
from torch import Tensor

from .vocabulary import Vocabulary

# Some symbols in reading order, and a small number that the caller's context must equal as well.
Suffix = tuple[Sequence[int], int]


class SuffixTable:
    """Maps ways that a row can end to amounts to add to the next token's logits.

    Suffixes are compared by a 64-bit hash, so a false match is about as likely as one in 10^13 look-ups.
    """

    def __init__(self, vocabulary: Vocabulary, entries: Mapping[Suffix, Mapping[int, float]]) -> None:
        self.depth = max((len(symbols) for symbols, _ in entries), default=1)
        generator = random.Random(0)
        weights = [generator.getrandbits(63) | 1 for _ in range(self.depth)]
        # Sums wrap around as int64 does. The length is hashed too, as a symbol may be 0.
        lengths = [generator.getrandbits(62) for _ in range(self.depth)]

        def key(symbols: Sequence[int], context: int) -> int:
            total: int = sum(map(mul, reversed(symbols), weights)) + lengths[len(symbols) - 1] + context
            return (total + 2**63) % 2**64 - 2**63

        hashes = {key(*suffix): amounts for suffix, amounts in entries.items()}
        # Entry 0 stands for no match. Each entry ends with the spare token, which a look-up repeats to fill its width.
        keys = sorted(hashes)
        lists = [{**amounts, vocabulary.spare: 0.0} for amounts in ({}, *(hashes[key] for key in keys))]
        ends = list(accumulate(map(len, lists)))
        self._weights, self._lengths = vocabulary.tensor(weights), vocabulary.tensor(lengths)
        self._keys = vocabulary.tensor([-(2**63), *keys, 2**63 - 1])
        self._firsts, self._lasts = vocabulary.tensor([0, *ends[:-1]]), vocabulary.tensor(ends) - 1
        self._tokens = vocabulary.tensor([token for amounts in lists for token in amounts])
        self._amounts = vocabulary.tensor([amount for each in lists for amount in each.values()], torch.float32)
        self._across = vocabulary.tensor(range(max(map(len, lists)) - 1))

    def find(self, symbols: Tensor, contexts: Tensor | None = None) -> Tensor:
        """[rows, depth]: the entry for a row's suffix of each length, or 0.

        symbols [rows, depth], newest first. contexts [rows, depth]: that of each suffix; 0 if not given.
        """
        hashes = (symbols * self._weights).cumsum(1).add_(self._lengths)
        if contexts is not None:
            hashes += contexts
        entries = torch.searchsorted(self._keys, hashes)
        return entries * (self._keys[entries] == hashes)

    def look_up(self, symbols: Tensor, contexts: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Tokens and amounts, both [rows, n], of every entry that `find` finds."""
        entries = self.find(symbols, contexts)[:, :, None]
        places = torch.minimum(self._firsts[entries] + self._across, self._lasts[entries]).flatten(1)
        return self._tokens[places], self._amounts[places]
