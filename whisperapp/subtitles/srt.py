"""SubRip."""

import html
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from ..transcript import Position, Run
from . import ass
from .cues import Cue
from .events import ARROW_TIMING, BLANK, BadLine, Block, Event, Times, blocks, is_blank, restamped, with_regular_timings
from .highlight import word_spans
from .markup import PLAIN, color_of, cut, emphasised, letter_tags, nearest, tagged
from .times import clock

SIGNATURE = ARROW_TIMING

_NUMBER = re.compile(rf"{BLANK}*+#?(\d{{1,9}})\.?{BLANK}*")
_TAG = re.compile(r"(< ?/? ?(?:[ibus] ?/?|br ?/?|(?:font|span)\b[^<>\n]*)>|\{\\[^{}\n]*\})", re.IGNORECASE)
_VTT_TAG = re.compile(r"</?[vc](?:[ .][^<>\n]*)?>|<\d+:\d\d[:.][\d.]+>")  # Careless converters leave these in.
_COLOR = re.compile(r"color *[=:] *[\"']?(#?\w+)", re.IGNORECASE)
_ENTITY = re.compile(r"&(?:amp|lt|gt|quot|apos|nbsp|#\d{1,7});")
# SRT has no escapes that players agree on, so its markup characters take their full-width forms.
_MARKUP = re.compile(r"[<{}\\]|(?<=--)>|&(?=#?\w+;)")


def read(text: str) -> Iterator[Event]:
    found, number = blocks(text, ARROW_TIMING), None
    for block, after in pairwise([*found, None]):
        assert block
        following = _take_number(block, after, is_numbered=number is not None or not block.timing)
        if block.timing:
            if number is not None and following != number + 1:
                _check_for_cue(block, number + 1)
            runs, position = _runs("\n".join([block.first_words, *block.lines]))
            yield replace(block.event(runs), position=position)
        number = following


def _take_number(block: Block, after: Block | None, is_numbered: bool) -> int | None:
    """Remove the next cue's number from the end of this one's lines. A last line such as "1984" stays."""
    if not (after and after.timing):
        return None
    inline = int(after.timing["number"]) if after.timing["number"] else None
    last = next((at for at in reversed(range(len(block.lines))) if not is_blank(block.lines[at])), None)
    if last is None or not (number := _NUMBER.fullmatch(block.lines[last])):
        return inline
    touches_next = last == len(block.lines) - 1
    stands_apart = is_blank(block.lines[last - 1]) if last else not block.timing
    if inline is not None and touches_next and stands_apart:  # It has two numbers, so one is a part of its time.
        raise BadLine(after.line, "has times that cannot be read", after.timing[0])
    if inline is not None or touches_next + stands_apart + is_numbered < 2:
        return inline
    del block.lines[last:]
    return int(number[1])


def _check_for_cue(block: Block, wanted: int) -> None:
    """The next cue's number, with text after it, inside this one: its timing line has gone."""
    for at, (before, line) in enumerate(pairwise(block.lines), 1):
        number = _NUMBER.fullmatch(line)
        if number and int(number[1]) == wanted and is_blank(before) and not is_blank("".join(block.lines[at + 1 :])):
            raise BadLine(block.line + at + 2, f"should have the times of cue {wanted}", block.lines[at + 1])


def _runs(body: str) -> tuple[list[Run], Position | None]:
    runs, look, overrides = [], PLAIN, ""
    colors: list[str | None] = []
    for index, part in enumerate(_TAG.split(_VTT_TAG.sub("", body))):
        name, closes = part.strip("</ >").lower(), part.lstrip("< ").startswith("/")
        if index % 2 == 0:
            runs.append(replace(look, text=_ENTITY.sub(lambda entity: html.unescape(entity[0]), part)))
        elif part[0] == "{":
            look, overrides = ass.overridden(look, part, PLAIN, {}), overrides + part
        elif name == "br":
            runs.append(Run("\n"))
        elif len(name) == 1:
            look = emphasised(look, name, not closes)
        elif closes:
            look = replace(look, color=colors.pop() if colors else None)
        else:
            colors.append(look.color)
            look = replace(look, color=color_of(color[1])) if (color := _COLOR.search(part)) else look
    return runs, ass.position_of(overrides)


def retimed(text: str, moves: list[tuple[Event, Times]]) -> str:
    return with_regular_timings(restamped(text, moves, lambda time, _: clock(time, ",")), ",")


def write(cues: list[Cue], highlight: bool) -> Iterator[str]:
    shown = [each for cue in cues for each in (_underlined(cue) if highlight else [cue])]
    for number, cue in enumerate(sorted(shown, key=lambda cue: cue.start), 1):
        yield f"{number}\n{clock(cue.start, ',')} --> {clock(cue.end, ',')}\n{cue_text(cue)}\n\n"


def cue_text(cue: Cue) -> str:
    place = cue.position and nearest(cue.position)
    return (rf"{{\an{place.anchor}}}" if place else "") + tagged(cue.styled, _tags, escape)


def escape(text: str) -> str:
    return _MARKUP.sub(lambda markup: chr(ord(markup[0]) + 0xFEE0), text)


def _tags(run: Run) -> list[tuple[str, str]]:
    return letter_tags(run, "ibus") + ([(f'<font color="{run.color}">', "</font>")] if run.color else [])


def _underlined(cue: Cue) -> Iterator[Cue]:
    """SRT has no times inside a cue, so highlighting repeats the cue for each word."""
    text, runs = cue.text, cue.styled
    for start, end, begin, stop in word_spans(cue):
        stop = begin + len(text[begin:stop].rstrip())
        word = [replace(run, underline=True) for run in cut(runs, begin, stop)]
        yield replace(cue, start=start, end=end, runs=[*cut(runs, 0, begin), *word, *cut(runs, stop, len(text))])
