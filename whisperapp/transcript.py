"""The result of a transcription. Times are seconds on the recording's clock."""

from dataclasses import dataclass, field
from os import PathLike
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
    __pydantic_config__ = {"allow_inf_nan": False}  # noqa: RUF012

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

    def language_of(self, segment: Segment | None = None) -> str | None:
        """The language that the text, or one segment's, is written in: English for a translation."""
        if self.options.get("task") == "translate":
            return "en"
        return (segment and segment.language) or self.language

    # The subtitles package is built on these types, so the methods below import it when called.

    def render(self, format: str, **style: Any) -> str:
        """The text of an srt, vtt, ass, tsv, txt or json file. `style` takes the fields of `Style`."""
        from .subtitles.formats import render
        from .subtitles.style import Style

        return render(self, format, Style.parse(**style))

    def save(self, path: str | PathLike[str], **style: Any) -> None:
        """Write a file, whole or not at all, in the format that its suffix names."""
        from .subtitles.files import write_text
        from .subtitles.formats import format_of

        write_text(path, self.render(format_of(path), **style))

    def to_dict(self) -> dict[str, Any]:
        from .subtitles.stored import to_dict

        return to_dict(self)

    @staticmethod
    def from_dict(data: Any) -> "Transcript":
        from .subtitles.stored import from_dict

        return from_dict(data)

    @staticmethod
    def load(path: str | PathLike[str]) -> "Transcript":
        """Read JSON that `save`, or openai-whisper, wrote."""
        from .subtitles.reading import read_text
        from .subtitles.stored import from_json

        return from_json(read_text(path), str(path))


@dataclass(frozen=True)
class Progress:
    done: float  # Seconds of the recording.
    total: float | None  # None while a recording's length is unknown.
    index: int = 0  # Which input this is about, in `transcribe_many`.
