"""Decide a recording's language from its windows, taken in order so that the answer never depends on timing."""

import numpy as np

SURE = 0.8
ENOUGH_SPEECH = 8.0  # Seconds. A greeting can sound like any language, and be in another than the rest.
MOST_SPEECH = 90.0
MOST_WINDOWS = 8


class LanguageVote:
    def __init__(self, languages: tuple[str, ...]) -> None:
        self._languages = languages
        self._votes = np.zeros(len(languages))  # Probabilities, weighted by seconds of speech.
        self._windows = 0
        self.is_settled = len(languages) == 1

    @property
    def language(self) -> str | None:
        return self._languages[self._votes.argmax()] if self._votes.any() or len(self._languages) == 1 else None

    @property
    def probability(self) -> float | None:
        return float(self._votes.max() / self._votes.sum()) if self._votes.any() else None

    def add(self, probabilities: np.ndarray, seconds: float) -> None:
        self._votes += probabilities * seconds

    def weigh(self) -> None:
        """Settle if the windows so far leave no doubt, or if we have read on long enough."""
        heard = self._votes.sum()
        self._windows += bool(heard)
        is_clear = heard >= ENOUGH_SPEECH and self._votes.max() >= SURE * heard
        self.is_settled |= bool(is_clear or heard >= MOST_SPEECH or self._windows >= MOST_WINDOWS)

    def likeliest(self, probabilities: np.ndarray) -> str:
        """One window's own language. Where it is in doubt, those already heard in the recording count triple."""
        familiar = np.minimum(self._votes / ENOUGH_SPEECH, 1.0)
        return self._languages[(probabilities * (1 + 2 * familiar)).argmax()]
