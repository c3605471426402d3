"""Put the API, the page's routes and the page behind one guard, and listen."""

import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import uvicorn
from anyio import to_thread
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from ..errors import OptionError, WhisperAppError
from . import api, panels
from .guard import Guard
from .jobs import Service
from .page import STATIC, mount_page
from .refusals import Refusal
from .settings import ServerSettings


def serve(settings: ServerSettings) -> None:
    """Run until interrupted."""
    with listen(settings) as listener, suppress(KeyboardInterrupt):
        server = create_server(settings)
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        address = f"http://{host}:{listener.getsockname()[1]}"
        print(f"The page is at {address} and the API at {address}/v1; Ctrl+C stops both.", file=sys.stderr, flush=True)
        server.run([listener])


def listen(settings: ServerSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise OptionError(f"cannot listen on {settings.host}, port {settings.port}: {error.strerror}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Else short replies can wait 40 ms.
    return listener


def create_server(settings: ServerSettings) -> uvicorn.Server:
    app = _create_app(settings)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=5))
    app.state.server = server  # Jobs watch it, and end when it is asked to.
    return server


def _create_app(settings: ServerSettings) -> FastAPI:
    service = Service(settings)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        to_thread.current_default_thread_limiter().total_tokens += settings.max_queue  # Each job waits in a thread.
        yield
        service.pool.close()

    app = FastAPI(lifespan=lifespan, openapi_url=None)
    app.state.service, app.state.live_sessions = service, {}
    app.include_router(api.router)
    app.include_router(panels.router)
    app.mount("/page/static", StaticFiles(directory=STATIC))
    mount_page(app, service)
    for kind in (HTTPException, RequestValidationError, WhisperAppError, Exception):
        app.add_exception_handler(kind, _refuse)
    app.add_middleware(Guard, settings=settings)
    return app


async def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        problem = error.errors()[0]
        error = Refusal(400, f"bad {'.'.join(map(str, problem['loc']))}: {problem['msg']}")
    return Refusal.of(error).response()
