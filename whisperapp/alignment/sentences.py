"""A script's spoken sentences as segments, each with its speaker."""

from bisect import bisect, bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, islice

from rapidfuzz.distance import Levenshtein

from ..text.sentences import opens_sentence
from ..text.words import split_words
from ..timing.carry import LETTER, spell, spread
from ..transcript import Segment, Transcript, Word
from .dialogue import Turn, is_spoken, read_turns
from .results import NOT_HEARD, SegmentLookup, tidy
from .script import UNHEARD, time_script

LONG_PAUSE, LONGEST_SEGMENT = 2.0, 30.0
LONGEST_REPLY = 8  # Words that may be said while another speaks, and so go unheard.
Timed = list[Word | None]


def time_sentences(script: str, heard: Transcript) -> tuple[list[Segment], list[str]]:
    """The sentences that were spoken, and the passages that were not heard."""
    heard_words = [word for segment in heard.segments for word in segment.words]
    turns = read_turns(script)
    parts, timed = _time_turns(turns, heard, heard_words)
    if spoken := _spoken_names(turns, timed, heard_words):
        turns = read_turns(script, spoken)
        parts, timed = _time_turns(turns, heard, heard_words)
    lookup = SegmentLookup(heard)
    found = [word for words in timed for word in words if word]
    segments, unaligned, done = list[Segment](), [], 0
    for turn, words, times in zip(turns, parts, timed, strict=True):
        for is_heard, run in groupby(zip(words, times, strict=True), lambda pair: pair[1] is not None):
            texts = tuple(text for text, _ in run)
            if is_heard:
                done += len(texts)
                segments += _segments(found[done - len(texts) : done], turn.speaker, lookup)
                continue
            unaligned.append(tidy("".join(texts)).strip())
            if turn.speaker and found and (fitted := _fitted(texts, found, done, heard_words, heard.duration)):
                segments += [replace(each, doubts=[NOT_HEARD]) for each in _segments(fitted, turn.speaker, lookup)]
    return segments, unaligned


def _time_turns(turns: list[Turn], heard: Transcript, words: list[Word]) -> tuple[list[list[str]], list[Timed]]:
    parts = [split_words(" " + turn.text.strip(), heard.language) for turn in turns]
    timed = iter(time_script(parts, words, heard.duration))
    return parts, [list(islice(timed, len(part))) for part in parts]


def _spoken_names(turns: list[Turn], timed: list[Timed], heard: list[Word]) -> set[str]:
    """What looks like a name but is mostly heard before its line, as in "Warning: the floor is wet"."""
    votes, since = Counter[str](), 0.0
    for turn, words in zip(turns, timed, strict=True):
        if not (found := [word for word in words if word]):
            continue
        if turn.speaker:
            before = _between(heard, since, found[0].start)[-len(turn.speaker.split()) :]
            spelt = spell("".join(word.word for word in before))
            votes[turn.speaker] += 1 if Levenshtein.normalized_similarity(spelt, spell(turn.speaker)) > 0.7 else -1
        since = found[-1].end
    return {name for name, count in votes.items() if count > 0}


def _between(heard: list[Word], since: float, until: float) -> list[Word]:
    def middle(word: Word) -> float:
        return (word.start + word.end) / 2

    return heard[bisect(heard, since, key=middle) : bisect_left(heard, until, key=middle)]


def _fitted(texts: tuple[str, ...], found: list[Word], done: int, heard: list[Word], duration: float) -> list[Word]:
    """Times for part of a turn that was not recognised: a reply under another voice, or speech that was misheard."""
    need = LETTER * sum(len(spell(text)) for text in texts)
    since = found[done - 1].end if done else 0.0
    until = found[done].start if done < len(found) else duration
    others = _between(heard, since, until)
    is_covered = need / 3 < sum(word.end - word.start for word in others) < 3 * need
    if not is_spoken("".join(texts)) or (len(texts) > LONGEST_REPLY and not (is_covered and until - since > need / 2)):
        return []
    if is_covered:
        return spread(texts, others[0].start, others[-1].end, UNHEARD)
    earliest = found[done - 1].start if done else 0.0
    start = max(min(since, until - need / 2) if done else until - need, earliest)
    return spread(texts, start, max(min(start + need, duration), start + LETTER), UNHEARD)


def _segments(words: list[Word], speaker: str | None, lookup: SegmentLookup) -> Iterator[Segment]:
    for name, run in groupby(words, lambda word: speaker or lookup.speaker(word.start, word.end)):
        for sentence in _split(list(run)):
            own = [replace(word, word=tidy(word.word)) for word in sentence]
            yield Segment(own[0].start, own[-1].end, "".join(word.word for word in own), speaker=name, words=own)


def _split(words: list[Word]) -> Iterator[list[Word]]:
    first = 0
    for index in range(1, len(words)):
        before, word = words[index - 1], words[index]
        pause, length = word.start - before.end, word.end - words[first].start
        is_overdue = length > LONGEST_SEGMENT or (length > LONGEST_SEGMENT / 3 and pause > 0.25)
        if opens_sentence(before.word, word.word) or pause > LONG_PAUSE or is_overdue:
            yield words[first:index]
            first = index
    yield words[first:]
