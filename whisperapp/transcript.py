"""The result of a transcription. Times are seconds on the recording's clock."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Word:
    word: str  # With its leading space, if it has one: a segment's words join to its text.
    start: float
    end: float
    probability: float


@dataclass
class Hypothesis:
    """One reading of a whole window."""

    text: str
    tokens: list[int]
    score: float


@dataclass
class Segment:
    start: float
    end: float
    text: str  # With its leading space, if it has one.
    id: int = 0
    language: str | None = None
    speaker: str | None = None
    words: list[Word] = field(default_factory=list)
    tokens: list[int] = field(default_factory=list)
    temperature: float = 0.0
    avg_logprob: float = 0.0
    compression_ratio: float = 0.0
    no_speech_prob: float = 0.0
    doubts: list[str] = field(default_factory=list)  # The checks that it still fails, such as "loop" or "cut short".
    alternatives: list[Hypothesis] = field(default_factory=list)  # With `n_best`, on a window's first segment.
    top_logprobs: list[list[tuple[int, float]]] = field(default_factory=list)  # (id, log probability), per token.

    @property
    def doubtful(self) -> bool:
        return bool(self.doubts)


@dataclass
class Transcript:
    segments: list[Segment]
    language: str | None  # The spoken language; None when there was no speech to detect it from.
    duration: float
    language_probability: float | None = None  # None unless the language was detected.
    model: str | None = None
    options: dict[str, Any] = field(default_factory=dict)  # Those that differ from the defaults.
    track: int | None = None  # The audio track that was read.
    frame_rate: float | None = None  # Of the video, if there is one.
    warnings: list[str] = field(default_factory=list)
    unaligned: list[str] = field(default_factory=list)  # From `align`: passages of the script that were not heard.

    @property
    def text(self) -> str:
        return "".join(segment.text for segment in self.segments).strip()


@dataclass(frozen=True)
class Progress:
    done: float  # Seconds of the recording.
    total: float | None  # None while a recording's length is unknown.
    index: int = 0  # Which input this is about, in `transcribe_many`.
