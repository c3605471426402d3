"""Transcriptions that the page starts, as durable jobs. Those that start together are a batch."""

import shutil
import time
from dataclasses import replace
from typing import Any

from ...errors import OptionError
from ...subtitles.style import Style
from ...transcript import Segment, Transcript
from ..refusals import Refusal
from .calls import User
from .controls import read_controls, read_options
from .wording import note_of, short_clock, status_of


def start(user: User, files: list[dict[str, Any]], options: dict[str, Any]) -> tuple[list[str | None], list[str]]:
    """A job for each upload, or None for one that was refused, and the reasons. The others are not held back."""
    model, parsed = read_options(options)
    if not files:
        raise OptionError("choose a file or make a recording first")
    metadata = {"batch": time.time(), "files": len(files)}
    jobs: list[str | None] = []
    problems, taken = [], []
    for file in files:
        try:
            path, name = user.cache.upload(file)
            jobs.append(user.service.jobs.create(path, name, model, parsed, user.owner, metadata).id)
            taken.append(path)
        except Exception as error:
            jobs.append(None)
            message, name = Refusal.logged(error).detail, str(file.get("orig_name"))
            problems.append(f"{message}." if name in message else f"{name}: {message}.")
    for path in taken:  # Only now, as a file that was chosen twice has one path.
        path.unlink(missing_ok=True)
    return jobs, problems


def start_again(user: User, job: str, options: dict[str, Any]) -> str:
    model, parsed = read_options(options)
    metadata = {"batch": time.time(), "files": 1}
    return user.service.jobs.create(user.recording(job), user.job(job).name, model, parsed, user.owner, metadata).id


def read_job(user: User, job: str, skip: dict[str, int], style: dict[str, Any]) -> dict[str, Any]:
    """A run's text as cues. `skip` counts the segments and words that the browser already has.

    The reply's `more` is the text after those. It also has the new counts, `received`, or once the job has ended, the
    `whole` text.
    """
    found, shaping = user.job(job), read_controls(Style, style)
    about: dict[str, Any] = {"name": found.name, "note": note_of(found.options), "status": status_of(found)}
    if found.has_ended:
        whole = user.transcript(job)
        if found.status != "done":
            whole.warnings = [*whole.warnings, f"{status_of(found)}. The text goes up to {short_clock(found.done)}."]
        # Telling speakers apart splits segments at the end, so only words can be counted.
        more = replace(whole, segments=_after(whole.segments, skip["words"])) if skip["words"] else None
        return about | {"whole": whole.as_cues(**shaping).to_dict(), "more": more and more.as_cues(**shaping).to_dict()}
    segments = user.service.jobs.segments(job, user.owner, skip["segments"])
    if found.options.get("speakers"):  # They are known only at the end.
        segments = [replace(each, speaker=None) for each in segments]
    # With no duration, the last cue does not linger into speech that has yet to come.
    part = Transcript(segments, found.language, 0.0, model=found.model, options=found.options).as_cues(**shaping)
    words = sum(len(segment.words) for segment in segments)
    received = {"segments": skip["segments"] + len(segments), "words": skip["words"] + words}
    return about | {"more": replace(part, duration=found.total or found.done).to_dict(), "received": received}


def _after(segments: list[Segment], count: int) -> list[Segment]:
    """The segments without their first `count` words."""
    for index, segment in enumerate(segments):
        if words := segment.words[count:]:
            text = "".join(word.word for word in words)
            return [replace(segment, start=words[0].start, text=text, words=words), *segments[index + 1 :]]
        count -= len(segment.words)
    return []


def batch_jobs(user: User, batch: str) -> list[str]:
    return [job.id for job in reversed(user.runs()) if str(job.metadata["batch"]) == batch]


def cancel_job(user: User, job: str) -> None:
    user.service.jobs.cancel(job, user.owner)


def delete_job(user: User, job: str) -> None:
    try:
        user.service.jobs.delete(job, user.owner)
    except Refusal as refusal:
        if refusal.status_code != 404:  # It has expired, which is as good.
            raise
    shutil.rmtree(user.cache.folder_of(job, user.owner), ignore_errors=True)
