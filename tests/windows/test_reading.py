import io
import threading

import numpy as np
import pytest

from tests.audio.listening import Pipe
from tests.media import RATE, music, silence, speech, write_media
from whisperapp import AudioError
from whisperapp.audio import processes
from whisperapp.audio.recording import open_audio
from whisperapp.windows.reading import read_windows

TALK = np.concatenate([speech("long"), silence(9), music(20), speech("long") / 40, speech("other")])


def readers():
    return [thread for thread in threading.enumerate() if thread.name == "whisperapp-reader"]


def windows_of(audio, cores, vad=True, **options):
    with open_audio(audio, **options) as recording:
        return [
            (position, [(w.start, w.speaker, w.closing, w.samples.tobytes(), np.array(w.voice).tolist()) for w in cut])
            for cut, position in read_windows(recording, options.get("start", 0.0), vad, cores)
        ]


@pytest.mark.parametrize(("vad", "options"), [(True, {}), (False, {}), (True, {"split_channels": True, "start": 7})])
def test_windows_are_the_same_on_any_number_of_cores(tmp_path, monkeypatch, vad, options):
    monkeypatch.setattr(processes, "SECONDS_EACH", 1)
    path = write_media(tmp_path / "a.flac", [TALK, TALK[::-1]], rate=12_000)
    alone = windows_of(path, 1, vad, **options)
    assert windows_of(path, 4, vad, **options) == alone
    assert sum(len(cut) for _, cut in alone) > 4
    for (position, _), (_, later) in zip(alone, alone[1:], strict=False):  # noqa: RUF007
        assert all(start >= position for start, *_ in later)


def test_reading_stays_near_and_closing_ends_the_threads(tmp_path):
    class Watched(io.BytesIO):
        """Not handed to processes, so its position shows how far reading has come."""

    file, before = Watched(write_media(tmp_path / "a.wav", np.tile(TALK, 4)).read_bytes()), readers()
    with open_audio(file) as recording:
        reading = read_windows(recording, 0.0, True, 2)
        while not next(reading)[0]:
            pass
        assert file.tell() < 2 * RATE * 50
        next(reading)
        assert len(readers()) == len(before) + 2
        reading.close()
        assert readers() == before
        assert file.tell() < 2 * RATE * 150


@pytest.mark.parametrize(("kind", "cores"), [(io.BytesIO, 1), (Pipe, 4)])
def test_one_core_or_a_pipe_starts_no_thread(tmp_path, kind, cores):
    before = readers()
    with open_audio(kind(write_media(tmp_path / "a.wav", TALK).read_bytes())) as recording:
        assert all(readers() == before for _ in read_windows(recording, 0.0, False, cores))


def test_an_error_comes_after_the_windows_before_it():
    samples, counts = np.append(TALK, np.nan), []
    for cores in (1, 3):
        counts.append(0)
        with pytest.raises(AudioError, match="NaN"), open_audio(samples) as recording:
            for windows, _ in read_windows(recording, 0.0, False, cores):
                counts[-1] += len(windows)
    assert counts[0] == counts[1] > 3
