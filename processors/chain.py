"""The one place that orders the processors."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from .history import History, Processor
from .sampling import Sampler
from .vocabulary import BANNED, Vocabulary

_LAST_RESORT = -1e30
_CERTAIN = 1e9


@dataclass(frozen=True, eq=False)
class Chain:
    """Turns a step's logits into scores. A later stage has the last word over an earlier one."""

    vocabulary: Vocabulary
    nudges: Sequence[Processor] = ()  # Penalties and boosts.
    own: Sequence[Processor] = ()  # The user's.
    bans: Sequence[Processor] = ()
    timestamps: Sequence[Processor] = ()
    forced: Sequence[Processor] = ()
    sample: Sampler = field(default_factory=Sampler)  # Affects the choice only, never the score.

    @property
    def capturable(self) -> bool:
        """Whether a CUDA graph can replay it: nothing is known about a user's processor."""
        return not self.own

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        """Log probabilities [rows, vocabulary], -inf for what is banned. `logits` may be overwritten."""
        # A history remembers what it works out, and the caller may refill its tensors for the next step.
        history = replace(history)
        logits = logits.float()
        for processor in self.nudges:
            logits = processor(logits, history)
        for processor in self.own:
            logits = processor(logits, history).float().nan_to_num(nan=BANNED, posinf=_CERTAIN, neginf=BANNED)
        for processor in (*self.bans, *self.timestamps, *self.forced):
            logits = processor(logits, history)
        return self._scores(logits)

    def _scores(self, logits: Tensor) -> Tensor:
        """A log-softmax in which a row with everything banned ends, which needs no search for such rows."""
        end = self.vocabulary.end_of_text
        logits[:, end].clamp_(min=_LAST_RESORT)
        scores = logits.log_softmax(1)
        torch.threshold_(scores[:, end], _LAST_RESORT / 2, BANNED)
        return scores
