"""Realtime transcription, through OpenAI's own client. Every event must fit the client's type for it."""

import base64
import json
from contextlib import contextmanager

import av
import numpy as np
import openai
import pytest
from openai.types.realtime import RealtimeServerEvent
from pydantic import TypeAdapter
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tests.media import RATE, TEXTS, silence, speech, wer
from tests.web.serving import PATIENCE, eventually, running
from whisperapp import ModelError
from whisperapp.live.captions import Live
from whisperapp.web.realtime.config import TurnDetection
from whisperapp.web.realtime.turn_detector import TurnDetector

EVENT = TypeAdapter(RealtimeServerEvent)
COMPLETED = "conversation.item.input_audio_transcription.completed"
DELTA = "conversation.item.input_audio_transcription.delta"


def encoded(samples, rate=24_000, codec="pcm_s16le"):
    frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
    frame.sample_rate = RATE
    encoder = av.CodecContext.create(codec, "w")
    encoder.sample_rate, encoder.layout, encoder.format = rate, "mono", "s16"
    return b"".join(bytes(packet) for each in (frame, None) for packet in encoder.encode(each))


@contextmanager
def session(server, **settings):
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused")
    with client.realtime.connect(extra_query={"intent": "transcription"}) as connection:
        assert [event.type for event in until(connection, "session.created")] == ["session.created"]
        if settings:
            connection.session.update(session={"type": "transcription", "audio": {"input": settings}})
            until(connection, "session.updated")
        yield connection


def say(connection, data, size=4801):
    """An odd size, so that blocks end inside samples."""
    for first in range(0, len(data), size):
        connection.input_audio_buffer.append(audio=base64.b64encode(data[first : first + size]).decode())


def until(connection, kind):
    events = []
    while not events or events[-1].type != kind:
        events.append(EVENT.validate_json(connection._connection.recv(PATIENCE)))
        assert events[-1].type != "error" or kind == "error", events[-1]
    return events


def test_the_server_finds_each_turn_and_its_deltas_join_to_its_text(server):
    with session(server) as connection:
        say(
            connection, encoded(np.concatenate([silence(2), speech("short"), silence(2), speech("thanks"), silence(1)]))
        )
        turns = [until(connection, COMPLETED), until(connection, COMPLETED)]
    for events, name in zip(turns, ("short", "thanks"), strict=True):
        assert [event.type for event in events if event.type != DELTA] == [
            *(f"input_audio_buffer.{step}" for step in ("speech_started", "speech_stopped", "committed")),
            *("conversation.item.added", "conversation.item.done", COMPLETED),
        ]
        assert len({event.item_id for event in events if hasattr(event, "item_id")}) == 1
        assert "".join(event.delta for event in events if event.type == DELTA) == events[-1].transcript
        assert wer(TEXTS[name], events[-1].transcript) == 0
    first, second = ({event.type.rpartition(".")[2]: event for event in events} for events in turns)
    # The turn begins before its first sound, by up to the 300 ms of padding. How sound arrives moves it a little.
    onset = 2000 + np.argmax(np.abs(speech("short")) > 0.01) / 16
    assert onset - 350 < first["speech_started"].audio_start_ms < onset
    assert first["speech_stopped"].audio_end_ms == pytest.approx(2500 + len(speech("short")) / 16, abs=600)
    assert second["committed"].previous_item_id == first["committed"].item_id
    eventually(lambda: server.service.queue.taken == 0)


def test_text_comes_before_the_clients_commit_with_the_sessions_settings(server, monkeypatch):
    opened, original = [], Live.__init__
    monkeypatch.setattr(
        Live, "__init__", lambda *given, **options: opened.append(options) or original(*given, **options)
    )
    transcription = {"model": "gpt-live-transcribe", "languages": ["en"], "keywords": ["a, b"], "prompt": "Gardens."}
    with session(server, transcription=transcription) as connection:
        connection.session.update(
            session={"type": "transcription", "include": ["item.input_audio_transcription.logprobs"]}
        )
        assert until(connection, "session.updated")[-1].session.audio.input.turn_detection is None
        say(connection, encoded(speech("medium")))
        [delta] = until(connection, DELTA)
        connection.input_audio_buffer.commit()
        done = until(connection, COMPLETED)[-1]
    assert opened == [{"language": ("en",), "initial_prompt": "Gardens.", "hotwords": ("a, b",)}]
    assert done.transcript.startswith(delta.delta) and wer(TEXTS["medium"], done.transcript) < 0.2
    assert done.usage.seconds == pytest.approx(len(speech("medium")) / RATE, abs=0.05)
    assert [language.code for language in done.languages] == ["en"]
    assert "".join(each.token for each in done.logprobs).strip() == done.transcript


