"""The editor's documents: opened from files, cut and timed again, and written out."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import gradio as gr

from ...audio.recording import open_audio
from ...errors import AudioError, OptionError
from ...subtitles import documents
from ...subtitles.formats import FORMATS, READABLE_SUFFIXES, display_cues, render_bytes
from ...subtitles.reading import MAX_BYTES, Script
from ...subtitles.style import Style
from ...transcript import Progress, Transcript
from ..refusals import Refusal
from .archive import plan_stems, zip_files
from .calls import User
from .controls import read_controls
from .runs import keep_recording, note_of, open_as, open_stored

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


def paragraphs(user: User, work: dict[str, Any]) -> list[dict[str, Any]]:
    return [asdict(paragraph) for paragraph in documents.paragraphs(_transcript_of(user, work))]


def download(user: User, work: dict[str, Any], format: str, style: dict[str, Any]) -> Path:
    transcript = _transcript_of(user, work)
    (stem,) = plan_stems([name_of(work["name"], transcript)])
    content = _written(transcript, format, style, stem, work.get("source"))
    path = user.cache.new_folder() / f"{stem}.{format}"
    path.write_bytes(content)
    return path


def download_zip(
    user: User, jobs: list[str], edited: list[dict[str, Any]], formats: list[str], style: dict[str, Any]
) -> tuple[Path, list[str]]:
    """The zip of the jobs that are done or edited, and the names of the others."""
    if not formats:
        raise OptionError("choose at least one format for the zip")
    chosen, left_out = [], []
    for job in map(user.job, jobs):
        if versions := [work for work in edited if work["of"] == job.id]:
            chosen += [(job.name, _transcript_of(user, work)) for work in versions]
        elif job.status == "done":
            chosen.append((job.name, user.transcript(job.id)))
        else:
            left_out.append(job.name)
    if not chosen:
        raise OptionError("no file of this batch is done")
    stems = plan_stems([name_of(name, transcript) for name, transcript in chosen])
    path = user.cache.new_folder() / "transcripts.zip"
    files = (
        (f"{stem}.{format}", _written(transcript, format, style, stem))
        for stem, (_, transcript) in zip(stems, chosen, strict=True)
        for format in dict.fromkeys(formats)
    )
    zip_files(path, files)
    return path, left_out


def _transcript_of(user: User, work: dict[str, Any]) -> Transcript:
    """A run that nobody edited comes from its job, for as long as the server has that."""
    try:
        if work["job"] and user.job(work["job"]).status == "done":
            return user.transcript(work["job"])
    except Refusal as refusal:
        if refusal.status_code != 404:
            raise
    return Transcript.from_dict(work["transcript"])


def name_of(name: str, transcript: Transcript) -> str:
    """A translation of talk.mp4 is named as if of talk.en.mp4, so that it cannot replace the original's files."""
    stem, dot, suffix = name.rpartition(".") if "." in name else (name, ".", "")
    is_unmarked = transcript.options.get("task") == "translate" and not stem.endswith(".en")
    return f"{stem}.en{dot}{suffix}" if is_unmarked else name


def _written(transcript: Transcript, format: str, style: dict[str, Any], stem: str, source: str | None = None) -> bytes:
    """Cues are written as the editor shows them. If only their times differ from `source`, so does the file."""
    if format not in FORMATS:
        raise OptionError(f"unknown format {format!r:.40}")
    exact = {"keep_segments": True} if transcript.shaped else {}
    parsed = Style.parse(**read_controls(Style, style) | exact)
    if source and not (parsed.highlight_words or parsed.direction_marks):
        script = Script.parse(source.encode(), stem)
        if script.format == format and _wording(script.transcript(), Style(keep_segments=True)) == _wording(
            transcript, parsed
        ):
            return script.retimed(transcript.segments).encode()
    return render_bytes(transcript, format, parsed, stem)


def _wording(transcript: Transcript, style: Style) -> list[tuple[str | None, str]]:
    return [(cue.speaker, cue.text) for cue in display_cues(transcript, style)]
