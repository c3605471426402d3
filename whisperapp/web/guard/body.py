"""A request's body as it arrives: neither too large nor too slow."""

from collections.abc import Iterator
from contextlib import contextmanager

import anyio
from starlette.requests import HTTPConnection
from starlette.types import Message, Receive

from ..admission import Admission
from ..refusals import Refusal
from ..settings import MEGABYTE

STALL_SECONDS = 60.0  # An upload may fall this far behind the slowest rate, and then gives up its place.
SLOWEST = 1000  # Bytes a second.
LOOK_SECONDS = 0.25  # How soon a waiting upload learns that the server is stopping.
DISCARD_SECONDS, DISCARD_PAUSE = 600.0, 5.0


class Pace:
    """Time spent waiting for a client, less the time that its bytes would take at the slowest rate."""

    def __init__(self, most_seconds: float) -> None:
        self._most, self._behind = most_seconds, 0.0

    @property
    def is_too_slow(self) -> bool:
        return self._behind >= self._most

    @contextmanager
    def waiting(self) -> Iterator[None]:
        began = anyio.current_time()
        yield
        self._behind += anyio.current_time() - began

    def count(self, size: int) -> None:
        self._behind = max(self._behind - size / SLOWEST, 0.0)


class Body:
    def __init__(self, request: HTTPConnection, receive: Receive, megabytes: int, admission: Admission) -> None:
        self._receive, self._megabytes, self._admission = receive, megabytes, admission
        self.announced, self._received = int(request.headers.get("content-length", 0)), 0
        self._pace = Pace(STALL_SECONDS)
        self.is_arriving = request.scope["type"] == "http" and (
            self.announced > 0 or "transfer-encoding" in request.headers
        )

    def check_size(self) -> None:
        """By the header if that is honest, and otherwise by what has come."""
        if max(self.announced, self._received) > self._megabytes * MEGABYTE:
            raise Refusal(413, f"the upload is larger than this server's limit of {self._megabytes:,} MB", "too_large")

    async def receive(self) -> Message:
        if not self.is_arriving:
            return await self._receive()
        message = None
        while message is None:
            if self._pace.is_too_slow:
                raise Refusal(408, f"the upload stalled, or stayed under {SLOWEST:,} bytes a second", "too_slow")
            with self._pace.waiting():
                message = await self._next(LOOK_SECONDS)
            if self._admission.is_draining and self.is_arriving:
                raise Refusal.shutting_down()
        size = len(message.get("body", b""))
        self._received += size
        self._pace.count(size)
        self.check_size()
        return message

    async def discard(self) -> None:
        """Many clients read no answer until they have sent everything, and would see a closed connection instead."""
        with anyio.move_on_after(DISCARD_SECONDS):
            while self.is_arriving and not self._pace.is_too_slow and await self._next(DISCARD_PAUSE):
                pass
        self.is_arriving = False

    async def _next(self, timeout: float) -> Message | None:
        with anyio.move_on_after(timeout):
            message = await self._receive()
            self.is_arriving = message.get("more_body", False)
            return message
        return None
