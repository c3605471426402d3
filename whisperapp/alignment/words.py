"""Align a script or a subtitle file to the words that were heard."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from ..text.words import split_words
from ..timing.carry import carry, spell, spread
from ..timing.edit import retime
from ..transcript import Segment, Transcript, Word
from .anchors import TWINS, Anchors
from .cues import lost_warning, moved_by_speech, place_by_speech, spans_of, with_times
from .dialogue import is_spoken
from .results import SegmentLookup, finished
from .script import UNHEARD, time_script
from .sentences import time_sentences
from .speech.activity import Activity
from .speech.place import LIKELY, Placement

NO_SCRIPT = "none of the text was heard; is it this recording's, in the spoken language?"
NO_CUES = "none of the text was heard, and the cues' times do not match the speech; are they this recording's?"
TOUCHING = 0.1  # Seconds between two cues, of which the second may then repeat the first one's lines.
MOST_REPEATED = 60  # Words.


def align_to_words(
    heard: Transcript, script: str | list[Segment], by_voice: Callable[[], Placement | None] = lambda: None
) -> Transcript:
    """`heard` has word times. `by_voice` places the cues by the voice detector, in case their words do not."""
    if isinstance(script, str):
        segments, unaligned = time_sentences(script, heard)
        return finished(heard, segments, unaligned, [] if segments else [NO_SCRIPT])
    words = [word for segment in heard.segments for word in segment.words]
    parts = [split_words(cue.text, heard.language) for cue in script]
    fresh = list(_without_repeats(script, parts))
    timed = iter(time_script(fresh, words, heard.duration))
    found = [list(islice(timed, len(part))) for part in fresh]
    synced = _synced(heard, script, fresh, found, by_voice)
    lookup = SegmentLookup(heard)
    for segment, part, some in zip(synced.segments, parts, found, strict=True):
        segment.words = _words_within(segment, part, [word for word in some if word])
        if not segment.doubtful:
            segment.speaker = lookup.speaker(segment.start, segment.end) or segment.speaker
    return finished(synced, synced.segments, synced.unaligned, [])


def _synced(
    heard: Transcript,
    cues: list[Segment],
    fresh: list[list[str]],
    found: list[list[Word | None]],
    by_voice: Callable[[], Placement | None],
) -> Transcript:
    old = spans_of(cues)
    anchors = Anchors(old, fresh, found)
    speech = np.array([(word.start, word.end) for segment in heard.segments for word in segment.words]).reshape(-1, 2)
    lines = {round(cue.start, 1) for cue, part in zip(cues, fresh, strict=True) if is_spoken("".join(part))}
    if anchors.is_whole.sum() < len(lines) / 2:  # A translation or a paraphrase.
        since, until = heard.options.get("start", 0.0), heard.options.get("end") or heard.duration
        placements = [by_voice(), place_by_speech(cues, Activity.of(speech, since, min(until, heard.duration)))]
        if likely := [each for each in placements if each and each.odds > LIKELY]:
            return moved_by_speech(heard, cues, max(likely, key=lambda each: each.odds))
    if not len(anchors.indices):
        return with_times(heard, cues, old, np.ones(len(cues), bool), [NO_CUES])
    timeline, fitted = anchors.place(speech)
    spans, is_lost = timeline.moved(fitted)
    is_heard = np.array([any(some) or not part for part, some in zip(fresh, found, strict=True)])
    is_twin = (np.abs(np.diff(old, axis=0)).max(axis=1) < TWINS) & (old[1:, 1] > old[1:, 0])
    is_heard |= np.append(is_twin & is_heard[1:], False) | np.append(False, is_twin & is_heard[:-1])
    return with_times(heard, cues, spans, ~is_heard | is_lost, lost_warning(is_lost))


def _without_repeats(cues: list[Segment], parts: list[list[str]]) -> Iterator[list[str]]:
    """Each cue's new words. Rolling captions begin with the lines of the cue before, and layers repeat a whole cue."""
    before: list[str] = []
    for index, (cue, part) in enumerate(zip(cues, parts, strict=True)):
        spelt, count = list(map(spell, part)), 0
        if index and cue.end > cue.start and cue.start - cues[index - 1].end < TOUCHING:
            line_starts = [len(part), *(at for at in range(len(part)) if "\n" in part[at])]
            sizes = {size for size in (len(before), *line_starts) if size <= min(len(before), MOST_REPEATED)}
            count = max((size for size in sizes if size and before[-size:] == spelt[:size]), default=0)
        yield part[count:]
        before = spelt


def _words_within(segment: Segment, texts: list[str], found: list[Word]) -> list[Word]:
    start, end = segment.start, segment.end
    if not found or found[0].start >= end or found[-1].end <= start:
        return spread(texts, start, end, UNHEARD) if texts else []
    timed = carry(texts, found, min(start, found[0].start), max(end, found[-1].end), UNHEARD)
    return retime(replace(segment, words=timed, language=None), segment.text, start, end).words
