"""The API, through OpenAI's own client."""

import json
import select
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import httpx
import openai
import pytest

from tests.media import TEXTS, path_of, silence, speech, wer, write_media
from tests.web.serving import PATIENCE, checked_events, eventually, running, unanswered, was_stopped_early

SHORT = path_of("short")


def transcribe(client, file=SHORT, model="whisper-1", **fields):
    return client.audio.transcriptions.create(file=file, model=model, **fields)


def test_json_and_text_hold_what_was_said(client):
    reply = transcribe(client)
    assert wer(TEXTS["short"], reply.text) == 0
    assert reply.usage.seconds == pytest.approx(3, abs=1)
    assert transcribe(client, response_format="text") == reply.text + "\n"


@pytest.mark.parametrize("format", ["srt", "vtt"])
def test_subtitles_are_those_of_the_python_api(client, server, streams, format):
    reply = transcribe(client, response_format=format)
    transcript = streams[0].transcript()
    assert reply == transcript.render(format) and "train leaves" in reply
    assert transcript.segments[0].words


def test_verbose_json_has_every_field_that_the_client_requires(client):
    raw = client.audio.transcriptions.with_raw_response.create(
        file=SHORT, model="tiny", response_format="verbose_json", timestamp_granularities=["word", "segment"]
    )
    reply = openai.types.audio.TranscriptionVerbose.model_validate_json(raw.text)
    assert reply.language == "english"
    assert [word.word for word in reply.words] == reply.text.split()
    assert 0 <= reply.words[0].start < reply.segments[-1].end <= reply.duration
    assert transcribe(client, response_format="verbose_json").words is None


def test_silence_gives_an_empty_reply_in_verbose_json(client, tmp_path):
    reply = transcribe(client, write_media(tmp_path / "quiet.wav", silence(2)), response_format="verbose_json")
    assert (reply.text, reply.segments, reply.duration) == ("", [], 2)


def test_streamed_deltas_join_to_the_final_text(client):
    *deltas, done = transcribe(client, path_of("medium"), stream=True)
    assert {delta.type for delta in deltas} == {"transcript.text.delta"} and done.type == "transcript.text.done"
    assert "".join(delta.delta for delta in deltas) == done.text
    assert wer(TEXTS["medium"], done.text) < 0.2


def test_openais_fields_and_our_own_become_options(client, streams):
    transcribe(client, prompt="A timetable.", language="en", temperature=0.2, extra_body={"hotwords": ["a, b", "c"]})
    transcribe(client, temperature=0, prompt="")  # To OpenAI, 0 means the usual retries.
    expected = {"initial_prompt": "A timetable.", "language": ("en",), "temperature": (0.2,), "hotwords": ("a, b", "c")}
    assert [stream.transcript().options for stream in streams] == [expected, {}]


@pytest.mark.parametrize("model", ["gpt-transcribe", "gpt-4o-mini-transcribe-2025-12-15", "openai/whisper-tiny"])
def test_todays_clients_are_understood(client, streams, model):
    fields = {"languages": ["eng", "deu"], "keywords": ["train"], "extra_body": {"user": "u1"}}
    raw = client.audio.transcriptions.with_raw_response.create(
        file=SHORT, model=model, chunking_strategy="auto", **fields
    )
    reply = openai.types.audio.Transcription.model_validate_json(raw.text)
    assert [language.code for language in reply.languages] == ["en"] and "x-warnings" not in raw.headers
    assert streams[0].transcript().options == {"language": ("en", "de"), "hotwords": ("train",)}


def test_auto_detects_and_a_setting_that_can_change_nothing_says_so(client):
    reply = transcribe(
        client, path_of("german"), language="auto", chunking_strategy={"type": "server_vad", "threshold": 1}
    )
    assert reply.languages[0].code == "de" and "chunking_strategy[threshold] has no effect" in reply.warnings[0]


def test_logprobs_spell_the_text_streamed_or_not(client):
    reply = transcribe(client, model="gpt-transcribe", include=["logprobs"])
    assert bytes(int(byte) for each in reply.logprobs for byte in each.bytes).decode().strip() == reply.text
    assert all(-5 < each.logprob <= 0 for each in reply.logprobs)
    *deltas, done = checked_events(client, SHORT, model="gpt-transcribe", include=["logprobs"])
    assert [each.token for delta in deltas for each in delta.logprobs] == [each.token for each in done.logprobs]
    assert len(done.logprobs) == len(reply.logprobs) and done.languages[0].code == "en"


