"""The result of a transcription. Times are seconds on the recording's clock."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

from .errors import OptionError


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


@dataclass(frozen=True)
class Run:
    """A stretch of a subtitle's text that has one look."""

    text: str
    italic: bool = False
    bold: bool = False
    underline: bool = False
    strikeout: bool = False
    color: str | None = field(default=None, metadata={"pattern": "^#[0-9a-f]{6}$"})


@dataclass(frozen=True)
class Position:
    """Where a subtitle stands. Without `x` and `y`, it is at the edge or in the middle that its anchor names."""

    anchor: int = field(default=2, metadata={"ge": 1, "le": 9})  # As on a number pad: 8 is the middle of its top.
    x: float | None = field(default=None, metadata={"ge": 0, "le": 1})  # The anchor's, as a share of the picture.
    y: float | None = field(default=None, metadata={"ge": 0, "le": 1})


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
    logprobs: list[float] = field(default_factory=list)  # One for each of `tokens`, where the model gave them.
    runs: list[Run] = field(default_factory=list)  # From a subtitle file: its text with italics and the like.
    position: Position | None = None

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
    shot_changes: list[float] = field(default_factory=list)  # The video's cuts, to which cues snap.
    shaped: bool = False  # Whether its segments are finished cues, whose times and lines are written as they are.
    labelled: bool = True  # False if its cues are not to name their speakers, as in a file that did not.

    @property
    def text(self) -> str:
        return "".join(segment.text for segment in self.segments).strip()

    @property
    def speakers(self) -> list[str]:
        """In order of first speech."""
        in_order = sorted(self.segments, key=lambda segment: segment.start)
        return list(dict.fromkeys(segment.speaker for segment in in_order if segment.speaker))

    def rename_speakers(self, names: Mapping[str, str] | Sequence[str]) -> Transcript:
        """A copy with new names, given by old name or in order of first speech. Two with one name become one."""
        known = self.speakers
        has = f"the transcript has {', '.join(map(repr, known)) or 'no speakers':.200}"
        if not isinstance(names, Mapping):
            if isinstance(names, str):
                raise OptionError("give speakers' names as a list, or as a mapping from old names to new")
            if len(names) > len(known):
                raise OptionError(f"too many speakers' names: {has}")
            names = dict(zip(known, names, strict=False))
        for old, new in names.items():
            if old not in known:
                raise OptionError(f"no speaker is called {old!r:.60}: {has}")
            if not (isinstance(new, str) and new.strip()):
                raise OptionError(f"{new!r:.60} is no name for {old!r:.60}")
        renamed: dict[str | None, str] = {old: new.strip() for old, new in names.items()}
        segments = [replace(each, speaker=renamed.get(each.speaker, each.speaker)) for each in self.segments]
        return replace(self, segments=segments)

    def language_of(self, segment: Segment | None = None) -> str | None:
        """The language that the text, or one segment's, is written in: English for a translation."""
        if self.options.get("task") == "translate":
            return "en"
        return (segment and segment.language) or self.language

    # The subtitles package is built on these types, so the methods below import it when called.

    def as_cues(self, **style: Any) -> Transcript:
        """A shaped copy, with a segment for each cue. `style` takes the fields of `Style`, here and below."""
        from .subtitles.shaping import as_cues
        from .subtitles.style import Style

        return as_cues(self, Style.parse(**style))

    def render(self, format: str, name: str = "recording", **style: Any) -> str:
        """The text of a file in any format but docx. `name` is the recording's, for RTTM."""
        from .subtitles.formats import render
        from .subtitles.style import Style

        return render(self, format, Style.parse(**style), name)

    def to_bytes(self, format: str, name: str = "recording", **style: Any) -> bytes:
        from .subtitles.formats import render_bytes
        from .subtitles.style import Style

        return render_bytes(self, format, Style.parse(**style), name)

    def save(self, path: str | PathLike[str], **style: Any) -> None:
        """Write a file, whole or not at all, in the format that its suffix names."""
        from .subtitles.files import write_bytes
        from .subtitles.formats import format_of

        write_bytes(path, self.to_bytes(format_of(path), **{"name": Path(path).stem, **style}))

    def to_dict(self) -> dict[str, Any]:
        from .subtitles.stored import to_dict

        return to_dict(self)

    @staticmethod
    def from_dict(data: Any) -> Transcript:
        from .subtitles.stored import from_dict

        return from_dict(data)

    @staticmethod
    def load(path: str | PathLike[str], encoding: str | None = None, frame_rate: float | None = None) -> Transcript:
        """Read a subtitle file or a transcript's JSON. `frame_rate` is for a MicroDVD file that states none."""
        from .subtitles.reading import Script

        return Script.read(path, encoding, frame_rate).transcript()


@dataclass(frozen=True)
class Progress:
    done: float  # Seconds of the recording.
    total: float | None  # None while a recording's length is unknown.
    index: int = 0  # Which input this is about, in `transcribe_many`.
