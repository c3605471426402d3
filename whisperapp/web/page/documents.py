"""The editor's documents: opened from files, cut again and re-timed."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import gradio as gr

from ...audio.recording import open_audio
from ...errors import AudioError, OptionError
from ...subtitles.formats import READABLE_SUFFIXES
from ...subtitles.reading import MAX_BYTES, Script
from ...subtitles.style import Style
from ...transcript import Progress, Transcript
from .calls import User
from .controls import read_controls
from .recordings import keep_recording, open_as, open_stored
from .wording import note_of

STYLES_LOST = "The file's fonts and effects stay while only times change. Other edits keep just emphasis and position."


def open_files(user: User, files: list[dict[str, Any]], encoding: str | None, style: dict[str, Any]) -> dict[str, Any]:
    """A subtitle file or a transcript, a recording, or one of each."""
    uploads = [user.cache.upload(file) for file in files]
    try:
        texts = [each for each in uploads if Path(each[1]).suffix.lower() in READABLE_SUFFIXES]
        recordings = [each for each in uploads if each not in texts]
        if len(texts) > 1 or len(recordings) > 1:
            names = ", ".join(name for _, name in uploads)
            raise OptionError(f"open one subtitle file and one recording at a time, not {names:.200}")
        frame_rate = _frame_rate(*recordings[0]) if recordings else None
        opened = _read(*texts[0], encoding, frame_rate, style) if texts else {"name": recordings[0][1], "note": ""}
        job = keep_recording(user, files[uploads.index(recordings[0])]) if recordings else None
        return opened | {"job": job}
    finally:
        for path, _ in uploads:
            path.unlink(missing_ok=True)


def _frame_rate(path: Path, name: str) -> float | None:
    """Reading the header also refuses what is not a recording."""
    with open_as(path, name) as file, open_audio(file) as recording:
        return recording.frame_rate


def _read(
    path: Path, name: str, encoding: str | None, frame_rate: float | None, style: dict[str, Any]
) -> dict[str, Any]:
    shaping = read_controls(Style, style)
    try:
        with path.open("rb") as file:
            script = Script.parse(file.read(MAX_BYTES + 1), name, encoding, shaping.get("frame_rate") or frame_rate)
        transcript = script.transcript()
    except AudioError as error:  # Its advice names the command line's flags.
        message = str(error).replace("as in --encoding", "in the field beside Open, as in")
        raise AudioError(message.replace("as in --frame-rate", "under Subtitle style, as in")) from None
    cues = transcript.as_cues(**{"keep_segments": True} if transcript.shaped else shaping)
    if script.format == "ass":
        cues.warnings = [*cues.warnings, STYLES_LOST]
    source = script.text if script.format in ("ass", "vtt", "ttml") else None
    return {"name": name, "note": note_of(cues.options), "transcript": cues.to_dict(), "source": source}


def cut(transcript: dict[str, Any], style: dict[str, Any]) -> dict[str, Any]:
    """Cut cues afresh from their words."""
    shaping = read_controls(Style, style) | {"keep_segments": False}
    return replace(Transcript.from_dict(transcript), shaped=False).as_cues(**shaping).to_dict()


def retime(user: User, job: str, transcript: dict[str, Any], progress: gr.Progress) -> list[dict[str, Any]]:
    """Each cue with the times at which it is spoken in the job's recording."""

    def show(now: Progress) -> None:
        progress(now.done / now.total if now.total else 0, "Re-timing")

    given, found, service = Transcript.from_dict(transcript), user.job(job), user.service
    progress(0, "Re-timing")
    with (
        service.queue.place(),
        service.model(found.model) as (_, transcriber),
        open_stored(user, job) as file,
    ):
        timed = transcriber.align(file, given.segments, show, track=found.options.get("track"))
    if all(segment.doubtful for segment in timed.segments):
        raise AudioError(f"no cue was moved: {' '.join(timed.warnings[-1:]) or 'none was heard in the recording'}")
    return timed.to_dict()["segments"]  # type: ignore[no-any-return]
