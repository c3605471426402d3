"""Word times from the model's cross-attention, in one extra decoder pass over each window's text."""

import codecs
from collections import Counter
from dataclasses import dataclass
from itertools import groupby
from threading import Lock
from typing import NamedTuple

import numpy as np
import torch

from ..audio import RATE
from ..models.cache import Cache
from ..models.whisper import Whisper
from ..text.tokenizer import Tokenizer
from ..text.words import split_words, spoken_places
from ..transcript import Word
from .heads import Head, Heads, choose_heads
from .path import PAUSE_SCORE, STEP, pause_scores, token_frames

GROUP = 8  # Windows to a pass; each needs up to 25 MB for its attention.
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


class Piece(NamedTuple):
    """The part of one token that is spoken in one word. In Chinese, either may hold several of the other."""

    token: int  # Counted through the window.
    segment: int
    word: int
    letters: int


class WordTimer:
    """Threads may share one. `heads` are those that the checkpoint names, if any."""

    def __init__(self, model: Whisper, tokenizer: Tokenizer, heads: list[Head]) -> None:
        self._model, self._tokenizer, self._named = model, tokenizer, heads
        self._heads: Heads | None = None
        self._choosing = Lock()

    @torch.inference_mode()
    def __call__(self, cache: Cache, utterances: list[Utterance], frames: int) -> list[list[list[Word]]]:
        """The words of each segment of each window in `cache`, timed from its start. Histories are overwritten."""
        timed: list[list[list[Word]]] = []
        for first in range(0, len(utterances), GROUP):
            group = utterances[first : first + GROUP]
            timed += map(self._words, group, self._attention(cache[first : first + len(group)], group))
        return timed

    def _attention(self, cache: Cache, utterances: list[Utterance]) -> list[np.ndarray]:
        """For each window, [text tokens, frames]."""
        with self._choosing:
            heads = self._heads = self._heads or choose_heads(self._model, self._tokenizer, self._named)
        openings = [self._tokenizer.start(each.language, each.task, timestamps=False) for each in utterances]
        rows = [sum(each.segments, opening) for each, opening in zip(utterances, openings, strict=True)]
        longest = max(map(len, rows))
        padded = [row + [self._tokenizer.end_of_text] * (longest - len(row)) for row in rows]
        tokens = torch.tensor(padded, device=self._model.ops.device)
        frames = [each.frames for each in utterances]
        attention = heads.attention(self._model, cache, tokens, frames).cpu().numpy()
        return [attention[i, len(openings[i]) - 1 : len(row) - 1, : frames[i]] for i, row in enumerate(rows)]

    def _words(self, utterance: Utterance, attention: np.ndarray) -> list[list[Word]]:
        texts = [split_words(self._tokenizer.decode(tokens), utterance.language) for tokens in utterance.segments]
        pieces, first = [], 0
        for segment, (tokens, words) in enumerate(zip(utterance.segments, texts, strict=True)):
            shared = _shared_letters(list(map(self._tokenizer.token_bytes, tokens)), words)
            pieces += [Piece(first + token, segment, word, letters) for (token, word), letters in shared.items()]
            first += len(tokens)
        timed: list[list[Word]] = [[] for _ in texts]
        if not pieces:
            return timed
        spans = _place(pieces, utterance, attention).clip(max=len(utterance.samples) / RATE).tolist()
        chances = np.exp(np.concatenate(utterance.logprobs)).tolist()
        for (segment, word), run in groupby(zip(pieces, spans, strict=True), lambda pair: pair[0][1:3]):
            own, times = zip(*run, strict=True)
            probability = sum(chances[piece.token] for piece in own) / len(own)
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


def _place(pieces: list[Piece], utterance: Utterance, attention: np.ndarray) -> np.ndarray:
    """Each piece's start and end in seconds, [pieces, 2]. Punctuation has no sound, so it takes no part."""
    token, segment, word, letters = np.array(pieces).T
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
