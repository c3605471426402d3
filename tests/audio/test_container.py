import io
import os
import subprocess
import sys
import threading
import tracemalloc
import wave
from pathlib import Path

import av
import numpy as np
import pytest

from tests.audio.listening import Pipe, level, locate, read
from tests.media import RATE, audio_packets, mux, noise, path_of, silence, speech, video_packets, write_media
from whisperapp import AudioError, OptionError
from whisperapp.audio import limits
from whisperapp.audio.recording import open_audio

SHORT = speech("short")
KINDS = {
    "plain.wav": {},
    "float.wav": {"codec": "pcm_f32le", "rate": 44_100},
    "double.wav": {"codec": "pcm_f64le"},
    "studio.wav": {"codec": "pcm_s24le", "rate": 96_000},
    "bytes.wav": {"codec": "pcm_u8"},
    "phone.wav": {"codec": "pcm_mulaw", "rate": 8_000},
    "adpcm.wav": {"codec": "adpcm_ms"},
    "talk.aiff": {"codec": "pcm_s16be"},
    "talk.caf": {"codec": "alac"},
    "talk.flac": {},
    "talk.mp3": {"rate": 44_100},
    "talk.aac": {"rate": 44_100},
    "talk.ac3": {"codec": "ac3", "rate": 48_000},
    "talk.m4a": {"rate": 22_050},
    "talk.ogg": {},
    "talk.wma": {"codec": "wmav2", "rate": 44_100, "bit_rate": 64_000},
    "film.mp4": {"video": True, "rate": 48_000},
    "film.mkv": {"video": True},
    "film.webm": {"video": True},
    "film.ts": {"video": True, "rate": 48_000},
    "film.flv": {"video": True, "codec": "aac", "rate": 44_100},
    "film.avi": {"video": True, "codec": "libmp3lame", "rate": 44_100},
}


@pytest.mark.parametrize("name", KINDS)
def test_every_kind_of_file_gives_its_sound_from_a_path_or_a_pipe(tmp_path, name):
    path = write_media(tmp_path / name, SHORT, **KINDS[name])
    for audio in (path, Pipe(path.read_bytes())):
        samples, recording = read(audio)
        assert samples.dtype == np.float32
        assert locate(SHORT, samples) < 0.05  # Some containers cannot state their codec's delay.
        assert recording.duration == len(samples) / RATE == pytest.approx(len(SHORT) / RATE, abs=0.15)
        assert (recording.warnings, recording.speakers, recording.track) == ([], [None], 0)


def test_a_path_bytes_and_file_objects_give_the_same_samples(tmp_path):
    path = write_media(tmp_path / "talk.wav", SHORT, codec="pcm_f32le")
    data, just_written = path.read_bytes(), io.BytesIO()
    just_written.write(data)
    with path.open("rb") as file:
        for audio in (path, str(path), data, bytearray(data), memoryview(data), file, just_written):
            np.testing.assert_array_equal(read(audio)[0], SHORT)
        assert not file.closed


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe_is_read(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[path_of("short").read_bytes()], daemon=True)
    writer.start()
    assert locate(SHORT, read(tmp_path / "pipe")[0]) == 0


def test_a_pipe_is_decoded_as_it_arrives(tmp_path):
    pipe = Pipe(write_media(tmp_path / "long.wav", noise(60)).read_bytes())
    with open_audio(pipe) as recording:
        next(recording.blocks())
        assert pipe.tell() < len(pipe.getvalue()) / 4


def test_an_mp4_with_its_index_last_is_read_from_a_pipe(tmp_path):
    data = write_media(tmp_path / "talk.m4a", speech("long")[: 20 * RATE]).read_bytes()
    assert data.index(b"moov") > 100_000
    np.testing.assert_array_equal(read(Pipe(data))[0], read(data)[0])


@pytest.mark.parametrize(
    "name", ["talk.mp3", "talk.txt", "talk.jpg", "talk", "http:talk.ogg", "concat:a|b", "%d é.wav"]
)
def test_a_name_is_only_a_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    Path(name).write_bytes(path_of("short").read_bytes())
    samples, recording = read(name)
    assert (locate(SHORT, samples), recording.name) == (0, name)


