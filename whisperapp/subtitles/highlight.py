"""When each word of a cue is the one being spoken."""

from itertools import pairwise

from .cues import Cue
from .tidy import one_line


def word_spans(cue: Cue) -> list[tuple[float, float, int, int]]:
    """For each word (start, end, begin, stop): its times and its slice of the text. Together they cover the cue."""
    text, places = cue.text, []
    at = len(text)
    for word in reversed(cue.words):  # From the end, as a speaker's label may come first.
        for part in reversed(one_line(word.word).split()):
            at = max(text.rfind(part, 0, at), 0)
        places.append((round(word.start, 3), at))
    marks = [(cue.start, at)]
    for start, begin in reversed(places[:-1]):
        if marks[-1][0] < start < cue.end and begin > marks[-1][1]:  # Otherwise it joins the word before.
            marks.append((start, begin))
    return [(start, end, begin, stop) for (start, begin), (end, stop) in pairwise([*marks, (cue.end, len(text))])]
