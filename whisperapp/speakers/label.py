"""Speakers for a transcript that already exists."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from ..audio.recording import AudioInput, open_audio
from ..options import Options
from ..transcript import Segment, Transcript
from ..windows.reading import read_windows
from ..windows.window import Window
from .model import SpeakerModel
from .phrases import words_of
from .stage import Decode, SpeakerStage


def label_speakers(
    transcript: Transcript, audio: AudioInput, model: SpeakerModel, options: Options, decode: Decode | None = None
) -> Transcript:
    """A copy with speakers, from one reading of the recording. Only segments that have word times can be parted."""
    stage = SpeakerStage(model, options, decode)
    for window, segments in windows_with_words(transcript, audio, options):
        stage.feed(window, segments)
    segments = [replace(segment, id=number) for number, segment in enumerate(stage.finish(transcript.segments))]
    return replace(transcript, segments=segments)


def windows_with_words(
    transcript: Transcript, audio: AudioInput, options: Options
) -> Iterator[tuple[Window, list[Segment]]]:
    """The recording's windows, each with the words said in it. Each word stands alone, in a copy of its segment."""
    timed = (replace(each, text=word.word, words=[word]) for each in transcript.segments for word in words_of(each))
    waiting = deque(sorted(timed, key=_middle))
    track = transcript.track if options.track is None else options.track
    with open_audio(audio, options.sample_rate, track, start=options.start, end=options.end) as recording:
        for windows, _ in read_windows(recording, options.start, options.vad, cores=1):
            for window in windows:
                due = []
                while waiting and _middle(waiting[0]) < window.start + window.duration:
                    due.append(waiting.popleft())
                yield window, [segment for segment in due if _middle(segment) >= window.start]


def _middle(segment: Segment) -> float:
    return (segment.words[0].start + segment.words[0].end) / 2
