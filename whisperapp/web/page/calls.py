"""What a call from the page works with, and the form of its reply."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gradio as gr

from ...transcript import Transcript
from ..jobs.job import Job
from ..owners import owner_of
from ..refusals import Refusal
from ..service import Service
from .cache import Cache

PAGE_SIZE = 500


@dataclass(frozen=True)
class User:
    """One browser, which reaches only its own jobs."""

    service: Service
    cache: Cache
    owner: str

    @classmethod
    def of(cls, request: gr.Request, service: Service, cache: Cache) -> User:
        if not (owner := owner_of(request)):
            raise Refusal(400, "the page needs a cookie to tell your work from others': allow cookies, and reload")
        return cls(service, cache, owner)

    def job(self, id: str) -> Job:
        return self.service.jobs.get(id, self.owner)

    def transcript(self, id: str) -> Transcript:
        return self.service.jobs.transcript(id, self.owner)

    def recording(self, id: str) -> Path:
        return self.service.jobs.recording(id, self.owner)

    def runs(self) -> list[Job]:
        """Its jobs, newest first, without those that only keep a recording."""
        jobs = page = self.service.jobs.list(self.owner, PAGE_SIZE)
        while len(page) == PAGE_SIZE:
            page = self.service.jobs.list(self.owner, PAGE_SIZE, page[-1].id)
            jobs = jobs + page
        return [job for job in jobs if "batch" in job.metadata]


def success(result: Any) -> str:
    return json.dumps({"result": result})


def failure(error: Exception) -> str:
    """Gradio's own messages are HTML and fade, so the page shows errors itself."""
    refusal = Refusal.logged(error)
    return json.dumps({"error": refusal.detail, "status": refusal.status_code})
