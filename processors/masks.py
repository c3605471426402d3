"""Rules that depend on a row's position alone."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from .history import History
from .rule import Rule
from .vocabulary import Vocabulary, ban_where


class Mask(Rule):
    """Every fixed ban and bias, as one addition."""

    def __init__(self, amounts: Tensor) -> None:
        self._amounts = amounts[None]

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        return logits.add_(history.setting(self._amounts))


class OpeningMasks(Rule):
    """Adds `amounts[i]` at position i."""

    def __init__(self, amounts: Sequence[Tensor]) -> None:
        self._amounts = torch.stack([*amounts, torch.zeros_like(amounts[0])])[None]

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        return logits.add_(history.setting(self._amounts, history.lengths.clamp(max=self._amounts.shape[1] - 1)))


class MinimumLength(Rule):
    """Bans end-of-text until a row has `length` tokens."""

    def __init__(self, vocabulary: Vocabulary, length: int) -> None:
        self._vocabulary, self._length = vocabulary, vocabulary.tensor([length])

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        logits[:, self._vocabulary.end_of_text].add_(ban_where(history.lengths < history.setting(self._length)))
        return logits


class ForcedTokens(Rule):
    """Makes the token given for a position certain, and end-of-text from position `limit` on."""

    def __init__(self, vocabulary: Vocabulary, tokens: Mapping[int, int], limit: int) -> None:
        by_position = [*(tokens.get(position, vocabulary.spare) for position in range(limit)), vocabulary.end_of_text]
        self._vocabulary, self._limit = vocabulary, vocabulary.tensor([[limit]])
        self._offsets = vocabulary.tensor([by_position]) - vocabulary.spare  # So that 0 forces nothing.

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        offsets = history.setting(self._offsets, history.lengths[:, None].minimum(history.setting(self._limit)))
        logits.add_(ban_where(offsets != 0))
        return logits.scatter_(1, offsets + self._vocabulary.spare, ban_where(offsets == 0))
