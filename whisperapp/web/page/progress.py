"""How a browser's runs are getting on. Progress is told every second, and the end of a run at once."""

import asyncio
import hashlib
import os
from contextlib import ExitStack, suppress
from typing import Any

import anyio
import gradio as gr
from anyio import to_thread

from ..jobs.job import Job
from .calls import User
from .wording import short_clock, status_of

STEP_SECONDS = 1.0
FOLLOW_SECONDS = 120  # Gradio does not say when a browser has left, so the page asks again after this long.


async def job_states(user: User, playing: str | None = None, wait: bool = False) -> dict[str, Any]:
    """How many runs have not ended, and a stamp that changes whenever a run does."""
    if playing:
        with suppress(FileNotFoundError):
            os.utime(user.cache.folder_of(playing, user.owner))  # So that the cache keeps it.
    runs = await (_next_step(user) if wait else to_thread.run_sync(user.runs))
    stamp = hashlib.sha256(repr([(job.id, status_of(job), job.segment_count) for job in runs]).encode()).hexdigest()
    return {"running": len(_unfinished(runs)), "stamp": stamp}


async def follow(user: User, progress: gr.Progress) -> None:
    """Show Gradio's progress bar for the batches that have not ended."""
    with anyio.move_on_after(FOLLOW_SECONDS):
        runs = await to_thread.run_sync(user.runs)
        while _unfinished(runs) and not user.service.queue.is_draining:
            batches = {job.metadata["batch"] for job in runs if not job.has_ended}
            jobs = [job for job in runs if job.metadata["batch"] in batches]
            total = sum(job.total or job.done for job in jobs)
            done = sum((job.total or job.done) if job.has_ended else job.done for job in jobs)
            ended = sum(job.has_ended for job in jobs)
            what = f"{ended} of {len(jobs)} files" if len(jobs) > 1 else f"{short_clock(done)} of {short_clock(total)}"
            progress(done / total if total else 0, f"Transcribed {what}")
            runs = await _next_step(user)


async def _next_step(user: User) -> list[Job]:
    """The runs after a step's time, or sooner if one of them ends or none is left to wait for."""
    runs = await to_thread.run_sync(user.runs)
    awaited, changed, loop = _unfinished(runs), asyncio.Event(), asyncio.get_running_loop()
    with ExitStack() as watches, anyio.move_on_after(STEP_SECONDS):
        for id in awaited:
            watches.enter_context(user.service.jobs.watch(id, lambda: loop.call_soon_threadsafe(changed.set)))
        while awaited:
            runs = await to_thread.run_sync(user.runs)
            if awaited - _unfinished(runs):
                break
            await changed.wait()
            changed.clear()
    return runs


def _unfinished(runs: list[Job]) -> set[str]:
    return {job.id for job in runs if not job.has_ended}