def test_every_format_streams_except_where_openai_ignores_it(client):
    *deltas, done = checked_events(client, SHORT, model="tiny", response_format="srt")
    assert "".join(delta.delta for delta in deltas) == done.text and "-->" in done.text
    assert checked_events(client, SHORT, model="tiny", response_format="verbose_json")[-1].segments
    assert transcribe(client, response_format="srt", extra_body={"stream": True}) == done.text


def test_word_timestamps_add_words_or_leave_them_out(client, streams):
    for format in ("json", "verbose_json"):
        reply = transcribe(client, response_format=format, extra_body={"word_timestamps": True})
        assert len(reply.words) == len(reply.text.split())
    transcribe(client, response_format="srt", extra_body={"word_timestamps": False})
    assert not streams[-1].transcript().segments[0].words


def test_lists_and_pairs_are_written_as_on_the_command_line(client, streams):
    transcribe(client, extra_body={"hotwords": "Ada,Grace", "token_bias": "50:2"})
    assert streams[0].transcript().options == {"hotwords": ("Ada", "Grace"), "token_bias": ((50, 2.0),)}


def test_warnings_and_doubts_reach_the_client_in_the_body_and_a_header(client, tmp_path):
    cut = write_media(tmp_path / "cut.wav", speech("medium"))
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 3])
    fields = {"temperature": 0.01, "extra_body": {"logprob_threshold": -0.001, "no_speech_threshold": "None"}}
    reply = transcribe(client, cut, response_format="verbose_json", **fields)
    assert len(reply.warnings) == 2 and reply.segments[0].doubts[0] in reply.warnings[1]
    raw = client.audio.transcriptions.with_raw_response.create(file=cut, model="tiny", response_format="text")
    assert json.loads(raw.headers["x-warnings"])[0] == reply.warnings[0]
    assert checked_events(client, file=cut, model="tiny")[-1].warnings[0] == reply.warnings[0]


@pytest.mark.filterwarnings("ignore:deprecated")
def test_translation_is_english(client, streams):
    reply = client.audio.translations.create(file=path_of("german"), model="whisper-1", response_format="verbose_json")
    assert reply.language == "english" and streams[0].language == "de"
    assert streams[0].transcript().options["task"] == "translate"
    assert {"the", "and", "my", "is", "with"} & set(reply.text.lower().split())  # Tiny translates only in part.


def test_the_models_are_the_operators_and_the_server_reports_its_health(client, server):
    assert [model.id for model in client.models.list()] == ["whisper-1", "tiny", "tiny.en"]
    assert client.models.retrieve("tiny").object == "model"
    assert httpx.get(f"{server.url}/health").json()["status"] == "ok"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"file": ("notes.wav", b"not a recording" * 20)}, "not an audio or video file"),
        ({"file": ("notes.wav", b"not a recording" * 20), "stream": True}, "not an audio or video file"),
        ({"file": ("empty.wav", b"")}, "empty"),
        ({"language": "Klingon"}, "unknown language"),
        ({"temperature": -1}, "temperature"),
        ({"response_format": "docx"}, "response_format"),
        ({"timestamp_granularities": ["word"]}, "verbose_json"),
        ({"extra_body": {"beam_sise": 2}}, "did you mean 'beam_size'"),
        ({"extra_body": {"processors": "print"}}, "processors"),
        ({"prompt": "One.", "extra_body": {"initial_prompt": "Another."}}, "give only one"),
        ({"response_format": "text", "extra_body": {"word_timestamps": True}}, "cannot show it"),
        ({"extra_body": {"beam_size": 2, "n_best": 2}}, "n_best needs response_format verbose_json"),
        ({"response_format": "srt", "include": ["logprobs"]}, "include needs"),
        ({"chunking_strategy": {"type": "fixed"}}, "auto or server_vad"),
        ({"extra_body": {"task": "translate"}}, "task"),
    ],
)
def test_a_bad_request_is_refused_in_openais_shape(client, server, fields, cause):
    with pytest.raises(openai.BadRequestError, match=cause) as caught:
        transcribe(client, **fields)
    assert caught.value.body.keys() == {"message", "type", "param", "code"}
    assert caught.value.type == "invalid_request_error"
    eventually(lambda: server.service.queue.taken == 0)


def test_an_error_after_a_stream_has_begun_reaches_the_client(client):
    with pytest.raises(openai.APIError, match="past the end"):
        list(transcribe(client, stream=True, extra_body={"start": 100}))


