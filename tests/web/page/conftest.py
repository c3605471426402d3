"""One browser for all of these tests, and one profile, whose cache makes the page quick to load again."""

import os
import shutil

import numpy as np
import pytest

from tests.media import silence, speech, write_media
from tests.web.page.browsing import WATCH_MICROPHONES, launch, unreachable, visit
from tests.web.page.proxy import Proxy
from tests.web.serving import PATIENCE


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    if not any(map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE * 1000)
    voice = np.concatenate([silence(0.5), speech("medium"), silence(1)])  # The fake microphone repeats it.
    microphone = write_media(tmp_path_factory.mktemp("media") / "microphone.wav", voice)
    flags = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    with sync_playwright() as playwright:
        yield launch(playwright, *flags, f"--use-file-for-fake-audio-capture={microphone}")


@pytest.fixture(scope="session")
def proxy(server):
    """The page's way to the server, which a test can hang or cut."""
    with Proxy(server.port) as started:
        yield started


@pytest.fixture(scope="session")
def profile(chromium):
    with chromium.new_context(viewport={"width": 1280, "height": 900}) as context:
        context.faults = []

        def check_host(request):
            if not request.url.removeprefix("blob:").startswith(("http://127.0.0.1:", "data:")):
                context.faults.append(request.url)

        context.set_default_timeout(PATIENCE * 1000)
        context.add_init_script(WATCH_MICROPHONES)
        context.on("weberror", lambda event: context.faults.append(event.error))
        context.on("request", check_host)
        context.on("console", lambda line: "Content Security Policy" in line.text and context.faults.append(line.text))
        context.on("dialog", lambda dialog: dialog.accept())
        yield context


@pytest.fixture(scope="module")
def shared_page(profile, proxy):
    """The page as a new user finds it, once for each file of tests."""
    page = profile.new_page()
    visit(page, proxy.url)
    yield page
    session = profile.new_cdp_session(page)
    page.goto("about:blank")
    session.send("Storage.clearDataForOrigin", {"origin": proxy.url, "storageTypes": "cookies,indexeddb,local_storage"})
    for each in profile.pages:
        each.close()


@pytest.fixture
def page(shared_page, profile, proxy):
    """A script error, or a request to another host, fails the test."""
    yield shared_page
    proxy.mend()
    unreachable(shared_page).wait_for(state="hidden")  # Until then the page would refuse the next test's requests.
    faults, profile.faults[:] = list(profile.faults), []
    assert not faults
