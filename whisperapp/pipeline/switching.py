"""Follow a recording from one language into another, without flipping on a name, an accent or a short reply.

The vote gives the main language. Another has to sound likely for some seconds, and then to read better than the one
before it; an accent only does the first.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from itertools import groupby

import numpy as np

from ..windows.window import Window, frames
from .decoded import Decoded
from .language import SURE, LanguageVote
from .request import Request

# Seconds of speech.
NEW_LANGUAGE, NEW_IF_EXPECTED = 2.5, 1.0  # For a change to a new language; to a known one, or with `multilingual`.
KNOWN_LANGUAGE = 6.0  # After which a language needs less proof in this recording.
LONGEST_PASSAGE, SHORTEST_PASSAGE = 5.0, 1.0  # Of the passages that a window with two languages is searched in.

LIKELY, CERTAIN = 0.4, 0.97  # Probabilities of a language.
ODDS = 3.0  # By which a language must be likelier than the one just spoken to take its place.
MARGIN = 0.1  # Mean log probability by which a language must read better or, if favoured, may read worse.
HINT = 0.02  # The probability of a second language from which a window may hold it.
TRANSLATED = -0.7  # Speech in another language than the window's scores below this.
WINDOWS_PER_SEARCH = 30  # A search that finds nothing is repeated only this rarely for the same hint.


class LanguageTracker:
    def __init__(
        self,
        request: Request,
        vote: LanguageVote,
        decode: Callable[[Window, str | None], Awaitable[list[Decoded]]],
        classify: Callable[[Window], Awaitable[np.ndarray | None]],
    ) -> None:
        self._vote, self._decode, self._classify = vote, decode, classify
        self._languages, self._is_expected = request.languages, request.options.multilingual
        self._may_change = len(request.languages) > 1 and (request.is_guarded or self._is_expected)
        self._seconds = defaultdict[str, float](float)
        self._latest: dict[str | None, str] = {}  # Per channel.
        self._opening: str | None = None
        self._has_opened = asyncio.Event()
        self._windows, self._fruitless = 0, Counter[str | None]()

    async def expects(self, language: str, window: Window) -> bool:
        """Whether a window is likely to be in a language, before it has been heard: the first speech clearly was."""
        if len(self._languages) == 1 or language not in self._languages:
            return self._languages == (language,)
        if window.opening or not window.speech.any():
            return False
        await self._has_opened.wait()
        return self._opening == language == self._latest.get(window.speaker, language)

    def guess(self, window: Window, probabilities: np.ndarray) -> str:
        """The language to decode a window in, without waiting for those before it."""
        if window.opening and not self._has_opened.is_set():
            self._opening = self._languages[probabilities.argmax()] if probabilities.max() >= SURE else None
            self._has_opened.set()
        if not self._vote.is_settled or self._is_candidate(window, probabilities):
            return self._languages[probabilities.argmax()]
        return self._current(window)

    async def resolve(self, decoded: Decoded) -> list[Decoded]:
        """Take windows in order once the vote has settled, and decode again what was guessed wrong."""
        if not self._vote.language:
            return [decoded]
        self._windows += 1
        passages, chosen = await self._passages(decoded), await self._chosen(decoded)
        if len(passages) > 1:
            guessed = await asyncio.gather(*(self._decode(passage, None) for passage in passages))
            parts = [each for passage in guessed for part in passage for each in await self._chosen(part)]
            if len({part.language for part in parts if part.segments}) > 1:
                chosen = parts
            else:
                self._fruitless[self._hint(decoded)] += 1
        for part in chosen:
            if part.segments:
                self._seconds[part.language] += part.seconds
                self._latest[part.window.speaker] = part.language
        return chosen

    async def _chosen(self, decoded: Decoded) -> list[Decoded]:
        window, probabilities = decoded.window, decoded.languages
        own, current = self._languages[probabilities.argmax()], self._current(window)
        if not self._is_candidate(window, probabilities):
            return await self._in(current, decoded)
        is_sure, is_certain, is_known = probabilities.max() >= SURE, probabilities.max() >= CERTAIN, self._is_known(own)
        if (is_known and is_sure) or (self._is_expected and is_certain):
            chosen = await self._in(own, decoded)
        else:
            new, old = await asyncio.gather(self._in(own, decoded), self._in(current, decoded))
            is_favoured = is_known or is_certain or (self._is_expected and is_sure)
            chosen = new if _score(new) > _score(old) + (-MARGIN if is_favoured else MARGIN) else old
        if any(part.segments for part in chosen):
            self._latest[window.speaker] = chosen[0].language
        return chosen

    async def _in(self, language: str, decoded: Decoded) -> list[Decoded]:
        return [decoded] if language == decoded.language else await self._decode(decoded.window, language)

    def _current(self, window: Window) -> str:
        return self._latest.get(window.speaker) or self._vote.language or self._languages[0]

    def _is_known(self, language: str) -> bool:
        return language == self._vote.language or self._seconds[language] >= KNOWN_LANGUAGE

    def _is_candidate(self, window: Window, probabilities: np.ndarray) -> bool:
        """Whether a window sounds like a change of language. A word or two can sound like any."""
        is_expected = self._is_expected or self._is_known(self._languages[probabilities.argmax()])
        is_likely = probabilities.max() >= max(
            LIKELY, ODDS * probabilities[self._languages.index(self._current(window))]
        )
        return self._may_change and is_likely and _speech(window) >= (NEW_IF_EXPECTED if is_expected else NEW_LANGUAGE)

    def _hint(self, decoded: Decoded) -> str | None:
        second = int(np.argsort(decoded.languages)[-2])
        return self._languages[second] if decoded.languages[second] >= HINT else None

    async def _passages(self, decoded: Decoded) -> list[Window]:
        """The window, cut where its language seems to change. One with two languages comes out in one of them."""
        window = decoded.window
        if not (self._may_change and decoded.segments and _speech(window) >= 2 * NEW_LANGUAGE - 2 * self._is_expected):
            return []
        hint = self._hint(decoded)
        is_due = (hint or _seems_translated(decoded)) and self._fruitless[hint] <= self._windows // WINDOWS_PER_SEARCH
        if not (is_due or self._is_expected):
            return []
        parts = _at_pauses(window)
        heard = await asyncio.gather(*map(self._classify, parts))
        sure = [int(each.argmax()) if each is not None and each.max() >= LIKELY else None for each in heard]
        # A passage that sounds like no one language goes with the one before it.
        latest = next((code for code in sure if code is not None), None)
        labels = [(latest := latest if code is None else code) for code in sure]
        passages = []
        for _, run in groupby(zip(labels, parts, strict=True), lambda pair: pair[0]):
            length = sum(len(part.level) for _, part in run)
            passage, window = window.split(length) if length < len(window.level) else (window, window)
            passages.append(passage)
        self._fruitless[hint] += len(passages) == 1
        return passages


def _at_pauses(window: Window) -> list[Window]:
    """Speakers and languages change at the best pauses, wherever those lie."""
    if _speech(window) <= LONGEST_PASSAGE:
        return [window]
    spoken = np.flatnonzero(window.speech) if window.speech.any() else np.arange(len(window.level))
    least = frames(SHORTEST_PASSAGE)
    cut = window.best_pause(int(spoken[least]), int(spoken[-least]), wanted=None)
    return [part for half in window.split(cut) for part in _at_pauses(half)]


def _speech(window: Window) -> float:
    """Singing, which the detector misses, has a language too."""
    return window.speech_seconds() or window.duration / 2


def _seems_translated(decoded: Decoded) -> bool:
    long = (segment for segment in decoded.segments if segment.end - segment.start >= NEW_LANGUAGE)
    return any(
        np.median(segment.logprobs) < TRANSLATED / 2 and np.mean(segment.logprobs) < TRANSLATED for segment in long
    )


def _score(parts: list[Decoded]) -> float:
    logprobs = [logprob for part in parts for segment in part.segments for logprob in segment.logprobs]
    return float(np.mean(logprobs)) if logprobs else -np.inf
