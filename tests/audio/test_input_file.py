"""An input never makes us open another file or a URL."""

import http.server
import io
import threading
from contextlib import suppress

import av
import pytest

from tests.audio.listening import Pipe, read
from tests.media import speech, write_media
from whisperapp import AudioError

PLAYLISTS = {
    "list.m3u8": "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:3,\n{target}\n#EXT-X-ENDLIST\n",
    "master.m3u8": "#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1000\n{target}\n",
    "script.ffconcat": "ffconcat version 1.0\nfile '{target}'\n",
    "script.wav": "ffconcat version 1.0\nfile '{target}'\n",
}


@pytest.fixture
def private(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_media(tmp_path / "private.ts", speech("short"))


@pytest.fixture
def server(private):
    """The address of the private file on a server of our own, and the requests that it got."""
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}/private.ts", requests
        running.shutdown()


def assert_refused_in_every_form(path):
    named = io.BytesIO(path.read_bytes())
    named.name = path.name
    for audio in (path, path.name, path.read_bytes(), named, Pipe(path.read_bytes())):
        with pytest.raises(AudioError):
            read(audio)


@pytest.mark.parametrize("name", PLAYLISTS)
def test_a_playlist_cannot_name_a_file_or_a_url(tmp_path, private, server, name):
    url, requests = server
    for target in (private.name, private, private.as_uri(), url):
        (tmp_path / name).write_text(PLAYLISTS[name].format(target=target))
        assert_refused_in_every_form(tmp_path / name)
    assert requests == []


@pytest.mark.parametrize("name", ["list.m3u8", "script.ffconcat"])
def test_ffmpeg_left_to_itself_follows_those_playlists(tmp_path, private, name):
    (tmp_path / name).write_text(PLAYLISTS[name].format(target=private.name))
    with open(name, "rb") as file, av.open(file) as container:
        assert next(container.decode(audio=0)).samples


def test_a_path_is_never_a_url_or_a_protocol(private, server):
    url, requests = server
    for name in (url, f"concat:{private.name}", f"file:{private}", f"cache:{url}"):
        with pytest.raises(AudioError, match="No such file"):
            read(name)
    assert requests == []
    with suppress(av.FFmpegError):
        av.open(url, options={"http_proxy": ""}).close()
    assert requests  # The server would have noticed.


def test_a_file_objects_name_is_not_opened(private):
    impostor = io.BytesIO(b"not media at all")
    impostor.name = str(private)
    with pytest.raises(AudioError):
        read(impostor)
