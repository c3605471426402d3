"""Shape a transcript into cues, and decide when each comes and goes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil, inf

from ..transcript import Transcript, Word
from .breaks import Breaker
from .phrases import Passage, one_line, passages, pieces, timed_words
from .style import Style

DELAY = 0.25  # Most seconds that a cue waits so that the one before it can be read.
MOST_AT_ONCE = 100  # How far to look for the next cue among those that overlap.
BLINK = 0.02  # The shortest cue that every format can hold.


@dataclass
class Cue:
    start: float
    end: float
    lines: list[str]
    words: list[Word]  # Those on its lines, in order; a speaker's label is not among them.
    speaker: str | None = None
    language: str | None = None

    @property
    def text(self) -> str:
        return "\n".join(self.lines)


def shape(transcript: Transcript, style: Style) -> list[Cue]:
    """Every word once, in cues sorted by time. They overlap only where different speakers talk at once."""
    gap = style.gap(transcript.frame_rate)
    if not style.keep_segments:  # Someone may have moved one.
        transcript = replace(transcript, segments=sorted(transcript.segments, key=lambda segment: segment.start))
    cues = [
        cue
        for passage in passages(transcript, style.speaker_labels)
        for cue in (_kept(passage) if style.keep_segments else _shaped(passage, style, gap))
    ]
    if not style.keep_segments:  # One speaker's passage may still run when another's starts.
        cues.sort(key=lambda cue: cue.start)
    _schedule(cues, style, gap, max([transcript.duration, *(cue.end for cue in cues)]))
    return cues


def _shaped(passage: Passage, style: Style, gap: float) -> Iterator[Cue]:
    parts = pieces(passage, style.line_width(passage.language))
    for breaks in Breaker(parts, style, passage.language, gap).cues():
        lines = ["".join(piece.text for piece in parts[begin:end]).strip() for begin, end in pairwise(breaks)]
        words = [word for piece in parts[breaks[0] : breaks[-1]] for word in piece.words]
        yield Cue(words[0].start, max(word.end for word in words), lines, words, passage.speaker, passage.language)


def _kept(passage: Passage) -> Iterator[Cue]:
    label = passage.label
    for segment in passage.segments:
        lines = [tidy for line in segment.text.splitlines() if (tidy := one_line(line).strip())]
        lines[0], label = label + lines[0], ""
        yield Cue(segment.start, segment.end, lines, timed_words(segment), passage.speaker, passage.language)


def _schedule(cues: list[Cue], style: Style, gap: float, duration: float) -> None:
    """Turn the times of each cue's speech into those of its showing, in whole milliseconds."""
    gap, shortest = round(gap, 3), ceil(style.min_duration * 100) / 100  # ASS counts in hundredths.
    free = 0.0  # From when the screen is empty.
    for index, cue in enumerate(cues):
        cue.start = round(cue.start, 3)
        after = _next_in_turn(cues, index, style)
        latest = round(after.start, 3) - gap if after else int(duration * 1000) / 1000
        end = _leaving_time(cue, style, latest, after.start if after else inf)
        if end - cue.start < shortest:  # Come early if the screen is empty; else keep the next cue waiting a little.
            cue.start = round(min(cue.start, max(free, end - shortest)), 3)
            end = max(end, min(cue.start + shortest, end + DELAY, duration))
        cue.end = round(max(end, cue.start + BLINK), 3)
        free = max(free, cue.end + gap)
        if after:
            after.start = max(after.start, cue.end + gap)


def _next_in_turn(cues: list[Cue], index: int, style: Style) -> Cue | None:
    """The cue that this one must make way for. An interruption, or a kept segment that overlaps, joins it."""
    cue = cues[index]
    for other in cues[index + 1 : index + MOST_AT_ONCE]:
        if other.start >= cue.end - DELAY or (other.speaker == cue.speaker and not style.keep_segments):
            return other
    return None


def _leaving_time(cue: Cue, style: Style, latest: float, next_start: float) -> float:
    reading = sum(map(len, cue.lines)) / style.characters_per_second(cue.language)
    limit = max(cue.start + style.max_duration, cue.end if style.keep_segments else 0)
    end = min(max(cue.end + style.linger, cue.start + max(reading, style.min_duration + 0.007)), limit, latest)
    if next_start - end >= style.close_gaps:
        return end
    # A brief gap flickers: close it or, where the cue would then last too long, widen it.
    return latest if latest <= limit else min(end, max(cue.end, next_start - style.close_gaps))
