"""One server for all of these tests."""

import wave

import openai
import pytest

from tests.media import speech
from tests.web.serving import PATIENCE, running
from whisperapp import Transcriber
from whisperapp.web.service import Service
from whisperapp.web.settings import ServerSettings


@pytest.fixture(scope="session")
def server():
    with running(model="tiny", models=("tiny", "tiny.en"), batch_size=2) as started:
        yield started


@pytest.fixture(scope="session")
def client(server):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused", max_retries=0, timeout=PATIENCE)


@pytest.fixture
def start(tmp_path):
    """Starts a service on the test's folder."""
    services = []

    def started(**given):
        settings = {"model": "tiny", "models": ("tiny",), "data_dir": str(tmp_path), **given}
        services.append(Service(ServerSettings.parse(**settings)))
        return services[-1]

    yield started
    for service in services:
        service.close()


@pytest.fixture
def streams(monkeypatch):
    """The streams that the server opens during the test."""
    opened, original = [], Transcriber.stream

    def stream(*arguments, **options):
        opened.append(original(*arguments, **options))
        return opened[-1]

    monkeypatch.setattr(Transcriber, "stream", stream)
    return opened


@pytest.fixture(scope="session")
def lecture(tmp_path_factory):
    """Over half an hour of speech, which no test waits for the end of."""
    path = tmp_path_factory.mktemp("media") / "lecture.wav"
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes((speech("long").clip(-1, 1) * 32767).astype("<i2").tobytes() * 30)
    return path
