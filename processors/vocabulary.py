"""Where each kind of token lies, and the device that the processors' tables live on."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

BANNED = float("-inf")


@dataclass(frozen=True)
class Vocabulary:
    """Ids run: text, end-of-text, at least one control token, timestamps."""

    end_of_text: int
    first_timestamp: int
    size: int
    device: torch.device | str = "cpu"

    @property
    def spare(self) -> int:
        """A control token, which is never written: lists of ids are padded with it, and its logit may be spoilt."""
        return self.end_of_text + 1

    def tensor(self, values: Any, dtype: torch.dtype = torch.int64) -> Tensor:
        return torch.as_tensor(values, dtype=dtype).to(self.device)

    def bias(self, amounts: dict[int, float]) -> Tensor:
        """[size], to add to logits."""
        row = torch.zeros(self.size)
        row[list(amounts)] = torch.tensor(list(amounts.values()), dtype=torch.float32)
        return row.to(self.device)

    def ban(self, ids: Iterable[int]) -> Tensor:
        """[size], to add to logits."""
        return torch.zeros(self.size).index_fill_(0, torch.tensor(list(ids), dtype=torch.int64), BANNED).to(self.device)


def ban_where(condition: Tensor) -> Tensor:
    """What to add to logits. On a CPU, adding it to whole rows is several times quicker than `masked_fill`."""
    return torch.where(condition, BANNED, 0.0)
