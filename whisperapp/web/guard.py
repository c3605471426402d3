"""What every request passes first: who may ask, from where, and how much they may send."""

import secrets
from pathlib import Path
from urllib.parse import urlsplit

import anyio
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .refusals import Refusal
from .settings import ServerSettings, is_loopback

MEGABYTE = 1_000_000
MAX_TRANSCRIPT_MB = 200  # Bodies other than uploads are held in memory. An hour's transcript takes about 1 MB.
STALL_SECONDS = 60  # An upload that stops for this long gives up its place in the queue.

_SIGN_IN = (Path(__file__).parent / "static" / "sign-in.html").read_text(encoding="utf-8")
_HEADERS = {
    # The browser itself keeps the page from loading anything from another host. Gradio needs the two "unsafe" sources.
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data:; "
    "frame-ancestors 'none'; form-action 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """ASGI middleware around the page and the API alike."""

    def __init__(self, app: ASGIApp, settings: ServerSettings) -> None:
        self._app, self._settings = app, settings
        self._pass = secrets.token_urlsafe()  # A signed-in browser holds this, and never the key.

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if not scope["path"].startswith("/assets/"):  # Only those have a new name in every release.
                    headers["Cache-Control"] = "no-cache"
            await send(message)

        request = Request(scope, receive)
        try:
            self._check_source(request)
            if sign_in := await self._check_key(request):
                return await sign_in(scope, receive, send_with_headers)
            await self._app(scope, _limited(request, self._limit_mb(request)), send_with_headers)
        except HTTPException as error:
            await Refusal.of(error).response()(scope, receive, send_with_headers)
        except ClientDisconnect:
            pass

    def _check_source(self, request: Request) -> None:
        """Any web page that the user visits can make their browser call a loopback server, or rebind a name to it."""
        host = request.headers.get("host", "")
        if self._settings.api_key is None and not is_loopback(_host_name(host)):
            raise Refusal(403, "without a key, this server answers only to localhost and loopback addresses")
        if site := request.headers.get("sec-fetch-site"):
            is_ours = site in ("same-origin", "none")
        else:  # Browsers send that header only to loopback and HTTPS addresses.
            is_ours = request.headers.get("origin") in (None, f"http://{host}", f"https://{host}")
        if not is_ours and (request.method, request.scope["path"]) != ("GET", "/"):  # A link to the page is fine.
            raise Refusal(403, "requests from other sites are refused")

    async def _check_key(self, request: Request) -> Response | None:
        """None for a request that may go on; for a browser that may not, a step of signing in."""
        key, path = self._settings.api_key, request.scope["path"]
        if key is None:
            return None
        cookie = f"whisperapp-{request.scope['server'][1]}"  # Cookies ignore ports, and a machine may run two servers.
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if (request.method, path) == ("POST", "/"):
            form = await Request(request.scope, _limited(request, 1)).form(max_files=0)
            if not _same(str(form.get("key")).strip(), key):
                return HTMLResponse(_SIGN_IN.replace(" hidden>", ">"), 401)
            response = RedirectResponse("./", 303)
            response.set_cookie(cookie, self._pass, httponly=True, secure=request.scope["scheme"] == "https")
            return response
        if (scheme.lower() == "bearer" and _same(token, key)) or _same(request.cookies.get(cookie, ""), self._pass):
            return None
        if path == "/health":
            return Response('{"status":"ok"}', media_type="application/json")
        if path == "/":
            return HTMLResponse(_SIGN_IN, 401)
        raise Refusal(401, "the key is missing or wrong; on the page, reload to sign in", "invalid_api_key")

    def _limit_mb(self, request: Request) -> int:
        takes_media = request.scope["path"].startswith(("/v1/audio/", "/page/audio/"))
        return self._settings.max_upload_mb if takes_media else MAX_TRANSCRIPT_MB


def only_the_page(gradio: ASGIApp) -> ASGIApp:
    """Gradio draws the page and handles no data, so its routes for files, proxying and events are out of reach."""

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")
        is_page = path in ("/", "/config", "/theme.css", "/manifest.json", "/favicon.ico", "/gradio_api/info")
        if scope.get("method") in ("GET", "HEAD") and (
            is_page or path.startswith(("/assets/", "/static/", "/svelte/"))
        ):
            await gradio(scope | {"query_string": b""}, receive, send)  # type: ignore[operator]
        else:
            await Refusal(404, f"no such route: {scope.get('method')} {path:.80}").response()(scope, receive, send)

    return app


def _limited(request: Request, megabytes: int) -> Receive:
    """Refuses a body that is too large, by its header if that is honest and otherwise as it arrives."""
    too_large = Refusal(413, f"the upload is larger than this server's limit of {megabytes:,} MB", "too_large")
    if int(request.headers.get("content-length", 0)) > megabytes * MEGABYTE:
        raise too_large
    received, arriving = 0, True

    async def receive() -> Message:
        nonlocal received, arriving
        try:
            with anyio.fail_after(STALL_SECONDS if arriving else None):
                message = await request.receive()
        except TimeoutError:
            raise Refusal(408, f"the upload stalled for {STALL_SECONDS} s") from None
        received += len(message.get("body", b""))
        arriving = message.get("more_body", False)
        if received > megabytes * MEGABYTE:
            raise too_large
        return message

    return receive


def _host_name(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
