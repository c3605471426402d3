"""Transcriptions that the page starts, as durable jobs. Those that start together are a batch."""

import hashlib
import os
import shutil
import time
from contextlib import suppress
from dataclasses import replace
from io import FileIO
from pathlib import Path
from typing import Any

import anyio
import gradio as gr
from anyio import to_thread

from ...errors import OptionError
from ...subtitles.style import Style
from ...subtitles.times import clock
from ...transcript import Segment, Transcript
from ..jobs.job import Job
from ..refusals import Refusal
from .calls import User
from .controls import read_controls, read_options

FOLLOW_SECONDS = 120  # Gradio does not say when a browser has left, so the page asks again after this long.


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
    jobs, metadata = user.service.jobs, {"batch": time.time(), "files": 1}
    return jobs.create(jobs.recording(job, user.owner), user.job(job).name, model, parsed, user.owner, metadata).id


def keep_recording(user: User, file: dict[str, Any]) -> str:
    """Store an upload without transcribing it, for the editor to play."""
    path, name = user.cache.upload(file)
    job = user.service.jobs.create(path, name, owner=user.owner, transcript=Transcript([], None, 0.0))
    path.unlink(missing_ok=True)
    return job.id


def job_states(user: User, playing: str | None = None) -> dict[str, Any]:
    """How many runs have not ended, and a stamp that changes whenever one of them does."""
    if playing:
        with suppress(FileNotFoundError):
            os.utime(user.cache.folder_of(playing, user.owner))  # It is still in use.
    runs = user.runs()
    stamp = hashlib.sha256(repr([(job.id, status_of(job), job.segment_count) for job in runs]).encode()).hexdigest()
    return {"running": sum(not job.has_ended for job in runs), "stamp": stamp}


async def follow(user: User, progress: gr.Progress) -> None:
    """Show the progress of the batches that are in work."""
    with anyio.move_on_after(FOLLOW_SECONDS):
        while not user.service.queue.is_draining:
            runs = await to_thread.run_sync(user.runs)
            if not (batches := {job.metadata["batch"] for job in runs if not job.has_ended}):
                return
            jobs = [job for job in runs if job.metadata["batch"] in batches]
            total = sum(job.total or job.done for job in jobs)
            done = sum((job.total or job.done) if job.has_ended else job.done for job in jobs)
            ended = sum(job.has_ended for job in jobs)
            what = f"{ended} of {len(jobs)} files" if len(jobs) > 1 else f"{short_clock(done)} of {short_clock(total)}"
            progress(done / total if total else 0, f"Transcribed {what}")
            await anyio.sleep(1)


def read_job(user: User, job: str, skip: dict[str, int], style: dict[str, Any]) -> dict[str, Any]:
    """As cues: `more`, the text after the segments or words in `skip`, and once the job has ended, the `whole`."""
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
    segments = [replace(each, speaker=None) if found.options.get("speakers") else each for each in segments]
    # The last cue must not linger into speech that has yet to come.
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


def recording_of(user: User, job: str) -> Path:
    return user.service.jobs.recording(job, user.owner)


def open_stored(user: User, job: str) -> FileIO:
    return open_as(recording_of(user, job), user.job(job).name)


def open_as(path: Path, name: str) -> FileIO:
    """Errors then show the user's name for the file, and not where the server keeps it."""
    file = FileIO(path)
    file.name = name
    return file


def status_of(job: Job) -> str:
    if job.status == "running":
        return f"Transcribing, {min(job.done / job.total, 1):.0%}" if job.total else "Transcribing"
    words = {"queued": "Waiting", "done": "Done", "cancelled": "Cancelled", "failed": f"Failed: {job.error}"}
    return words[job.status]


def note_of(options: dict[str, Any]) -> str:
    """What sets a run apart from the plain transcript of its file."""
    notes = ["translated into English"] if options.get("task") == "translate" else []
    notes += [
        f"{word} {short_clock(options[name])}" for word, name in [("from", "start"), ("to", "end")] if options.get(name)
    ]
    return " ".join(notes)


def short_clock(seconds: float) -> str:
    return clock(seconds)[:-4].removeprefix("00:")
