"""YouTube's SBV, and SubViewer, from which it comes."""

import re
from collections.abc import Iterator

from ..transcript import Run
from . import ass
from .events import BLANK, Event, Times, blocks, restamped
from .times import clock

_TIME = r"-?\d{1,4}:\d{1,2}:\d{1,2}[.,]\d{1,3}"
SIGNATURE = re.compile(rf"{BLANK}*+(?P<start>{_TIME}) *, *(?P<end>{_TIME})(?P<rest>{BLANK}*)")


def read(text: str) -> Iterator[Event]:
    for block in blocks(text, SIGNATURE)[1:]:
        yield block.event([Run("\n".join(block.lines).replace("[br]", "\n"))])


def retimed(text: str, moves: list[tuple[Event, Times]]) -> str:
    def stamp(time: float, old: str) -> str:
        """SubViewer counts in hundredths, and SBV in thousandths."""
        return (clock(time).removeprefix("0") if old[-3].isdigit() else ass.stamp(time)).zfill(len(old.lstrip("-")))

    return restamped(text, moves, stamp)
