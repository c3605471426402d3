"""The grammar of timestamp tokens, and the rule against stopping early."""

import torch
from torch import Tensor

from .history import History
from .rule import Rule
from .vocabulary import BANNED, Vocabulary, ban_where

STEPS_PER_SECOND = 50
_LEFT_AFTER_CLOSING, _LEFT_AFTER_OPENING = 50, 10  # Steps of speech that may be left when the text ends.


class TimestampRules(Rule):
    """A window opens with an early timestamp; timestamps come in pairs and never decrease; a segment has a length;
    one is forced when together they outweigh every other token; and the text goes on while speech is left.
    """

    def __init__(self, vocabulary: Vocabulary, latest_start: float | None = 1.0) -> None:
        self._vocabulary, self._applies = vocabulary, vocabulary.tensor([[True]], torch.bool)
        steps = vocabulary.size if latest_start is None else round(latest_start * STEPS_PER_SECOND)
        self._latest_start = vocabulary.tensor([[vocabulary.first_timestamp + steps]])

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        first, end_of_text = self._vocabulary.first_timestamp, self._vocabulary.end_of_text
        ids = torch.arange(first, logits.shape[1], device=logits.device)
        last, before = history.recent(2).split(1, dim=1)
        # A row that the rules do not apply to writes no timestamps, so only its start needs telling apart.
        empty, stamped = (last < 0) & history.setting(self._applies), last >= first
        closed = stamped & (before >= 0) & (before < first)
        latest = (history.tokens * history.written).amax(1, keepdim=True)
        # A segment may open where the last one closed, but cannot close where it opened.
        too_early = ids < latest + ~closed
        stamps, end = logits[:, first:], logits[:, end_of_text : end_of_text + 1]
        stamps.masked_fill_(
            too_early | (stamped ^ closed) | (empty & (ids > history.setting(self._latest_start))), BANNED
        )

        # Whisper likes to stop a few seconds short, expecting the next window to start there. Ours does not.
        # An opening timestamp means that the model hears speech there, so less may be left after it.
        left = history.speech_end[:, None] + first - last
        speech_left = stamped & (left > torch.where(closed, _LEFT_AFTER_CLOSING, _LEFT_AFTER_OPENING))
        end.masked_fill_(empty | speech_left, BANNED)

        text, no_text = logits[:, :end_of_text], empty | closed
        rival = torch.maximum(text.amax(1, keepdim=True).masked_fill_(no_text, BANNED), end)
        outweighed = torch.cat([rival, stamps], 1).softmax(1)[:, :1] < 0.5
        end.masked_fill_(outweighed, BANNED)
        text.add_(ban_where(no_text | outweighed))
        return logits
