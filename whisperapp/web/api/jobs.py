"""The routes of durable jobs."""

import asyncio
import mimetypes
import time
from dataclasses import asdict, replace
from functools import partial
from pathlib import PurePath
from typing import Annotated, Any, get_args

from anyio import move_on_after, to_thread
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from starlette.requests import ClientDisconnect

from ...declared import checked
from ...errors import OptionError
from ...option_text import from_text
from ...subtitles.formats import FORMATS
from ...subtitles.style import Style
from ...transcript import Transcript
from ..direct import Admitted
from ..jobs.job import Job
from ..jobs.store import OTHERS_SECONDS
from ..owners import owner_of
from ..refusals import Refusal
from ..service import Service
from .fields import Reply, ResponseFormat, read_fields
from .replies import file_response, respond

MAX_WAIT_SECONDS = 600

router = APIRouter(prefix="/v1/jobs")


async def _service(request: Request) -> Service:
    return request.app.state.service  # type: ignore[no-any-return]


async def _owner(request: Request) -> str | None:
    return owner_of(request)


Shared = Annotated[Service, Depends(_service)]
Owner = Annotated[str | None, Depends(_owner)]


@router.post("")
async def create(work: Admitted, owner: Owner) -> Response:
    jobs = work.service.jobs
    await to_thread.run_sync(jobs.check_room, int(work.request.headers.get("content-length", 0)))
    form, upload = await work.form()
    reply, options = read_fields(((key, str(value)) for key, value in form.multi_items()), None)
    name, metadata = upload.filename or "", {"reply": asdict(reply)}
    job = await to_thread.run_sync(partial(jobs.create, upload.file, name, reply.model, options, owner, metadata))
    await work.finish()
    return JSONResponse(_describe(job))


@router.get("")
def list_jobs(
    service: Shared, owner: Owner, limit: Annotated[int, Query(ge=1, le=1000)] = 100, after: str | None = None
) -> Response:
    if owner is None:
        advice = "send the same X-Owner header, a secret of your own, when you create jobs and when you list them"
        raise Refusal(400, f"the key is shared, so a list holds only one owner's jobs: {advice}", "owner_required")
    jobs = service.jobs.list(owner, limit + 1, after)
    return JSONResponse({"object": "list", "data": list(map(_describe, jobs[:limit])), "has_more": len(jobs) > limit})


@router.get("/{id}")
async def retrieve(
    request: Request,
    service: Shared,
    owner: Owner,
    id: str,
    wait: Annotated[float, Query(ge=0, le=MAX_WAIT_SECONDS)] = 0,
) -> Response:
    """With `wait`, the answer is held back for up to that many seconds, until the job ends."""
    deadline, changed, loop = time.monotonic() + wait, asyncio.Event(), asyncio.get_running_loop()
    with service.jobs.watch(id, lambda: loop.call_soon_threadsafe(changed.set)):
        while True:
            changed.clear()
            job, left = await to_thread.run_sync(service.jobs.get, id, owner), deadline - time.monotonic()
            if job.has_ended or left <= 0 or service.queue.is_draining:
                return JSONResponse(_describe(job))
            with move_on_after(min(left, OTHERS_SECONDS)) as quiet:
                await changed.wait()
            if quiet.cancelled_caught and await request.is_disconnected():
                raise ClientDisconnect


@router.get("/{id}/segments")
def segments(service: Shared, owner: Owner, id: str, skip: Annotated[int, Query(ge=0, lt=2**31)] = 0) -> Response:
    stored = Transcript(service.jobs.segments(id, owner, skip), None, 0.0).to_dict()["segments"]
    return JSONResponse({"object": "list", "data": stored})


@router.get("/{id}/result")
def result(
    request: Request, service: Shared, owner: Owner, id: str, format: str = "", partial: bool = False
) -> Response:
    """Any other parameter is a setting of the subtitle style."""
    job, query = service.jobs.get(id, owner), request.query_params
    style = from_text(Style, {name: query.getlist(name) for name in query.keys() - {"format", "partial"}})
    if job.status != "done" and not partial:
        state = f"failed: {job.error}" if job.error else f"is {job.status}"
        raise Refusal(409, f"the job {state}; add partial=true for the text that is ready", f"job_{job.status}")
    transcript, reply = service.jobs.transcript(id, owner), checked(Reply, job.metadata.get("reply", {}))
    if format in FORMATS or (not format and reply.response_format in ("srt", "vtt")):
        return file_response(transcript, format or reply.response_format, job.name, reply.warnings, **style)
    if format and format not in get_args(ResponseFormat):
        known = ", ".join(dict.fromkeys([*FORMATS, *get_args(ResponseFormat)]))
        raise OptionError(f"unknown format {format!r:.40}: choose from {known}")
    if style:
        raise OptionError(f"{min(style)} shapes subtitles, so it needs a format such as srt")
    reply = replace(reply, response_format=format or reply.response_format)  # type: ignore[arg-type]
    if reply.response_format == "diarized_json" and not all(segment.speaker for segment in transcript.segments):
        raise OptionError("diarized_json needs a finished job that was created with it, or with speakers")
    return respond(transcript, reply, service.catalogue.tokenizer(job.model) if reply.include else None)


@router.get("/{id}/recording")
def recording(service: Shared, owner: Owner, id: str) -> Response:
    """Only as audio or video, since a browser would run an upload that it took for a page."""
    name = service.jobs.get(id, owner).name
    kind = mimetypes.types_map.get(PurePath(name).suffix.lower(), "")
    kind = kind if kind.startswith(("audio/", "video/")) else "application/octet-stream"
    return FileResponse(service.jobs.recording(id, owner), media_type=kind, filename=name or "recording")


@router.post("/{id}/cancel")
def cancel(service: Shared, owner: Owner, id: str) -> Response:
    return JSONResponse(_describe(service.jobs.cancel(id, owner)))


@router.delete("/{id}")
def delete(service: Shared, owner: Owner, id: str) -> Response:
    service.jobs.delete(id, owner)
    return JSONResponse({"id": id, "object": "job", "deleted": True})


def _describe(job: Job) -> dict[str, Any]:
    shown = "id status name model language segment_count error created_at ended_at expires_at".split()
    warnings = [*job.metadata.get("reply", {}).get("warnings", ()), *job.warnings]
    progress = {"done": job.done, "total": job.total}
    return {"object": "job", **{name: getattr(job, name) for name in shown}, "progress": progress, "warnings": warnings}
