"""Move cues' edges to nearby shot changes, as Netflix's timed-text guide asks."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from math import floor, inf

from .cues import Cue
from .style import Style

REACH = 0.5  # Seconds. An edge lies on a cut, or at least this far from it.
LEEWAY = 0.2  # Seconds of speech that may go without their cue.
EXACT = 0.0005


def snap(cues: list[Cue], cuts: list[float], style: Style, gap: float) -> None:
    """No cue comes to overlap another, or to be shorter or longer than the style allows."""
    cuts = sorted(floor(cut * 1000 + 1e-6) / 1000 for cut in cuts)  # Rounding up would miss the shot's first frame.
    gap = round(gap, 3)

    def fits(cue: Cue, start: float, end: float) -> bool:
        length = cue.end - cue.start
        return min(style.min_duration, length) - EXACT <= end - start <= max(style.max_duration, length) + EXACT

    def may_end(cue: Cue, end: float) -> bool:
        spoken = min(max((word.end for word in cue.words), default=cue.end - LEEWAY), cue.end)
        return end + gap >= spoken - LEEWAY and fits(cue, cue.start, end)

    by_end = sorted(cues, key=lambda cue: cue.end)
    ends = [cue.end for cue in by_end]
    for cue in sorted(cues, key=lambda cue: cue.start):
        for start in _starts(cue.start, cuts):
            ended = by_end[bisect_right(ends, start - gap + EXACT) : bisect_right(ends, cue.start)]
            in_the_way = [other for other in ended if other is not cue and other.end > start - gap]
            if start >= 0 and fits(cue, start, cue.end) and all(may_end(other, start - gap) for other in in_the_way):
                for other in in_the_way:
                    other.end = round(start - gap, 3)
                cue.start = round(start, 3)
                break
    starts = [*sorted(cue.start for cue in cues), inf]
    for cue in cues:
        latest = max(starts[bisect_left(starts, cue.end)] - gap, cue.end)
        allowed = (end for end in _ends(cue.end, cuts, gap) if end <= latest + EXACT and may_end(cue, end))
        cue.end = round(next(allowed, cue.end), 3)


def _near(time: float, cuts: list[float]) -> list[float]:
    near = cuts[bisect_right(cuts, time - REACH + EXACT) : bisect_left(cuts, time + REACH - EXACT)]
    return sorted(near, key=lambda cut: abs(cut - time))


def _starts(start: float, cuts: list[float]) -> Iterator[float]:
    """Better times for a cue to come, the best first. Speech that begins well before a cut has its cue earlier."""
    for cut in _near(start, cuts):
        if cut <= start + LEEWAY:
            yield cut
        if cut > start:
            yield cut - REACH


def _ends(end: float, cuts: list[float], gap: float) -> Iterator[float]:
    """A cue whose speech runs on past a cut stays for a while after it."""
    for cut in _near(end, cuts):
        yield cut - gap
        if cut < end:
            yield cut + REACH
