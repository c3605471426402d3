"""What a pipeline has to show so far. It writes on its own thread, and its caller reads on another."""

from dataclasses import dataclass, field
from threading import Condition
from typing import Any

from ..audio.recording import Recording
from ..transcript import Segment, Transcript


@dataclass(eq=False)
class Results:
    recording: Recording | None = None
    segments: list[Segment] = field(default_factory=list)
    position: float = 0.0  # Every segment that starts before this time is among `segments`.
    language: str | None = None
    transcript: Transcript | None = None  # It ends with this or with an error.
    error: BaseException | None = None
    changed: Condition = field(default_factory=Condition)

    @property
    def has_ended(self) -> bool:
        return self.transcript is not None or self.error is not None

    def update(self, new: list[Segment] | None = None, **changes: Any) -> None:
        with self.changed:
            if not self.has_ended:
                self.segments += new or []
                vars(self).update(changes)
                self.changed.notify_all()

    def fail(self, error: BaseException) -> None:
        self.update(error=error)
