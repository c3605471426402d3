"""The routes of whisper-asr-webservice, called as Bazarr calls them."""

import json

import httpx
import pytest

from tests.media import TEXTS, path_of, silence, speech, wer, write_media
from tests.web.serving import PATIENCE


def raw(samples):
    return (samples.clip(-1, 1) * 32767).astype("<i2").tobytes()


def post(server, route, audio, **query):
    return httpx.post(server.url + route, params=query, files={"audio_file": audio}, timeout=PATIENCE)


def test_bazarr_gets_subtitles_for_raw_samples_and_its_video_file_is_only_a_label(server, streams):
    query = {"task": "transcribe", "language": "en", "output": "srt", "encode": "false"}
    reply = post(server, "/asr", raw(speech("short")), **query, video_file=str(path_of("medium")))
    assert reply.text == streams[0].transcript().render("srt") and "train leaves" in reply.text
    assert "charset=utf-8" in reply.headers["content-type"]


def test_a_file_gives_text_by_default_and_json_with_words_on_request(server):
    file = path_of("short").read_bytes()
    assert wer(TEXTS["short"], post(server, "/asr", file, vad_filter="true", initial_prompt="").text) == 0
    body = post(server, "/asr", file, output="json", word_timestamps="True").json()
    assert body["language"] == "en" and body["segments"][0]["words"][0]["word"] == " The"


def test_a_wav_file_that_is_sent_as_raw_samples_keeps_its_own_rate(server, tmp_path):
    file = write_media(tmp_path / "short.wav", speech("short"), rate=44_100).read_bytes()
    assert wer(TEXTS["short"], post(server, "/asr", file, encode="false").text) == 0


@pytest.mark.parametrize(
    ("audio", "query", "cause"),
    [
        (b"not a recording" * 20, {}, "not an audio or video file"),
        (b"", {"encode": "false"}, "empty"),
        (bytes(3200), {"encode": "maybe"}, "encode must be"),
        (bytes(3200), {"encode": "false", "output": "pdf"}, "unknown output"),
        (bytes(3200), {"encode": "false", "language": "Klingon"}, "unknown language"),
        (bytes(3200), {"encode": "false", "min_speakers": "2"}, "need diarize"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_error_has_no_body_that_could_be_saved_as_subtitles(server, audio, query, cause):
    reply = post(server, "/asr", audio, **query)
    assert (reply.status_code, reply.content) == (400, b"") and cause in json.loads(reply.headers["x-error"])


def test_the_language_is_detected_from_speech_or_else_undetermined(server):
    body = post(server, "/detect-language", raw(silence(31)) + raw(speech("french")), encode="false").json()
    assert (body["detected_language"], body["language_code"]) == ("french", "fr") and 0.5 < body["confidence"] <= 1
    assert post(server, "/detect-language", path_of("german").read_bytes()).json()["language_code"] == "de"
    assert post(server, "/detect-language", raw(silence(2)), encode="false").json()["language_code"] == "und"
