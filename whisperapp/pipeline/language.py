"""Decide a recording's language from its windows, taken in order so that the answer never depends on timing."""

import numpy as np

SURE = 0.8
ENOUGH_SPEECH = 8.0  # Seconds. A greeting can sound like any language, and be in another than the rest.
MOST_SPEECH = 90.0


class LanguageVote:
    def __init__(self, languages: tuple[str, ...], enough: float = ENOUGH_SPEECH) -> None:
        self._languages, self._enough = languages, enough
        self._votes = np.zeros(len(languages))  # Probabilities, weighted by seconds of speech.
        self.is_settled = len(languages) == 1

    @property
    def language(self) -> str | None:
        return self._languages[self._votes.argmax()] if self._votes.any() or len(self._languages) == 1 else None

    @property
    def probability(self) -> float | None:
        return max(self.probabilities.values(), default=None)

    @property
    def probabilities(self) -> dict[str, float]:
        """Likeliest first; none before any speech."""
        shares = zip(self._languages, (self._votes / (self._votes.sum() or 1)).tolist(), strict=True)
        return dict(sorted(shares, key=lambda pair: -pair[1])) if self._votes.any() else {}

    def add(self, probabilities: np.ndarray, seconds: float) -> None:
        self._votes += probabilities * seconds

    def weigh(self) -> None:
        """Settle if the windows so far leave no doubt, or if we have read on long enough."""
        heard = self._votes.sum()
        is_clear = heard >= self._enough and self._votes.max() >= SURE * heard
        self.is_settled |= bool(is_clear or heard >= MOST_SPEECH)
