"""Word times from the model's cross-attention to a window's text."""

import codecs
from collections import Counter
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ..audio import RATE
from ..models.forking import no_fork
from ..text.tokenizer import Tokenizer
from ..text.words import split_words, spoken_places
from ..transcript import Word
from .path import PAUSE_SCORE, STEP, pause_scores, token_frames

SPAN_SLACK = 0.5  # Seconds by which timestamp tokens are often out.
OUTSIDE_SPAN = 0.3  # What attention beyond that is worth: enough to win, but not against the same words in the span.


@dataclass(frozen=True)
class Utterance:
    """One window's sound and what was decoded from it."""

    samples: np.ndarray
    voice: np.ndarray | None  # The voice detector's probabilities.
    language: str
    task: str
    segments: list[list[int]]  # Each one's text tokens.
    spans: list[tuple[float, float]]  # Each one's times by timestamp tokens.
    logprobs: list[list[float]]  # Of those text tokens.

    @property
    def frames(self) -> int:
        return max(1, len(self.samples) // STEP)


class TokenPart(NamedTuple):
    """The part of one token that is spoken in one word. In Chinese, either may hold several of the other."""

    token: int  # Counted through the window.
    segment: int
    word: int
    letters: int


@no_fork()
def time_words(utterance: Utterance, attention: np.ndarray, tokenizer: Tokenizer) -> list[list[Word]]:
    """The words of each segment, timed from the window's start by the attention [text tokens, frames]."""
    texts = [split_words(tokenizer.decode(tokens), utterance.language) for tokens in utterance.segments]
    parts, first = [], 0
    for segment, (tokens, words) in enumerate(zip(utterance.segments, texts, strict=True)):
        shared = _shared_letters(list(map(tokenizer.token_bytes, tokens)), words)
        parts += [TokenPart(first + token, segment, word, letters) for (token, word), letters in shared.items()]
        first += len(tokens)
    timed: list[list[Word]] = [[] for _ in texts]
    if not parts:
        return timed
    spans = _place(parts, utterance, attention).clip(max=len(utterance.samples) / RATE).tolist()
    chances = np.exp(np.concatenate(utterance.logprobs)).tolist()
    for (segment, word), run in groupby(zip(parts, spans, strict=True), lambda pair: pair[0][1:3]):
        own, times = zip(*run, strict=True)
        probability = sum(chances[part.token] for part in own) / len(own)
        timed[segment].append(Word(texts[segment][word], times[0][0], times[-1][1], probability))
    return timed


def _shared_letters(tokens: list[bytes], words: list[str]) -> Counter[tuple[int, int]]:
    """How many spoken characters each (token, word) pair has in common, in order. A token may be part of one."""
    owners: list[int | None] = []
    for index, word in enumerate(words):
        spoken = spoken_places(word) or range(len(word))
        owners += [index if place in spoken else None for place in range(len(word))]
    decoder = codecs.getincrementaldecoder("utf-8")(errors="ignore")
    shared: Counter[tuple[int, int]] = Counter()
    done = 0
    for index, token in enumerate(tokens):
        start, done = done, done + len(decoder.decode(token, final=index == len(tokens) - 1))
        unfinished = bool(decoder.getstate()[0])
        shared.update((index, word) for word in owners[start : done + unfinished] if word is not None)
    return shared


def _place(parts: list[TokenPart], utterance: Utterance, attention: np.ndarray) -> np.ndarray:
    """Each part's start and end in seconds, [parts, 2]. Punctuation has no sound, so it takes no part."""
    token, segment, word, letters = np.array(parts).T
    rows, firsts, row_of = np.unique(token, return_index=True, return_inverse=True)
    opens_word = np.r_[True, (np.diff(word) != 0) | (np.diff(segment) != 0)][firsts]
    sizes = np.add.reduceat(letters, firsts)
    step = min(len(utterance.samples), STEP) / RATE
    pauses = pause_scores(utterance.samples, utterance.voice, utterance.frames)
    spans = np.array(utterance.spans)[segment[firsts]]
    times = (np.arange(utterance.frames) + 0.5) * step
    if utterance.task == "translate" and utterance.language != "en":
        weights = _even_pace(sizes, segment[firsts], spans, times, pauses)
    else:
        in_span = (times > spans[:, :1] - SPAN_SLACK) & (times < spans[:, 1:] + SPAN_SLACK)
        weights = np.where(in_span, attention[rows], attention[rows] * OUTSIDE_SPAN)
    start, end = token_frames(weights, pauses, opens_word)[row_of].T * step
    after = letters.cumsum() - (sizes.cumsum() - sizes)[row_of]
    shares = np.stack([after - letters, after], axis=1) / sizes[row_of, None]
    return start[:, None] * (1 - shares) + end[:, None] * shares  # type: ignore[no-any-return]


def _even_pace(
    sizes: np.ndarray, segments: np.ndarray, spans: np.ndarray, times: np.ndarray, pauses: np.ndarray
) -> np.ndarray:
    """Stands in for attention in a translation, whose words come in another order: each segment's share its speech."""
    spoken = np.cumsum(np.where(pauses < PAUSE_SCORE, 1, 0.01))  # A clock that all but stops in pauses.
    since, until = np.interp(spans, times, spoken).T
    totals = np.bincount(segments, sizes)
    middles = sizes.cumsum() - sizes / 2 - (totals.cumsum() - totals)[segments]
    pace = np.maximum(until - since, 1) / totals[segments]
    distances = (spoken - (since + middles * pace)[:, None]) / (sizes * pace / 2)[:, None]
    return np.exp(PAUSE_SCORE + 0.5 - (distances**2) / 2)  # type: ignore[no-any-return]
