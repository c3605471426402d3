"""Which server runs which job. A server can only write to a job that it has claimed, so each job ends once."""

import json
import time
from collections.abc import Collection

from ...transcript import Segment, Transcript
from ..monitor import Monitor, Report
from ..settings import ServerSettings
from . import text
from .database import Database
from .job import Job

MAX_CRASHES = 3  # For a job that was running alone at the last of them.
MAX_SHARED_CRASHES = 6  # Beside other jobs, any of which may be the cause.
STEADY_SECONDS = 15.0  # A suspect job waits until the server has lived this long without it.
CLIP_SECONDS = 60  # Clips have places of their own, so that none waits for long recordings to end.
MAX_LONG_JOBS = 8  # Enough to fill a batch. More would only hold memory and make each end later.

_IS_CLIP = f"coalesce(total <= {CLIP_SECONDS}, 0)"
_IS_SUSPECT = f"crashes >= {MAX_CRASHES - 1}"


class ClaimLost(Exception):
    """The job was cancelled or deleted, or this server is stopping."""


class Claims:
    def __init__(
        self, database: Database, settings: ServerSettings, sources: Collection[str], monitor: Monitor
    ) -> None:
        self._database, self._settings, self._monitor = database, settings, monitor
        self._sources = json.dumps(list(sources))
        self._started = time.monotonic()

    def is_wanted(self, source: str) -> bool:
        return bool(self._database.read("SELECT 1 FROM jobs WHERE status = 'queued' AND source = ? LIMIT 1", source))

    def take(self) -> tuple[Job, str] | None:
        """Claim the next job, and give it with its model's source."""
        if self._next() is None:
            return None
        with self._database.write() as connection:
            if (id := self._next()) is None:
                return None
            connection.execute(
                "UPDATE jobs SET status = 'running', server = ? WHERE id = ?", (self._database.server, id)
            )
            row = connection.execute("SELECT * FROM jobs WHERE id = ?", (id,)).fetchone()
        return Job.from_row(row), row["source"]

    def _next(self) -> str | None:
        """Owners take turns. Suspect jobs run one at a time, so that none fails for another's crash."""
        [(clips, running, suspects)] = self._database.read(
            f"""SELECT total({_IS_CLIP}), count(*), total({_IS_SUSPECT}) FROM jobs
                WHERE status = 'running' AND server = ?""",
            self._database.server,
        )
        rows = self._database.read(
            f"""SELECT id FROM jobs LEFT JOIN (
                    SELECT owner AS busy, count(*) AS load FROM jobs WHERE status = 'running' GROUP BY owner
                ) ON owner IS busy
                WHERE status = 'queued' AND source IN (SELECT value FROM json_each(?))
                    AND iif({_IS_CLIP}, ?, ?) AND NOT ({_IS_SUSPECT} AND ?)
                ORDER BY coalesce(load, 0), created_at LIMIT 1""",
            self._sources,
            clips < self._settings.max_queue,
            running - clips < MAX_LONG_JOBS,
            suspects or time.monotonic() - self._started < STEADY_SECONDS,
        )
        return rows[0]["id"] if rows else None

    def check(self, id: str) -> None:
        query = "SELECT 1 FROM jobs WHERE id = ? AND status = 'running' AND server = ?"
        if not self._database.read(query, id, self._database.server):
            raise ClaimLost

    def stored_segments(self, id: str) -> list[Segment]:
        rows = self._database.read("SELECT * FROM parts WHERE job = ? ORDER BY first", id)
        return [segment for part in text.read_parts(rows) for segment in part.segments]

    def checkpoint(self, id: str, part: Transcript, total: float | None) -> None:
        """Store the text up to the part's duration, and that time. Getting further clears a job of earlier crashes."""
        with self._database.write(id) as connection:
            self.check(id)
            connection.execute(
                "UPDATE jobs SET crashes = 0, done = ?, total = ?, warnings = ? WHERE id = ?",
                (part.duration, total, json.dumps(part.warnings), id),
            )
            if part.segments:
                text.append_part(connection, id, part)

    def finish(self, id: str, transcript: Transcript) -> None:
        with self._database.write(id) as connection:
            self.check(id)
            text.write_whole(connection, id, transcript)
            text.end(connection, id, "done", self._settings.keep_seconds)

    def fail(self, id: str, reason: str) -> None:
        with self._database.write(id) as connection:
            self.check(id)
            text.end(connection, id, "failed", self._settings.keep_seconds, reason)

    def release_all(self) -> None:
        """A server that stops in good order puts its jobs back, with no crash against them."""
        with self._database.write() as connection:
            query = "UPDATE jobs SET status = 'queued', server = NULL WHERE status = 'running' AND server = ?"
            connection.execute(query, (self._database.server,))

    def recover(self) -> None:
        """Put back the jobs of servers that have died, and drop what they had not yet accepted."""
        held = self._database.read("SELECT DISTINCT server FROM jobs WHERE status IN ('running', 'arriving')")
        for server in [row["server"] for row in held if not self._database.is_alive(row["server"])]:
            self._remove("status = 'arriving' AND server = ?", server)
            held_there = "status = 'running' AND server = ?1"
            is_alone = f"(SELECT count(*) FROM jobs WHERE {held_there}) = 1"
            is_last = f"crashes + 1 >= iif({is_alone}, {MAX_CRASHES}, {MAX_SHARED_CRASHES})"
            reason = "the server kept dying while on this job, which may need more memory than there is"
            self._fail(reason, "crashed", f"{held_there} AND {is_last}", server)
            with self._database.write() as connection:
                connection.execute(
                    """UPDATE jobs SET status = 'queued', server = NULL, crashes = crashes + 1
                       WHERE status = 'running' AND server = ?""",
                    (server,),
                )

    def expire(self) -> None:
        now = time.time()
        self._remove("expires_at <= ?", now)
        stranded = "status = 'queued' AND created_at < ? AND source NOT IN (SELECT value FROM json_each(?))"
        reason = "no server with its model has come to run it"
        self._fail(reason, "model_not_found", stranded, now - self._settings.keep_seconds, self._sources)

    def _remove(self, condition: str, *values: object) -> None:
        if rows := self._database.read(f"SELECT id FROM jobs WHERE {condition}", *values):
            self._database.remove([row["id"] for row in rows])

    def _fail(self, reason: str, cause: str, condition: str, *values: object) -> None:
        with self._database.write() as connection:
            rows = connection.execute(f"SELECT id, model, created_at FROM jobs WHERE {condition}", values).fetchall()
            for row in rows:
                text.end(connection, row["id"], "failed", self._settings.keep_seconds, reason)
        for id, model, created_at in rows:
            self._monitor.record(Report("job", id, model, "failed", cause, arrived=created_at))
