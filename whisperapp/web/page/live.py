"""Live captions for the page. A session keeps nothing that the browser lacks, so a lost one is just begun again."""

import base64
import secrets
from contextlib import ExitStack
from threading import Lock, Timer
from typing import TYPE_CHECKING, Any

import numpy as np

from ...transcript import Transcript
from ..refusals import Refusal
from .calls import User
from .controls import FOR_ONE_RUN, read_options
from .wording import note_of

if TYPE_CHECKING:
    from ...live.captions import Live

IDLE_SECONDS = 30  # After which a session whose page has gone gives back its place and its model.
MAX_BLOCK_SECONDS = 60


class LiveSession:
    def __init__(self, live: Live, held: ExitStack) -> None:
        self._live, self._held, self._lock = live, held, Lock()
        self._close_when_idle()

    def feed(self, samples: np.ndarray, rate: int, last: bool) -> dict[str, Any]:
        with self._lock:
            self._timer.cancel()
            try:
                captions = self._live.feed(samples, rate)
                settled = list(captions.settled)
                if last:
                    captions = self._live.finish()
                    settled += captions.settled
            finally:
                if last:
                    self._held.close()
                else:
                    self._close_when_idle()
        return {"settled": Transcript(settled, None, 0.0).to_dict()["segments"], "tentative": captions.tentative}

    def _close_when_idle(self) -> None:
        self._timer = Timer(IDLE_SECONDS, self._held.close)
        self._timer.daemon = True
        self._timer.start()


class LiveSessions:
    def __init__(self) -> None:
        self._open: dict[str, LiveSession] = {}

    def start_live(self, user: User, options: dict[str, Any]) -> dict[str, Any]:
        model, parsed = read_options({name: value for name, value in options.items() if name not in FOR_ONE_RUN})
        token = secrets.token_urlsafe()
        with ExitStack() as held:
            held.enter_context(user.service.queue.place())
            name, transcriber = held.enter_context(user.service.model(model, parsed.get("task", "transcribe")))
            live = held.enter_context(transcriber.live(**parsed))
            held.callback(self._open.pop, token)
            self._open[token] = LiveSession(live, held.pop_all())
        empty = Transcript([], None, 0.0, model=name, options=parsed)
        return {"token": token, "transcript": empty.to_dict(), "note": note_of(parsed)}

    def feed_live(self, user: User, token: str, samples: str, rate: int, last: bool) -> dict[str, Any]:
        """`samples` are 16-bit, in base 64."""
        if user.service.queue.is_stopped or not (session := self._open.get(token)):
            raise Refusal(404, "the live session has ended")
        block = base64.b64decode(samples)
        if not 8_000 <= rate <= 384_000 or len(block) % 2 or len(block) > 2 * rate * MAX_BLOCK_SECONDS:
            raise Refusal(400, f"a block is up to {MAX_BLOCK_SECONDS} s of 16-bit samples at 8 to 384 kHz")
        return session.feed(np.frombuffer(block, "<i2") / np.float32(32768), rate, last)
