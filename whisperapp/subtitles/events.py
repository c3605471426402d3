"""Cues as a file has them, and the parsing that is shared by formats with a timing line for each cue."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from ..errors import AudioError
from ..transcript import Position, Run
from .times import TIME, clock, seconds

Span = tuple[int, int]
Times = tuple[float, float]

BLANK = r"[\s\u061c\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff\x00\x1a]"  # With the marks that no one can see.
_EMPTY = re.compile(f"{BLANK}*")
_ARROW = rf"{BLANK}*+(?:[-‐-―−=]{{1,4}} ?>|[→⟶]){BLANK}*+"
ARROW_TIMING = re.compile(
    rf"{BLANK}*+(?:(?P<number>\d{{1,9}})\.?{BLANK}++)?"
    r"(?!\d+:\d+ *+(?!-->)[^\d:：.,，])"  # "9:00 -> 10:00" is text.
    rf"(?P<start>{TIME}){_ARROW}(?P<end>{TIME})(?!,)(?P<rest>.*)"
)
# What must have been meant as a timing line: anywhere, and where a cue could begin. A full-width arrow is our own text.
_CLOCK = r"\d[:：] ?-?\d\d?[:：.,] ?-?\d"
_BROKEN = re.compile(rf"{_CLOCK}[^\s>]{{0,12}} {{0,4}}-+>|--> {{0,4}}-?\d+[:：]\d|^\W*+\d+:\S*+ *+-->")
_TWO_TIMES = re.compile(rf"\W*+(?:\d+ +)?{TIME}(?<=[.,:]\d{{3}})[^\w＞＜]{{0,8}}(?:to )?\d+:\d\d[:.,]\d+[\d.,:]*\W*$")
_OPENS_WITH_TIME = re.compile(rf"\W*+(?:\d+ +)?\d*{_CLOCK}|(?=.*:)(?:[^\d]{{0,6}}\d){{10}}")
_REGULAR = re.compile(r"-?[\d:]+[.,]\d{3} --> -?[\d:]+[.,]\d{3}")
_SETTINGS = re.compile(rf"(?:{BLANK}*+[A-Za-z]+\d?:[-\w%.,]++)*+{BLANK}*")  # Such as line:0, or SRT's X1:40.


class BadLine(AudioError):
    """The caller adds the file's name to the message."""

    def __init__(self, number: int | None, problem: str, text: str = "") -> None:
        shown = "".join(filter(str.isprintable, text.strip()[:80]))
        super().__init__(f"line {number} {problem}{': ' if shown else ''}{shown}")


@dataclass
class Event:
    line: int
    start: float
    end: float
    runs: list[Run]  # Untidy, and perhaps without any text.
    stamps: list[Span] = field(default_factory=list)  # Where the start, the end and any times between are written.
    speaker: str | None = None
    position: Position | None = None


@dataclass
class Block:
    """A timing line and all that follows it up to the next. What precedes the first is a block without one."""

    line: int
    timing: re.Match[str] | None
    lines: list[str] = field(default_factory=list)

    @property
    def first_words(self) -> str:
        """Text that has slipped onto the timing line."""
        assert self.timing
        return "" if _SETTINGS.fullmatch(self.timing["rest"]) else self.timing["rest"]

    def event(self, runs: list[Run]) -> Event:
        assert self.timing
        start, end = seconds(self.timing["start"]), seconds(self.timing["end"])
        return Event(self.line, start, end, runs, [self.timing.span("start"), self.timing.span("end")])


def is_blank(line: str) -> bool:
    return bool(_EMPTY.fullmatch(line))


def numbered_lines(text: str) -> Iterator[tuple[int, int, str]]:
    """Each line with its number and its place in the text."""
    at = 0
    for number, line in enumerate(text.split("\n"), 1):
        yield number, at, line
        at += len(line) + 1


def blocks(text: str, timing: re.Pattern[str], comment: re.Pattern[str] | None = None) -> list[Block]:
    """A line that resembles a timing line is refused, as its cue would otherwise join the one before."""
    found, may_open, in_comment = [Block(0, None)], True, False
    for number, at, line in numbered_lines(text):
        if (match := timing.fullmatch(text, at, at + len(line))) and not _BROKEN.search(match["rest"]):
            found.append(Block(number, match))
            may_open = in_comment = False
            continue
        if is_blank(line):
            may_open, in_comment = any(not is_blank(each) for each in found[-1].lines[-3:]), False
        else:
            in_comment |= may_open and bool(comment and comment.match(line))
            suspect = _BROKEN.search(line) or _TWO_TIMES.match(line) or (may_open and _OPENS_WITH_TIME.match(line))
            if suspect and not in_comment:
                raise BadLine(number, "has times that cannot be read", line)
            may_open &= line.strip().isdigit()
        found[-1].lines.append(line)
    return found


def with_regular_timings(text: str, mark: str) -> str:
    """Players would pass over an odd timing line, although we can read it."""

    def regular(line: str) -> str:
        if not (timing := ARROW_TIMING.fullmatch(line)):
            return line
        words = Block(0, timing).first_words
        if _REGULAR.match(line) and not words:
            return line
        times = " --> ".join(clock(max(seconds(timing[name]), 0), mark) for name in ("start", "end"))
        return "\n".join(filter(None, [timing["number"], times if words else times + timing["rest"], words.strip()]))

    return "\n".join(map(regular, text.split("\n")))


def restamped(text: str, moves: list[tuple[Event, Times]], stamp: Callable[[float, str], str]) -> str:
    """`stamp` spells a time, given the one that it replaces. Times inside a cue keep their share of it."""
    edits = []
    for event, (start, end) in moves:
        pace = (end - start) / (event.end - event.start) if event.end > event.start else 0
        inner = [start + (seconds(text[slice(*span)]) - event.start) * pace for span in event.stamps[2:]]
        for span, time in zip(event.stamps, [start, end, *inner], strict=True):
            edits.append((span, stamp(max(time, 0), text[slice(*span)])))
    parts, done = [], 0
    for (begin, stop), spelt in sorted(edits):
        parts += [text[done:begin], spelt]
        done = stop
    return "".join([*parts, text[done:]])
