"""The page as a Gradio app: its client, its guards, and the ways to serve it."""

import json
import os
import runpy
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import gradio as gr
import httpx
import pytest
import uvicorn
from fastapi import FastAPI
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from playwright.sync_api import expect

from tests.media import TEXTS, path_of, wer
from tests.web.page.browsing import button, downloaded_text, in_memory, open_files, transcript_of, visit
from tests.web.serving import PATIENCE, eventually
from whisperapp import OptionError
from whisperapp.web.page import create_demo
from whisperapp.web.page.cache import KEEP_SECONDS, Cache
from whisperapp.web.server import listen
from whisperapp.web.settings import ServerSettings

KEY = "a-key-for-tests"
ADA, BO = "the-secret-of-one-browser", "the-secret-of-another-one"


def client_of(url, folder, **given):
    return Client(url, verbose=False, analytics_enabled=False, download_files=folder, **given)


@pytest.fixture(scope="module")
def client(server, tmp_path_factory):
    return client_of(server.url, tmp_path_factory.mktemp("downloads"))


def call(server, owner, function, **arguments):
    """As the editor calls its Python functions."""
    components = httpx.get(f"{server.url}/config").json()["components"]
    (editor,) = [each["id"] for each in components if each["props"].get("elem_id") == "editor"]
    body = {"component_id": editor, "fn_name": function, "session_hash": owner, "data": json.dumps(arguments)}
    headers = {"Cookie": f"whisperapp-owner={owner}"}
    return json.loads(
        httpx.post(f"{server.url}/gradio_api/component_server/", json=body, headers=headers, timeout=PATIENCE).json()
    )


def test_gradios_client_transcribes_and_nothing_stays(server, client, tmp_path):
    (file := tmp_path / "only once.ogg").write_bytes(path_of("short").read_bytes())
    stored = server.service.jobs.stored_bytes()
    text, segments, files = client.predict(
        handle_file(file), language="en", style={"max_line_width": 12}, api_name="/transcribe"
    )
    assert wer(TEXTS["short"], text) == 0 and segments[0]["words"]
    assert [Path(each).name for each in files] == ["only once.srt", "only once.vtt"]
    assert max(len(line) for line in Path(files[0]).read_text().splitlines() if "-->" not in line) <= 12
    assert server.service.jobs.stored_bytes() == stored and not list(Cache(tmp_path).root.glob("*/only once.ogg"))
    assert list(client.view_api(return_format="dict")["named_endpoints"]) == ["/transcribe"]


@pytest.mark.parametrize(
    "given, reason", [({"options": {"beam_size": 0}}, "beam_size"), ({"model": "/models"}, "has no model")]
)
def test_a_bad_request_by_the_client_says_why(client, given, reason):
    with pytest.raises(AppError, match=reason):
        client.predict(handle_file(path_of("thanks")), **given, api_name="/transcribe")


