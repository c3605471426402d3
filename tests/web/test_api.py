"""The API, through OpenAI's own client."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import openai
import pytest

from tests.media import TEXTS, path_of, silence, wer, write_media
from tests.web.serving import PATIENCE, eventually, running, unanswered, was_stopped_early

SHORT = path_of("short")


@pytest.fixture(scope="module")
def client(server):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused", max_retries=0, timeout=PATIENCE)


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


@pytest.mark.filterwarnings("ignore:deprecated")
def test_translation_is_english(client, streams):
    reply = client.audio.translations.create(file=path_of("german"), model="whisper-1", response_format="verbose_json")
    assert reply.language == "english" and streams[0].language == "de"
    assert {"the", "and"} & set(reply.text.lower().split())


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


def test_a_stalled_upload_gives_up_its_place(server, monkeypatch):
    monkeypatch.setattr("whisperapp.web.guard.body.STALL_SECONDS", 0.1)
    with unanswered(server, SHORT, share=0.5) as connection:
        assert connection.getresponse().status == 408
        eventually(lambda: server.service.queue.taken == 0)


def test_a_server_that_is_stopping_ends_its_jobs_with_503(streams, lecture):
    with running(model="tiny") as server, unanswered(server, lecture) as connection:
        eventually(lambda: streams)
        server.uvicorn.should_exit = True
        assert connection.getresponse().status == 503
    assert was_stopped_early(streams[0])
