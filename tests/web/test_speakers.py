"""Speakers, through OpenAI's client, jobs and /asr."""

import base64

import httpx
import openai
import pytest
from openai.types.audio import TranscriptionDiarized

from tests.media import path_of, write_media
from tests.speakers import networks
from tests.speakers.talking import talk, wrongly_given
from tests.web.serving import OWNER, PATIENCE, checked_events, crash, reaches
from whisperapp import Transcript
from whisperapp.web.jobs.run import JobRun

DIARIZE = {"model": "gpt-4o-transcribe-diarize", "response_format": "diarized_json", "chunking_strategy": "auto"}


@pytest.fixture(autouse=True)
def network(monkeypatch):
    networks.use_as_default(monkeypatch)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return write_media(tmp_path_factory.mktemp("media") / "talk.wav", talk()[0])


def order(segments):
    return list(dict.fromkeys(segment.speaker for segment in segments))


def test_diarized_json_gives_letters_to_those_without_names(client, file):
    raw = client.audio.transcriptions.with_raw_response.create(file=file, **DIARIZE)
    reply = TranscriptionDiarized.model_validate_json(raw.text)
    assert order(reply.segments) == ["A", "B"] and "".join(each.text for each in reply.segments).strip() == reply.text
    events = checked_events(client, file, known_speaker_names=["Ada"], **DIARIZE)
    assert order(event for event in events if event.type == "transcript.text.segment") == ["Ada", "A"]


def test_a_sample_names_its_voice_whoever_speaks_first(client, file):
    sample = "data:audio/ogg;base64," + base64.b64encode(path_of("other").read_bytes()).decode()
    known = {"known_speaker_names": ["Alan"], "file": file, **DIARIZE}
    reply = client.audio.transcriptions.create(known_speaker_references=[sample], **known)
    assert order(reply.segments) == ["A", "Alan"]
    with pytest.raises(openai.BadRequestError, match="must be a data URL"):
        client.audio.transcriptions.create(known_speaker_references=[str(path_of("other"))], **known)


def test_asr_diarizes(server, file):
    query, files = {"output": "json", "diarize": "true", "max_speakers": 3}, {"audio_file": file.read_bytes()}
    reply = httpx.post(f"{server.url}/asr", params=query, files=files, timeout=PATIENCE)
    assert Transcript.from_dict(reply.json()).speakers == ["Speaker 1", "Speaker 2"]


def test_a_resumed_job_labels_the_speakers_of_the_whole_recording(start, file, monkeypatch):
    def die_halfway(run, stream, _):
        """So short a recording may well end before its first checkpoint."""
        segments = [segment for segment in stream if segment.end < 20]
        run._claims.checkpoint(run._job.id, Transcript(segments, "en", segments[-1].end), stream.duration)
        crash(first)

    first = start()
    with monkeypatch.context() as patch:
        patch.setattr(JobRun, "_follow", die_halfway)
        id = first.jobs.create(file, options={"speaker_names": ["Ada", "Alan"]}, owner=OWNER).id
        assert first._dispatcher._stopping.wait(PATIENCE)
    service = start()
    reaches(service, id, status="done")
    transcript = service.jobs.transcript(id, OWNER)
    assert transcript.speakers == ["Ada", "Alan"] and len(wrongly_given(transcript, ("Ada", "Alan"))) < 5
