"""One window's way from its first token to its segments: attempts, checks, retries and word times."""

import asyncio
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np

from ..engine.sequence import Attend, Classify, FirstTokenProbs, Generate, Sequence
from ..errors import ModelError
from ..threads import in_thread
from ..timing.words import Utterance, time_words
from ..transcript import Hypothesis, Segment, Word
from ..windows.window import Window, frames
from . import checks, evidence, folding, punctuation, retraction
from .call import Call
from .decoded import Decoded
from .draft import TIMESTAMP_STEP, Draft, Line, fit
from .request import Request
from .stages import audio_stages

MOST_SPLITS = 3
SHORTEST_PART = frames(2.0)
SHORTEST_COMPARED = 6.0  # Seconds. A shorter window has no room for an invented sentence beside the real ones.
STOP_BIASES = (1.0, 2.5)

Guess = Callable[[Window, np.ndarray], str]  # From how likely each of the request's languages sounds, the one to use.


class WindowDecoder:
    """It takes a slot for one of `run`, `languages` or `text`."""

    first: FirstTokenProbs
    language: str

    def __init__(
        self, call: Call, window: Window, recording: int = 0, previous: list[int] | None = None, merges: bool = False
    ) -> None:
        """`recording` counts the call's. `previous` is the text before the window, if the request conditions on it."""
        self.request, self.window, self._engine, self._previous = call.request, window, call.engine, previous or []
        samples = window.samples
        for stage in audio_stages(call.request):
            samples = stage(samples, window)
        keep, is_clip = folding.fold_at(call, window), window.opening and window.closing and not recording
        self._sequence = Sequence(samples, keep, call, (recording, window.start), is_urgent=is_clip, merges=merges)

    async def run(self, guess: Guess) -> Decoded | tuple[Window, ...]:
        """The window's segments, or the windows to decode in its place."""
        with self._holding_slot():
            languages = await self._classify()
            self.language = guess(self.window, languages)
            if self._sequence.merges and self.language != folding.MERGED_LANGUAGE:
                return (replace(self.window, foldable=False),)
            outcome = await self._decode()
        return outcome if isinstance(outcome, tuple) else Decoded(self.window, outcome, self.language, languages)

    async def languages(self) -> np.ndarray | None:
        """How likely each of the request's languages sounds, or None if this does not sound like speech."""
        with self._holding_slot():
            languages = await self._classify()
        return languages if evidence.is_worth_decoding(self.window, self.first, self.request) else None

    async def text(self, language: str) -> str:
        """The first text that comes, with no checks."""
        self.language = language
        with self._holding_slot():
            return (await self._draft(self._attempt(0, [], self.request.steered(self.request.second_opinion)))).text

    @contextmanager
    def _holding_slot(self) -> Iterator[None]:
        try:
            yield
        finally:
            self._engine.release(self._sequence)

    async def _classify(self) -> np.ndarray:
        self.first = await self._engine.run(self._sequence, Classify())
        if not math.isfinite(self.first.no_speech):
            raise self._not_finite()
        return self.request.shortlisted(self.first.languages)

    def _not_finite(self) -> ModelError:
        return ModelError(f"the model's output is not finite at {self.window.start:.0f} s: try precision 'float32'")

    async def _decode(self) -> list[Segment] | tuple[Window, ...]:
        window, request = self.window, self.request
        if not evidence.is_worth_decoding(window, self.first, request):
            return []
        draft = await self._first_draft()
        if evidence.is_invented(draft, window, self.first, request):
            return []
        if draft.doubts and request.is_guarded:
            if instead := self._other_windows(draft):
                return instead
            draft = await self._at_higher_temperatures(draft)
        if request.is_guarded:
            await self._compare(draft)
        if request.may_punctuate and not draft.attempt.prefix and not draft.doubts:
            draft = await self._punctuated(draft)
        return await self._segments(draft)

    async def _first_draft(self) -> Draft:
        prompt = self.request.prompter.before(self._previous)
        draft = await self._draft(self._attempt(0, prompt))
        if self.request.is_guarded and (echoed := checks.echo(draft.text, self.request.tokenizer.decode(prompt))):
            # People do say the words of their prompt. It is an echo only if they vanish with the prompt.
            unprompted = await self._draft(self._attempt(0, []))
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
        is_folded = self._sequence.keep is not None or self._sequence.merges
        return (replace(window, foldable=False),) if doubts and is_folded else ()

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

    async def _at_higher_temperatures(self, best: Draft) -> Draft:
        for retry, temperature in enumerate(self.request.options.temperature[1:], start=1):
            if not set(best.doubts) - {checks.CUT_SHORT}:
                break
            # A prompt is a common cause of failure, so the last resorts go without.
            prompt = self.request.prompter.before() if temperature < 0.5 else []
            draft = await self._draft(self._attempt(retry, prompt))
            if _merit(draft) > _merit(best):
                best = draft
            elif best.doubts == [checks.LOW_SCORE]:  # Hard audio, not bad luck: more heat only scores worse.
                break
        return best

    async def _punctuated(self, draft: Draft) -> Draft:
        request, tokenizer = self.request, self.request.tokenizer
        language = "en" if request.options.task == "translate" else self.language
        for bias in STOP_BIASES:
            if not punctuation.run_ons(draft, language, tokenizer):
                break
            nudged = request.steered(punctuation.favouring_stops(request.second_opinion, language, bias, tokenizer))
            attempt = replace(self._attempt(0, [], nudged), prefix=punctuation.capital_opening(draft, tokenizer))
            draft = punctuation.with_marks_of(draft, (await self._draft(attempt)).text, tokenizer)
        return draft

    async def _compare(self, draft: Draft) -> None:
        """Decode an unsure window another way. A line that does not come back is marked or, over no voice, dropped."""
        window, request = self.window, self.request
        is_unheard = window.voice is not None and not window.speech.any()
        is_unsure = is_unheard or draft.text_logprob < checks.UNSURE
        if not (is_unsure and draft.lines) or window.duration < SHORTEST_COMPARED or draft.attempt.prefix:
            return
        options = replace(request.second_opinion, without_timestamps=not request.options.without_timestamps)
        other = await self._draft(self._attempt(0, [], request.steered(options)))
        for line in list(draft.lines):
            if not checks.agrees(request.tokenizer.decode(line.text_tokens), other.text):
                line.doubts.append(checks.UNCONFIRMED)
                if evidence.lies_on_no_voice(line, window):
                    draft.lines.remove(line)
        if is_unheard and all(line.doubts for line in draft.lines):  # Of a song, at least one line comes back.
            draft.lines.clear()

    async def _draft(self, attempt: Generate) -> Draft:
        ranked = await retraction.search(partial(self._engine.run, self._sequence), attempt, self.request)
        if not ranked:
            raise self._not_finite()
        draft = Draft.read(attempt, ranked, self.window, self.request.tokenizer)
        draft.doubts = checks.doubts(draft, self.window, self.request)
        return draft

    def _attempt(self, retry: int, prompt: list[int], request: Request | None = None) -> Generate:
        request = request or self.request
        options, tokenizer = request.options, request.tokenizer
        temperature, timestamps = options.temperature[retry], not options.without_timestamps
        prefix = self._prefix
        beams = max(round(options.beams * options.patience), 1)
        return Generate(
            chain=request.chain,
            prompt=prompt + tokenizer.start(self.language, options.task, timestamps),
            prefix=[tokenizer.first_timestamp, *prefix] if prefix and timestamps else prefix,
            temperature=temperature,
            width=options.best_of if temperature else options.beams,
            wanted=options.best_of if temperature else beams,
            speech_end=round(self._speech_end() / TIMESTAMP_STEP),
            seed=(options.seed, retry, round(self.window.start * 1000)),
            stops_loops=self.request.is_guarded,
            top_logprobs=options.top_logprobs,
        )

    def _speech_end(self) -> float:
        """Up to when the model must go on writing. Without the detector, only a cut that we made proves more speech."""
        heard = self.window.speech_span()
        return heard[1] if heard and (self.window.voice is not None or not self.window.closing) else 0.0

    async def _segments(self, draft: Draft) -> list[Segment]:
        window = self.window
        lines, forced = draft.lines, bool(draft.attempt.prefix)
        if self.request.is_guarded and not evidence.is_lone_word(draft, window, self.first):
            lines = [line for line in lines if (forced and line is lines[0]) or evidence.is_heard(line, window)]
        fit(lines, window)
        words = await self._words(lines) if self.request.needs_words and lines else [[] for _ in lines]
        segments = [self._segment(draft, line, timed) for line, timed in zip(lines, words, strict=True)]
        if segments:
            segments[0].alternatives = self._alternatives(draft)
        _put_on_clock([*segments, *(word for timed in words for word in timed)], window.start)
        return segments

    async def _words(self, lines: list[Line]) -> list[list[Word]]:
        window, tokenizer, task = self.window, self.request.tokenizer, self.request.options.task
        texts, logprobs = [line.text_tokens for line in lines], [line.text_logprobs for line in lines]
        spans = [(line.start, line.end) for line in lines]
        utterance = Utterance(window.samples, window.voice, self.language, task, texts, spans, logprobs)
        opening = tokenizer.start(self.language, task, timestamps=False)
        attention = await self._engine.run(self._sequence, Attend(sum(texts, opening), utterance.frames))
        # On a GPU, this would take the call's thread longer than the window takes the device.
        return await asyncio.wrap_future(in_thread(time_words, utterance, attention[len(opening) - 1 :], tokenizer))

    def _segment(self, draft: Draft, line: Line, words: list[Word]) -> Segment:
        text = self.request.tokenizer.decode(line.text_tokens)
        is_uncounted = self.request.is_guarded and checks.has_uncounted_repeats(text)
        return Segment(
            start=words[0].start if words else line.start,
            end=words[-1].end if words else line.end,
            text=text,
            language=self.language,
            speaker=self.window.speaker,
            words=words,
            tokens=line.tokens,
            logprobs=line.logprobs,
            temperature=draft.attempt.temperature,
            avg_logprob=draft.best.mean_logprob,
            compression_ratio=draft.compression_ratio,
            no_speech_prob=self.first.no_speech,
            doubts=draft.doubts + line.doubts + [checks.UNCOUNTED] * is_uncounted,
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
