"""A prefix tree flattened into a hash table, so that all rows find their branches in a few tensor operations."""

import random
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import accumulate
from operator import mul

import torch
from torch import Tensor

from .history import History
from .rule import Rule
from .vocabulary import Vocabulary

# Some symbols in reading order, and a small number that the caller's context must equal as well.
Suffix = tuple[Sequence[int], int]

_SIGN = -(2**63)  # Set in every key, so that the zeros which pad a table sort last and match nothing.
_DEEPEST = 4096  # Symbols; more than a phrase of the greatest length can have.
_generator = random.Random(0)
# A suffix's length is hashed too, as a symbol may be 0.
_WEIGHTS, _LENGTHS = ([_generator.getrandbits(62) | 1 for _ in range(_DEEPEST)] for _ in range(2))


class SuffixTable(Rule):
    """Maps ways that a row can end to amounts to add to the next token's logits.

    Suffixes are compared by a 63-bit hash, so a false match is about as likely as one in 10^13 look-ups.
    """

    def __init__(self, vocabulary: Vocabulary, entries: Mapping[Suffix, Mapping[int, float]]) -> None:
        hashes = {_hash(*suffix): amounts for suffix, amounts in entries.items()}
        # Entry 0 stands for no match. Each entry ends with the spare token, which a look-up repeats to fill its width.
        keys = sorted(hashes)
        lists = [{**amounts, vocabulary.spare: 0.0} for amounts in ({}, *(hashes[key] for key in keys))]
        ends = list(accumulate(map(len, lists)))
        self.depth = max((len(symbols) for symbols, _ in entries), default=1)
        self._width = max(map(len, lists)) - 1
        self._keys = vocabulary.tensor([[_SIGN, *keys, 0]])
        self._firsts, self._lasts = vocabulary.tensor([[0, *ends[:-1]]]), vocabulary.tensor([ends]) - 1
        self._tokens = vocabulary.tensor([[token for amounts in lists for token in amounts]])
        self._amounts = vocabulary.tensor([[amount for each in lists for amount in each.values()]], torch.float32)

    def find(self, history: History, symbols: Tensor, contexts: Tensor | None = None) -> Tensor:
        """[rows, depth]: the entry for a row's suffix of each length, or 0.

        symbols [rows, depth], newest first. contexts [rows, depth]: that of each suffix; 0 if not given.
        """
        weights, lengths = _coefficients(symbols.device)[:, : symbols.shape[1]]
        hashes = (symbols * weights).cumsum(1).add_(lengths)
        if contexts is not None:
            hashes += contexts
        hashes |= _SIGN
        if history.slots is None:
            entries = torch.searchsorted(self._keys[0], hashes)
        else:  # Searching every slot's keys costs less than gathering each row's.
            everywhere = torch.searchsorted(self._keys, hashes.flatten().repeat(len(self._keys), 1))
            entries = everywhere.view(-1, *hashes.shape).gather(
                0, history.slots[None, :, None].expand(1, *hashes.shape)
            )[0]
        return entries * (history.setting(self._keys, entries) == hashes)

    def look_up(self, history: History, symbols: Tensor, contexts: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Tokens and amounts, both [rows, n], of every entry that `find` finds."""
        entries = self.find(history, symbols, contexts)[:, :, None]
        places = history.setting(self._firsts, entries) + torch.arange(self._width, device=entries.device)
        places = places.minimum(history.setting(self._lasts, entries)).flatten(1)
        return history.setting(self._tokens, places), history.setting(self._amounts, places)


def _hash(symbols: Sequence[int], context: int) -> int:
    """Sums wrap around as int64 does."""
    total: int = sum(map(mul, reversed(symbols), _WEIGHTS, strict=False)) + _LENGTHS[len(symbols) - 1] + context
    return total % 2**63 + _SIGN


@cache
def _coefficients(device: torch.device) -> Tensor:
    return torch.tensor([_WEIGHTS, _LENGTHS], device=device)
