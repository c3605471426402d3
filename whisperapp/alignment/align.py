"""Time text that is already known: transcribe the recording, and lay the text over the words that were heard."""

import re
from bisect import bisect
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby, islice
from typing import TYPE_CHECKING, Any

from ..audio.recording import AudioInput
from ..errors import OptionError
from ..options import Options
from ..text.sentences import opens_sentence
from ..text.words import split_words
from ..transcript import Progress, Segment, Transcript, Word
from .resync import resync
from .script import time_script

if TYPE_CHECKING:
    from ..transcriber import Transcriber

MAX_CHARACTERS = 10_000_000  # About a week of speech.
LONG_PAUSE, LONGEST_SEGMENT = 2.0, 30.0


def align(
    transcriber: "Transcriber",
    audio: AudioInput,
    script: str | list[Segment],
    progress: Callable[[Progress], object] | None = None,
    **options: Any,
) -> Transcript:
    """The script's own text with times. What was not spoken is listed in `unaligned`."""
    _check(script, Options.parse(**options))
    heard = transcriber.transcribe(audio, progress=progress, **options | {"word_timestamps": True})
    aligned = lay_over(heard, script)
    if options.get("word_timestamps") is False:
        aligned.segments = [replace(segment, words=[]) for segment in aligned.segments]
    return aligned


def lay_over(heard: Transcript, script: str | list[Segment]) -> Transcript:
    """Align a script with a transcript that has word times."""
    texts = [" " + script.lstrip("\ufeff").strip()] if isinstance(script, str) else [cue.text for cue in script]
    parts = [split_words(text, heard.language) for text in texts]
    timed = time_script(parts, [word for segment in heard.segments for word in segment.words], heard.duration)
    if isinstance(script, str):
        segments, unaligned = _sentences(parts[0], timed)
    else:
        rest = iter(timed)
        found = [[word for word in islice(rest, len(part)) if word] for part in parts]
        segments = resync(script, parts, found, heard.duration)
        unaligned = [_tidy(cue.text).strip() for cue, words in zip(script, found, strict=True) if not words]
    starts, languages = [each.start for each in heard.segments], [each.language for each in heard.segments]
    for index, segment in enumerate(segments):
        segment.id = index
        segment.language = languages[max(bisect(starts, segment.end - 0.01) - 1, 0)] if starts else heard.language
        segment.start, segment.end = round(segment.start, 3), round(segment.end, 3)
        for word in segment.words:
            word.start, word.end = round(word.start, 3), round(word.end, 3)
    warnings = [] if any(timed) else ["none of the text was heard; is it this recording's, in the spoken language?"]
    return replace(heard, segments=segments, unaligned=unaligned, warnings=heard.warnings + warnings)


def _check(script: str | list[Segment], options: Options) -> None:
    if not isinstance(script, str | list) or (isinstance(script, list) and not all(type(c) is Segment for c in script)):
        raise OptionError(
            "a script is text or a list of segments; whisperapp.subtitles.reading.read_script reads files"
        )
    texts = [script] if isinstance(script, str) else [cue.text for cue in script]
    if sum(map(len, texts)) > MAX_CHARACTERS:
        raise OptionError(f"the script is too long: the limit is {MAX_CHARACTERS:,} characters")
    if not any(re.search(r"\w", text) for text in texts):
        raise OptionError("the script has no words")
    if options.split_channels:
        raise OptionError("a script is aligned with all channels together, so split_channels cannot be used")


def _sentences(words: list[str], timed: list[Word | None]) -> tuple[list[Segment], list[str]]:
    """The spoken sentences, and the passages between them that were not spoken."""
    segments, unaligned = [], []
    for is_spoken, run in groupby(zip(words, timed, strict=True), lambda pair: pair[1] is not None):
        texts, found = zip(*run, strict=True)
        if not is_spoken:
            unaligned.append(_tidy("".join(texts)).strip())
            continue
        for sentence in _split(list(filter(None, found))):
            tidy = [replace(word, word=_tidy(word.word)) for word in sentence]
            segments.append(Segment(tidy[0].start, tidy[-1].end, "".join(word.word for word in tidy), words=tidy))
    return segments, unaligned


def _split(words: list[Word]) -> Iterator[list[Word]]:
    first = 0
    for index in range(1, len(words)):
        before, word = words[index - 1], words[index]
        pause, length = word.start - before.end, word.end - words[first].start
        is_overdue = length > LONGEST_SEGMENT or (length > LONGEST_SEGMENT / 3 and pause > 0.25)
        if opens_sentence(before.word, word.word) or pause > LONG_PAUSE or is_overdue:
            yield words[first:index]
            first = index
    yield words[first:]


def _tidy(text: str) -> str:
    return re.sub(r"[^\S\xa0\u202f]+", " ", text)
