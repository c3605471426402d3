"""A request's work: a place in the queue, its upload, a model and a stream, all given back when the request ends."""

import json
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, contextmanager
from typing import Annotated, Any

from anyio import to_thread
from fastapi import Depends, Request
from fastapi.responses import StreamingResponse
from starlette.datastructures import FormData, UploadFile
from starlette.requests import ClientDisconnect

from ..errors import OptionError, WhisperAppError
from ..options import Options
from ..stream import Stream
from ..transcriber import Transcriber
from ..transcript import Segment, Transcript
from .catalogue import Catalogue
from .pool import ModelPool
from .refusals import Refusal
from .settings import ServerSettings

POLL_SECONDS = 0.25  # How soon a client's leaving is noticed. Segments are passed on at once.


class Service:
    """What all requests share. Only the event loop's thread counts jobs."""

    def __init__(self, settings: ServerSettings) -> None:
        self.settings = settings
        self.catalogue = Catalogue(settings)
        self.pool = ModelPool(settings)
        self.jobs = 0

    @contextmanager
    def place(self) -> Iterator[None]:
        if self.jobs >= self.settings.max_queue:
            raise Refusal(429, f"the queue is full ({self.jobs} jobs); try again soon", "queue_full")
        self.jobs += 1
        try:
            yield
        finally:
            self.jobs -= 1


class Job:
    def __init__(self, request: Request, held: AsyncExitStack) -> None:
        self.request, self.held = request, held
        self.service: Service = request.app.state.service

    async def form(self) -> tuple[FormData, UploadFile]:
        """The upload lies in a temporary file that has no name, so no route can serve it and no crash leaves it."""
        form = await self.request.form(max_files=1, max_fields=20_000)
        upload = form.get("file")
        if not isinstance(upload, UploadFile):
            raise Refusal(400, "file must be an upload in a multipart form, not a path or an address", param="file")
        self.held.callback(upload.file.close)
        return form, upload

    async def transcriber(self, model: str, options: dict[str, Any]) -> Transcriber:
        self.options = Options.parse(**options)  # A bad option is refused before any model is loaded for it.
        catalogue, pool = self.service.catalogue, self.service.pool
        self.model = await to_thread.run_sync(catalogue.choose, model, self.options.task)
        transcriber = await to_thread.run_sync(pool.acquire, catalogue.sources[self.model])
        self.held.callback(pool.release, catalogue.sources[self.model])
        return transcriber

    async def start(self, upload: UploadFile, model: str, options: dict[str, Any]) -> None:
        transcriber = await self.transcriber(model, options)
        await self.check_wanted()
        try:
            self.stream: Stream = await to_thread.run_sync(lambda: transcriber.stream(upload.file, **options))
        except OptionError as error:  # It may name the model, whose folder is not the client's business.
            raise OptionError(str(error).replace(transcriber.model, self.model)) from error
        self.held.callback(self.stream.close)

    async def updates(self) -> AsyncIterator[list[Segment]]:
        """The segments that are newly ready, maybe none, until the work is done or the client leaves."""
        while not self.stream.finished:
            await self.check_wanted()
            yield await to_thread.run_sync(self.stream.poll, POLL_SECONDS)

    async def transcript(self) -> Transcript:
        async for _ in self.updates():
            pass
        transcript = await to_thread.run_sync(self.stream.transcript)
        transcript.model = self.model
        await self.held.aclose()  # Before the reply, so that the client's next request finds this place free.
        return transcript

    async def check_wanted(self) -> None:
        if self.request.app.state.server.should_exit:
            raise Refusal(503, "the server is shutting down")
        if await self.request.is_disconnected():
            raise ClientDisconnect


async def _admit(request: Request) -> AsyncIterator[Job]:
    """Runs before the body is read, so a full queue answers at once and bounds the disk that uploads take."""
    async with AsyncExitStack() as held:
        held.enter_context(request.app.state.service.place())
        yield Job(request, held)


Admitted = Annotated[Job, Depends(_admit)]


def event_stream(events: AsyncIterator[dict[str, Any] | None]) -> StreamingResponse:
    """Server-sent events. None is a comment, which keeps proxies and clients from timing out."""

    async def lines() -> AsyncIterator[str]:
        try:
            async for event in events:
                yield ":\n\n" if event is None else f"data: {json.dumps(event)}\n\n"
        except ClientDisconnect:
            return
        except Exception as error:  # The status line has gone, so the error must travel as an event.
            if not isinstance(error, WhisperAppError | Refusal):
                logging.getLogger(__name__).exception("a stream failed")
            yield f"data: {json.dumps(Refusal.of(error).body())}\n\n"

    return StreamingResponse(lines(), media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})
