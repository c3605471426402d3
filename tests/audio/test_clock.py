import io

import numpy as np
import pytest

from tests.audio.listening import Pipe, locate, read, restamped
from tests.media import RATE, noise, speech, write_media
from whisperapp import AudioError, OptionError
from whisperapp.audio.clock import TOLERANCE, Clock
from whisperapp.audio.damage import Damage
from whisperapp.audio.frames import Frames
from whisperapp.audio.recording import open_audio
from whisperapp.audio.runs import RunBuilder

SHORT = speech("short")
TALK = speech("long")[: 12 * RATE]
FRAME = 0.02


def second(number):
    return TALK[number * RATE : (number + 1) * RATE]


@pytest.mark.parametrize(("name", "delay"), [("a.mp4", 5), ("a.mkv", 5), ("a.webm", 5), ("a.ts", 20), ("a.flv", 20)])
def test_sound_that_starts_late_in_a_film_stays_late(tmp_path, name, delay):
    path = write_media(tmp_path / name, SHORT, video=True, fps=5, delay=delay, codec="aac" if "flv" in name else None)
    for audio in (path, Pipe(path.read_bytes())):
        samples, recording = read(audio)
        assert locate(SHORT, samples) == pytest.approx(delay, abs=0.02)
        assert recording.warnings == []
    assert locate(SHORT, read(path, start=3)[0]) == pytest.approx(delay - 3, abs=0.02)


def test_a_broadcast_clock_that_starts_at_any_hour_counts_from_zero(tmp_path):
    path = write_media(tmp_path / "live.ts", SHORT, rate=48_000, delay=36_000)
    assert locate(SHORT, read(path)[0]) < 0.03


def test_a_gap_in_timestamps_becomes_silence(tmp_path):
    samples, recording = read(restamped(tmp_path / "gap.mkv", TALK, lambda time: time + 30 * (time >= 4)))
    np.testing.assert_allclose(samples, np.insert(TALK, 4 * RATE, np.zeros(30 * RATE)), atol=1e-4)
    assert recording.duration == 42
    assert recording.warnings == ["some audio is damaged or missing, first at 4.0 s"]


def test_a_long_gap_is_given_a_block_at_a_time_and_a_longer_one_is_refused(tmp_path):
    with open_audio(restamped(tmp_path / "hour.mkv", SHORT, lambda time: time + 3600 * (time >= 1))) as recording:
        assert max(block.shape[1] for block in recording.blocks()) <= 6 * RATE
    assert recording.duration == pytest.approx(3603, abs=0.1)
    with pytest.raises(AudioError, match=r"gaps .* limit of 6 hours"):
        read(restamped(tmp_path / "day.mkv", SHORT, lambda time: time + 86_400 * (time >= 1)))


def placed(stamps):
    """The times that the clock gives to frames with these timestamps."""
    groups = np.array_split(np.array(stamps, float), 37)
    frames = (Frames(group, np.full(len(group), FRAME), np.zeros((1, 320 * len(group)))) for group in groups)
    chunks = Clock("it", frames, 0.0, Damage([]))
    return np.concatenate([np.arange(chunk.position, chunk.end, 320) for chunk in chunks]) / RATE


EVEN = np.arange(1500) * FRAME


@pytest.mark.parametrize(
    "stamps",
    [
        EVEN + np.random.default_rng(0).uniform(-0.04, 0.04, len(EVEN)) * (EVEN < 29),
        EVEN + 1e6 * (EVEN[70] == EVEN),
        EVEN + 1e4 * (np.arange(len(EVEN)) == len(EVEN) - 1),
        EVEN + 500 * (abs(EVEN - 10) < 2.5),
        EVEN - 500 * (abs(EVEN - 10) < 2.5),
        EVEN % 10,
        [None] * len(EVEN),
    ],
    ids=["jitter", "one stray", "the last stray", "a cluster ahead", "a cluster behind", "restarts", "none"],
)
def test_timestamps_that_are_wrong_move_nothing(stamps):
    np.testing.assert_allclose(placed(stamps), EVEN, atol=1e-6)


def test_a_stuck_clock_does_not_swallow_the_sound():
    assert placed(np.zeros(len(EVEN)))[-1] == pytest.approx(EVEN[-1], abs=0.15)


@pytest.mark.parametrize("drift", [0.99, 1.01])
def test_a_drifting_recorder_is_kept_in_step(drift):
    np.testing.assert_allclose(placed(EVEN * drift), EVEN * drift, atol=2 * TOLERANCE)


@pytest.mark.parametrize("seed", range(10))
def test_any_gaps_are_kept_exactly(seed):
    random = np.random.default_rng(seed)
    stamps = EVEN + np.cumsum((random.random(len(EVEN)) < 0.02) * (0.02 + random.exponential(3, len(EVEN))))
    np.testing.assert_allclose(placed(stamps), stamps, atol=1e-4)


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.mp3", "a.aac", "a.ogg", "a.mp4", "a.mkv", "a.ts", "adpcm.wav"])
def test_start_and_end_select_a_part_without_decoding_the_rest(tmp_path, monkeypatch, name):
    codec, video = "adpcm_ms" if "adpcm" in name else None, name in ("a.mp4", "a.mkv", "a.ts")
    path = write_media(tmp_path / name, TALK, codec=codec, video=video, fps=5)
    whole, _ = read(path)
    decoded, decode = [], RunBuilder.add
    monkeypatch.setattr(RunBuilder, "add", lambda *given: decoded.append(None) or decode(*given))
    read(path)
    packets = len(decoded)
    for audio in (path, Pipe(path.read_bytes())):
        decoded.clear()
        part, recording = read(audio, start=9, end=10.5)
        assert len(part) == 1.5 * RATE
        assert locate(part, whole) == pytest.approx(9, abs=0.02)
        assert len(decoded) < packets / 2
        assert recording.duration >= 10.5
        assert recording.warnings == []
    assert read(path, start=1, end=2)[1].duration == pytest.approx(12, rel=0.2)


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.mkv"])
def test_an_index_spares_reading_the_bytes_before_start(tmp_path, name):
    class Counting(io.BytesIO):
        given = 0

        def read(self, size=-1):
            self.given += len(data := super().read(size))
            return data

    file = Counting(write_media(tmp_path / name, noise(120)).read_bytes())
    np.testing.assert_allclose(read(file, start=115)[0], noise(120)[115 * RATE :], atol=1e-4)
    assert file.given < len(file.getvalue()) / 3


@pytest.mark.parametrize("suffix", [".ts", ".ogg"])
def test_joined_files_play_one_after_the_other(tmp_path, suffix):
    data = b"".join(write_media(tmp_path / f"a{suffix}", part, rate=48_000).read_bytes() for part in np.split(TALK, 2))
    for start in (0, 3, 8):
        samples, recording = read(data, start=start)
        assert start + locate(second(9), samples) == pytest.approx(9, abs=0.1)
        assert recording.warnings == []


def test_an_end_past_the_recording_is_its_end_and_such_a_start_is_an_error(tmp_path):
    path = write_media(tmp_path / "a.flac", SHORT)
    assert len(read(path, end=1e300)[0]) == len(SHORT)
    for audio in (path, SHORT):
        for start in (3.5, 500, 1e300):
            with pytest.raises(OptionError, match=r"start .* is past the end"):
                read(audio, start=start)
