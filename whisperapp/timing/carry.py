"""Carry times over from words that were heard to another wording of the same speech."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
from anyascii import anyascii
from rapidfuzz.distance import Indel, Levenshtein

from ..transcript import Word

LETTER = 0.07  # Seconds that a letter takes at an ordinary pace.
PAUSE = 0.4  # No word is laid across a silence longer than this.
_UNSPOKEN = re.compile(r"[^a-z0-9]")
_MARKUP = re.compile(r"</?[a-zA-Z][^<>]*>|\{\\[^{}]*\}")


def spell(word: str) -> str:
    """Roughly how a word sounds, in Latin letters, so that case, accents and Chinese homophones do not matter."""
    letters = _UNSPOKEN.sub("", anyascii(_MARKUP.sub("", word)).lower())
    return re.sub(r"\d", r"\g<0>" * 4, letters) or "_"  # A digit takes about as long to say as four letters.


def spread(words: Sequence[str], start: float, end: float, probability: float) -> list[Word]:
    """Share a span among words by their length."""
    shares = np.cumsum([0] + [len(spell(word)) + 1 for word in words])
    times = np.interp(shares, [0, shares[-1]], [start, end]).tolist()
    return [Word(word, times[i], times[i + 1], probability) for i, word in enumerate(words)]


def carry(words: Sequence[str], heard: Sequence[Word], start: float, end: float, probability: float) -> list[Word]:
    """Time `words` like `heard`, which lies between `start` and `end`. Words that differ get `probability`."""
    spelt, heard_spelt = [spell(word) for word in words], [spell(word.word) for word in heard]
    timed: list[Word | None] = []
    done = 0
    for i, j, size in Indel.opcodes(spelt, heard_spelt).as_matching_blocks():
        timed += _by_letters(words[len(timed) : i], heard[done:j], probability)
        timed += [replace(heard[j + k], word=words[i + k]) for k in range(size)]
        done = j + size
    return _insert_missing(words, timed, start, end, probability)


def _by_letters(words: Sequence[str], heard: Sequence[Word], probability: float) -> list[Word | None]:
    """Time words from different ones, by the letters that they share and in proportion between those."""
    if not words or not heard:
        return [None] * len(words)
    (text, edges), (heard_text, heard_edges) = _joined(words), _joined([word.word for word in heard])
    knots = {0: 0}
    for i, j, size in Levenshtein.opcodes(text, heard_text).as_matching_blocks():
        if size >= 3:  # Shorter runs match by chance.
            knots |= {i: j, i + size - 1: j + size - 1, i + size: j + size}
    knots |= {0: 0, len(text): len(heard_text)}
    places = np.interp(edges, list(knots), list(knots.values())).round()
    places[:-1, 1] += ~np.isin(places[:-1, 1], heard_edges[:, 1])  # A space inside a heard word is no silence.
    places[:-1, 1] = np.minimum(places[:-1, 1], places[1:, 0])
    times = np.interp(places, heard_edges.ravel(), [time for word in heard for time in (word.start, word.end)])
    starts, ends = np.array([(word.start, word.end) for word in heard]).T
    breaks = np.flatnonzero(starts[1:] - ends[:-1] > PAUSE)
    phrase_starts, phrase_ends = np.r_[starts[0], starts[breaks + 1]], np.r_[ends[breaks], ends[-1]]
    timed: list[Word | None] = []
    for word, (start, end) in zip(words, times.tolist(), strict=True):
        phrase = np.argmax(np.minimum(end, phrase_ends) - np.maximum(start, phrase_starts))
        start, end = max(start, float(phrase_starts[phrase])), min(end, float(phrase_ends[phrase]))
        timed.append(Word(word, start, end, probability) if start < end else None)
    return timed


def _joined(words: Sequence[str]) -> tuple[str, np.ndarray]:
    """The words spelt out with spaces between, and where each starts and ends in that, [words, 2]."""
    spelt = [spell(word) for word in words]
    lengths = np.array([len(word) for word in spelt])
    ends = np.cumsum(lengths + 1) - 1
    return " ".join(spelt), np.stack([ends - lengths, ends], axis=1)


def _insert_missing(
    words: Sequence[str], timed: list[Word | None], start: float, end: float, probability: float
) -> list[Word]:
    """Give each run of untimed words the silence where it stands or, failing that, a share of its neighbours' time."""
    for missing, group in groupby(range(len(words)), key=[word is None for word in timed].__getitem__):
        if not missing:
            continue
        first, last = (run := list(group))[0], run[-1] + 1
        before, after = timed[first - 1] if first else None, timed[last] if last < len(words) else None
        since, until = before.end if before else start, after.start if after else end
        need = LETTER * sum(len(spell(word)) for word in words[first:last])
        if until - since < need / 2:
            first, since = (first - 1, before.start) if before else (first, since)
            last, until = (last + 1, after.end) if after else (last, until)
        elif after and not (before and before.word[-1].isalnum()):  # It opens a phrase, so it leans on what follows.
            since = max(since, until - need)
        elif before:
            until = min(until, since + need)
        shared = spread(words[first:last], since, until, probability)
        timed[first:last] = [
            replace(old, start=new.start, end=new.end) if old else new
            for old, new in zip(timed[first:last], shared, strict=True)
        ]
    return [word for word in timed if word]
