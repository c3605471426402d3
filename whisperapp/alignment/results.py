"""What the results for scripts and for cues have in common."""

import re
from bisect import bisect, bisect_left
from dataclasses import replace

from ..transcript import Segment, Transcript

NOT_HEARD = "not heard"


class SegmentLookup:
    """The language and the speaker that a transcription found at each time."""

    def __init__(self, heard: Transcript) -> None:
        self._heard, self._starts = heard, [segment.start for segment in heard.segments]

    def language(self, end: float) -> str | None:
        if not self._starts:
            return self._heard.language
        return self._heard.segments[max(bisect(self._starts, end - 0.01) - 1, 0)].language

    def speaker(self, start: float, end: float) -> str | None:
        """The one who speaks longest in a span, or else nearest to it."""
        near = self._heard.segments[max(bisect(self._starts, start) - 1, 0) : bisect_left(self._starts, end) + 1]
        return max(near, key=lambda each: min(each.end, end) - max(each.start, start)).speaker if near else None


def finished(heard: Transcript, segments: list[Segment], unaligned: list[str], warnings: list[str]) -> Transcript:
    lookup = SegmentLookup(heard)
    for index, segment in enumerate(segments):
        segment.id, segment.language = index, lookup.language(segment.end)
        segment.start, segment.end = round(segment.start, 3), round(segment.end, 3)
        for word in segment.words:
            word.start, word.end = round(word.start, 3), round(word.end, 3)
    return replace(heard, segments=segments, unaligned=unaligned, warnings=heard.warnings + warnings)


def tidy(text: str) -> str:
    return re.sub(r"[^\S\xa0\u202f]+", " ", text)
