"""A window as the engine sees it, and the work that can be asked for it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from ..processors.chain import Chain


# A result that may still be on the device. Another thread fetches it, so the device's thread never waits.
type Deferred[T] = Callable[[], T]


@dataclass(frozen=True)
class FirstTokenProbs:
    """The first token after start-of-transcript names the language, or says that there is no speech."""

    no_speech: float
    languages: np.ndarray  # In the order of the tokenizer's languages.


@dataclass(frozen=True)
class Candidate:
    """One hypothesis. It holds neither the prefix nor the end-of-text, but its score counts the latter."""

    tokens: list[int]
    logprobs: list[float]
    top_logprobs: list[list[tuple[int, float]]]
    score: float
    loop_period: int = 0  # If it was stopped in a loop, the text tokens to each turn.

    @property
    def ended(self) -> bool:
        return not self.loop_period

    @property
    def mean_logprob(self) -> float:
        return self.score / (len(self.tokens) + 1)

    def rank(self, length_penalty: float | None) -> float:
        length = max(len(self.tokens), 1)
        return self.score / (length if length_penalty is None else ((5 + length) / 6) ** length_penalty)


class BatchKey(NamedTuple):
    """What windows must have in common to share a decoding step."""

    width: int  # Beams or samples.
    is_beam_search: bool


class Work[T]:
    """One use of a window's encoded audio, which gives a `T`."""

    def is_finite(self, result: T) -> bool:
        """False if the model has overflowed."""
        raise NotImplementedError


class Classify(Work[FirstTokenProbs]):
    """Predict the first token."""

    def is_finite(self, result: FirstTokenProbs) -> bool:
        return bool(np.isfinite(result.no_speech))


@dataclass(frozen=True, eq=False)
class Generate(Work[list[Candidate]]):
    """Search for the text. No candidate comes back if the model's output is not finite."""

    chain: Chain
    prompt: list[int]
    prefix: list[int]  # Counts as generated.
    temperature: float = 0.0
    width: int = 1  # Beams at temperature 0, and samples above it.
    wanted: int = 1  # Hypotheses that must end before the search does.
    speech_end: int = 0  # In timestamp steps; 0 lets the model stop where it likes.
    seed: tuple[int, ...] = (0,)
    stops_loops: bool = False
    retracted: int = 0  # The position up to which banned words have been taken back.
    top_logprobs: int = 0

    @property
    def key(self) -> BatchKey:
        return BatchKey(self.width, self.width > 1 and not self.temperature)

    def is_finite(self, result: list[Candidate]) -> bool:
        return bool(result)


@dataclass(frozen=True, eq=False)
class Attend(Work[np.ndarray]):
    """Where in the first `frames` each token is spoken, from the second token on: [tokens - 1, frames]."""

    tokens: list[int]
    frames: int

    def is_finite(self, result: np.ndarray) -> bool:
        return bool(np.isfinite(result).all())


@dataclass(eq=False)
class Sequence:
    """It keeps its slot, and so its encoded audio, from its first work until it is released."""

    samples: np.ndarray
    keep: int | None  # The frame from which its padding is folded.
    caller: Hashable  # Callers take turns.
    order: tuple[float, ...] = ()  # Among one caller's sequences, the least goes first.
    is_urgent: bool = False  # Others that have slots get no more until it is done.
    merges: bool = False  # Its alike frames; only where windows are encoded singly.

    # The caller sets these three. The scheduler clears `work` just before it replies.
    work: Work[Any] | None = None
    reply: Callable[[Deferred[Any]], None] | None = None
    is_released: bool = False

    widened: Sequence | None = None  # What takes its place, in float32, once it has overflowed.
