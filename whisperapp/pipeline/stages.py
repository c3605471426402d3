"""The stages before and after decoding. A new one is a file, and a line here."""

from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np

from ..audio.level import normalise_gain
from ..transcript import Segment
from ..windows.window import Window
from .chinese import ChineseScript
from .request import Request

# Gives the samples that the model is to hear in place of a window's own. It must keep their number.
AudioStage = Callable[[np.ndarray, Window], np.ndarray]


class TranscriptStage(Protocol):
    """There is one for each recording."""

    is_slow: bool  # It then runs on a thread of its own, so as not to hold up the recording's windows.

    def feed(self, window: Window, segments: list[Segment]) -> list[Segment]:
        """Take each finished window in order, and give the segments to stream."""

    def finish(self, segments: list[Segment]) -> list[Segment]:
        """Take all that was streamed, and give the transcript's segments."""


def audio_stages(request: Request) -> Iterator[AudioStage]:
    if request.options.vad:
        yield lambda samples, window: normalise_gain(samples, window.level)


def transcript_stages(request: Request) -> Iterator[TranscriptStage]:
    options = request.options
    if (
        options.task == "transcribe"
        and {"zh", "yue"} & set(request.languages)
        and (request.is_guarded or options.chinese_script)
    ):
        yield ChineseScript(options.chinese_script, request.tokenizer)
    if request.speaker_model:
        from ..speakers.stage import SpeakerStage

        yield SpeakerStage(request.speaker_model, options, request.tokenizer.decode)
