"""WebVTT."""

import html
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from ..transcript import Position, Run
from .cues import Cue
from .events import ARROW_TIMING, BLANK, BadLine, Block, Event, Times, blocks, is_blank, restamped, with_regular_timings
from .highlight import word_spans
from .markup import COLORS, PLAIN, cell, color_of, cut, emphasised, letter_tags, placed, tagged
from .tidy import one_line
from .times import TIME, clock

SIGNATURE = re.compile(rf"{BLANK}*+WEBVTT(?:\s.*)?")

_COMMENT = re.compile(r"\s*(?:NOTE|STYLE|REGION|WEBVTT)(?:\s|$)")
_TAG = re.compile(r"<(/?)([A-Za-z]++|(?=\d))([^\s<>]*+)([^<>\n]*+)>")
_WORD_TIME = re.compile(f"<({TIME})>")
_LINE = re.compile(r"\bline:(-?\d+(?:\.\d+)?)(%?)(?:,(\w+))?")
_POSITION = re.compile(r"\bposition:(\d+(?:\.\d+)?)%")
_ALIGN = re.compile(r"\balign:(\w+)")
_SIDES = {"start": 0, "left": 0, "end": 2, "right": 2}
_CLASSES = {value: name for name, value in COLORS.items()}
_NOT_IN_VOICE = re.compile(r"[<>&{}\\]|--+")  # Players show escapes inside a tag as text.


def read(text: str) -> Iterator[Event]:
    for block, after in pairwise([*blocks(text, ARROW_TIMING, _COMMENT)[1:], None]):
        assert block and block.timing
        runs, voices = _runs(f"{block.first_words}\n{_body(block, is_last=after is None)}")
        rest = block.timing["rest"]
        event = replace(block.event(runs), speaker=voices.pop() if len(voices) == 1 else None, position=_place(rest))
        stop = block.timing.end() + sum(len(line) + 1 for line in block.lines)
        event.stamps += [time.span(1) for time in _WORD_TIME.finditer(text, block.timing.end(), stop)]
        yield event


def _body(block: Block, is_last: bool) -> str:
    """A blank line ends a cue. Only comments and the next cue's name may follow it."""
    body: list[str] = []
    is_over = in_comment = False
    for at, line in enumerate(block.lines):
        is_after_blank = at > 0 and is_blank(block.lines[at - 1])
        if is_blank(line):
            is_over, in_comment = is_over or bool(body), False
        elif in_comment or (is_after_blank and _COMMENT.match(line)):
            is_over = in_comment = True
        elif is_after_blank and not is_last and at == len(block.lines) - 1:
            break
        elif is_over:
            raise BadLine(block.line + at + 1, "belongs to no cue, as a blank line ends one", line)
        else:
            body.append(line)
    return "\n".join(body)


def _runs(body: str) -> tuple[list[Run], set[str]]:
    runs, voices, look, done, in_ruby = [], set(), PLAIN, 0, False
    for tag in _TAG.finditer(body):
        if not in_ruby:  # A reading aid above the text would double it.
            runs.append(replace(look, text=html.unescape(body[done : tag.start()])))
        closes, name, done = bool(tag[1]), tag[2].lower(), tag.end()
        if name in ("i", "b", "u"):
            look = emphasised(look, name, not closes)
        elif name == "c":
            colors = [color_of(each) for each in tag[3].split(".") if each in COLORS]
            look = replace(look, color=colors[-1] if colors else None)
        elif name == "v" and (voice := one_line(html.unescape(tag[4])).strip()):
            voices.add(voice)
        elif name in ("rt", "ruby"):
            in_ruby = name == "rt" and not closes
    return [*runs, replace(look, text=html.unescape(body[done:]))], voices


def _place(settings: str) -> Position | None:
    column = _SIDES.get(align[1], 1) if (align := _ALIGN.search(settings)) else 1
    x = float(across[1]) / 100 if (across := _POSITION.search(settings)) else None
    x = None if (column, x) == (1, 0.5) else x
    if not (line := _LINE.search(settings)):
        return placed(column, 2, x)
    if not line[2]:  # A line's number: from the top, or from the bottom if it is negative. About 16 fit.
        return placed(column, min(int(float(line[1]) // 5.5), 2) if line[1][0] != "-" else 2, x)
    row, y = _SIDES.get(line[3] or "start", 1), float(line[1]) / 100
    return placed(column, row, x, None if (row, y) == (1, 0.5) else y)


def retimed(text: str, moves: list[tuple[Event, Times]]) -> str:
    return with_regular_timings(restamped(text, moves, lambda time, _: clock(time)), ".")


def write(cues: list[Cue], highlight: bool) -> Iterator[str]:
    yield "WEBVTT\n\n"
    for cue in cues:
        voice = f"<v {one_line(_NOT_IN_VOICE.sub(' ', cue.speaker)).strip() or '?'}>" if cue.speaker else ""
        timing = f"{clock(cue.start)} --> {clock(cue.end)} {cue_settings(cue)}".rstrip()
        yield f"{timing}\n{voice}{_timed_text(cue) if highlight else cue_text(cue)}\n\n"


def cue_text(cue: Cue) -> str:
    return _spelt(cue.styled)


def cue_settings(cue: Cue) -> str:
    if not (position := cue.position):
        return ""
    column, row = cell(position)
    if position.y is None:
        settings = [("line:0", "line:50%,center", "")[row]]
    else:
        settings = [f"line:{position.y * 100:g}%{('', ',center', ',end')[row]}"]
    settings += ["" if position.x is None else f"position:{position.x * 100:g}%"]
    return " ".join(filter(None, [*settings, ("align:left", "", "align:right")[column]]))


def _timed_text(cue: Cue) -> str:
    parts = (
        f"<{clock(start)}>{_spelt(cut(cue.styled, begin, stop))}" if index else _spelt(cut(cue.styled, 0, stop))
        for index, (start, _, begin, stop) in enumerate(word_spans(cue))
    )
    return "".join(parts)


def _spelt(runs: list[Run]) -> str:
    def tags(run: Run) -> list[tuple[str, str]]:
        name = _CLASSES.get(run.color or "")
        return letter_tags(run, "ibu") + ([(f"<c.{name}>", "</c>")] if name else [])

    return tagged(runs, tags, lambda text: html.escape(text, quote=False))
