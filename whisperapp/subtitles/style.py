"""How cues are shaped and written. The defaults follow Netflix's timed-text guide."""

from dataclasses import dataclass
from typing import Any

from ..declared import checked, option
from ..errors import OptionError

RESHAPING = ("max_line_width", "max_line_count", "max_words_per_line", "max_duration", "reading_speed")
_LINE_WIDTHS = {"zh": 16, "yue": 16, "ko": 16, "ja": 13}
_READING_SPEEDS = {"en": 20, "zh": 9, "yue": 9, "ko": 12, "ja": 4}


@dataclass(frozen=True)
class Style:
    """Build it with `Style.parse`."""

    __pydantic_config__ = {"allow_inf_nan": False}  # noqa: RUF012

    max_line_width: int | None = option(
        None,
        "Most characters on a line; if unset 42, but 16 in Chinese and Korean and 13 in Japanese",
        group="Subtitles",
        ge=1,
    )
    max_line_count: int = option(2, "Most lines in a cue", ge=1, le=10)
    max_words_per_line: int | None = option(None, "Most words on a line; any number if unset", ge=1)
    min_duration: float = option(5 / 6, "Fewest seconds that a cue is shown", ge=0, le=60)
    max_duration: float = option(7.0, "Most seconds that a cue is shown", ge=0.1, le=600)
    reading_speed: float | None = option(
        None, "Characters a second to stay under where the speech allows; if unset, it suits the language", ge=1
    )
    linger: float = option(0.5, "Seconds that a cue stays after its last word, when there is room", ge=0, le=60)
    close_gaps: float = option(0.5, "Close gaps between cues that are shorter than this many seconds", ge=0, le=60)
    gap_frames: int = option(2, "Frames to leave between cues", ge=0, le=100)
    frame_rate: float | None = option(None, "Frames a second; if unset the video's, or else 24", ge=1, le=1000)
    highlight_words: bool = option(False, "Mark each word as it is spoken")
    speaker_labels: bool = option(True, "Name the speaker at each change, when there are several")
    direction_marks: bool = option(False, "Mark right-to-left lines, for players that misplace their punctuation")
    keep_segments: bool = option(False, "Make each segment one cue, with the line breaks that it has")

    @classmethod
    def parse(cls, **given: Any) -> Style:
        """Check a user's values. None stands for the default."""
        known = cls.__dataclass_fields__
        return checked(cls, {name: value for name, value in given.items() if value is not None or name not in known})

    def __post_init__(self) -> None:
        if self.min_duration == Style.min_duration:
            object.__setattr__(self, "min_duration", min(self.min_duration, self.max_duration))
        if self.min_duration > self.max_duration:
            raise OptionError(f"min_duration ({self.min_duration:g} s) is above max_duration ({self.max_duration:g} s)")

    @property
    def changes_lines(self) -> bool:
        """Whether it asks for more than the defaults, so that cues which are shaped already need shaping again."""
        return self._differs(*RESHAPING)

    @property
    def changes_times(self) -> bool:
        return self._differs("min_duration", "linger", "close_gaps", "gap_frames")

    def _differs(self, *names: str) -> bool:
        return any(getattr(self, name) != getattr(Style, name) for name in names)

    def line_width(self, language: str | None) -> int:
        return self.max_line_width or _LINE_WIDTHS.get(language or "", 42)

    def characters_per_second(self, language: str | None) -> float:
        return self.reading_speed or _READING_SPEEDS.get(language or "", 17)

    def gap(self, video_rate: float | None) -> float:
        """Seconds between cues. A slide show's or a screen capture's rate would give a useless gap."""
        usual = video_rate if video_rate and 10 <= video_rate <= 240 else 24
        return self.gap_frames / (self.frame_rate or usual)
