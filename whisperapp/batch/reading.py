"""Read what an item can be given without a model."""

import sys
from dataclasses import replace

from ..errors import AudioError
from ..options import Options
from ..subtitles.reading import MAX_BYTES, Script
from ..text.languages import find_language
from ..transcript import Transcript
from .inputs import STDIN, Input
from .items import Existing, WorkItem
from .wanted import Wanted


def check_recording(input: Input, options: Options) -> None:
    """Raise why a file cannot be transcribed, as far as its header shows."""
    from ..audio.probe import audio_track

    if input.is_file:
        audio_track(input.path, options.track, options.language)
    elif input.path == STDIN and not sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        raise AudioError("standard input is empty")


def read_script(file: Existing, wanted: Wanted) -> Script:
    _ = file.origin  # Taken first, so that an edit during the run makes the outputs out of date.
    if file.path == STDIN:
        data = sys.stdin.buffer.read(MAX_BYTES + 1)
        return Script.parse(data, "standard input", wanted.encoding, wanted.style.frame_rate)
    return Script.read(file.path, wanted.encoding, wanted.style.frame_rate)


def transcript_of(item: WorkItem, wanted: Wanted) -> Transcript:
    """The transcript in the item's text file, with what the options add to it."""
    assert item.text
    file, options = item.text, wanted.options
    item.script = read_script(file, wanted)
    transcript = item.script.transcript()
    if not transcript.language:
        noted = file.note and ("en" if file.note.work.translated else file.note.work.language)
        tags = file.name.split(".")[1:-1][-2:]
        named = next((code for tag in tags if len(tag.partition("-")[0]) <= 3 and (code := find_language(tag))), None)
        transcript = replace(transcript, language=wanted.language or noted or named)
    if item.given and options.speaker_names:
        transcript = transcript.rename_speakers(options.speaker_names)
    if item.input.script and options.shot_changes:
        from ..audio.shots import find_shot_changes

        transcript = replace(transcript, shot_changes=find_shot_changes(item.input.path))
    return transcript
