"""The checks that send a window back for another attempt."""

import re
from difflib import SequenceMatcher
from statistics import fmean

from rapidfuzz.fuzz import partial_ratio

from ..windows.window import Window
from .draft import Draft
from .request import Request

LOOP, REPETITIVE, LOW_SCORE, CUT_SHORT, SKIPPED = "loop", "repetitive", "low score", "cut short", "speech left out"
UNCONFIRMED, UNCOUNTED = "unconfirmed", "repeats"

UNSURE = -0.55  # Mean log probability of a window's words, below which it is decoded once more for comparison.
SKIP = 1.5  # Seconds of detected speech without text that count as left out; timestamps stray by less.
SLOW, TOO_SLOW = 2.5, 1.5  # Tokens to a second of detected speech; four to six is usual.
PACE, SLOWER = 6.0, 0.62  # Seconds of speech that show a pace; the share of another pace that is suspect.

_REPEATS = re.compile(
    r"""\b(\w+)(?:[\W_]+\1\b){3}  # Four words or digits that stand apart.
    | (?<![\d.,])0{4}  # Zeros that begin a number, and so were said one by one.
    | ([1-9])\2{4} | 0(?:[ -]?0){7}""",
    re.IGNORECASE | re.VERBOSE,
)


def doubts(draft: Draft, window: Window, request: Request) -> list[str]:
    options, best = request.options, draft.best
    ratio, logprob = options.compression_ratio_threshold, options.logprob_threshold
    cut_short = len(draft.attempt.prefix) + len(best.tokens) >= request.prompter.limit
    failed = {
        LOOP: not best.ended,
        CUT_SHORT: cut_short,
        REPETITIVE: best.ended and ratio is not None and draft.compression_ratio > ratio,
        LOW_SCORE: logprob is not None and best.mean_logprob < logprob,
        SKIPPED: best.ended and not cut_short and skipped_at(draft, window) is not None,
    }
    return [doubt for doubt, fails in failed.items() if fails]


def skipped_at(draft: Draft, window: Window) -> float | None:
    """Where detected speech first has no text, or far too little."""
    if window.voice is None:
        return None
    # Few people are this slow, so it is worth one more look. They are, though, if the parts are as slow as the whole.
    tokens = sum(len(line.text_tokens) for line in draft.lines)
    is_thin = not window.splits and window.speech_seconds() > max(4.5, 1 + tokens / SLOW)
    covered = 0.0
    for line in draft.lines:
        if window.speech_seconds(covered, line.start) > SKIP:
            return covered
        seconds, own = window.speech_seconds(line.start, line.end), len(line.text_tokens)
        rest = window.speech_seconds() - seconds
        # A sentence may be missing inside a long line, which is then far slower than the others.
        is_slower = not window.splits and min(seconds, rest) > PACE and own / seconds < SLOWER * (tokens - own) / rest
        if seconds > SKIP + own / TOO_SLOW or is_slower:
            return (line.start + line.end) / 2
        covered = line.end
    if window.speech_seconds(covered) > SKIP:
        return covered
    return window.duration / 2 if is_thin else None


def echo(text: str, prompt: str) -> str:
    """The part of a text that repeats its prompt, if that is long or most of the text."""
    text, prompt = _letters(text), _letters(prompt)
    match = SequenceMatcher(None, text, prompt, autojunk=False).find_longest_match()
    return text[match.a : match.a + match.size] if match.size >= min(40, 0.7 * len(text)) else ""


def confirms(text: str, echoed: str) -> bool:
    """Whether a text that was written without the prompt says much the same, however it spells it."""
    text = _letters(text)
    pieces = [echoed[at : at + 3] for at in range(max(len(echoed) - 2, 1))]
    return fmean(piece in text for piece in pieces) >= 0.4


def agrees(line: str, other: str) -> bool:
    """Whether another decoding has much the same words. What was said comes back, and what was invented changes."""
    return partial_ratio(_letters(line), _letters(other)) >= 75 and len(_letters(other)) >= len(_letters(line)) / 2


def has_uncounted_repeats(text: str) -> bool:
    """The model cannot tell a fourth repeat of a digit or a word from a fifth, and scores both well."""
    return bool(_REPEATS.search(text))


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())
