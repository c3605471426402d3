"""What a processor is told about each row."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor

from .vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class History:
    """The rows at one step, as int64 tensors on the logits' device. Rows are at different positions.

    tokens [rows, span]: generated tokens, without the prompt; any valid id past a row's length, and span > length.
    lengths [rows]: how many each row has.
    speech_end [rows]: where the window's speech ends, in 20 ms steps; 0 if unknown.
    retracted [rows]: up to which position tokens were taken back, or None if none can be; see `BannedWords`.
    slots [rows]: each row's index in the rules' tables; None if the tables have only one.
    """

    tokens: Tensor
    lengths: Tensor
    speech_end: Tensor
    retracted: Tensor | None = None
    slots: Tensor | None = None
    _texts: dict[Vocabulary, Tensor] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def written(self) -> Tensor:
        """[rows, span], true where `tokens` holds a generated token."""
        return torch.arange(self.tokens.shape[1], device=self.tokens.device) < self.lengths[:, None]

    def select(self, rows: Tensor) -> History:
        """Some of the rows, as a user's processor sees them."""
        return History(self.tokens[rows], self.lengths[rows], self.speech_end[rows])

    def setting(self, table: Tensor, index: Tensor | None = None) -> Tensor:
        """Each row's own part of a table, in a shape that broadcasts; or the items of it at `index` [rows, ...]."""
        if index is None:
            return table if self.slots is None else table.index_select(0, self.slots)
        if self.slots is None:
            return table[0][index]
        return table[self.slots.view(-1, *[1] * (index.dim() - 1)), index]

    def recent(self, count: int) -> Tensor:
        """[rows, count]: each row's last tokens, newest first, and -1 where it has fewer."""
        places = self.lengths[:, None] - torch.arange(1, count + 1, device=self.tokens.device)
        return self.tokens.gather(1, places.clamp(min=0)).masked_fill_(places < 0, -1)

    def text(self, vocabulary: Vocabulary, count: int | None = None) -> Tensor:
        """[rows, count or span]: each row's text tokens, newest first, then `vocabulary.spare`."""
        span = self.tokens.shape[1]
        if (text := self._texts.get(vocabulary)) is None:
            is_text = self.written & (self.tokens < vocabulary.end_of_text)
            so_far = is_text.cumsum(1)
            # Other tokens land in column 0, which is dropped.
            places = (so_far[:, -1:] + 1 - so_far) * is_text
            text = self.tokens.new_full((len(places), span + 1), vocabulary.spare).scatter_(1, places, self.tokens)
            text = self._texts[vocabulary] = text[:, 1:]
        if count is None or count <= span:
            return text[:, :count]
        return torch.nn.functional.pad(text, (0, count - span), value=vocabulary.spare)


# Takes float32 logits [rows, vocabulary], which it may change in place, and returns the new ones.
Processor = Callable[[Tensor, History], Tensor]
