import io
import os
import sys
import time
from pathlib import Path
from threading import Thread

import pytest

from tests.batch.library import record, run, takes
from whisperapp.batch import watch
from whisperapp.batch.inputs import find_inputs

CORRECTED = "1\n00:00:01,000 --> 00:00:02,000\nCorrected\n"


def test_a_file_is_ready_once_it_has_stopped_growing(model):
    arrivals = watch.Arrivals()

    def ready(now, touched=()):
        return [each.name for each in arrivals.ready(find_inputs(["."], None, pytest.fail), set(touched), now)]

    for step in range(1, 4):
        record("a.wav", seconds=step / 10)
        assert ready(step * 100) == ready(step * 100 + watch.SETTLE - 1) == []
    assert [ready(400), ready(500), ready(600, [os.path.realpath(".")])] == [["a.wav"], [], ["a.wav"]]
    arrivals.failures = set(find_inputs(["."], None, pytest.fail))
    assert ready(700, [os.path.realpath(".")]) == []
    record("a.wav")
    assert [ready(800), ready(900)] == [[], ["a.wav"]]


def test_a_watched_folder_is_kept_done_across_bad_files_and_restarts(model, monkeypatch):
    monkeypatch.setattr("sys.stderr", io.TextIOWrapper(io.BytesIO()))
    monkeypatch.setattr(watch, "SETTLE", 0.2)
    monkeypatch.setattr(watch, "TICK", 0.05)
    changes, stopping = watch._changes, []

    def messages():
        return sys.stderr.buffer.getvalue().decode()

    def until_stopped(folders):
        for changed in changes(folders):
            if stopping:
                raise KeyboardInterrupt
            yield changed

    def watching(*steps):
        """Each step is something to do, and what must then come about."""
        thread = Thread(target=run, args=["inbox --watch -f srt,txt -o out"])
        thread.start()
        try:
            for action, condition in steps:
                action()
                deadline = time.monotonic() + 120
                while not condition():
                    assert thread.is_alive() and time.monotonic() < deadline
                    time.sleep(0.02)
        finally:
            stopping.append(True)
            thread.join()
            stopping.clear()

    monkeypatch.setattr(watch, "_changes", until_stopped)
    os.mkdir("inbox")
    Path("inbox/1-bad.mp4").write_text("not a video")
    watching(
        (lambda: record("inbox/new/a.wav"), lambda: takes("*.txt") == {"out/new/a.txt": 1}),
        (lambda: record("inbox/new/a.wav"), lambda: takes("*.txt") == {"out/new/a.txt": 2}),
        (lambda: Path("out/new/a.srt").write_text("no cues"), lambda: "holds no subtitle cues" in messages()),
        (lambda: Path("out/new/a.srt").write_text(CORRECTED), lambda: "Corrected" in Path("out/new/a.txt").read_text()),
    )
    assert (model.loads, messages().count("1-bad.mp4")) == (1, 1)
    record("inbox/b.wav")
    watching((lambda: None, lambda: os.path.exists("out/b.txt")))
    assert model.heard[2:] == ["inbox/b.wav"]
