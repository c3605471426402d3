"""Punctuation where two windows meet. Each ends its text with a stop and begins it with a capital, as a habit.

Where that is in doubt, the model hears a few seconds from either side as one short window, and we take the marks and
the case that it writes at the edge. The words stay as they were.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

import numpy as np
import regex
from rapidfuzz.distance import Levenshtein

from ..processors.unspaced import is_unspaced
from ..text.sentences import ends_sentence, is_abbreviation
from ..text.tokenizer import Tokenizer
from ..transcript import Segment
from ..windows.window import Window, frames
from .decoded import Decoded
from .punctuation import LEADING_MARKS, LETTER, MARKS
from .rewriting import respelled

BEFORE, AFTER = 3.0, 2.0  # Seconds of speech that are heard again.
BREATH = 0.45  # A longer pause bears out two windows that agree on a sentence's end.
LONGEST_PAUSE = 3.0  # No sentence goes on after one.
LETTERS, LEAST_LIKENESS = 8, 0.6  # Compared on each side, to find the edge in the new text.

_CLOSING = regex.compile(f"[{MARKS}]*$")


@dataclass(frozen=True)
class Edge:
    marks: str  # After the last word before it.
    is_capital: bool  # The first letter after it.

    def closing(self, segment: Segment, tokenizer: Tokenizer) -> Segment:
        stem = _CLOSING.sub("", segment.text)
        is_plain = LETTER.match(stem[-1:]) and not is_abbreviation(segment.text)
        return respelled(segment, stem + self.marks, tokenizer) if is_plain else segment

    def opening(self, segment: Segment, tokenizer: Tokenizer) -> Segment:
        text, letter = segment.text, LETTER.search(segment.text)
        if not letter or text[letter.end() :][:1].isupper():  # An acronym.
            return segment
        cased = letter[0].upper() if self.is_capital else letter[0].lower()
        return respelled(segment, text[: letter.start()] + cased[0] + text[letter.end() :], tokenizer)


async def find_edge(
    before: Decoded | None, after: Decoded, hear: Callable[[Window, str], Awaitable[str]]
) -> Edge | None:
    """None if the two texts may stay as they are."""
    if not (before and before.segments and after.segments and before.language == after.language):
        return None
    if abs(before.window.start + before.window.duration - after.window.start) > 0.01:
        return None
    tail, head = ("".join(segment.text for segment in side) for side in (before.segments[-2:], after.segments[:2]))
    end, start = _speech_span(before)[1], _speech_span(after)[0]
    pause, letter = before.window.duration - end + start, LETTER.search(head)
    has_ended, goes_on = ends_sentence(tail), bool(letter and letter[0].islower())
    if pause > LONGEST_PAUSE or (has_ended != goes_on and (goes_on or pause > BREATH)):
        return None
    first, last = before.window.split(frames(max(end - BEFORE, 0)))[1], after.window.split(frames(start + AFTER))[0]
    edge = _edge_in(await hear(_joined(first, last), after.language), tail, head)
    # A small letter is against the model's habit, so it counts for more than the stop before it.
    return edge or (Edge("", is_capital=False) if has_ended and goes_on else None)


def _speech_span(decoded: Decoded) -> tuple[float, float]:
    start, segments = decoded.window.start, decoded.segments
    return decoded.window.speech_span() or (segments[0].start - start, segments[-1].end - start)


def _joined(first: Window, last: Window) -> Window:
    voice = None if first.voice is None or last.voice is None else np.concatenate([first.voice, last.voice])
    samples, level = np.concatenate([first.samples, last.samples]), np.concatenate([first.level, last.level])
    return replace(first, samples=samples, level=level, voice=voice, opening=False, closing=False, foldable=True)


def _edge_in(text: str, tail: str, head: str) -> Edge | None:
    """What `text` has at the place where it turns from the end of `tail` to the start of `head`."""
    places = [letter.start() for letter in LETTER.finditer(text)]
    letters, tail, head = ("".join(LETTER.findall(each)) for each in (text, tail, head))
    is_spaced = not is_unspaced(head[:1] or " ")
    size = LETTERS if is_spaced else LETTERS // 2

    def likeness(at: int) -> float:
        pairs = (letters[max(at - size, 0) : at], tail[-size:]), (letters[at : at + size], head[:size])
        return min(Levenshtein.normalized_similarity(new.lower(), old.lower()) for new, old in pairs)

    gaps = {at: text[places[at - 1] + 1 : places[at]] for at in range(1, len(places))}
    at = max((at for at, gap in gaps.items() if " " in gap or not is_spaced), key=likeness, default=0)
    has_style = text != text.lower() or any(mark in text for mark in MARKS)  # Without it, no mark says nothing.
    if not (at and likeness(at) >= LEAST_LIKENESS and has_style):
        return None
    return Edge(LEADING_MARKS.findall(gaps[at])[0], letters[at].isupper())
