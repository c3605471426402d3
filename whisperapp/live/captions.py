"""Captions for audio that is still arriving.

The last few seconds are transcribed again and again, with the text that has settled in them as a prefix. A word
settles when two passes in a row agree on it, or when it has waited long enough.
"""

import time
from dataclasses import dataclass, replace
from itertools import groupby
from threading import Lock
from typing import Any, Protocol, Self

import numpy as np
import torch

from ..audio import RATE
from ..errors import OptionError
from ..options import Options
from ..pipeline.language import LanguageVote
from ..text.languages import LANGUAGES
from ..text.sentences import opens_sentence
from ..text.tokenizer import Tokenizer
from ..text.words import spoken_places
from ..timing.carry import spell
from ..transcript import Segment, Transcript, Word
from .intake import Intake

# All in seconds of audio.
INTERVAL, LONGEST_INTERVAL = 0.5, 10.0  # Between passes.
HEADROOM = 1.25  # Times a pass's own duration, so that a slow model makes fewer passes instead of falling behind.
MARGIN = 0.75  # After a word, before it may settle.
LONGEST_WAIT = 2.5  # After a word, before it settles without agreement.
PAUSE = 1.8  # After the last word, before the next pass starts afresh.
SLACK = 0.3  # By which two passes may differ about where the settled text ends.
KEPT_WITHOUT_WORDS = 3.0  # Of sound, in case words are beginning in it.
LONGEST_UNSETTLED = 15.0
LEAST_CONTEXT, MOST_CONTEXT = 5.0, 11.0  # Of settled speech that passes hear again.
FORGET = 6.0  # Without words, before earlier text is no longer shown; it would invite the model to go on.
SURE_LANGUAGE = 5.0  # Of speech, before its language can be kept.

PROMPT_WORDS = 24
MOST_CONTEXT_TOKENS = 96  # Some scripts take several to a letter, and a window has room for about 220.
UNUSABLE = """
    start end track split_channels speakers speaker_names shot_changes
    prefix max_new_tokens min_new_tokens forced_tokens n_best top_logprobs
""".split()


class Transcribing(Protocol):
    tokenizer: Tokenizer

    def transcribe(self, audio: np.ndarray, **options: Any) -> Transcript: ...


@dataclass(frozen=True)
class Captions:
    settled: list[Segment]  # Since the last call. They never change, and follow the earlier ones.
    tentative: str  # What seems to come after them; it replaces the last call's.


@dataclass(frozen=True)
class _Unsettled:
    word: Word  # On the stream's clock.
    segment: Segment


