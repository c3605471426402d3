"""Rules that depend on a row's position alone."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from .history import History
from .vocabulary import Vocabulary, ban_where


class Mask:
    """Every fixed ban and bias as one addition: `always` at each step, and `opening[i]` as well at position i."""

    def __init__(self, always: Tensor, opening: Sequence[Tensor] = ()) -> None:
        self._rows = torch.stack([*(always + row for row in opening), always])

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        last = len(self._rows) - 1
        return logits.add_(self._rows.index_select(0, history.lengths.clamp(max=last)) if last else self._rows)


class MinimumLength:
    """Bans end-of-text until a row has `length` tokens."""

    def __init__(self, vocabulary: Vocabulary, length: int) -> None:
        self._end, self._length = vocabulary.end_of_text, length

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        logits[:, self._end].add_(ban_where(history.lengths < self._length))
        return logits


class ForcedTokens:
    """Makes the token given for a position certain, and end-of-text from position `limit` on."""

    def __init__(self, vocabulary: Vocabulary, tokens: Mapping[int, int], limit: int) -> None:
        by_position = [*(tokens.get(position, vocabulary.spare) for position in range(limit)), vocabulary.end_of_text]
        self._tokens, self._limit = vocabulary.tensor(by_position)[:, None], limit
        self._others = ban_where(self._tokens != vocabulary.spare)
        self._itself = ban_where(self._tokens == vocabulary.spare)

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        position = history.lengths.clamp(max=self._limit)
        logits.add_(self._others.index_select(0, position))
        return logits.scatter_(1, self._tokens.index_select(0, position), self._itself.index_select(0, position))