@pytest.mark.parametrize(("format", "codec"), [("audio/pcmu", "pcm_mulaw"), ("audio/pcma", "pcm_alaw")])
def test_telephone_audio_is_read_and_cleared_audio_is_not(server, format, codec):
    with session(server, format={"type": format}, turn_detection=None) as connection:
        say(connection, encoded(speech("thanks"), 8000, codec))
        connection.input_audio_buffer.clear()
        until(connection, "input_audio_buffer.cleared")
        say(connection, encoded(speech("short"), 8000, codec))
        connection.input_audio_buffer.commit()
        text = until(connection, COMPLETED)[-1].transcript
    assert wer(TEXTS["short"], text) < 0.4 and "thank" not in text.lower()


def test_a_bad_event_is_answered_and_the_session_goes_on(server, monkeypatch):
    def update(**settings):
        return {"type": "session.update", "session": {"type": "transcription", "audio": {"input": settings}}}

    bad = [
        ("[1", "JSON object"),
        (b"\x00\xff", "JSON object"),
        ({"type": "response.create"}, "no event of type"),
        ({"type": "input_audio_buffer.append", "audio": "?"}, "base64"),
        ({"type": "input_audio_buffer.commit"}, "0 ms"),
        ({"type": "session.update", "session": {"type": "realtime"}}, "session.type"),
        (update(turn_detection={"type": "server_vad", "threshold": 2}), "threshold"),
        (update(transcription={"model": "base"}), "no model"),
        (update(transcription={"language": "Klingon"}), "unknown language"),
    ]
    with session(server) as connection:
        for event, cause in bad:
            connection._connection.send(json.dumps(event | {"event_id": "mine"}) if isinstance(event, dict) else event)
            [answer] = until(connection, "error")
            assert cause in answer.error.message
        assert answer.error.event_id == "mine"
        with monkeypatch.context() as patch:
            patch.setattr(Live, "feed", lambda *_: (_ for _ in ()).throw(ModelError("/a/private/path")))
            say(connection, encoded(np.concatenate([speech("thanks"), silence(1)])))
            failed = until(connection, "conversation.item.input_audio_transcription.failed")[-1]
        assert failed.error.code == "model_unavailable" and "private" not in failed.error.message
        say(connection, encoded(np.concatenate([speech("short"), silence(1)])))
        assert wer(TEXTS["short"], until(connection, COMPLETED)[-1].transcript) == 0


def test_the_protocols_first_version_works_too(server):
    address = f"ws://127.0.0.1:{server.port}/v1/realtime?intent=transcription"
    settings = {"input_audio_format": "g711_ulaw", "input_audio_transcription": {"model": "whisper-1"}}
    settings["turn_detection"] = {"type": "semantic_vad", "eagerness": "low"}
    with connect(address, additional_headers={"OpenAI-Beta": "realtime=v1"}) as socket:
        socket.send(json.dumps({"type": "transcription_session.update", "session": settings}))
        created, updated = (json.loads(socket.recv(PATIENCE)) for _ in range(2))
    assert (created["type"], updated["type"]) == ("transcription_session.created", "transcription_session.updated")
    assert updated["session"]["input_audio_format"] == "g711_ulaw"
    assert updated["session"]["turn_detection"]["silence_duration_ms"] == 2000


def test_a_session_needs_a_place_and_gives_it_up_when_idle(server, monkeypatch):
    eventually(lambda: server.service.queue.taken == 0)
    monkeypatch.setattr(server.service.queue, "places", 1)
    with session(server), pytest.raises(InvalidStatus, match="429"), session(server):
        pass
    eventually(lambda: server.service.queue.taken == 0)
    monkeypatch.setattr("whisperapp.web.realtime.connection.IDLE_SECONDS", 0.1)
    with session(server) as connection:
        assert until(connection, "error")[-1].error.code == "session_expired"
        eventually(lambda: server.service.queue.taken == 0)


def test_a_server_that_is_stopping_finishes_the_open_turn():
    with running(model="tiny", drain_seconds=PATIENCE) as server, session(server, turn_detection=None) as connection:
        say(connection, encoded(speech("short")))
        connection.session.update(session={"type": "transcription"})
        until(connection, "session.updated")
        server.uvicorn.should_exit = True
        *_, done, error = until(connection, "error")
        assert wer(TEXTS["short"], done.transcript) == 0 and error.error.code == "shutting_down"
        with pytest.raises(ConnectionClosed):
            connection.recv()


@pytest.mark.parametrize("gain", [1, 0.01])
def test_turns_are_found_at_any_level_and_however_the_sound_is_packed(gain):
    sound = np.concatenate([silence(1), speech("short"), silence(2), speech("short"), silence(1)]) * np.float32(gain)
    sound += np.random.default_rng(0).normal(0, gain / 1000, len(sound)).astype(np.float32)
    found = []
    for cuts in ([], np.sort(np.random.default_rng(0).integers(0, len(sound), 200))):
        detector = TurnDetector(TurnDetection(), 0, is_speaking=False)
        found.append([change for block in np.split(sound, cuts) for change in detector.feed(block)])
    assert [has_begun for has_begun, _ in found[0]] == [True, False, True, False]
    np.testing.assert_allclose(found[0], found[1], atol=0.15 * RATE)
