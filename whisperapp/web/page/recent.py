"""The table of recent work: the server's runs together with what the browser has stored."""

import time
from html import escape
from typing import Any

from ..jobs.job import Job
from .calls import User
from .wording import note_of, short_clock, status_of

HEADERS = ["Name", "Status", "Actions"]

_UNEDITED = {"recording": "Not transcribed", "live": "Live captions", "file": "Opened", "run": "Done"}


def table(user: User, work: list[dict[str, Any]], minutes_west: int) -> tuple[list[list[str]], list[tuple[str, str]]]:
    """The rows, and the batches as (label, value), both newest first. `work` is the browser's."""

    def when(seconds: float) -> str:
        return time.strftime("%d %b %H:%M", time.gmtime(seconds - 60 * minutes_west)).lstrip("0")

    runs = {job.id: job for job in user.runs()}
    stored = {entry["job"] for entry in work if entry["origin"] == "run"}
    entries = [*work, *(_entry_of(job) for job in runs.values() if job.id not in stored)]
    rows = []
    for entry in sorted(entries, key=lambda each: -each["changed"]):
        job = runs.get(entry["job"]) if entry["origin"] == "run" else None
        title = f"{entry['name']} ({entry['note']})" if entry["note"] else entry["name"]
        status = status_of(job) if job else _UNEDITED.get(entry["origin"], "")
        if entry["revision"]:
            status = f"{status}, edited" if job else "Edited"
        length = short_clock(entry["duration"]) if entry.get("duration") else ""
        about = " · ".join(filter(None, [status, length, when(entry["changed"] / 1000)]))
        rows.append([title, about, _buttons(entry, job, title)])
    batches: dict[float, list[Job]] = {}
    for job in runs.values():
        if job.metadata["files"] > 1:
            batches.setdefault(job.metadata["batch"], []).append(job)
    return rows, [
        (f"{when(batch)}, {len(jobs)} file{'s' * (len(jobs) > 1)}", str(batch)) for batch, jobs in batches.items()
    ]


def _entry_of(job: Job) -> dict[str, Any]:
    about = {"name": job.name, "note": note_of(job.options), "duration": job.total, "changed": job.created_at * 1000}
    return {"id": job.id, "job": job.id, "origin": "run", "revision": 0, **about}


def _buttons(entry: dict[str, Any], job: Job | None, title: str) -> str:
    actions = ["open", "cancel" if job and not job.has_ended else "transcribe", "delete"]
    if not entry["job"] and not entry.get("media"):
        actions.remove("transcribe")
    data = f'data-id="{escape(entry["id"])}" data-title="{escape(title)}"'
    return "".join(
        f'<button data-action="{action}" {data} aria-label="{action.capitalize()} {escape(title)}">'
        f"{action.capitalize()}</button>"
        for action in actions
    )
