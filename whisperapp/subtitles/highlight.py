"""When each word of a cue is the one being spoken."""

from itertools import pairwise

from .cues import Cue
from .phrases import one_line


def beats(cue: Cue) -> list[tuple[float, float, int, int]]:
    """Each word's turn as (start, end, begin, stop): its times, which tile the cue's, and its part of the text."""
    text, places = cue.text, []
    at = len(text)
    for word in reversed(cue.words):  # From the end, as a speaker's label may come first.
        for part in reversed(one_line(word.word).split()):
            at = max(text.rfind(part, 0, at), 0)
        places.append((round(word.start, 3), at))
    marks = [(cue.start, at)]
    for start, begin in reversed(places[:-1]):
        if marks[-1][0] < start < cue.end and begin > marks[-1][1]:  # Otherwise it shares the turn before.
            marks.append((start, begin))
    return [(start, end, begin, stop) for (start, begin), (end, stop) in pairwise([*marks, (cue.end, len(text))])]
