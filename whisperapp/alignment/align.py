"""The entry point. Torch and Numba are imported only once words have to be heard."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from math import isfinite
from typing import Any

from ..audio.recording import AudioInput
from ..errors import OptionError
from ..options import Options
from ..transcript import Progress, Segment, Transcript
from .cues import moved_by_speech, place_by_speech
from .dialogue import read_turns
from .speech.detector import DetectedActivity, can_read_twice
from .speech.place import CERTAIN, Placement

MAX_CHARACTERS = 10_000_000  # About a week of speech.
MAX_SECONDS = 1e8  # Of a cue's times, before or after zero.
REFUSED = {
    "split_channels": "a script is aligned with all channels together",
    "n_best": "the text is the script's own",
    "top_logprobs": "the text is the script's own",
    "chinese_script": "the text is the script's own",
}


def align(
    transcribe: Callable[..., Transcript],
    audio: AudioInput,
    script: str | list[Segment],
    progress: Callable[[Progress], object] | None = None,
    cores: int | None = None,
    /,
    **options: Any,
) -> Transcript:
    """The script's own text with times. `transcribe` works like `Transcriber.transcribe`, and may not be needed."""
    parsed = check_options(**options)
    _check_script(script, parsed)
    wants_words = options.get("word_timestamps") is not False
    can_detect = parsed.vad and not parsed.start and parsed.end is None and can_read_twice(audio)

    @cache
    def by_voice() -> tuple[DetectedActivity, Placement | None]:
        assert not isinstance(script, str)
        activity = DetectedActivity(audio, parsed, cores)
        return activity, place_by_speech(script, activity)

    if not isinstance(script, str) and can_detect and not (wants_words or parsed.speakers):
        activity, placement = by_voice()
        if placement and placement.odds > CERTAIN:
            if progress:
                progress(Progress(activity.duration, activity.duration))
            return moved_by_speech(activity.transcript(), script, placement)

    from .words import align_to_words

    heard = transcribe(audio, progress=progress, **options | {"word_timestamps": True})
    aligned = align_to_words(heard, script, lambda: by_voice()[1] if can_detect else None)
    return aligned if wants_words else replace(aligned, segments=[replace(each, words=[]) for each in aligned.segments])


def check_options(**options: Any) -> Options:
    for name, reason in REFUSED.items():
        if options.get(name):
            raise OptionError(f"{name} cannot be used in aligning: {reason}")
    return Options.parse(**options)


def _check_script(script: str | list[Segment], options: Options) -> None:
    if not isinstance(script, str | list) or (isinstance(script, list) and not all(type(c) is Segment for c in script)):
        raise OptionError(
            "a script is text or a list of segments; whisperapp.subtitles.reading.read_script reads files"
        )
    texts = [script] if isinstance(script, str) else [cue.text for cue in script]
    if sum(map(len, texts)) > MAX_CHARACTERS:
        raise OptionError(f"the script is too long: the limit is {MAX_CHARACTERS:,} characters")
    if not any(re.search(r"\w", text) for text in texts):
        raise OptionError("the script has no words")
    if isinstance(script, list):
        for cue in script:
            if not all(isfinite(time) and abs(time) < MAX_SECONDS for time in (cue.start, cue.end)):
                raise OptionError(f"a cue cannot run from {cue.start:g} s to {cue.end:g} s: {cue.text.strip()!r:.40}")
    elif options.speakers and any(turn.speaker for turn in read_turns(script)):
        raise OptionError("speakers cannot be used with a script that names its speakers")
