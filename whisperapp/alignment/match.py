"""Find which words of a script were heard where, when either side may have long passages that the other lacks.

Words are compared letter by letter, so misrecognised ones still match. Time and memory are linear: long texts are cut
at rare phrases that they share, and a stretch with none is worked through a window at a time.
"""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..models.jit import cached_jit

WINDOW = 600  # Words of each side that are compared at once.
LONGEST_WORD = 24  # Letters that are compared.
ANCHOR = 24  # Letters of a phrase that, if each side has it once, must be the same place.
# A matching letter gains 1 and any other costs 1. These are the costs of leaving or joining each side.
BETWEEN_PHRASES, BETWEEN_WORDS, INSIDE_WORD = 1, 5, 10**6


class Match(NamedTuple):
    """The script's words [first, last) were heard as the words [since, until)."""

    first: int
    last: int
    since: int
    until: int


def match(script: list[str], heard: list[str], opens: list[bool], heard_opens: list[bool]) -> Iterator[Match]:
    """Small matches, in order. Words are spelt in ASCII; `opens` says which begin a phrase, and ends with a True."""
    script, heard = ([word[:LONGEST_WORD] for word in words] for words in (script, heard))
    costs = [np.where(each, BETWEEN_PHRASES, BETWEEN_WORDS) for each in (opens, heard_opens)]
    for (first, since), (last, until) in pairwise(_cuts(script, heard)):
        yield from _slide(script, heard, costs, Match(first, last, since, until))


def _cuts(script: list[str], heard: list[str]) -> Iterator[tuple[int, int]]:
    """As few shared places as keep the parts small, from both starts to both ends."""
    cut = (0, 0)
    yield cut
    end = (len(script), len(heard))
    for here, after in pairwise([*_anchors(script, heard), end]):
        if max(after[0] - cut[0], after[1] - cut[1]) > WINDOW:
            yield (cut := here)
    yield end


def _anchors(script: list[str], heard: list[str]) -> list[tuple[int, int]]:
    """The longest chain of rare shared phrases that is in order on both sides."""
    in_heard = _rare_phrases(heard)
    shared = [(i, in_heard[phrase]) for phrase, i in _rare_phrases(script).items() if phrase in in_heard]
    ends: list[int] = []  # The lowest place in `heard` at which a chain of each length can end.
    lengths = []
    for _, j in shared:
        lengths.append(length := bisect_left(ends, j))
        ends[length : length + 1] = [j]
    chain: list[tuple[int, int]] = []
    for pair, length in zip(reversed(shared), reversed(lengths), strict=True):
        if length == len(ends) - 1 - len(chain):
            chain.append(pair)
    return chain[::-1]


def _rare_phrases(words: list[str]) -> dict[str, int]:
    text, places = "".join(words), dict[str, int]()
    for index, start in enumerate(_edges(words).tolist()):
        if len(phrase := text[start : start + ANCHOR]) == ANCHOR:
            places[phrase] = -1 if phrase in places else index
    return {phrase: index for phrase, index in places.items() if index >= 0}


def _slide(script: list[str], heard: list[str], costs: list[np.ndarray], part: Match) -> Iterator[Match]:
    """The far end of a window is compared without what follows it, so only the near half of its matches is kept."""
    i, last, j, until = part
    while i < last and j < until:
        # With both sides in proportion, text that repeats itself cannot slip by a turn.
        ratio = (last - i) / (until - j)
        n, m = (
            min(last - i, round(WINDOW * np.clip(ratio, 0.5, 1))),
            min(until - j, round(WINDOW / np.clip(ratio, 1, 2))),
        )
        found = _compare(script[i : i + n], heard[j : j + m], [costs[0][i : i + n + 1], costs[1][j : j + m + 1]])
        found += [i, i, j, j]
        near_i, near_j = i + n // 2 if i + n < last else last + 1, j + m // 2 if j + m < until else until + 1
        kept = found[(found[:, 0] < near_i) & (found[:, 2] < near_j)].tolist()
        yield from map(Match._make, kept)
        if len(kept) < len(found):
            i, _, j, _ = found[len(kept)].tolist()
        elif near_i > last and near_j > until:
            return
        else:  # The match has run out, most likely at a passage that only the longer side has.
            _, i, _, j = kept[-1] if kept else (i, i, j, j)
            i, j = (max(i, near_i), j) if near_j > until or (near_i <= last and ratio > 1) else (i, max(j, near_j))


def _compare(script: list[str], heard: list[str], costs: list[np.ndarray]) -> np.ndarray:
    """Matches as rows of an array, split wherever both sides are between two words."""
    letters = [np.frombuffer("".join(words).encode(), np.uint8) for words in (script, heard)]
    edges = _edges(script), _edges(heard)
    jumps = [np.full(len(side) + 1, INSIDE_WORD) for side in letters]
    jumps[0][edges[0]], jumps[1][edges[1]] = costs
    steps = _best_matches(letters[0], letters[1], jumps[0], jumps[1])
    return np.hstack([np.searchsorted(edges[0], steps[:, :2]), np.searchsorted(edges[1], steps[:, 2:])])


def _edges(words: list[str]) -> np.ndarray:
    return np.cumsum([0, *map(len, words)])


@cached_jit
def _best_matches(a: np.ndarray, b: np.ndarray, a_jumps: np.ndarray, b_jumps: np.ndarray) -> np.ndarray:
    """The best chain of local alignments. `inside` scores paths that are in one, and `outside` those between two."""
    # A move is 0 for a change of state, or has a bit for each side that it advances; `outside` has the upper two.
    moves = np.zeros((len(a) + 1, len(b) + 1), np.uint8)
    inside, outside = np.zeros(len(b) + 1, np.int64), np.zeros(len(b) + 1, np.int64)
    for i in range(len(a) + 1):
        diagonal = 0
        for j in range(int(i == 0), len(b) + 1):
            on, move, off, skip = -INSIDE_WORD, 0, -INSIDE_WORD, 0
            if i and j:
                on, move = diagonal + (1 if a[i - 1] == b[j - 1] else -1), 3
            if i:
                off, skip = outside[j], 1
                if inside[j] - 1 > on:
                    on, move = inside[j] - 1, 1
            if j and inside[j - 1] - 1 > on:
                on, move = inside[j - 1] - 1, 2
            if j and outside[j - 1] >= off:
                off, skip = outside[j - 1], 2
            jump = a_jumps[i] + b_jumps[j]
            if on - jump > off:
                off, skip = on - jump, 0
            elif off - jump > on:
                on, move = off - jump, 0
            diagonal, inside[j], outside[j], moves[i, j] = inside[j], on, off, move | skip << 2
    return _trace(moves, inside[-1] >= outside[-1], a_jumps, b_jumps)


@cached_jit
def _trace(moves: np.ndarray, is_inside: bool, a_jumps: np.ndarray, b_jumps: np.ndarray) -> np.ndarray:
    i, j = last, until = len(a_jumps) - 1, len(b_jumps) - 1
    found, count = np.empty((i + j, 4), np.int64), 0
    while i or j:
        move = int(moves[i, j] // (1 if is_inside else 4) % 4)
        i, j = i - (move & 1), j - (move >> 1)
        if not move:
            is_inside, last, until = not is_inside, i, j
        elif is_inside and a_jumps[i] + b_jumps[j] < INSIDE_WORD:
            found[count] = i, last, j, until
            count, last, until = count + 1, i, j
    return found[:count][::-1]
