"""How the page describes a run."""

from typing import Any

from ...subtitles.times import clock
from ..jobs.job import Job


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
