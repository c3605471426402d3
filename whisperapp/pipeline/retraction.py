"""Take back a banned word. It shows only at the token after it, where its processor ends the row."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from ..engine.sequence import Candidate, Generate
from ..processors.banned_words import ends_on_banned_word
from ..text.chinese import in_both_scripts
from .request import Request


async def search(
    run: Callable[[Generate], Awaitable[list[Candidate]]], attempt: Generate, request: Request
) -> list[Candidate]:
    """An attempt's hypotheses, best first. While the best ends on a banned word, the search resumes before its end."""
    kept, step = Candidate([], [], [], 0.0), replace(attempt, retracted=len(attempt.prefix))
    while found := [_joined(kept, rest) for rest in await run(step)]:
        best, *others = sorted(found, key=lambda each: -each.rank(request.options.length_penalty))
        clean = _clean_length(attempt.prefix + best.tokens, request)
        # A word that was completed although it had been taken back is the user's own: a prefix or a forced token.
        if clean is None or clean < step.retracted:
            return [best, *(each for each in others if _clean_length(attempt.prefix + each.tokens, request) is None)]
        kept = _beginning(best, clean - len(attempt.prefix))
        step = replace(attempt, prefix=attempt.prefix + kept.tokens, retracted=clean + 1)
    return []


def _clean_length(tokens: list[int], request: Request) -> int | None:
    """The position of the token that completes the banned word on which the text ends, if it ends on one."""
    banned, length = in_both_scripts(request.options.banned_words), len(tokens)
    while banned and length and ends_on_banned_word(request.tokenizer.decode(tokens[:length]), banned):
        length -= 1
    return length if length < len(tokens) else None


def _beginning(whole: Candidate, length: int) -> Candidate:
    logprobs = whole.logprobs[:length]
    return Candidate(whole.tokens[:length], logprobs, whole.top_logprobs[:length], sum(logprobs))


def _joined(kept: Candidate, rest: Candidate) -> Candidate:
    tokens, logprobs = kept.tokens + rest.tokens, kept.logprobs + rest.logprobs
    return Candidate(tokens, logprobs, kept.top_logprobs + rest.top_logprobs, kept.score + rest.score, rest.loop_period)
