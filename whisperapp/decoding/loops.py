"""Tell when text has fallen into a loop."""

import numpy as np

TURNS = 3
TOKENS = 48  # People repeat themselves too, but seldom word for word for this long.


def loop_start(text_tokens: np.ndarray) -> int | None:
    """If the text ends in a loop, the index at which its second turn begins."""
    if len(text_tokens) < TOKENS:
        return None
    backwards = text_tokens[::-1]
    for period in (np.flatnonzero(backwards[1 : len(backwards) // TURNS + 1] == backwards[0]) + 1).tolist():
        differs = np.flatnonzero(backwards[period:] != backwards[:-period])
        repeated = int(differs[0]) if len(differs) else len(backwards) - period
        if repeated + period >= max(TOKENS, TURNS * period):
            return int(len(backwards) - repeated)
    return None