class Live:
    """One stream. `feed` does the work in the calling thread, so call it from outside an audio callback."""

    def __init__(self, transcriber: Transcribing, **options: Any) -> None:
        parsed = Options.parse(**options)
        if unusable := [name for name in UNUSABLE if name in parsed.changed()]:
            raise OptionError(f"{unusable[0]} cannot be used with live captions")
        if options.get("word_timestamps") is False:
            raise OptionError("word_timestamps cannot be turned off in live captions, which settle word by word")
        self._transcriber, self._rate = transcriber, parsed.sample_rate or RATE
        self._is_translating = parsed.task == "translate"
        self._is_language_kept = len(parsed.language) == 1
        self._options: dict[str, Any] = {"temperature": 0, **options, "word_timestamps": True, "sample_rate": None}
        self._options["beam_size"] = parsed.beam_size or 1  # A quicker pass is worth more here than a second beam.
        transcriber.transcribe(np.zeros(RATE // 10, np.float32), **self._options)  # Raises if the options are bad.
        self._intake, self._lock, self._is_open = Intake(), Lock(), True
        self._samples, self._offset = np.zeros(0, np.float32), 0  # The buffer, and the samples that came before it.
        self._context: list[Word] = []  # The settled words in the buffer.
        self._earlier: list[Word] = []  # The last few before those.
        self._pending: list[_Unsettled] = []
        self._vote = None if parsed.multilingual else LanguageVote(tuple(LANGUAGES), SURE_LANGUAGE)
        self._due, self._settled_until, self._count = INTERVAL, 0.0, 0

    def feed(self, samples: np.ndarray | torch.Tensor, sample_rate: int | None = None) -> Captions:
        """Take the next block, of any length, number type and channels."""
        with self._lock:
            if not self._is_open:
                raise OptionError("these live captions have ended; start new ones with live()")
            block = self._intake.take(samples, self._rate if sample_rate is None else sample_rate)
            self._samples = np.concatenate([self._samples, block])
            settled = self._pass(is_last=False) if self._now >= self._due else []
            return Captions(settled, "".join(each.word.word for each in self._pending))

    def flush(self) -> Captions:
        """Settle all that has been fed, as at the end of a speaker's turn, and stay open."""
        with self._lock:
            if self._is_open:
                self._samples = np.concatenate([self._samples, self._intake.flush()])
            settled = self._pass(is_last=True) if self._is_open and len(self._samples) else []
            self._earlier, self._context = (self._earlier + self._context)[-PROMPT_WORDS:], []
            self._offset, self._samples = self._offset + len(self._samples), self._samples[:0]
            self._due = self._now + INTERVAL
        return Captions(settled, "")

    def finish(self) -> Captions:
        """Settle all that is left, and close."""
        captions = self.flush()
        self.close()
        return captions

    def close(self) -> None:
        """Drop what has not settled. The transcriber stays open."""
        self._is_open = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _now(self) -> float:
        return (self._offset + len(self._samples)) / RATE

    def _pass(self, is_last: bool) -> list[Segment]:
        began, prefix = time.perf_counter(), _text(self._context).strip()
        # A buffer that ends inside a word scores badly. The next pass corrects that, so a retry would be wasted.
        # Without a prefix the threshold stays on, as it is what tells noise from speech.
        lenient: dict[str, Any] = {"logprob_threshold": None} if prefix else {}
        options = {**self._options, **lenient, "prefix": prefix or None, "initial_prompt": self._prompt()}
        transcript = self._transcriber.transcribe(self._samples, **options)
        heard = self._new_words(transcript, prefix)
        count = len(heard) if is_last else self._ready(heard)
        self._pending = heard[count:]
        settled = [self._settle(list(run)) for _, run in groupby(heard[:count], lambda each: id(each.segment))]
        self._count_vote(transcript, settled)
        self._trim()
        self._due = self._now + min(max(INTERVAL, HEADROOM * (time.perf_counter() - began)), LONGEST_INTERVAL)
        return settled

    def _prompt(self) -> str | None:
        """Earlier text keeps spelling and style. It is shown only once the language is fixed, which it would sway."""
        is_relevant = self._is_language_kept and self._now - self._settled_until < FORGET
        return (self._options.get("initial_prompt") or "") + (_text(self._earlier) if is_relevant else "") or None

    def _new_words(self, transcript: Transcript, prefix: str) -> list[_Unsettled]:
        """What follows the prefix, which may end inside a word."""
        offset, text = self._offset / RATE, "".join(segment.text for segment in transcript.segments)
        known = text.find(prefix) + len(prefix) if prefix and transcript.text.startswith(prefix) else 0
        heard = []
        for segment in transcript.segments:
            for word in segment.words:
                rest, known = word.word[known:], max(known - len(word.word), 0)
                new = Word(rest, word.start + offset, word.end + offset, word.probability)
                if spoken_places(rest) and not self._has_settled(new):
                    heard.append(_Unsettled(new, segment))
        return heard

    def _has_settled(self, word: Word) -> bool:
        """Settled words can come again: the model may repeat the prefix, and without speech none is forced."""
        early = self._settled_until - (word.start + word.end) / 2
        return early > SLACK or (early > 0 and spell(word.word) in [spell(each.word) for each in self._context[-3:]])

    def _ready(self, heard: list[_Unsettled]) -> int:
        """How many of the words can settle."""
        if self._now - max(self._settled_until, self._offset / RATE) > LONGEST_UNSETTLED + LONGEST_WAIT:
            return sum(each.word.end < self._now - LONGEST_WAIT for each in heard) or len(heard)
        count, agreed = 0, True
        for index, each in enumerate(heard):
            age = self._now - each.word.end
            agreed &= index < len(self._pending) and self._pending[index].word.word == each.word.word
            if age < (MARGIN if agreed else LONGEST_WAIT):
                break
            # A translation's words are in another order than the speech, so it settles by whole segments.
            if not self._is_translating or index + 1 == len(heard) or heard[index + 1].segment is not each.segment:
                count = index + 1
        return count

    def _settle(self, run: list[_Unsettled]) -> Segment:
        """Passes differ a little in their times, so a word may have to wait for the one before it."""
        words = []
        for each in run:
            start = round(max(each.word.start, self._settled_until), 3)
            self._settled_until = round(max(each.word.end, start + 0.001), 3)
            words.append(replace(each.word, start=start, end=self._settled_until))
        self._context += words
        self._count += 1
        source = run[0].segment
        return Segment(
            words[0].start,
            words[-1].end,
            _text(words),
            self._count - 1,
            source.language,
            words=words,
            doubts=source.doubts,
        )

    def _count_vote(self, transcript: Transcript, settled: list[Segment]) -> None:
        if self._vote and not self._vote.is_settled and settled and transcript.language_probability:
            probabilities = np.array([code == transcript.language for code in LANGUAGES])
            # What the pass gave to other languages is not known, so it is spread over all.
            share = transcript.language_probability
            seconds = sum(segment.end - segment.start for segment in settled)
            self._vote.add(share * probabilities + (1 - share) / len(LANGUAGES), seconds)
            self._vote.weigh()
            if self._vote.is_settled:
                self._options["language"], self._is_language_kept = self._vote.language, True

    def _trim(self) -> None:
        next_word = self._pending[0].word.start if self._pending else self._now
        context, start = self._context, self._offset / RATE
        if self._is_translating or next_word - self._settled_until > PAUSE:
            context, start = [], max(start, self._settled_until, next_word - KEPT_WITHOUT_WORDS)
        while context and (self._settled_until - start > MOST_CONTEXT or self._has_too_many_tokens(context)):
            first = self._best_cut(context)
            before, context = context[first - 1], context[first:]
            start = max(before.end, context[0].start - 0.2) if context else before.end
        dropped = max(round(start * RATE) - self._offset, 0)
        self._earlier = (self._earlier + self._context[: len(self._context) - len(context)])[-PROMPT_WORDS:]
        self._context, self._samples = context, self._samples[dropped:]
        self._offset += dropped

    def _has_too_many_tokens(self, context: list[Word]) -> bool:
        return len(self._transcriber.tokenizer.encode(_text(context))) > MOST_CONTEXT_TOKENS

    def _best_cut(self, context: list[Word]) -> int:
        """The word to start from: after a sentence or a pause if one can be had, and with enough speech left."""

        def merit(index: int) -> float:
            before, word = context[index - 1], context[index]
            left = self._settled_until - word.start
            pause = min(word.start - before.end, 0.5) + 0.5 * opens_sentence(before.word, word.word)
            return pause - 0.02 * left if left >= LEAST_CONTEXT else -1 - index

        return max(range(1, len(context)), key=merit, default=1)


def _text(words: list[Word]) -> str:
    return "".join(word.word for word in words)
