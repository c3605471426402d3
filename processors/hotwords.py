"""Boosts for names and terms, along a prefix tree over their tokens."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import count

from torch import Tensor

from .history import History
from .rule import Rule
from .suffixes import Suffix, SuffixTable
from .vocabulary import Vocabulary

OPENING = 4.0  # The most that a phrase's first token gets.
ONWARD = 6.0  # What each later token gets.


class Hotwords(Rule):
    """Boosts each phrase's first token, and more strongly each token that continues a phrase already begun.

    `ranks` are those of `frequency_ranks`. `unprompted` phrases get no boost for their first token.
    `strength` scales every boost.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        ranks: Sequence[int],
        phrases: Collection[Sequence[int]],
        unprompted: Collection[Sequence[int]] = (),
        strength: float = 1.0,
    ) -> None:
        entries: dict[Suffix, dict[int, float]] = defaultdict(dict)
        for phrase in (*phrases, *unprompted):
            for length in range(1, len(phrase)):
                entries[tuple(phrase[:length]), 0][phrase[length]] = strength * ONWARD
        self._vocabulary, self._table = vocabulary, SuffixTable(vocabulary, entries)
        self._openings = vocabulary.bias(
            {first: strength * _opening(ranks[first], len(phrases)) for first, *_ in phrases}
        )[None]

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        tokens, amounts = self._table.look_up(history, history.text(self._vocabulary, self._table.depth))
        return logits.scatter_add_(1, tokens, amounts).add_(history.setting(self._openings))


@lru_cache(maxsize=4)
def frequency_ranks(spellings: tuple[bytes, ...]) -> list[int]:
    """Each token's place among those of its script, which a BPE vocabulary lists from common to rare."""
    places: dict[str, count[int]] = defaultdict(count)
    initials = (spelling.decode(errors="replace").strip()[:1] or " " for spelling in spellings)
    return [next(places[unicodedata.name(initial, "").partition(" ")[0]]) for initial in initials]


def _opening(rank: int, phrases: int) -> float:
    """A first token competes with every other word, so it gets more the rarer it is and the shorter the list.

    Boosting one like " w" or " in" would spoil ordinary words.
    """
    common = max(38 * (100 + phrases) ** 0.4, 300)  # Tokens up to this rank get nothing.
    return min(math.log(max(rank / common, 1)), OPENING)
