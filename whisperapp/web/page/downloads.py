"""The files that the page writes, and the paragraphs of its reading view."""

from dataclasses import asdict
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from ...errors import OptionError
from ...subtitles import documents
from ...subtitles.formats import FORMATS, display_cues, render_bytes
from ...subtitles.reading import Script
from ...subtitles.style import Style
from ...transcript import Transcript
from ..refusals import Refusal
from .calls import User
from .controls import read_controls
from .file_names import name_of, plan_stems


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
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for stem, (_, transcript) in zip(stems, chosen, strict=True):
            for format in dict.fromkeys(formats):
                archive.writestr(f"{stem}.{format}", _written(transcript, format, style, stem))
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


def _written(transcript: Transcript, format: str, style: dict[str, Any], stem: str, source: str | None = None) -> bytes:
    """Cues are written as the editor shows them. If only their times differ from `source`, so does the file."""
    if format not in FORMATS:
        raise OptionError(f"unknown format {format!r:.40}")
    exact = {"keep_segments": True} if transcript.shaped else {}
    parsed = Style.parse(**read_controls(Style, style) | exact)
    if source and not (parsed.highlight_words or parsed.direction_marks):
        script = Script.parse(source.encode(), stem)
        as_opened = _cue_texts(script.transcript(), Style(keep_segments=True))
        if script.format == format and as_opened == _cue_texts(transcript, parsed):
            return script.retimed(transcript.segments).encode()
    return render_bytes(transcript, format, parsed, stem)


def _cue_texts(transcript: Transcript, style: Style) -> list[tuple[str | None, str]]:
    return [(cue.speaker, cue.text) for cue in display_cues(transcript, style)]
