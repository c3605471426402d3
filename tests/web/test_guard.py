"""Who may reach the server, and what it keeps."""

import tempfile
from dataclasses import replace

import httpx
import openai
import pytest
from starlette import formparsers
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.media import path_of, speech, write_media
from tests.web.serving import PATIENCE, eventually, running
from whisperapp import OptionError
from whisperapp.web.server import listen
from whisperapp.web.settings import ServerSettings

KEY = "a-key-for-tests"
ROUTES = [
    "/",
    "/config",
    "/v1/models",
    "/v1/audio/transcriptions",
    "/v1/jobs",
    "/metrics",
    "/asr",
    "/gradio_api/upload",
]


@pytest.fixture(scope="module")
def locked():
    with running(model="tiny", api_key=KEY, max_upload_mb=1) as started:
        yield started


def test_only_loopback_is_served_without_a_key(monkeypatch):
    monkeypatch.delenv("WHISPERAPP_API_KEY", raising=False)
    assert ServerSettings().host == "127.0.0.1"
    for host in ("0.0.0.0", "::", "192.0.2.7", "example.org"):
        with pytest.raises(OptionError, match="needs a key"):
            ServerSettings(host=host, api_key="")
    monkeypatch.setenv("WHISPERAPP_API_KEY", KEY)
    assert ServerSettings(host="0.0.0.0").api_key == KEY


def test_a_port_in_use_is_one_clear_line(server):
    with pytest.raises(OptionError, match=f"cannot listen .* {server.port}"):
        listen(ServerSettings(port=server.port))


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer wrong"}, {"Authorization": b"Bearer \xe9"}])
def test_the_key_guards_the_page_and_the_api_alike(locked, headers):
    with httpx.Client(base_url=locked.url, headers=headers) as client:
        assert {client.request(verb, route).status_code for route in ROUTES for verb in ("GET", "POST")} == {401}
        assert client.get("/health").json() == {"status": "ok"}


def test_openais_client_gets_in_with_the_key_alone(locked):
    assert openai.OpenAI(base_url=f"{locked.url}/v1", api_key=KEY).models.list().data
    with pytest.raises(openai.AuthenticationError):
        openai.OpenAI(base_url=f"{locked.url}/v1", api_key="wrong").models.list()


@pytest.mark.parametrize("credentials", [f"bazarr:{KEY}", f":{KEY}", KEY])
def test_the_key_can_be_given_in_the_address(locked, credentials):
    assert httpx.get(f"http://{credentials}@127.0.0.1:{locked.port}/v1/models").status_code == 200
    refused = httpx.post(f"http://{credentials}x@127.0.0.1:{locked.port}/asr")
    assert (refused.status_code, refused.content) == (401, b"")


@pytest.mark.parametrize(
    ("given", "status"),
    [
        ({}, 401),
        ({"additional_headers": {"Authorization": "Bearer wrong"}}, 401),
        ({"additional_headers": {"Authorization": f"Bearer {KEY}"}, "origin": "https://other.example"}, 403),
        ({"additional_headers": {"Authorization": f"Bearer {KEY}"}}, 101),
        ({"subprotocols": ["realtime", f"openai-insecure-api-key.{KEY}"]}, 101),
    ],
)
def test_a_websocket_is_guarded_like_any_request(locked, given, status):
    try:
        with connect(f"ws://127.0.0.1:{locked.port}/v1/realtime", **given) as socket:
            answer = socket.response
    except InvalidStatus as error:
        answer = error.response
    assert answer.status_code == status


def test_the_operator_can_name_further_hosts_as_the_refusal_says(server, monkeypatch):
    docker = {"Host": "host.docker.internal:7860"}
    assert "--allowed-hosts" in httpx.get(f"{server.url}/v1/models", headers=docker).json()["error"]["message"]
    monkeypatch.setattr(
        server.service, "settings", replace(server.service.settings, allowed_hosts=("Host.Docker.Internal",))
    )
    assert httpx.get(f"{server.url}/v1/models", headers=docker).status_code == 200
    with pytest.raises(OptionError, match="plain names"):
        ServerSettings(allowed_hosts=("http://host.docker.internal",))


