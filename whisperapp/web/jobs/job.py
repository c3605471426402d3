"""A job, as it was at one moment."""

import json
import sqlite3
from dataclasses import dataclass, fields
from typing import Any, Literal, Self

Status = Literal["queued", "running", "done", "failed", "cancelled"]


@dataclass(frozen=True)
class Job:
    id: str
    status: Status
    name: str  # Of the uploaded file; only a label.
    model: str
    options: dict[str, Any]
    metadata: dict[str, Any]  # Whatever its creator wants to find again.
    done: float  # All before this second of the recording is stored.
    total: float | None
    segment_count: int
    language: str | None
    warnings: list[str]
    error: str | None
    created_at: float
    ended_at: float | None
    expires_at: float | None  # Work that has not ended never expires.
    has_recording: bool

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> Self:
        values: dict[str, Any] = {each.name: row[each.name] for each in fields(cls)}
        decoded: dict[str, Any] = {name: json.loads(row[name]) for name in ("options", "metadata", "warnings")}
        values |= decoded | {"has_recording": bool(row["has_recording"])}
        return cls(**values)

    @property
    def has_ended(self) -> bool:
        return self.status not in ("queued", "running")
