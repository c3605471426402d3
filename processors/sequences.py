"""Rules about runs of tokens: bans on completing them, and boosts along them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from torch import Tensor

from .history import History
from .suffixes import Suffix, SuffixTable
from .vocabulary import BANNED, Vocabulary


class SuppressedSequences:
    """Bans the last token of a run of two or more when the history ends with the rest."""

    def __init__(self, vocabulary: Vocabulary, sequences: Iterable[Sequence[int]]) -> None:
        entries: dict[Suffix, dict[int, float]] = defaultdict(dict)
        for *rest, last in sequences:
            entries[tuple(rest), 0][last] = BANNED
        self._table = SuffixTable(vocabulary, entries)

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        return logits.scatter_add_(1, *self._table.look_up(history.recent(self._table.depth)))


class Hotwords:
    """Adds `onward` to each token that carries on a phrase which the text has begun, and `opening` to first tokens."""

    def __init__(self, vocabulary: Vocabulary, phrases: Sequence[Sequence[int]], opening: float, onward: float) -> None:
        entries: dict[Suffix, dict[int, float]] = defaultdict(dict)
        for phrase in phrases:
            for length in range(1, len(phrase)):
                entries[tuple(phrase[:length]), 0][phrase[length]] = onward
        self._vocabulary, self._table = vocabulary, SuffixTable(vocabulary, entries)
        self._openings = vocabulary.bias({phrase[0]: opening for phrase in phrases})

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        tokens, amounts = self._table.look_up(history.text(self._vocabulary, self._table.depth))
        return logits.scatter_add_(1, tokens, amounts).add_(self._openings)
