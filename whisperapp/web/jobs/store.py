"""What clients do with jobs. A job that has an owner answers to that owner alone; any other, to whoever has its id."""

import hashlib
import json
import os
import secrets
import sqlite3
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from threading import Semaphore
from typing import IO, Any

from ...errors import OptionError
from ...options import Options
from ...pipeline.reader import open_recording
from ...transcript import Segment, Transcript
from ..catalogue import Catalogue
from ..monitor import Monitor, Report
from ..refusals import DISK_FULL, Refusal
from ..settings import MEGABYTE, ServerSettings
from . import text
from .database import Database
from .job import Job

OVERHEAD = 100_000  # Bytes that each job counts besides its own, so that the quota also bounds their number.
RESERVE = 200 * MEGABYTE  # Of the disk, left free so that accepted jobs can store their text.
MAX_METADATA = 64_000
MAX_NAME = 255
OTHERS_SECONDS = 1.0  # How soon a change by another server is noticed.

_VISIBLE = "status != 'arriving' AND (expires_at IS NULL OR expires_at > ?)"


class JobStore:
    def __init__(
        self,
        database: Database,
        settings: ServerSettings,
        catalogue: Catalogue,
        monitor: Monitor,
        on_queued: Callable[[], None],
    ) -> None:
        self._database, self._settings, self._catalogue = database, settings, catalogue
        self._monitor, self._on_queued = monitor, on_queued
        self.watch = database.watch

    def create(
        self,
        recording: str | os.PathLike[str] | IO[bytes] | None,
        name: str = "",
        model: str = "auto",
        options: dict[str, Any] | None = None,
        owner: str | None = None,
        metadata: dict[str, Any] | None = None,
        transcript: Transcript | None = None,
    ) -> Job:
        """Store a copy of a recording, to transcribe it or together with its finished `transcript`."""
        parsed = Options.parse(**options or {})
        if parsed.processors:
            raise OptionError("processors are code, which a job cannot store")
        if recording is None and transcript is None:
            raise OptionError("a job needs a recording or a transcript")
        model, id, now = self._catalogue.choose(model, parsed.task), f"job_{secrets.token_hex(16)}", time.time()
        row: dict[str, Any] = {"id": id, "owner": _hashed(owner), "status": "arriving", "server": self._database.server}
        row |= {"name": name[:MAX_NAME].encode(errors="replace").decode(), "has_recording": recording is not None}
        row |= {"model": model, "source": self._catalogue.sources[model], "options": json.dumps(parsed.changed())}
        row |= {"metadata": json.dumps(metadata or {}), "created_at": now}
        if len(row["metadata"]) > MAX_METADATA:
            raise OptionError(f"a job's metadata is limited to {MAX_METADATA:,} bytes")
        row["size"] = OVERHEAD + len(row["options"])
        with ExitStack() as undo, ExitStack() as opened:
            file = (
                opened.enter_context(open(recording, "rb")) if isinstance(recording, str | os.PathLike) else recording
            )
            if file is not None:
                row["size"] += file.seek(0, os.SEEK_END)
                file.seek(0)
            with self._database.write() as connection:
                self.check_room(row["size"])
                connection.execute(f"INSERT INTO jobs ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)
            undo.callback(self._discard, id)
            if file is not None:
                self._database.store_recording(id, file)
            total = None if transcript else self._duration(id, row["name"], parsed)
            with self._database.write() as connection:
                connection.execute(
                    "UPDATE jobs SET status = 'queued', server = NULL, total = ? WHERE id = ?", (total, id)
                )
                if transcript:
                    text.write_whole(connection, id, transcript)
                    text.end(connection, id, "done", self._settings.keep_seconds)
                    self.check_room(0)
                job = self.get(id, owner)
            undo.pop_all()
        self._on_queued()
        return job

    def check_room(self, size: int) -> None:
        """Refuse to store this many more bytes, if the quota or the disk cannot take them."""
        if self.stored_bytes() + size > self._settings.max_stored_mb * MEGABYTE:
            limit = f"this server's quota of {self._settings.max_stored_mb:,} MB for stored jobs"
            raise Refusal(507, f"this would pass {limit}; delete some, or wait until they expire", "quota_exceeded")
        if size + RESERVE > self._database.free_bytes():
            raise Refusal(507, DISK_FULL, "disk_full")

    def stored_bytes(self) -> int:
        return sum(int(row[0]) for row in self._database.read("SELECT total(size) FROM jobs"))

    def count(self, status: str) -> int:
        return sum(row[0] for row in self._database.read("SELECT count(*) FROM jobs WHERE status = ?", status))

    def get(self, id: str, owner: str | None = None) -> Job:
        query = f"SELECT * FROM jobs WHERE id = ? AND (owner IS NULL OR owner = ?) AND {_VISIBLE}"
        for row in self._database.read(query, id, _hashed(owner), time.time()):
            return self._job(row)
        raise Refusal(404, "there is no such job: it has expired, was deleted, or is another owner's", "job_not_found")

    def wait(self, job: Job, owner: str | None, timeout: float) -> Job:
        """The job, as soon as it differs from the one given, or when the time is up."""
        deadline, changed = time.monotonic() + timeout, Semaphore(0)
        with self.watch(job.id, changed.release):
            while (latest := self.get(job.id, owner)) == job and (left := deadline - time.monotonic()) > 0:
                changed.acquire(timeout=min(left, OTHERS_SECONDS))
        return latest

    def segments(self, id: str, owner: str | None = None, skip: int = 0) -> list[Segment]:
        """Those that are stored so far, after the first `skip`."""
        self.get(id, owner)
        rows = self._database.read("SELECT * FROM parts WHERE job = ? AND first + count > ? ORDER BY first", id, skip)
        segments = [segment for part in text.read_parts(rows) for segment in part.segments]
        return segments[skip - rows[0]["first"] :] if rows else []

    def transcript(self, id: str, owner: str | None = None) -> Transcript:
        """All of it if the job is done, and otherwise what is ready."""
        job = self.get(id, owner)
        parts = text.read_parts(self._database.read("SELECT * FROM parts WHERE job = ? ORDER BY first", id))
        if job.status == "done" and parts:
            return parts[0]
        segments, options = [each for part in parts for each in part.segments], Options.parse(**job.options).changed()
        duration = max([job.total or job.done, *(part.duration for part in parts)])
        return Transcript(segments, job.language, duration, model=job.model, options=options, warnings=job.warnings)

    def recording(self, id: str, owner: str | None = None) -> Path:
        if not self.get(id, owner).has_recording or not (path := self._database.recording(id)).exists():
            raise Refusal(404, "this job has no recording")
        return path

    def cancel(self, id: str, owner: str | None = None) -> Job:
        """Stop the work, and keep what is ready. A job that has ended stays as it is."""
        self.get(id, owner)
        with self._database.write(id) as connection:
            if not (job := self.get(id, owner)).has_ended:
                text.end(connection, id, "cancelled", self._settings.keep_seconds)
        self._report_dropped(job)
        return self.get(id, owner)

    def delete(self, id: str, owner: str | None = None) -> None:
        job = self.get(id, owner)
        self._database.remove([id])
        self._report_dropped(job)

    def _duration(self, id: str, name: str, options: Options) -> float | None:
        """Reading the header refuses at once what is not a recording."""
        with (
            self._database.open_recording(id, name) as file,
            open_recording(file, options) as audio,
        ):
            return audio.duration

    def _discard(self, id: str) -> None:
        with suppress(Refusal):  # If even this cannot be written, the row goes when the server does.
            self._database.remove([id])

    def _job(self, row: sqlite3.Row) -> Job:
        job = Job.from_row(row)
        if job.status == "queued" and row["source"] not in self._catalogue.sources.values():
            return replace(job, warnings=[*job.warnings, f"it waits for a server that has the model {job.model}"])
        return job

    def _report_dropped(self, job: Job) -> None:
        """One that is running is reported by its own thread."""
        if job.status == "queued":
            self._monitor.record(Report("job", job.id, job.model, arrived=job.created_at))

    def list(self, owner: str | None, limit: int = 100, after: str | None = None) -> list[Job]:
        """An owner's jobs, newest first, from the one that follows the id `after`."""
        before = self.get(after, owner).created_at if after else float("inf")
        query = f"""SELECT * FROM jobs WHERE owner = ? AND (created_at, id) < (?, ?) AND {_VISIBLE}
                    ORDER BY created_at DESC, id DESC LIMIT ?"""
        rows = self._database.read(query, _hashed(owner), before, after or "", time.time(), limit)
        return [self._job(row) for row in rows]


def _hashed(owner: str | None) -> str | None:
    return None if owner is None else hashlib.sha256(owner.encode()).hexdigest()
