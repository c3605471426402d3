"""The ASGI middleware around the page, the API and WebSockets alike."""

import anyio
from anyio import to_thread
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..owners import OwnerCookie
from ..refusals import Refusal
from ..service import Service
from . import access
from .body import Body

MAX_TRANSCRIPT_MB = 200  # Bodies other than uploads are held in memory. An hour's transcript takes about 1 MB.
GRADIO_UPLOAD = "/gradio_api/upload"

_UPLOADS = ("/v1/audio/", "/v1/jobs", "/asr", "/detect-language", GRADIO_UPLOAD)
_HEADERS = {
    # The browser itself keeps the page from loading anything from another host. Gradio needs the two "unsafe" sources.
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data:; "
    "frame-ancestors 'none'; form-action 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = OwnerCookie(app), service
        self._open: dict[anyio.CancelScope, Body] = {}

    @property
    def has_uploads(self) -> bool:
        return any(body.is_arriving for body in self._open.values())

    def end_all(self) -> None:
        """End the requests that would otherwise stay open, such as Gradio's streams of events."""
        for scope in self._open:
            scope.cancel()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        request = HTTPConnection(scope)
        body = Body(request, receive, self._limit_mb(scope["path"]), self._service.queue)
        reply = _Reply(send, scope["path"], body, self._service)
        with anyio.CancelScope() as running:
            self._open[running] = body
            try:
                await self._serve(request, body, reply)
            except HTTPException as error:
                await Refusal.of(error).response(scope["path"])(scope, receive, reply.send)
            except ClientDisconnect:
                pass
            finally:
                del self._open[running]
        if running.cancelled_caught and scope["type"] == "http":
            body.is_arriving = False
            await reply.cut_short(scope, receive)

    async def _serve(self, request: HTTPConnection, body: Body, reply: _Reply) -> None:
        access.check_source(request, self._service.settings)
        app = await self._destination(request, body)
        body.check_size()
        if request.scope["path"].rstrip("/") != GRADIO_UPLOAD:
            await app(request.scope, body.receive, reply.send)
            return
        with self._service.queue.place():  # Our own routes do this for themselves.
            await to_thread.run_sync(self._service.jobs.check_room, body.announced)
            await app(request.scope, body.receive, reply.send)

    async def _destination(self, request: HTTPConnection, body: Body) -> ASGIApp:
        """The app, for a request that may go on; for a browser that may not, a step of signing in."""
        key, route = self._service.settings.api_key, (request.scope.get("method"), request.scope["path"])
        if route == ("POST", "/sign-out"):
            return access.sign_out(request)
        if key and route == ("POST", "/"):
            return await access.sign_in(Request(request.scope, body.receive), key)
        if not key or access.has_key(request, key) or route == ("GET", "/ready"):
            return self._app
        if route[1] == "/health":
            return JSONResponse({"status": "ok"})
        if route[1] == "/":
            return access.sign_in_page()
        raise Refusal(401, "the key is missing or wrong; on the page, reload to sign in", "invalid_api_key")

    def _limit_mb(self, path: str) -> int:
        if path.startswith(_UPLOADS):
            return self._service.settings.max_upload_mb
        return 1 if path == "/" else MAX_TRANSCRIPT_MB


class _Reply:
    """What goes back for one request."""

    def __init__(self, send: Send, path: str, body: Body, service: Service) -> None:
        self._send, self._path, self._body, self._monitor = send, path, body, service.monitor
        self._status, self._is_unfinished_stream = 0, False

    async def send(self, message: Message) -> None:
        if message["type"].endswith("http.response.start"):
            self._start(message)
        elif message["type"] == "http.response.body" and not message.get("more_body"):
            self._is_unfinished_stream = False
            if self._status >= 400 and self._body.is_arriving:
                await self._send({**message, "more_body": True})
                message = {"type": "http.response.body"}
                try:
                    await self._body.discard()
                finally:
                    with anyio.CancelScope(shield=True):
                        await self._send(message)
                return
        await self._send(message)

    async def cut_short(self, scope: Scope, receive: Receive) -> None:
        if not self._status:
            await Refusal.shutting_down().response(self._path)(scope, receive, self.send)
        elif self._is_unfinished_stream:
            await self.send({"type": "http.response.body"})

    def _start(self, message: Message) -> None:
        self._status, headers = message["status"], MutableHeaders(scope=message)
        self._is_unfinished_stream = headers.get("content-type", "").startswith("text/event-stream")
        headers.update(_HEADERS)
        if not self._path.startswith("/assets/"):  # Only those have a new name in every release.
            headers["Cache-Control"] = "private, no-cache"
        if self._status >= 400:
            self._monitor.count_refusal(self._status)
