"""A direct request's work: a place in the queue, its upload, a model and a stream, all given back when it ends."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from typing import Annotated, Any

from anyio import to_thread
from fastapi import Depends, Request
from fastapi.responses import StreamingResponse
from starlette.datastructures import FormData, UploadFile
from starlette.requests import ClientDisconnect

from ..audio.recording import AudioInput
from ..options import Options
from ..stream import Stream
from ..transcriber import Transcriber
from ..transcript import Segment, Transcript
from .monitor import Report
from .refusals import Refusal
from .service import Service

POLL_SECONDS = 0.25  # How soon a client's leaving is noticed. Segments are passed on at once.


class DirectRequest:
    def __init__(self, request: Request, held: AsyncExitStack) -> None:
        self.request, self.held = request, held
        self.service: Service = request.app.state.service

    async def form(self, field: str = "file") -> tuple[FormData, UploadFile]:
        """The upload lies in a temporary file that has no name, so no route can serve it and no crash leaves it."""
        form = await self.request.form(max_files=1, max_fields=20_000, max_part_size=2**22)
        upload = form.get(field)
        if not isinstance(upload, UploadFile):
            raise Refusal(400, f"{field} must be an upload in a multipart form, not a path or an address", param=field)
        self.held.callback(upload.file.close)
        self.upload = upload
        return form, upload

    async def transcriber(self, model: str, options: dict[str, Any]) -> Transcriber:
        self.options = Options.parse(**options)  # A bad option is refused before any model is loaded for it.
        self.report = Report("direct")
        self.held.push(self._record)
        lease = self.service.model(model, self.options.task)
        self.model, transcriber = await to_thread.run_sync(self.held.enter_context, lease)
        self.report.model, self.report.started = self.model, time.time()
        return transcriber

    async def start(self, audio: AudioInput, model: str, options: dict[str, Any]) -> None:
        self._leaving = asyncio.ensure_future(self.request.receive())  # After the body, only the end can come.
        self.held.callback(self._leaving.cancel)
        self.loaded = await self.transcriber(model, options)
        self._check_wanted()
        self.stream: Stream = await to_thread.run_sync(lambda: self.loaded.stream(audio, **options))
        self.held.callback(self.stream.close)

    async def updates(self) -> AsyncIterator[list[Segment]]:
        """The segments that are newly ready, maybe none, until the work is done or the client leaves."""
        while not self.stream.finished:
            yield await to_thread.run_sync(self._poll)

    async def transcript(self) -> Transcript:
        def wait() -> Transcript:
            while not self.stream.finished:
                self._poll()
            return self.stream.transcript()

        transcript = await to_thread.run_sync(wait)
        transcript.model = self.model
        self.report.succeed(transcript)
        return transcript

    async def finish(self) -> None:
        """Call it before replying, so that the client's next request finds this place free."""
        await self.held.aclose()

    def _poll(self) -> list[Segment]:
        self._check_wanted()
        return self.stream.poll(POLL_SECONDS)

    def _check_wanted(self) -> None:
        if self.service.queue.is_stopped:
            raise Refusal.shutting_down()
        if self._leaving.done():
            raise ClientDisconnect

    def _record(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, Exception) and not isinstance(error, ClientDisconnect):
            self.report.fail(Refusal.of(error))
        self.service.monitor.record(self.report)


async def _admit(request: Request) -> AsyncIterator[DirectRequest]:
    """Runs before the body is read, so a full queue answers at once and bounds the disk that uploads take."""
    async with AsyncExitStack() as held:
        held.enter_context(request.app.state.service.queue.place())
        yield DirectRequest(request, held)


Admitted = Annotated[DirectRequest, Depends(_admit)]


def event_stream(events: AsyncIterator[dict[str, Any] | None]) -> StreamingResponse:
    """Server-sent events. None is a comment, which keeps proxies and clients from timing out."""

    async def lines() -> AsyncIterator[str]:
        try:
            async for event in events:
                yield ":\n\n" if event is None else f"data: {json.dumps(event)}\n\n"
        except ClientDisconnect:
            return
        except Exception as error:  # The status line has gone, so the error must travel as an event.
            yield f"data: {json.dumps(Refusal.logged(error).body())}\n\n"

    return StreamingResponse(lines(), media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})
