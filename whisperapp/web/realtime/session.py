"""One connection's protocol: a client's events in, the server's out. It blocks, and knows nothing of sockets."""

import time
from collections.abc import Iterator
from contextlib import ExitStack

import numpy as np

from ...audio import RATE
from ...errors import WhisperAppError
from ...live.captions import Live
from ...options import Options
from ..api.fields import read_options
from ..monitor import Report
from ..refusals import Refusal
from ..service import Service
from .config import DELAYS, Config, from_beta
from .sound import SoundDecoder
from .turn import Event, Turn, new_id
from .turn_detector import TurnDetector

LEAST_COMMIT = RATE // 10
MOST_IDLE = 12 * RATE  # Of sound outside any turn: the next turn's padding, or for a client that commits it.


class Session:
    def __init__(self, service: Service, model: str, texts: dict[str, list[str]], is_beta: bool) -> None:
        """`texts` are options from the address. They hold for the whole session."""
        self._service, self._texts, self._is_beta = service, texts, is_beta
        self._config = Config().updated({"audio": {"input": {"transcription": {"model": model}}}})
        service.catalogue.choose(model, Options.parse(**read_options(texts)).task)
        self._id, self._report = new_id("sess"), Report("realtime", outcome="done")
        self._decoder = SoundDecoder()
        self._detector: TurnDetector | None = None
        self._held, self._first = np.zeros(0, np.float32), 0  # Sound that the model has not had, and where it starts.
        self._turn: Turn | None = None
        self._previous_item: str | None = None
        self._live: Live | None = None
        self._lease, self._is_live_outdated = ExitStack(), False
        self._detect_turns()

    def greeting(self) -> Event:
        return self._described("created")

    def handle(self, event: Event) -> Iterator[Event]:
        """An append's `audio` is bytes by now. An error in one event leaves the session open."""
        try:
            match event.get("type"):
                case "input_audio_buffer.append":
                    yield from self._append(self._decoder.decode(event["audio"], self._config.audio.input.format))
                case "input_audio_buffer.commit":
                    yield from self._commit()
                case "input_audio_buffer.clear":
                    yield self._clear()
                case "session.update" | "transcription_session.update" as kind:
                    is_beta = self._is_beta or kind != "session.update"
                    yield self._update(from_beta(event.get("session")) if is_beta else event.get("session"), is_beta)
                case kind:
                    raise Refusal(
                        400, f"a transcription session takes no event of type {kind!r:.80}", "invalid_event", "type"
                    )
        except (WhisperAppError, Refusal) as error:
            yield error_event(Refusal.logged(error), event)

    def finish(self) -> Iterator[Event]:
        """The turn that is still open, for a client that is about to be cut off."""
        if self._turn:
            yield from self._end_turn(self._end)

    def close(self) -> None:
        self._lease.close()
        self._service.monitor.record(self._report)

    @property
    def _end(self) -> int:
        return self._first + len(self._held)

    def _update(self, changes: object, is_beta: bool) -> Event:
        config = self._config.updated(changes)
        if config.transcription != self._config.transcription:
            live, lease = self._open_live(config)  # So that an update that the model cannot take changes nothing.
            if self._turn:  # It keeps its settings to its end.
                lease.close()
                self._is_live_outdated = True
            else:
                self._use(live, lease)
        self._config, self._is_beta = config, is_beta
        self._detect_turns()
        return self._described("updated")

    def _detect_turns(self) -> None:
        if (settings := self._config.audio.input.turn_detection) is None:
            self._detector = None
        elif self._detector:
            self._detector.settings = settings
        else:
            self._detector = TurnDetector(settings, self._end, is_speaking=self._turn is not None)

    def _append(self, samples: np.ndarray) -> Iterator[Event]:
        self._held = np.concatenate([self._held, samples])
        for has_begun, position in self._detector.feed(samples) if self._detector else ():
            if has_begun:
                self._take(position)
                yield self._speech("started", audio_start_ms=self._first * 1000 // RATE)
            else:
                yield self._speech("stopped", audio_end_ms=position * 1000 // RATE)
                yield from self._end_turn(position)
        if self._detector and not self._turn:
            self._take(self._end - MOST_IDLE)
        elif len(self._held) > DELAYS[self._config.transcription.delay] * RATE:
            yield from self._transcribe(self._take(self._end), is_last=False)

    def _commit(self) -> Iterator[Event]:
        if (length := len(self._held) + (self._turn.samples if self._turn else 0)) < LEAST_COMMIT:
            message = f"the buffer holds {length * 1000 // RATE} ms of audio, and a commit needs 100"
            raise Refusal(400, message, "input_audio_buffer_commit_empty")
        if self._detector:
            self._detector.end_turn()
        yield from self._end_turn(self._end)

    def _clear(self) -> Event:
        self._take(self._end)
        if self._detector:
            self._detector.end_turn()
        if self._turn:  # The captions hold some of its sound.
            self._turn, self._is_live_outdated = None, True
        return {"type": "input_audio_buffer.cleared"}

    def _end_turn(self, position: int) -> Iterator[Event]:
        turn = self._open_turn()
        place = {"previous_item_id": self._previous_item}
        yield {"type": "input_audio_buffer.committed", "item_id": turn.id, **place}
        for stage in ("created",) if self._is_beta else ("added", "done"):
            yield {"type": f"conversation.item.{stage}", "item": turn.item(), **place}
        yield from self._transcribe(self._take(position), is_last=True)
        self._turn, self._previous_item = None, turn.id
        yield turn.result()

    def _open_turn(self) -> Turn:
        self._turn = self._turn or Turn(has_logprobs=bool(self._config.include))
        return self._turn

    def _transcribe(self, samples: np.ndarray, is_last: bool) -> Iterator[Event]:
        """A failure costs one turn, and the next starts afresh."""
        turn = self._open_turn()
        is_first, turn.samples = not turn.samples, turn.samples + len(samples)
        if turn.failure:
            return
        try:
            if self._live is None or (is_first and self._is_live_outdated):
                self._use(*self._open_live(self._config))
            assert self._live
            settled = self._live.feed(samples).settled + (self._live.flush().settled if is_last else [])
        except (WhisperAppError, Refusal) as error:
            turn.failure, self._is_live_outdated = self._report.fail(error), True
            return
        self._report.audio_seconds += len(samples) / RATE
        if settled:
            yield turn.delta(settled)

    def _open_live(self, config: Config) -> tuple[Live, ExitStack]:
        options = read_options(self._texts | config.transcription.texts())
        with ExitStack() as lease:
            model = self._service.model(config.transcription.model or "auto", Options.parse(**options).task)
            self._report.model, transcriber = lease.enter_context(model)
            self._report.started = self._report.started or time.time()
            return lease.enter_context(transcriber.live(**options)), lease.pop_all()

    def _use(self, live: Live, lease: ExitStack) -> None:
        self._lease.close()
        self._live, self._lease, self._is_live_outdated = live, lease, False

    def _take(self, position: int) -> np.ndarray:
        """Remove the held sound up to a position, and give it."""
        count = max(position - self._first, 0)
        taken, self._held, self._first = self._held[:count], self._held[count:], self._first + count
        return taken

    def _speech(self, change: str, **time: int) -> Event:
        return {"type": f"input_audio_buffer.speech_{change}", "item_id": self._open_turn().id, **time}

    def _described(self, change: str) -> Event:
        session = {"id": self._id, "object": "realtime.transcription_session", **self._config.described(self._is_beta)}
        return {"type": f"{'transcription_' if self._is_beta else ''}session.{change}", "session": session}


def error_event(refusal: Refusal, cause: Event | None = None) -> Event:
    id = (cause or {}).get("event_id")
    return {"type": "error", "error": refusal.body()["error"] | {"event_id": id if isinstance(id, str) else None}}
