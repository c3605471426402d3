"""Runs of tokens never to complete."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from torch import Tensor

from .history import History
from .rule import Rule
from .suffixes import Suffix, SuffixTable
from .vocabulary import BANNED, Vocabulary


class SuppressedSequences(Rule):
    """Bans the last token of a run of two or more when the history ends with the rest."""

    def __init__(self, vocabulary: Vocabulary, sequences: Iterable[Sequence[int]]) -> None:
        entries: dict[Suffix, dict[int, float]] = defaultdict(dict)
        for *rest, last in sequences:
            entries[tuple(rest), 0][last] = BANNED
        self._table = SuffixTable(vocabulary, entries)

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        return logits.scatter_add_(1, *self._table.look_up(history, history.recent(self._table.depth)))
