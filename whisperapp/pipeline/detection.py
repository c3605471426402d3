"""A recording's language, without transcribing it."""

from collections.abc import Callable
from contextlib import aclosing

from ..audio.recording import Recording
from .call import Call
from .decoder import WindowDecoder
from .language import LanguageVote
from .reader import read


async def detect_language(call: Call, source: Callable[[], Recording]) -> dict[str, float]:
    """The windows with speech vote, as they do in a transcription, until the vote is settled."""
    vote = LanguageVote(call.request.languages)
    async with aclosing(read(call, source)) as windows:
        async for window, _ in windows:
            if window and (languages := await WindowDecoder(call, window).languages()) is not None:
                vote.add(languages, window.speech_seconds() or window.duration)
                vote.weigh()
                if vote.is_settled:
                    break
    return vote.probabilities
