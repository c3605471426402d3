"""Rules against repeats. They see text tokens only: a segment boundary repeats its timestamp, and rising timestamps
would hide a loop.
"""

import torch
from torch import Tensor

from .history import History
from .vocabulary import BANNED, Vocabulary


class RepeatPenalties:
    """Once for each distinct token written: scales its logit towards unlikely by `factor`, then subtracts `amount`."""

    def __init__(self, vocabulary: Vocabulary, factor: float = 1.0, amount: float = 0.0) -> None:
        self._vocabulary, self._factor, self._amount = vocabulary, factor, amount

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        text = history.text(self._vocabulary)
        seen = logits.gather(1, text)
        scaled = torch.where(seen > 0, seen / self._factor, seen * self._factor)
        return logits.scatter_(1, text, scaled - self._amount)


class NoRepeatedNgrams:
    """Bans a token that would write some run of `size` tokens for the second time."""

    def __init__(self, vocabulary: Vocabulary, size: int) -> None:
        self._vocabulary, self._size = vocabulary, size

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        text = history.text(self._vocabulary, max(history.tokens.shape[1], self._size))
        runs = text.unfold(1, self._size, 1)  # [rows, runs, size], each with its last token first.
        begins_alike = (runs[:, :, 1:] == text[:, None, : self._size - 1]).all(2)
        return logits.scatter_(1, torch.where(begins_alike, runs[:, :, 0], self._vocabulary.spare), BANNED)
