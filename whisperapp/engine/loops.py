"""Tell when text has fallen into a loop."""

from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

TURNS = 3
TOKENS = 48  # People repeat themselves too, but seldom word for word for this long.


def loop_period(text: Tensor, padding: int) -> Tensor:
    """[n]: the tokens to a turn of the loop that each row ends in, or 0.

    text [n, at least TOKENS] has each row's text tokens, newest first, and then `padding`.
    """
    beyond = _beyond(text.shape[1] // TURNS, text.device)
    periods, compared = beyond.shape
    earlier = F.pad(text, (0, periods), value=padding)[:, 1:].unfold(1, compared, 1)[:, :periods]
    is_loop = ((earlier == text[:, None, :compared]) | beyond).all(2)
    found, shortest = is_loop.max(1)
    return (shortest + 1) * (found & (text[:, TOKENS - 1] != padding))


def second_turn(text: np.ndarray, period: int) -> int:
    """Where a text that ends in a loop begins to repeat itself."""
    differs = np.flatnonzero(text[period:] != text[:-period])
    return period + (int(differs[-1]) + 1 if len(differs) else 0)


@cache
def _beyond(periods: int, device: torch.device) -> Tensor:
    """[periods, places]: the places that need not repeat for a loop of each period."""
    period = torch.arange(1, periods + 1, device=device)[:, None]
    places = torch.arange(max(TOKENS - 1, (TURNS - 1) * periods), device=device)
    return places >= (TURNS * period).clamp(min=TOKENS) - period
