"""A real server on a free loopback port, in this process so that tests can look inside it."""

import http.client
import os
import threading
import time
from contextlib import closing, contextmanager
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from unittest.mock import patch

import httpx
import openai
from pydantic import TypeAdapter

from whisperapp.web.server import Server, listen
from whisperapp.web.settings import KEY_VARIABLE, ServerSettings

PATIENCE = 120  # Seconds. Only a failing test waits this long.
OWNER = "the-owner-in-these-tests"


@contextmanager
def running(**given):
    with TemporaryDirectory() as folder:
        with patch.dict(os.environ, {KEY_VARIABLE: ""}):
            settings = ServerSettings.parse(**{"port": 0, "data_dir": folder, "drain_seconds": 0, **given})
        with listen(settings) as listener:
            server, port = Server(settings), listener.getsockname()[1]
            thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
            thread.start()
            eventually(lambda: server.started)
            try:
                yield SimpleNamespace(url=f"http://127.0.0.1:{port}", port=port, service=server.service, uvicorn=server)
            finally:
                server.should_exit = True
                thread.join(PATIENCE)


@contextmanager
def unanswered(server, file, share=1.0, route="/v1/audio/transcriptions"):
    """A request, or its first part, whose client leaves without waiting."""
    request = httpx.Request("POST", server.url, files={"file": file.read_bytes()})
    body = request.read()
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=PATIENCE)) as connection:
        connection.request("POST", route, body[: int(share * len(body))], request.headers)
        yield connection


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)


def checked_events(client, file, **fields):
    """The client itself takes events without checking them against its types."""
    with client.audio.transcriptions.with_streaming_response.create(file=file, stream=True, **fields) as reply:
        lines = [line.removeprefix("data: ") for line in reply.iter_lines() if line.startswith("data: ")]
    return [TypeAdapter(openai.types.audio.TranscriptionStreamEvent).validate_json(line) for line in lines]


def crash(service):
    """All that SIGKILL leaves: nothing more is written, and the lock is free."""
    with service._database.lock:
        service._dispatcher._stopping.set()
        service._database.close()


def reaches(service, id, **values):
    eventually(lambda: all(getattr(service.jobs.get(id, OWNER), name) == value for name, value in values.items()))


def was_stopped_early(stream):
    return stream.finished and stream.progress.done < stream.duration
