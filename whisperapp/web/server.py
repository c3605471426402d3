"""Put the API and the page behind one guard, listen, and stop in good order."""

import gc
import logging
import socket
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import anyio
import uvicorn
from anyio import to_thread
from fastapi import FastAPI

from ..errors import OptionError
from .api import asr, audio, jobs, status
from .guard import Guard
from .page import mount_page
from .realtime import connection
from .refusals import handle_errors
from .service import Service
from .settings import MEGABYTE, ServerSettings

LAST_WORD_SECONDS = 1.0  # For requests that were still in work to say that the server is stopping.


def serve(settings: ServerSettings) -> None:
    """Run until interrupted."""
    handler, log = logging.StreamHandler(), logging.getLogger(__package__)
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    with listen(settings) as listener, suppress(KeyboardInterrupt):
        server = Server(settings)
        gc.freeze()  # Else each full collection walks all of torch and Gradio, and stalls every request meanwhile.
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


class Server(uvicorn.Server):
    def __init__(self, settings: ServerSettings) -> None:
        self.service = Service(settings)
        self._guard = Guard(_create_app(self.service), self.service)
        config = uvicorn.Config(
            self._guard,
            log_level="warning",
            ws="websockets-sansio",
            ws_max_size=min(connection.MAX_MESSAGE_MB, settings.max_upload_mb) * MEGABYTE,
            ws_ping_timeout=None,  # A pong may wait behind much audio. A dead client ends as an idle one.
            ws_per_message_deflate=False,
            timeout_graceful_shutdown=2,
        )
        super().__init__(config)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """It goes on listening while it drains, so that a load balancer can see that it is no longer ready."""
        queue = self.service.queue
        await to_thread.run_sync(self.service.drain)
        await self._wait(lambda: queue.taken or self._guard.has_uploads, self.service.settings.drain_seconds)
        queue.is_stopped, self.force_exit = True, False  # A second Ctrl+C only cuts the wait short.
        await self._wait(lambda: queue.taken, LAST_WORD_SECONDS)
        self._guard.end_all()
        await super().shutdown(sockets)
        self.service.close()

    async def _wait(self, is_busy: Callable[[], object], seconds: float) -> None:
        with anyio.move_on_after(seconds):
            while is_busy() and not self.force_exit:
                await anyio.sleep(0.05)


def _create_app(service: Service) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        # Each direct request waits in a thread.
        to_thread.current_default_thread_limiter().total_tokens += service.settings.max_queue
        yield

    app = FastAPI(lifespan=lifespan, openapi_url=None)
    app.state.service = service
    for routes in (status, audio, jobs, asr, connection):
        app.include_router(routes.router)
    mount_page(app, service)
    handle_errors(app)
    return app
