"""Cut a window's words into phrases, each likely to be in one voice, and embed them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import regex

from ..audio.level import normalise_gain
from ..text.sentences import ends_sentence
from ..transcript import Segment, Word
from ..windows.window import Window
from .filterbank import FRAME_RATE, LENGTH, filterbank
from .model import SpeakerModel
from .segmentation import Segmentation

# The log odds that the speaker changes between two words are a sum of these terms, fitted by logistic regression.
BASE, SENTENCE, CLAUSE, PAUSE, NETWORK = -3.3, 3.0, 1.0, 2.0, 0.6
FULL_PAUSE = 0.4  # Seconds. A longer one says no more.
CUT = -3.0  # The log odds above which a phrase ends.
LONGEST = 4.0  # Seconds.
ENOUGH = 1.5  # Seconds that a long phrase's parts should have, for embeddings that can be trusted.
LEAST_ALONE = 0.3  # Seconds. With less than this outside overlap, a phrase is embedded whole.
_CLAUSE_END = regex.compile(r"[\p{Terminal_Punctuation}\p{Pd}]\W*$")


@dataclass(frozen=True, eq=False, slots=True)
class Phrase:
    start: float  # On the recording's clock.
    embedding: np.ndarray
    seconds: float  # Of the sound that was embedded.
    overlapped: bool  # Another voice is in the embedding too.
    change: float  # The log odds of another speaker than the last phrase's, from all but the embeddings.


def words_of(segment: Segment) -> list[Word]:
    """A segment counts as one word if it has no word times, or was edited so that they no longer spell it."""
    if segment.words and "".join(word.word for word in segment.words).split() == segment.text.split():
        return segment.words
    return [Word(segment.text, segment.start, segment.end, 1.0)]


def features_of(window: Window) -> np.ndarray:
    """The window's filterbank. Quiet sound is amplified first, or its weak bands would fall below the floor."""
    return filterbank(np.pad(normalise_gain(window.samples, window.level), (0, LENGTH)))


def find_phrases(model: SpeakerModel, window: Window, words: list[Word], previous: Word | None) -> list[Phrase]:
    """`previous` is the last word of an earlier window."""
    features = features_of(window)
    segmentation = Segmentation(model, normalise_gain(window.samples, window.level))
    spans = [(word.start - window.start, word.end - window.start) for word in words]
    heard = [segmentation.change(before, after) for before, after in pairwise(spans)]
    changes = [
        change_odds(previous, words[0], 0.5) if previous else 0.0,
        *map(change_odds, words, words[1:], heard, strict=False),
    ]
    overlap = segmentation.overlap((np.arange(len(features)) + 1) / FRAME_RATE)

    found = []
    for first, stop in cut(np.array(spans), np.array(changes)):
        since, until = (np.array([spans[first][0], spans[stop - 1][1]]) * FRAME_RATE).clip(0, len(features) - 1)
        frames = np.arange(int(since), int(max(since, until)) + 1)
        alone = frames[~overlap[frames]]
        if len(alone) >= LEAST_ALONE * FRAME_RATE:
            frames = alone
        found.append((first, frames, len(alone) < len(frames)))
    embeddings = model.embed(features[frames] for _, frames, _ in found)
    return [
        Phrase(words[first].start, embedding, len(frames) / FRAME_RATE, overlapped, changes[first])
        for (first, frames, overlapped), embedding in zip(found, embeddings, strict=True)
    ]


def change_odds(before: Word, after: Word, heard: float) -> float:
    """`heard` is the segmentation network's probability of a change."""
    mark = SENTENCE if ends_sentence(before.word) else CLAUSE if _CLAUSE_END.search(before.word) else 0
    pause = min(max(after.start - before.end, 0) / FULL_PAUSE, 1)
    heard = min(max(heard, 0.01), 0.99)
    return BASE + mark + PAUSE * pause + NETWORK * math.log(heard / (1 - heard))


def cut(spans: np.ndarray, changes: np.ndarray) -> Iterator[tuple[int, int]]:
    """Each phrase's first word, and the one after its last. `changes[i]` is about the gap before word i."""
    for first, stop in pairwise([0, *(np.flatnonzero(changes[1:] > CUT) + 1).tolist(), len(spans)]):
        yield from _shortened(spans, changes, first, stop)


def _shortened(spans: np.ndarray, changes: np.ndarray, first: int, stop: int) -> Iterator[tuple[int, int]]:
    start, end = spans[first, 0], spans[stop - 1, 1]
    if end - start <= LONGEST or stop - first == 1:
        yield first, stop
        return
    gaps = spans[first + 1 : stop, 0]
    shorter = np.minimum(gaps - start, end - gaps).clip(0.05, ENOUGH)
    middle = first + 1 + int(np.argmax(changes[first + 1 : stop] + 3 * np.log(shorter)))
    yield from _shortened(spans, changes, first, middle)
    yield from _shortened(spans, changes, middle, stop)