def test_a_browser_recording_has_a_duration_once_it_is_read(tmp_path):
    with open_audio(write_media(tmp_path / "live.webm", SHORT, options={"live": "1"})) as recording:
        assert recording.duration is None
        length = sum(block.shape[1] for block in recording.blocks())
    assert recording.duration == length / RATE == pytest.approx(len(SHORT) / RATE, abs=0.02)


@pytest.mark.parametrize("size", [0, 0xFFFFFFFF])
def test_a_wav_file_whose_length_was_never_filled_in_is_read_whole(tmp_path, size):
    data = bytearray(write_media(tmp_path / "talk.wav", SHORT).read_bytes())
    for place in (4, data.index(b"data") + 4):
        data[place : place + 4] = size.to_bytes(4, "little")
    samples, recording = read(data)
    assert (len(samples), recording.warnings) == (len(SHORT), [])


def test_tags_that_are_not_utf8_do_no_harm(tmp_path):
    data = write_media(tmp_path / "talk.wav", SHORT).read_bytes()
    assert b"Lavf" in data
    assert len(read(data.replace(b"Lavf", b"\xe9\xff\xfe\xe8"))[0]) == len(SHORT)


def test_cover_art_is_not_a_film(tmp_path):
    with av.open(tmp_path / "song.mp3", "w") as container:
        cover = container.add_stream("png", width=16, height=16, pix_fmt="rgb24")
        sound = audio_packets(container, SHORT, "libmp3lame")
        container.mux(cover.encode(av.VideoFrame(16, 16, "rgb24")) + cover.encode(None))
        mux(container, [sound])
    with av.open(tmp_path / "song.mp3") as container:
        assert container.streams.video
    samples, recording = read(tmp_path / "song.mp3")
    plain, _ = read(write_media(tmp_path / "plain.mp3", SHORT))  # FFmpeg versions state an MP3's delay differently.
    assert (locate(SHORT, samples), recording.frame_rate) == (locate(SHORT, plain), None)


def test_a_film_tells_its_frame_rate(tmp_path):
    assert read(write_media(tmp_path / "film.mp4", SHORT, video=True, fps=30))[1].frame_rate == 30


@pytest.mark.parametrize("suffix", [".mp3", ".aac", ".ts"])
def test_rate_and_layout_may_change_in_mid_stream(tmp_path, suffix):
    parts = [SHORT, speech("other")[: 3 * RATE], speech("medium")[: 3 * RATE]]
    formats = [(1, 44_100), (2, 22_050), (1, 48_000)]
    data = b"".join(
        write_media(tmp_path / f"part{suffix}", np.tile(part, (channels, 1)), rate=rate).read_bytes()
        for part, (channels, rate) in zip(parts, formats, strict=True)
    )
    samples, recording = read(data)
    assert [locate(part, samples) for part in parts] == pytest.approx([0, 3.05, 6.1], abs=0.2)
    assert recording.warnings == []


def test_a_channel_that_appears_in_mid_stream_is_not_lost_by_splitting(tmp_path):
    later = speech("other")[: 3 * RATE]
    data = write_media(tmp_path / "a.aac", np.tile(SHORT, 3)).read_bytes()
    data += write_media(tmp_path / "b.aac", np.stack([silence(3), later])).read_bytes()
    assert locate(later, read(data, split_channels=True)[0].sum(0)) == pytest.approx(9, abs=0.2)


@pytest.fixture
def two_tracks(tmp_path):
    with av.open(tmp_path / "film.mkv", "w") as container:
        tracks = [video_packets(container, 3), *(audio_packets(container, x, "flac") for x in (noise(3), SHORT))]
        container.streams.audio[1].disposition = av.stream.Disposition.default
        container.streams.audio[1].metadata["language"] = "eng"
        mux(container, tracks)
    return tmp_path / "film.mkv"


def test_the_default_track_is_used_and_announced(two_tracks):
    samples, recording = read(two_tracks)
    assert level(SHORT, samples) == pytest.approx(1, abs=0.01)
    assert (recording.track, recording.warnings) == (1, ["used track 1 (eng) of audio tracks 0 to 1"])


