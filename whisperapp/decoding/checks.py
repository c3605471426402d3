"""Does a draft fit its window? These checks weigh the voice detector, the signal's level and the model's own scores."""

import re
from difflib import SequenceMatcher
from statistics import fmean

from ..windows.window import SILENT, Window, frames
from .attempt import Impression
from .draft import Draft, Line
from .request import Request

LOOP, REPETITIVE, LOW_SCORE, CUT_SHORT, SKIPPED = "loop", "repetitive", "low score", "cut short", "speech left out"

KNOWN = 0.75  # The probability of one language from which a sound counts as being in it.
SKIP = 1.5  # Seconds of detected speech without text that count as left out; timestamps stray by less.
SURE = -0.7  # The mean log probability that text needs where the detector hears no speech.


def doubts(draft: Draft, window: Window, request: Request) -> list[str]:
    options, best = request.options, draft.best
    ratio, logprob = options.compression_ratio_threshold, options.logprob_threshold
    cut_short = len(draft.attempt.prefix) + len(best.tokens) >= request.recipe.limit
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
    covered = 0.0
    for line in draft.lines:
        if window.speech_seconds(covered, line.start) > SKIP:
            return covered
        # Slow speakers say two tokens a second.
        if window.speech_seconds(line.start, line.end) > SKIP + len(line.text_tokens) / 1.5:
            return (line.start + line.end) / 2
        covered = line.end
    return covered if window.speech_seconds(covered) > SKIP else None


def is_worth_decoding(window: Window, impression: Impression, request: Request) -> bool:
    """Where the detector hears nothing, the model has to think that there is speech."""
    threshold = request.options.no_speech_threshold
    if window.voice is None:
        return not request.is_guarded or bool(window.level.max() > SILENT)
    return threshold is None or window.speech.any() or impression.no_speech <= threshold


def is_invented(draft: Draft, window: Window, impression: Impression, request: Request) -> bool:
    """Whether a draft answers a window without speech. The less the detector hears, the more the model must show."""
    threshold = request.options.no_speech_threshold
    if threshold is None or not request.is_guarded or draft.attempt.prefix:
        return False
    hears_none, is_sure = impression.no_speech > threshold, not draft.doubts and draft.best.mean_logprob > SURE
    # Turbo's no-speech probability is always near zero, but like the others it knows no language for a noise.
    has_language = impression.languages.max() > KNOWN if len(impression.languages) else impression.no_speech < 1 - KNOWN
    if window.is_plainly_speech or window.voice is None:
        return hears_none and LOW_SCORE in draft.doubts and not has_language
    if window.speech.any():
        return hears_none or not has_language
    return not (has_language and is_sure)


def is_heard(line: Line, window: Window) -> bool:
    """A line must lie on detected speech, or else on some sound that the model is sure of."""
    if window.speech_seconds(line.start - 0.3, line.end) > 0.1:
        return True
    sound = window.level[frames(line.start) : frames(line.end) + 1]
    return bool((sound > SILENT).sum() > frames(0.2)) and fmean(line.logprobs) > SURE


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


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())