def test_a_browser_signs_in_and_out_and_never_holds_the_key(locked):
    with httpx.Client(base_url=locked.url) as browser:
        assert '<p role="alert">' in browser.post("/", data={"key": "wrong"}).text
        assert browser.post("/", data={"key": KEY}, follow_redirects=True).status_code == 200
        assert browser.get("/v1/jobs").json()["data"] == []  # It has an owner's secret too.
        assert not any(KEY in value for value in browser.cookies.values())
        name = f"whisperapp-{locked.port}"
        until, signature = browser.cookies[name].split(".")
        assert httpx.get(f"{locked.url}/config", cookies={name: f"{int(until) + 1}.{signature}"}).status_code == 401
        browser.post("/sign-out")
        assert browser.get("/config").status_code == 401


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.rebound.example"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_other_web_pages_cannot_use_a_loopback_server(server, headers):
    with httpx.Client(base_url=server.url, headers=headers) as client:
        assert client.get("/config").status_code == client.post("/v1/audio/transcriptions").status_code == 403


def test_a_link_from_another_site_opens_the_page_but_a_frame_does_not(server):
    reply = httpx.get(server.url, headers={"Sec-Fetch-Site": "cross-site"})
    assert reply.status_code == 200 and "frame-ancestors 'none'" in reply.headers["content-security-policy"]


def test_gradios_proxy_analytics_and_history_are_off(server):
    routes = [f"proxy={server.url}/health", f"file={server.url}/health", "monitoring", "runs", "deep_link"]
    with httpx.Client(base_url=server.url) as client:
        for route in routes:
            for verb in ("GET", "POST"):
                assert "no such route" in client.request(verb, f"/gradio_api/{route}").json()["error"]["message"]
        config = client.get("/config").json()
    assert not config["analytics_enabled"] and not config["run_history"]


@pytest.mark.parametrize("announced", [True, False])
def test_an_upload_past_the_limit_is_refused(locked, announced):
    request = httpx.Request("POST", locked.url, files={"file": bytes(1_100_000)})
    headers = {"Authorization": f"Bearer {KEY}", "Content-Type": request.headers["content-type"]}
    content = request.read() if announced else iter([request.read()])
    reply = httpx.post(f"{locked.url}/v1/audio/transcriptions", content=content, headers=headers)
    assert reply.status_code == 413 and "limit of 1 MB" in reply.json()["error"]["message"]
    eventually(lambda: locked.service.queue.taken == 0)


@pytest.mark.parametrize("route", ["/v1/audio/transcriptions", "/v1/jobs"])
def test_an_upload_is_gone_when_its_request_ends(server, route, tmp_path, monkeypatch):
    spooled = []

    def spool(max_size):
        spooled.append(tempfile.SpooledTemporaryFile(1, dir=tmp_path))  # noqa: SIM115
        return spooled[-1]

    monkeypatch.setattr(formparsers, "SpooledTemporaryFile", spool)
    for content in (path_of("thanks").read_bytes(), b"not a recording"):
        httpx.post(server.url + route, files={"file": ("../talk.ogg", content)}, timeout=PATIENCE)
    eventually(lambda: server.service.queue.taken == 0)
    assert [file.closed for file in spooled] == [True, True] and not any(tmp_path.iterdir())


def test_an_upload_cannot_name_a_file_on_the_server(server, tmp_path):
    secret = write_media(tmp_path / "secret.wav", speech("short"))
    playlist = f"ffconcat version 1.0\nfile '{secret}'\n".encode()
    reply = httpx.post(f"{server.url}/v1/audio/transcriptions", files={"file": playlist}, timeout=PATIENCE)
    assert reply.status_code == 400
