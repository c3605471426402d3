"""A real server on a free loopback port, in this process so that tests can look inside it."""

import os
import threading
import time
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

from whisperapp.web.server import create_server, listen
from whisperapp.web.settings import KEY_VARIABLE, ServerSettings

PATIENCE = 120  # Seconds. Only a failing test waits this long.


@contextmanager
def running(**given):
    with patch.dict(os.environ, {KEY_VARIABLE: ""}):
        settings = ServerSettings.parse(port=0, **given)
    with listen(settings) as listener:
        server, port = create_server(settings), listener.getsockname()[1]
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        eventually(lambda: server.started)
        try:
            state = server.config.app.state
            yield SimpleNamespace(url=f"http://127.0.0.1:{port}", port=port, service=state.service, state=state)
        finally:
            server.should_exit = True
            thread.join(PATIENCE)


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)


def was_stopped_early(stream):
    return stream.finished and stream.progress.done < stream.duration
