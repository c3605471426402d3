"""The WebSocket. One task reads while another transcribes, so pings are answered and a backlog takes fewer passes."""

import base64
import json
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, suppress

import anyio
from anyio import to_thread
from fastapi import APIRouter, WebSocket, WebSocketDisconnect

from ..guard.body import LOOK_SECONDS, Pace
from ..refusals import Refusal
from ..service import Service
from ..settings import MEGABYTE
from .session import Session, error_event
from .turn import Event, new_id

MAX_MESSAGE_MB = 16  # As much as OpenAI takes.
MAX_BACKLOG = 32 * MEGABYTE  # Beyond it, reading waits.
EVENT_COST = 1000  # Bytes that an event counts besides its own, so that the backlog also bounds their number.
IDLE_SECONDS = 300.0
APPEND = "input_audio_buffer.append"
GOING_AWAY, POLICY_VIOLATION = 1001, 1008

router = APIRouter()


@router.websocket("/v1/realtime")
async def realtime(socket: WebSocket) -> None:
    service: Service = socket.app.state.service
    texts = {name: socket.query_params.getlist(name) for name in socket.query_params}
    if texts.pop("intent", ["transcription"]) != ["transcription"]:
        raise Refusal(400, "this server only transcribes: connect with intent=transcription", param="intent")
    model, protocols = texts.pop("model", ["auto"])[-1], socket.scope.get("subprotocols", [])
    is_beta = "realtime=v1" in socket.headers.get("openai-beta", "") or "openai-beta.realtime-v1" in protocols
    with ExitStack() as held, suppress(WebSocketDisconnect):
        held.enter_context(service.queue.place())
        session = await to_thread.run_sync(Session, service, model, texts, is_beta)
        held.callback(session.close)
        await socket.accept("realtime" if "realtime" in protocols else None)
        await _Connection(socket, session, service).run()


class _Connection:
    def __init__(self, socket: WebSocket, session: Session, service: Service) -> None:
        self._socket, self._session, self._admission = socket, session, service.queue
        self._backlog, self._size = deque[tuple[Event | Refusal, int]](), 0
        self._arrived = anyio.Event()
        self._pace, self._is_closing = Pace(IDLE_SECONDS), False

    async def run(self) -> None:
        await self._send(self._session.greeting())
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._read, tasks.cancel_scope)
            with suppress(WebSocketDisconnect):
                await self._work()
            tasks.cancel_scope.cancel()

    async def _read(self, whole: anyio.CancelScope) -> None:
        while (message := await self._socket.receive())["type"] == "websocket.receive":
            if self._is_closing:
                continue
            text = message.get("text") or message.get("bytes") or ""
            self._backlog.append((_parse(text), len(text) + EVENT_COST))
            self._size += len(text) + EVENT_COST
            self._arrived.set()
            while self._size > MAX_BACKLOG:
                await anyio.sleep(LOOK_SECONDS)
        whole.cancel()

    async def _work(self) -> None:
        while not (self._admission.is_draining or self._pace.is_too_slow):
            if self._backlog:
                await self._answer_next()
            else:
                self._arrived = anyio.Event()
                with self._pace.waiting(), anyio.move_on_after(LOOK_SECONDS):
                    await self._arrived.wait()
        self._is_closing = True
        while self._backlog and not self._admission.is_stopped:
            await self._answer_next()
        await self._send_all(self._session.finish())
        idle = Refusal(408, f"the session has had next to no audio for {IDLE_SECONDS:g} s", "session_expired")
        await self._send(error_event(Refusal.shutting_down() if self._admission.is_draining else idle))
        await self._socket.close(GOING_AWAY if self._admission.is_draining else POLICY_VIOLATION)

    async def _answer_next(self) -> None:
        """Audio that has piled up goes to the model as one block."""
        event = self._pop()
        if isinstance(event, Refusal):
            await self._send(error_event(event))
            return
        if event.get("type") == APPEND:
            blocks = [event["audio"]]
            while self._backlog and isinstance(waiting := self._backlog[0][0], dict) and waiting.get("type") == APPEND:
                blocks.append(waiting["audio"])
                self._pop()
            event["audio"] = b"".join(blocks)
            self._pace.count(len(event["audio"]))
        await self._send_all(self._session.handle(event))

    def _pop(self) -> Event | Refusal:
        event, size = self._backlog.popleft()
        self._size -= size
        return event

    async def _send_all(self, events: Iterator[Event]) -> None:
        while event := await to_thread.run_sync(next, events, None):
            await self._send(event)

    async def _send(self, event: Event) -> None:
        await self._socket.send_text(json.dumps({"event_id": new_id("event"), **event}))


def _parse(text: str | bytes) -> Event | Refusal:
    try:
        event = json.loads(text)
    except ValueError, RecursionError:
        event = None
    if not isinstance(event, dict):
        return Refusal(400, f"an event is a JSON object; audio goes in {APPEND}, as base64", "invalid_json")
    if event.get("type") == APPEND:
        try:
            event["audio"] = base64.b64decode(event["audio"], validate=True)
        except KeyError, TypeError, ValueError:
            return Refusal(400, "audio must be base64", "invalid_value", "audio")
    return event