def test_a_request_cannot_name_another_model_or_a_path(client, server, tmp_path):
    for model in ("base", "openai/whisper-base", str(tmp_path)):
        with pytest.raises(openai.NotFoundError) as caught:
            transcribe(client, model=model)
        assert caught.value.code == "model_not_found"
    reply = httpx.post(f"{server.url}/v1/audio/transcriptions", data={"file": str(SHORT)})
    assert reply.status_code == 400 and "not a path" in reply.json()["error"]["message"]


def test_concurrent_clients_each_get_their_own_text(client):
    names = ["short", "thanks", "other"] * 2
    with ThreadPoolExecutor(len(names)) as threads:
        texts = list(threads.map(lambda name: transcribe(client, path_of(name)).text, names))
    assert all(wer(TEXTS[name], text) < 0.3 for name, text in zip(names, texts, strict=True))


def test_a_short_job_passes_a_long_one_whose_client_then_leaves(client, server, streams, lecture):
    with unanswered(server, lecture):
        eventually(lambda: streams)
        assert wer(TEXTS["short"], transcribe(client).text) == 0
        assert not streams[0].finished
    eventually(lambda: server.service.queue.taken == 0)
    assert was_stopped_early(streams[0])


def test_leaving_a_stream_stops_its_work(client, server, streams, lecture):
    with transcribe(client, lecture, stream=True) as events:
        assert "library" in next(events).delta
    eventually(lambda: server.service.queue.taken == 0)
    assert was_stopped_early(streams[0])


def test_a_full_queue_answers_429_until_a_place_is_free(client, server, monkeypatch):
    monkeypatch.setattr(server.service.queue, "places", 1)
    with unanswered(server, SHORT, share=0.5):
        eventually(lambda: server.service.queue.taken == 1)
        with pytest.raises(openai.RateLimitError) as caught:
            transcribe(client)
        assert caught.value.response.headers["retry-after"]
    eventually(lambda: server.service.queue.taken == 0)
    assert transcribe(client).text and transcribe(client).text


def test_a_client_that_sends_everything_before_it_reads_still_sees_the_429(server, monkeypatch):
    monkeypatch.setattr(server.service.queue, "places", 0)
    request = httpx.Request("POST", server.url, files={"file": bytes(50_000_000)})
    headers = {"Content-Type": request.headers["content-type"]}
    upload = urllib.request.Request(f"{server.url}/v1/audio/transcriptions", request.read(), headers)
    with pytest.raises(urllib.error.HTTPError, match="429") as caught:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(upload, timeout=PATIENCE)
    assert json.load(caught.value)["error"]["code"] == "queue_full"


@pytest.mark.parametrize("drip", [b"", b"x"], ids=["stalled", "dripping"])
def test_an_upload_that_is_too_slow_gives_up_its_place(server, monkeypatch, drip):
    monkeypatch.setattr("whisperapp.web.guard.body.STALL_SECONDS", 0.5)
    with unanswered(server, SHORT, share=0.5) as connection:
        eventually(lambda: select.select([connection.sock], [], [], 0.05)[0] or connection.send(drip))
        assert connection.getresponse().status == 408
        eventually(lambda: server.service.queue.taken == 0)


def test_a_server_that_is_stopping_refuses_uploads_and_gives_work_time_to_end(streams, lecture, caplog):
    with running(model="tiny", drain_seconds=PATIENCE) as server, httpx.Client(base_url=server.url) as probe:
        eventually(lambda: probe.get("/ready").json() == {"status": "ready"})
        with unanswered(server, lecture) as long, unanswered(server, SHORT, share=0.5) as upload:
            eventually(lambda: streams and server.service.queue.taken == 2)
            server.uvicorn.should_exit = True
            refused = upload.getresponse()
            assert (refused.status, json.load(refused)["error"]["code"]) == (503, "shutting_down")
            assert [probe.get(route).status_code for route in ("/health", "/ready")] == [200, 503]
            assert probe.post("/v1/jobs", files={"file": SHORT.read_bytes()}).status_code == 503
            before = streams[0].progress.done
            eventually(lambda: streams[0].progress.done > before)
            server.uvicorn.force_exit = True  # As a second Ctrl+C does, and as the time running out would.
            assert long.getresponse().status == 503
    assert was_stopped_early(streams[0]) and "Traceback" not in caplog.text
