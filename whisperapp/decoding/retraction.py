"""Take back a banned word. It shows only at the token after it, where its processor ends the row."""

from collections.abc import Generator
from dataclasses import replace
from typing import Any

from ..processors.banned_words import ends_on_banned_word
from .attempt import Attempt, Candidate
from .request import Request


def search(attempt: Attempt, request: Request) -> Generator[Attempt, Any, list[Candidate]]:
    """An attempt's hypotheses, best first. While the best ends on a banned word, the search resumes before its end."""
    kept, step = Candidate([], [], [], 0.0, True), replace(attempt, wary_until=len(attempt.prefix))
    while True:
        found = [_joined(kept, rest) for rest in (yield step)]
        ranked = sorted(found, key=lambda each: -each.rank(request.options.length_penalty))
        best, *others = ranked
        clean = _clean_length(attempt.prefix + best.tokens, request)
        # A word that was completed although the row was wary is the user's own: a prefix or a forced token.
        if clean is None or clean < step.wary_until:
            return [best, *(each for each in others if _clean_length(attempt.prefix + each.tokens, request) is None)]
        kept = _beginning(best, clean - len(attempt.prefix))
        step = replace(attempt, prefix=attempt.prefix + kept.tokens, wary_until=clean + 1)


def _clean_length(tokens: list[int], request: Request) -> int | None:
    """The position of the token that completes the banned word on which the text ends, if it ends on one."""
    banned, length = request.options.banned_words, len(tokens)
    while banned and length and ends_on_banned_word(request.tokenizer.decode(tokens[:length]), banned):
        length -= 1
    return length if length < len(tokens) else None


def _beginning(whole: Candidate, length: int) -> Candidate:
    logprobs = whole.logprobs[:length]
    return Candidate(whole.tokens[:length], logprobs, whole.top_logprobs[:length], sum(logprobs), whole.ended)


def _joined(kept: Candidate, rest: Candidate) -> Candidate:
    tokens, logprobs = kept.tokens + rest.tokens, kept.logprobs + rest.logprobs
    return Candidate(tokens, logprobs, kept.top_logprobs + rest.top_logprobs, kept.score + rest.score, rest.ended)
