"""Was anything said? This weighs the voice detector, the signal's level and the model's own scores together."""

from statistics import fmean

from ..engine.sequence import FirstTokenProbs
from ..windows.window import CERTAIN, SILENT, VOICED, Window, frames
from .checks import LOW_SCORE
from .draft import Draft, Line
from .request import Request

KNOWN = 0.75  # The probability of one language from which a sound counts as being in it.
SURE = -0.7  # The mean log probability that text needs where the detector hears no speech.
LONGEST_WORD = 1.2  # Seconds of sound in a window that may hold one short word.


def is_worth_decoding(window: Window, first: FirstTokenProbs, request: Request) -> bool:
    if window.voice is None:
        return not request.is_guarded or bool(window.level.max() > SILENT)
    threshold = request.options.no_speech_threshold
    if threshold is None or _is_plainly_speech(window) or (window.opening and request.prompter.prefix):
        return True
    if _sounds_like_a_word(window, first):
        return True
    # Turbo's no-speech probability is always near zero, but like the others it knows no language for most noises.
    return first.no_speech <= threshold and _has_language(first)


def is_invented(draft: Draft, window: Window, first: FirstTokenProbs, request: Request) -> bool:
    """Whether a draft answers a window without speech. The less the detector hears, the more the model must show."""
    threshold = request.options.no_speech_threshold
    if threshold is None or not request.is_guarded or draft.attempt.prefix:
        return False
    if window.voice is None or _is_plainly_speech(window):
        return first.no_speech > threshold and LOW_SCORE in draft.doubts and not _has_language(first)
    if is_lone_word(draft, window, first):
        return False
    return _certain_frames(window) < frames(0.1) and (bool(draft.doubts) or not _is_confident_text(draft.lines))


def is_lone_word(draft: Draft, window: Window, first: FirstTokenProbs) -> bool:
    """A "yes" or "thanks" is over before the detector makes up its mind, so the model must be the surer."""
    if len(draft.lines) != 1 or len(draft.lines[0].text_tokens) > 4 or not _is_brief(window):
        return False
    score = draft.text_logprob  # The worse it is, the surer the language must be.
    is_clear = first.no_speech < 0.3 and score > SURE and _has_language(first, 0.7 - 0.3 * score)
    return is_clear or _sounds_like_a_word(window, first)


def is_heard(line: Line, window: Window) -> bool:
    """A line must lie on sound, and on some voice unless its text is confident."""
    under = slice(frames(max(line.start - 0.3, 0)), frames(line.end) + 1)
    if not (window.level[under] > SILENT).any():
        return False
    return window.voice is None or bool(window.voice[under].max() > VOICED) or _is_confident_text([line])


def lies_on_no_voice(line: Line, window: Window) -> bool:
    """In a window where the detector does hear speech, and so can be trusted."""
    has_speech = window.voice is not None and _is_plainly_speech(window)
    return has_speech and window.speech_seconds(line.start, line.end) < 0.1 * (line.end - line.start)


def _is_plainly_speech(window: Window) -> bool:
    """The detector hears a second of it, or is certain of most of one word. On a cry or a knock it only flickers."""
    heard = int(window.speech.sum())
    return heard >= frames(1) or _certain_frames(window) >= max(frames(0.25), 0.7 * heard)


def _is_brief(window: Window) -> bool:
    return int((window.level > window.level.max() - 20).sum()) <= frames(LONGEST_WORD)


def _sounds_like_a_word(window: Window, first: FirstTokenProbs) -> bool:
    """One brief sound, which the detector is certain of for a moment, and in which the model hears a language."""
    return _is_brief(window) and _certain_frames(window) >= 2 and first.no_speech < 0.7 and _has_language(first, 0.8)


def _certain_frames(window: Window) -> int:
    return 0 if window.voice is None else int((window.voice > CERTAIN).sum())


def _has_language(first: FirstTokenProbs, least: float = KNOWN) -> bool:
    """An English-only model cannot say, so for it we ask that no-speech be as unlikely."""
    return bool(first.languages.max() > least if len(first.languages) else first.no_speech < 1 - least)


def _is_confident_text(lines: list[Line]) -> bool:
    """What a model says to music is brief and stretched over it. Even a slow song has whole, well-scored lines."""
    tokens = [token for line in lines for token in line.text_tokens]
    if len(set(tokens)) < 6 or len(tokens) < 0.5 * sum(line.end - line.start for line in lines):
        return False
    return fmean(logprob for line in lines for logprob in line.text_logprobs) > SURE
