"""The recordings that the server stores with their jobs."""

from io import FileIO
from pathlib import Path
from typing import Any

from ...transcript import Transcript
from ..refusals import Refusal
from .calls import User


def keep_recording(user: User, file: dict[str, Any]) -> str:
    """Store an upload without transcribing it, for the editor to play."""
    path, name = user.cache.upload(file)
    job = user.service.jobs.create(path, name, owner=user.owner, transcript=Transcript([], None, 0.0))
    path.unlink(missing_ok=True)
    return job.id


def has_recording(user: User, job: str) -> bool:
    try:
        user.recording(job)
    except Refusal:
        return False
    return True


def open_stored(user: User, job: str) -> FileIO:
    return open_as(user.recording(job), user.job(job).name)


def open_as(path: Path, name: str) -> FileIO:
    """Errors then show the user's name for the file, and not where the server keeps it."""
    file = FileIO(path)
    file.name = name
    return file