def test_a_track_can_be_chosen(two_tracks):
    samples, recording = read(two_tracks, track=0)
    np.testing.assert_allclose(samples, noise(3), atol=1e-4)
    assert (recording.track, recording.warnings) == (0, [])
    with pytest.raises(OptionError, match="no audio track 2; its last is track 1"):
        open_audio(two_tracks, track=2)


def wav(frames, rate=RATE, channels=1):
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((channels, 2, rate, 0, "NONE", ""))
        writer.writeframes(bytes(2 * channels * frames))
    return file.getvalue()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "it is empty"),
        (b"Dear reader, this is a letter.\n" * 50, "not an audio or video file"),
        (wav(0), "no audio that can be decoded"),
        (wav(100, rate=5), "sample rate of 5 Hz"),
        (wav(100, rate=5_000_000), "sample rate of 5,000,000 Hz"),
        (wav(100, channels=65), "65 channels; the limit is 64"),
    ],
    ids=["empty", "text", "no samples", "slow", "fast", "wide"],
)
def test_an_unusable_file_is_refused_by_name_and_cause(tmp_path, data, cause):
    (tmp_path / "talk.wav").write_bytes(data)
    with pytest.raises(AudioError, match=rf"talk\.wav.*{cause}"):
        read(tmp_path / "talk.wav")


def test_other_unusable_inputs_are_refused_in_one_line(tmp_path):
    (closed := io.BytesIO(b"abc")).close()
    nan = write_media(tmp_path / "nan.wav", np.append(SHORT, np.nan), codec="pcm_f32le")
    for audio, cause in [
        (tmp_path / "two\nlines.wav", "No such file"),
        (tmp_path, "directory"),
        ("nul\0.wav", "null byte"),
        (io.StringIO("text"), "binary mode"),
        (closed, "closed file"),
        ([0.0, 0.1], "not list"),
        (write_media(tmp_path / "mute.mp4", None, video=True), "has no audio track"),
        (nan, "NaN"),
    ]:
        with pytest.raises(AudioError, match=cause) as caught:
            read(audio)
        assert "\n" not in str(caught.value)


def test_a_file_has_its_own_sample_rate():
    with pytest.raises(OptionError, match="sample_rate is for arrays"):
        open_audio(path_of("short"), sample_rate=8000)


@pytest.mark.parametrize(
    ("failure", "raised"), [(OSError("share went away"), AudioError), (KeyboardInterrupt(), KeyboardInterrupt)]
)
def test_a_read_that_fails_is_not_taken_for_the_end(failure, raised):
    class Failing(io.BytesIO):
        def read(self, size=-1):
            if self.tell() > 500_000:
                raise failure
            return super().read(size)

    with pytest.raises(raised):
        read(Failing(wav(30 * RATE)))


def test_the_length_limit_holds_with_or_without_a_header(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_HOURS", 10 / 3600)
    with pytest.raises(AudioError, match="longer than the limit"):
        open_audio(wav(30 * RATE))
    with pytest.raises(AudioError, match="longer than the limit"):
        read(Pipe(wav(30 * RATE)))


def test_memory_does_not_grow_with_length():
    data = wav(600 * 8000, rate=8000, channels=2)
    tracemalloc.start()
    with open_audio(data) as recording:
        lengths = [block.shape[1] for block in recording.blocks()]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sum(lengths) == 600 * RATE
    assert peak < 6e6  # The whole is 38 MB.


def test_reading_a_file_needs_no_torch_and_decoding_it_no_numpy():
    code = f"""
import sys
import whisperapp.audio.piece_process, whisperapp.audio.probe
assert "numpy" not in sys.modules
from whisperapp.audio.recording import open_audio
assert list(open_audio({str(path_of("short"))!r}).blocks()) and "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2], check=True)


def test_reading_a_file_imports_neither_torchaudio_nor_silero():
    code = f"""
import sys, torch
from whisperapp.audio.mel import log_mel
from whisperapp.audio.recording import open_audio
from whisperapp.models.vad import VoiceDetector
block = next(open_audio({str(path_of("short"))!r}).blocks())
log_mel(torch.from_numpy(block), 80), VoiceDetector()(block[0, :512])
print(sorted(sys.modules.keys() & {{"torch", "torchaudio", "silero_vad"}}))
"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).strip() == b"['torch']"
