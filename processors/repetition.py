"""Rules against repeats. They see text tokens only: a segment boundary repeats its timestamp, and rising timestamps
would hide a loop.
"""

import torch
from torch import Tensor

from .history import History
from .rule import Rule
from .vocabulary import BANNED, Vocabulary


class RepeatPenalties(Rule):
    """Once for each distinct token written: scales its logit towards unlikely by `factor`, then subtracts `amount`."""

    def __init__(self, vocabulary: Vocabulary, factor: float = 1.0, amount: float = 0.0) -> None:
        self._vocabulary, self._penalties = vocabulary, vocabulary.tensor([[factor, amount]], torch.float32)

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        text = history.text(self._vocabulary)
        factor, amount = history.setting(self._penalties).split(1, dim=1)
        factor, seen = factor.where(factor > 0, 1), logits.gather(1, text)
        return logits.scatter_(1, text, torch.where(seen > 0, seen / factor, seen * factor) - amount)


class NoRepeatedNgrams(Rule):
    """Bans a token that would write some run of `size` tokens for the second time."""

    def __init__(self, vocabulary: Vocabulary, size: int) -> None:
        self._vocabulary, self._size, self._longest = vocabulary, vocabulary.tensor([[size]]), size

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        size, longest = history.setting(self._size), self._longest
        text = history.text(self._vocabulary, history.tokens.shape[1] + longest - 1)
        runs = text.unfold(1, longest, 1)  # [rows, runs, longest], each with its last token first.
        beyond = torch.arange(1, longest, device=text.device) >= size[..., None]
        begins_alike = ((runs[:, :, 1:] == text[:, None, : longest - 1]) | beyond).all(2) & (size > 0)
        return logits.scatter_(1, torch.where(begins_alike, runs[:, :, 0], self._vocabulary.spare), BANNED)
