"""What a batch is asked to do with a window, and what it answers."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Impression:
    """What the model makes of a window before it has written anything."""

    no_speech: float
    languages: np.ndarray  # Probabilities, in the order of the tokenizer's languages.


@dataclass(frozen=True)
class Attempt:
    prompt: list[int]
    prefix: list[int]  # Counts as generated.
    temperature: float
    rows: int  # Rows that start alive: one for beams, which then branch, and one for each sample.
    wanted: int  # Hypotheses that must end before the search does.
    speech_end: int  # In timestamp steps; 0 lets the model stop where it likes.
    seed: tuple[int, ...]
    stops_loops: bool
    wary_until: int = 0  # The position up to which banned words have been taken back.


@dataclass(frozen=True)
class Candidate:
    """One hypothesis. It holds neither the prefix nor the end-of-text, but its score counts the latter."""

    tokens: list[int]
    logprobs: list[float]
    top_logprobs: list[list[tuple[int, float]]]
    score: float
    ended: bool  # False if it was stopped in a loop.

    @property
    def mean_logprob(self) -> float:
        return self.score / (len(self.tokens) + 1)

    def rank(self, length_penalty: float | None) -> float:
        length = max(len(self.tokens), 1)
        return self.score / (length if length_penalty is None else ((5 + length) / 6) ** length_penalty)
