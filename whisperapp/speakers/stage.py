"""The pipeline's stage: it embeds phrases as windows finish, and names the speakers once all have."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import accumulate, count, groupby, pairwise

from ..options import Options
from ..transcript import Segment, Word
from ..windows.window import Window
from .assignment import assign_speakers
from .model import SpeakerModel
from .phrases import Phrase, find_phrases, words_of

Decode = Callable[[list[int]], str]


class SpeakerStage:
    """For one recording. It keeps an embedding for each phrase, and no sound."""

    is_slow = True

    def __init__(self, model: SpeakerModel, options: Options, decode: Decode | None = None) -> None:
        """`decode` turns tokens into text. Without it, a parted segment's tokens all stay with its first part."""
        self._model, self._options, self._decode = model, options, decode
        self._phrases: list[Phrase] = []
        self._last_word: Word | None = None

    def feed(self, window: Window, segments: list[Segment]) -> list[Segment]:
        """Takes windows in time order. The segments come back as they were: who spoke is known only at the end."""
        words = [word for segment in segments for word in words_of(segment)]
        if words and self._options.speaker_range[1] > 1:
            self._phrases += find_phrases(self._model, window, words, self._last_word)
            self._last_word = words[-1]
        return segments

    def finish(self, segments: list[Segment]) -> list[Segment]:
        """The segments with their speakers, parted where the speaker changes."""
        speakers = assign_speakers(self._phrases, *self._options.speaker_range) if self._phrases else [0]
        starts = list(accumulate((phrase.start for phrase in self._phrases[1:]), max))
        heard = [
            [speakers[bisect_right(starts, (word.start + word.end) / 2)] for word in words_of(segment)]
            for segment in segments
        ]
        in_order = dict.fromkeys(speaker for each in heard for speaker in each)
        names = dict(zip(in_order, speaker_names(self._options.speaker_names), strict=False))
        return [
            part
            for segment, each in zip(segments, heard, strict=True)
            for part in parted(segment, [names[speaker] for speaker in each], self._decode)
        ]


def parted(segment: Segment, speakers: list[str], decode: Decode | None) -> list[Segment]:
    """A segment for each run of words with one speaker. Together they have the same text, words and tokens."""
    edges = [0, *accumulate(len(list(run)) for _, run in groupby(speakers))]
    if len(edges) == 2:
        return [replace(segment, speaker=speakers[0])]
    texts = ["".join(word.word for word in segment.words[first:stop]) for first, stop in pairwise(edges)]
    tokens = segment.tokens
    token_edges = [0, *(_tokens_within(tokens, size, decode) for size in accumulate(map(len, texts[:-1]))), len(tokens)]
    return [
        replace(
            segment,
            start=segment.words[first].start if first else segment.start,
            end=segment.words[stop - 1].end if stop < len(speakers) else segment.end,
            text=text,
            speaker=speakers[first],
            words=segment.words[first:stop],
            tokens=tokens[since:until],
            logprobs=segment.logprobs[since:until],
            top_logprobs=segment.top_logprobs[since:until],
            alternatives=[] if first else segment.alternatives,
            doubts=list(segment.doubts),
        )
        for text, (first, stop), (since, until) in zip(texts, pairwise(edges), pairwise(token_edges), strict=True)
    ]


def _tokens_within(tokens: list[int], characters: int, decode: Decode | None) -> int:
    """How many tokens spell the first characters of the text."""
    if decode is None:
        return len(tokens)
    return bisect_left(range(len(tokens)), characters, key=lambda stop: len(decode(tokens[:stop])))


def speaker_names(given: tuple[str, ...]) -> Iterator[str]:
    """The given names, then numbered ones that are not among them."""
    yield from given
    numbered = (f"Speaker {number}" for number in count(len(given) + 1))
    yield from (name for name in numbered if name not in given)
