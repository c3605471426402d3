"""What is on screen at one time."""

from dataclasses import dataclass, field

from ..transcript import Position, Run, Segment, Word


@dataclass
class Cue:
    start: float
    end: float
    lines: list[str]
    words: list[Word] = field(default_factory=list)  # Those on its lines, in order; the label is not among them.
    speaker: str | None = None
    language: str | None = None
    runs: list[Run] = field(default_factory=list)  # They join to its text; plain text needs none.
    position: Position | None = None
    label: str = ""  # With which its first line begins, such as "Ada: ".
    segments: list[Segment] = field(default_factory=list, compare=False, repr=False)  # That it has text from.

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    @property
    def styled(self) -> list[Run]:
        return self.runs or [Run(self.text)]
