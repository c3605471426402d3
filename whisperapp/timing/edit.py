"""Keep word times sensible when someone changes a segment's text or times."""

import math
from dataclasses import replace

import numpy as np

from ..errors import OptionError
from ..text.words import split_words
from ..transcript import Segment, Word
from .carry import carry, spread


def retime(segment: Segment, text: str, start: float, end: float) -> Segment:
    """A copy of `segment` with this text and these times. Words that did not change keep their place in the audio."""
    if not 0 <= start <= end < math.inf:
        raise OptionError(f"a segment cannot run from {start:g} s to {end:g} s")
    words = split_words(text, segment.language)
    rewritten = text.strip() != segment.text.strip()
    if segment.words:
        timed = carry(words, _fit(segment, start, end), start, end, probability=1.0)
    else:
        timed = spread(words, start, end, 1.0 if rewritten else math.exp(min(segment.avg_logprob, 0)))
    edited = replace(segment, start=start, end=end, text=text, words=timed)
    # What the model said about its own text does not hold for someone else's.
    return replace(edited, tokens=[], logprobs=[], top_logprobs=[], doubts=[]) if rewritten else edited


def _fit(segment: Segment, start: float, end: float) -> list[Word]:
    """A segment that moves takes its words along; one that is resized squeezes them only if they no longer fit."""
    moved = math.isclose(end - start, segment.end - segment.start, abs_tol=0.002)
    times = np.array([(word.start, word.end) for word in segment.words]) + (start - segment.start if moved else 0)
    fitted = times.clip(start, end)
    if (fitted[:, 0] >= fitted[:, 1]).any():
        first, last = times.min(), times.max()
        since, until = max(first, start), min(last, end)
        fitted = np.interp(times, [first, last], [since, until] if until - since > (last - first) / 2 else [start, end])
    return [replace(word, start=a, end=b) for word, (a, b) in zip(segment.words, fitted.tolist(), strict=True)]
