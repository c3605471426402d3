"""How a job's text and its end are written, inside a transaction."""

import json
import sqlite3
import time

from ...transcript import Transcript
from .job import Status


def append_part(connection: sqlite3.Connection, id: str, part: Transcript) -> None:
    text = json.dumps(part.to_dict())
    connection.execute(
        "INSERT INTO parts SELECT id, segment_count, ?, ? FROM jobs WHERE id = ?", (len(part.segments), text, id)
    )
    connection.execute(
        "UPDATE jobs SET segment_count = segment_count + ?, size = size + ?, language = ? WHERE id = ?",
        (len(part.segments), len(text), part.language, id),
    )


def write_whole(connection: sqlite3.Connection, id: str, transcript: Transcript) -> None:
    """Replaces the parts, since speakers are only labelled at the end."""
    connection.execute(
        """UPDATE jobs SET segment_count = 0, done = :duration, total = :duration, warnings = :warnings,
           size = size - (SELECT total(length(transcript)) FROM parts WHERE job = :id) WHERE id = :id""",
        {"id": id, "duration": transcript.duration, "warnings": json.dumps(transcript.warnings)},
    )
    connection.execute("DELETE FROM parts WHERE job = ?", (id,))
    append_part(connection, id, transcript)


def end(connection: sqlite3.Connection, id: str, status: Status, keep_seconds: float, error: str | None = None) -> None:
    now = time.time()
    connection.execute(
        "UPDATE jobs SET status = ?, error = ?, server = NULL, ended_at = ?, expires_at = ? WHERE id = ?",
        (status, error, now, now + keep_seconds, id),
    )


def read_parts(rows: list[sqlite3.Row]) -> list[Transcript]:
    return [Transcript.from_dict(json.loads(row["transcript"])) for row in rows]