def test_no_field_names_an_address_or_a_path(server, tmp_path):
    asked = []

    class Mock(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    (own := tmp_path / "own.ogg").write_bytes(path_of("thanks").read_bytes())
    with ThreadingHTTPServer(("127.0.0.1", 0), Mock) as mock:
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        for path in (f"http://127.0.0.1:{mock.server_port}/talk.ogg", str(own)):
            data = [{"path": path, "meta": {"_type": "gradio.FileData"}}, "auto", "", "transcribe", [], {}, {}]
            event = httpx.post(f"{server.url}/gradio_api/call/transcribe", json={"data": data}).json()["event_id"]
            reply = httpx.get(f"{server.url}/gradio_api/call/transcribe/{event}", timeout=PATIENCE)
            assert "must be an upload" in reply.text
            assert "must be an upload" in call(server, ADA, "keep_recording", file={"path": path})["error"]
        mock.shutdown()
    assert not asked and own.exists()
    assert httpx.get(f"{server.url}/gradio_api/file={own}").status_code == 403


def test_one_browser_cannot_reach_anothers_work_and_deleting_leaves_no_file(server):
    uploaded = httpx.post(
        f"{server.url}/gradio_api/upload", files={"files": ("talk.ogg", path_of("short").read_bytes())}
    )
    (upload,) = uploaded.json()
    job = call(server, ADA, "keep_recording", file={"path": upload})["result"]
    recording = Path(call(server, ADA, "playback", job=job)["result"]["recording"])
    for function, arguments in [
        ("playback", {}),
        ("decode", {"with_sound": True}),
        ("cancel_job", {}),
        ("read_job", {"skip": {"segments": 0, "words": 0}, "style": {}}),
    ]:
        assert call(server, BO, function, job=job, **arguments)["status"] == 404
    call(server, BO, "delete_job", job=job)
    assert recording.exists() and not Path(upload).exists()
    call(server, ADA, "delete_job", job=job)
    assert not recording.parent.exists() and call(server, ADA, "has_recording", job=job)["result"] is False


@pytest.mark.parametrize("cache, left", [("data/cache", {"new"}), ("shared", {"new", "another app's"})])
def test_old_files_are_swept_from_the_cache(tmp_path, monkeypatch, cache, left):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / cache))
    for name, age in [("new", 0), ("whisperapp-old", KEEP_SECONDS + 1), ("another app's", KEEP_SECONDS + 1)]:
        (tmp_path / cache / name).mkdir(parents=True)
        os.utime(tmp_path / cache / name, (time.time() - age,) * 2)
    Cache(tmp_path / "data").sweep()
    assert {path.name for path in (tmp_path / cache).iterdir()} == left


def test_an_idle_page_asks_for_no_frames(page):
    """Gradio's loading screen leaves a timer that would, at each frame, ask for the next."""

    def frames_asked_for():
        page.context.browser.start_tracing(page=page, categories=["devtools.timeline"])
        page.wait_for_timeout(300)
        return page.context.browser.stop_tracing().count(b'"RequestAnimationFrame"')

    eventually(lambda: frames_asked_for() == 0)


def test_a_launched_demo_asks_for_the_key(profile, tmp_path):
    with pytest.raises(OptionError, match="needs a key"):
        create_demo(model="tiny").launch(server_name="0.0.0.0")
    demo = create_demo(model="tiny", api_key=KEY, data_dir=str(tmp_path))
    url = demo.launch(prevent_thread_lock=True, quiet=True)[1]
    try:
        assert httpx.get(f"{url}config").status_code == 401
        keyed = client_of(url, tmp_path, headers={"Authorization": f"Bearer {KEY}"})
        assert "thank" in keyed.predict(handle_file(path_of("thanks")), api_name="/transcribe")[0].lower()
        with profile.new_page() as page:
            page.goto(url)
            page.get_by_label("key").press_sequentially(KEY)
            page.keyboard.press("Enter")
            page.locator("body[data-ready]").wait_for()
            button(page, "Sign out").click()
            expect(page.get_by_label("This server's key")).to_be_visible()
    finally:
        demo.close(verbose=False)
        demo.service.close()


def test_app_py_gives_a_demo_that_works_mounted_in_another_app(profile):
    demo = runpy.run_path(str(Path(__file__).parents[3] / "app.py"))["demo"]
    theme = gr.themes.Base()
    app = gr.mount_gradio_app(FastAPI(), demo, "/tools/speech", theme=theme)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1))
    with listen(ServerSettings.parse(port=0)) as listener, profile.new_page() as page:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            eventually(lambda: server.started)
            profile.clear_cookies()
            visit(page, f"http://127.0.0.1:{listener.getsockname()[1]}/tools/speech/")
            text = transcript_of("Mounted.").render("srt")
            open_files(page, in_memory("a.srt", text.encode()))
            assert downloaded_text(page, "SRT") == text and not profile.faults
        finally:
            server.should_exit = True
            thread.join(PATIENCE)
            demo.service.close()
