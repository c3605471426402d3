"""One window's way from the model's first impression to its segments: attempts, checks, retries and word times.

A reading is a generator. It yields what it needs from the batch, an `Attempt` or an `Utterance`, and is sent the
answer, so that a window's logic reads in order while many windows share each pass through the model.
"""

import math
from collections.abc import Generator
from dataclasses import dataclass, replace
from typing import Any

from ..timing.words import Utterance
from ..transcript import Hypothesis, Segment, Word
from ..windows.window import Window, frames
from . import checks, evidence, retraction
from .attempt import Attempt, Impression
from .draft import TIMESTAMP_STEP, Draft, Line, fit
from .request import Request

MOST_SPLITS = 3
SHORTEST_PART = frames(2.0)
ONE_LANGUAGE = 0.93


@dataclass(frozen=True)
class Outcome:
    """A window's segments, or the windows to read in its place."""

    segments: list[Segment]
    instead: tuple[Window, ...] = ()


Steps = Generator[Attempt | Utterance, Any, Outcome]


@dataclass(frozen=True)
class Reading:
    request: Request
    window: Window
    impression: Impression
    language: str
    previous: list[int]  # The text before this window, when the request conditions on it.
    folded: bool

    def steps(self) -> Steps:
        window, request = self.window, self.request
        if not evidence.is_worth_decoding(window, self.impression, request):
            return Outcome([])
        if self._may_switch_language and (parts := self._parts(near=window.duration / 2)):
            return Outcome([], parts)
        draft = yield from self._first_draft()
        if evidence.is_invented(draft, window, self.impression, request):
            return Outcome([])
        if draft.doubts and request.is_guarded:
            if instead := self._other_windows(draft):
                return Outcome([], instead)
            draft = yield from self._climb_ladder(draft)
        return Outcome((yield from self._segments(draft)))

    def _first_draft(self) -> Generator[Attempt, Any, Draft]:
        prompt = self.request.prompter.before(self.previous)
        draft = yield from self._draft(0, prompt)
        if self.request.is_guarded and (echoed := checks.echo(draft.text, self.request.tokenizer.decode(prompt))):
            # People do say the words of their prompt. It is an echo only if they vanish with the prompt.
            unprompted = yield from self._draft(0, [])
            return draft if checks.confirms(unprompted.text, echoed) else unprompted
        return draft

    def _other_windows(self, draft: Draft) -> tuple[Window, ...]:
        """Another view of the audio mends more than a higher temperature does, and keeps a real repetition whole."""
        window, doubts = self.window, set(draft.doubts)
        if self.request.options.max_new_tokens:
            doubts.discard(checks.CUT_SHORT)
        if doubts - {checks.LOW_SCORE}:
            skipped_at = checks.skipped_at(draft, window) if checks.SKIPPED in doubts else None
            if parts := self._parts(near=skipped_at or window.duration / 2):
                return tuple(replace(part, foldable=False) for part in parts)
        return (replace(window, foldable=False),) if doubts and self.folded else ()

    def _parts(self, near: float) -> tuple[Window, ...]:
        """The window cut in two at a pause, unless it is too short, has been cut enough, or has a prefix to fit."""
        window, latest = self.window, len(self.window.level) - SHORTEST_PART
        if window.splits >= MOST_SPLITS or latest <= SHORTEST_PART or self._prefix:
            return ()
        parts = window.split(window.best_pause(SHORTEST_PART, latest, frames(near)))
        return tuple(replace(part, splits=window.splits + 1) for part in parts)

    @property
    def _prefix(self) -> list[int]:
        return self.request.prompter.prefix if self.window.opening else []

    @property
    def _may_switch_language(self) -> bool:
        """A window with two languages would come out in one of them."""
        is_mixed = self.request.shortlisted(self.impression.languages).max() < ONE_LANGUAGE
        return self.request.options.multilingual and is_mixed and self.window.speech_seconds() > 4

    def _climb_ladder(self, best: Draft) -> Generator[Attempt, Any, Draft]:
        for rung, temperature in enumerate(self.request.options.temperature[1:], start=1):
            if not set(best.doubts) - {checks.CUT_SHORT}:
                break
            # A prompt is a common cause of failure, so the last resorts go without.
            draft = yield from self._draft(rung, self.request.prompter.before() if temperature < 0.5 else [])
            if _merit(draft) > _merit(best):
                best = draft
            elif best.doubts == [checks.LOW_SCORE]:  # Hard audio, not bad luck: more heat only scores worse.
                break
        return best

    def _draft(self, rung: int, prompt: list[int]) -> Generator[Attempt, Any, Draft]:
        attempt = self._attempt(rung, prompt)
        ranked = yield from retraction.search(attempt, self.request)
        draft = Draft.read(attempt, ranked, self.window, self.request.tokenizer)
        draft.doubts = checks.doubts(draft, self.window, self.request)
        return draft

    def _attempt(self, rung: int, prompt: list[int]) -> Attempt:
        options, tokenizer = self.request.options, self.request.tokenizer
        temperature, timestamps = options.temperature[rung], not options.without_timestamps
        prefix = self._prefix
        beams = max(round(options.beam_size * options.patience), 1)
        return Attempt(
            prompt=prompt + tokenizer.start(self.language, options.task, timestamps),
            prefix=[tokenizer.first_timestamp, *prefix] if prefix and timestamps else prefix,
            temperature=temperature,
            rows=options.best_of if temperature else 1,
            wanted=options.best_of if temperature else beams,
            speech_end=round(self._speech_end() / TIMESTAMP_STEP),
            seed=(options.seed, rung, round(self.window.start * 1000)),
            stops_loops=self.request.is_guarded,
        )

    def _speech_end(self) -> float:
        """Up to when the model must go on writing. Without the detector, only a cut that we made proves more speech."""
        heard = self.window.speech_span()
        return heard[1] if heard and (self.window.voice is not None or not self.window.closing) else 0.0

    def _segments(self, draft: Draft) -> Generator[Utterance, Any, list[Segment]]:
        window, options = self.window, self.request.options
        lines, forced = draft.lines, bool(draft.attempt.prefix)
        if self.request.is_guarded:
            lines = [line for line in lines if (forced and line is lines[0]) or evidence.is_heard(line, window)]
        fit(lines, window)
        words: list[list[Word]] = [[] for _ in lines]
        if options.word_timestamps and lines:
            texts, logprobs = [line.text_tokens for line in lines], [line.logprobs for line in lines]
            spans = [(line.start, line.end) for line in lines]
            words = yield Utterance(window.samples, window.voice, self.language, options.task, texts, spans, logprobs)
        segments = [self._segment(draft, line, timed) for line, timed in zip(lines, words, strict=True)]
        if segments:
            segments[0].alternatives = self._alternatives(draft)
        _put_on_clock([*segments, *(word for timed in words for word in timed)], window.start)
        return segments

    def _segment(self, draft: Draft, line: Line, words: list[Word]) -> Segment:
        return Segment(
            start=words[0].start if words else line.start,
            end=words[-1].end if words else line.end,
            text=self.request.tokenizer.decode(line.text_tokens),
            language=self.language,
            speaker=self.window.speaker,
            words=words,
            tokens=line.tokens,
            temperature=draft.attempt.temperature,
            avg_logprob=draft.best.mean_logprob,
            compression_ratio=draft.compression_ratio,
            no_speech_prob=self.impression.no_speech,
            doubts=list(draft.doubts),
            top_logprobs=line.top_logprobs if self.request.options.top_logprobs else [],
        )

    def _alternatives(self, draft: Draft) -> list[Hypothesis]:
        options, prefix = self.request.options, draft.attempt.prefix
        scored = [(prefix + each.tokens, each.rank(options.length_penalty)) for each in draft.ranked[: options.n_best]]
        return [Hypothesis(self.request.tokenizer.decode(tokens), tokens, score) for tokens, score in scored]


def _put_on_clock(timed: list[Segment | Word], offset: float) -> None:
    """Whole milliseconds, unless that would leave something no length; rounded down, so as never to pass the end."""
    ticks = 1000 if all(each.end - each.start > 0.0011 for each in timed) else 1_000_000
    for each in timed:
        each.start, each.end = (math.floor((offset + time) * ticks + 1e-3) / ticks for time in (each.start, each.end))


def _merit(draft: Draft) -> tuple[bool, int, float]:
    return draft.best.ended, -len(draft.doubts), draft.best.mean_logprob
