"""MicroDVD, which counts in the frames of a video."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ..transcript import Run
from .events import BLANK, BadLine, Event, Times, is_blank, numbered_lines, restamped
from .markup import EMPHASES, PLAIN, color_of, emphasised

_FRAMES = r"\{ *(-?\d{1,9}) *\} *\{ *(-?\d{1,9}|) *\}"
SIGNATURE = re.compile(rf"{BLANK}*+{_FRAMES}(.*)")
USUAL_RATE = 24000 / 1001
OPEN_ENDED = 4.0  # Most seconds for a cue with no end, which lasts until the next.

_RATE = re.compile(r"\{[01]\}\{[01]\} *(\d{1,3}(?:[.,]\d+)?) *$", re.MULTILINE)
_CODE = re.compile(r"\{([A-Za-z]):([^{}]*)\}")


def declared_rate(text: str) -> float | None:
    """By custom, a first cue on frame 1 has the rate as its text."""
    first = _RATE.match(text, max(text.find("{"), 0))
    return float(first[1].replace(",", ".")) or None if first else None


def read(text: str, rate: float) -> list[Event]:
    events: list[Event] = []
    open_ended = []
    for number, at, line in numbered_lines(text):
        cue = SIGNATURE.fullmatch(text, at, at + len(line))
        if not cue and (is_blank(line) or line.startswith("{DEFAULT}") or not (events or "{" in line)):
            continue
        if not cue or re.search(_FRAMES, cue[3]):
            raise BadLine(number, "is not one cue in the form {start}{end}text", line)
        if not events and _RATE.search(line):
            continue
        start = int(cue[1]) / rate
        end = int(cue[2]) / rate if cue[2] else start + OPEN_ENDED
        open_ended += [] if cue[2] else [len(events)]
        events.append(Event(number, round(start, 3), round(end, 3), list(_runs(cue[3])), [cue.span(1), cue.span(2)]))
    for index in open_ended:
        events[index].end = min([events[index].end, *(after.start for after in events[index + 1 : index + 2])])
    return events


def _runs(body: str) -> Iterator[Run]:
    """A code in capitals holds for the rest of the cue, and one in lower case for its line."""
    lasting = PLAIN
    for line in body.split("|"):
        look = lasting
        for code, value in _CODE.findall(line):
            look = _coded(look, code.lower(), value.lower())
            lasting = _coded(lasting, code.lower(), value.lower()) if code.isupper() else lasting
        text = _CODE.sub("", line)
        yield replace(look, text=text.removeprefix("/") + "\n", italic=look.italic or text.startswith("/"))


def _coded(look: Run, code: str, value: str) -> Run:
    if code == "c":  # $BBGGRR
        return replace(look, color=color_of(value[5:7] + value[3:5] + value[1:3]))
    for letter in EMPHASES.keys() & set(value) if code == "y" else ():
        look = emphasised(look, letter, True)
    return look


def retimed(text: str, moves: list[tuple[Event, Times]], rate: float) -> str:
    return restamped(text, moves, lambda time, old: old and str(round(time * rate)))
