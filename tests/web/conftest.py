"""One server and one browser for all of these tests."""

import os
import shutil
import wave

import numpy as np
import openai
import pytest

from tests.media import silence, speech, write_media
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


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    executable = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not executable:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE * 1000)
    voice = np.concatenate([silence(1), speech("medium"), silence(1)])  # The fake microphone repeats it.
    microphone = write_media(tmp_path_factory.mktemp("media") / "microphone.wav", voice)
    flags = ["--disable-gpu", "--disable-quic", "--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=executable, args=[*flags, f"--use-file-for-fake-audio-capture={microphone}"]
        )


@pytest.fixture
def page(server, browser):
    """The page in a fresh profile. A script error, or a request to another host, fails the test."""
    faults = []

    def check_host(request):
        if not request.url.removeprefix("blob:").startswith(("http://127.0.0.1:", "data:")):
            faults.append(request.url)

    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE * 1000)
        context.on("weberror", lambda event: faults.append(event.error))
        context.on("request", check_host)
        context.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        context.on("dialog", lambda dialog: dialog.accept())
        page = context.new_page()
        page.goto(server.url)
        page.locator("#transcribe").wait_for()
        yield page
    assert not faults
