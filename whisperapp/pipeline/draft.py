"""A hypothesis, read as timed lines of text. Times are seconds from the window's start."""

import zlib
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from ..engine.loops import second_turn
from ..engine.sequence import Candidate, Generate
from ..text.tokenizer import Tokenizer
from ..windows.window import Window

TIMESTAMP_STEP = 0.02
SHORTEST_LINE = 0.1


@dataclass
class Line:
    """The text between two timestamps: a segment to be."""

    start: float
    end: float
    tokens: list[int] = field(default_factory=list)  # With its timestamps.
    logprobs: list[float] = field(default_factory=list)
    top_logprobs: list[list[tuple[int, float]]] = field(default_factory=list)
    text_tokens: list[int] = field(default_factory=list)
    text_logprobs: list[float] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # Its own, besides those of its draft.


@dataclass
class Draft:
    attempt: Generate
    ranked: list[Candidate]  # Best first.
    lines: list[Line]
    text: str
    doubts: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, attempt: Generate, ranked: list[Candidate], window: Window, tokenizer: Tokenizer) -> Draft:
        lines = _lines(attempt.prefix, ranked[0], window.duration, tokenizer)
        lines = [line for line in lines if tokenizer.decode(line.text_tokens).strip()]
        text = tokenizer.decode([token for line in lines for token in line.text_tokens])
        return cls(attempt, ranked, lines, text)

    @property
    def best(self) -> Candidate:
        return self.ranked[0]

    @property
    def text_logprob(self) -> float:
        """The mean over the words' tokens. Timestamps are unsure even on clear speech."""
        return fmean([logprob for line in self.lines for logprob in line.text_logprobs] or [0])

    @property
    def compression_ratio(self) -> float:
        text = self.text.strip().encode()
        return len(text) / len(zlib.compress(text))


def fit(lines: list[Line], window: Window) -> None:
    """Trim lines to their speech, and leave them in order, apart, and inside the window, whatever the model wrote."""
    shortest, edge = min(SHORTEST_LINE, window.duration / max(len(lines), 1)), 0.0
    for line in lines:
        if window.voice is not None and (heard := window.speech_span(line.start, line.end)):
            line.start, line.end = max(line.start, heard[0] - 0.2), min(line.end, heard[1] + 0.3)
        line.start = max(line.start, edge)
        edge = line.end = max(line.end, line.start + shortest)
    edge = window.duration
    for line in reversed(lines):
        line.end = min(line.end, edge)
        edge = line.start = max(min(line.start, line.end - shortest), 0.0)


def _lines(prefix: list[int], candidate: Candidate, duration: float, tokenizer: Tokenizer) -> list[Line]:
    given: list[tuple[int, float, list[tuple[int, float]]]] = [(token, 0.0, []) for token in prefix]
    written = list(zip(candidate.tokens, candidate.logprobs, candidate.top_logprobs, strict=True))
    lines, closed = [Line(0.0, duration)], False
    for token, logprob, likeliest in given + written[: _before_loop(candidate, tokenizer)]:
        is_text, time = token < tokenizer.first_timestamp, (token - tokenizer.first_timestamp) * TIMESTAMP_STEP
        if closed:
            lines.append(Line(lines[-1].end, duration))
        line = lines[-1]
        line.tokens.append(token)
        line.logprobs.append(logprob)
        line.top_logprobs.append(likeliest)
        closed = not is_text and bool(line.text_tokens)
        if is_text:
            line.text_tokens.append(token)
            line.text_logprobs.append(logprob)
        elif closed:
            line.end = time
        else:
            line.start = time
    if len(lines) > 1 and not lines[-1].text_tokens:  # A timestamp that opened nothing.
        stray = lines.pop()
        lines[-1].tokens += stray.tokens
        lines[-1].logprobs += stray.logprobs
        lines[-1].top_logprobs += stray.top_logprobs
    return lines


def _before_loop(candidate: Candidate, tokenizer: Tokenizer) -> int | None:
    """How many tokens to keep of a hypothesis that was stopped: up to the end of the loop's first turn."""
    if candidate.ended:
        return None
    tokens = np.array(candidate.tokens)
    text = np.flatnonzero(tokens < tokenizer.end_of_text)
    again = second_turn(tokens[text], candidate.loop_period)
    return int(text[again]) if again < len(text) else None
