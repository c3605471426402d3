"""Files whose headers, timestamps or channels would hide some of their sound."""

import re

import av
import numpy as np
import pytest

from tests.audio.listening import Pipe, damaged, level, locate, read, restamped
from tests.media import RATE, TEXTS, music, noise, speech, wer, write_media
from tests.subtitles.making import ffmpeg, needs_ffmpeg
from whisperapp.audio.damage import is_loss

TALK = speech("long")[: 16 * RATE]
SHORT = speech("short")


def second(number):
    return TALK[number * RATE : (number + 1) * RATE]


def understated(path, codec, chunk, order):
    data = bytearray(write_media(path, TALK, codec=codec).read_bytes())
    for place in (4, data.index(chunk) + 4):
        data[place : place + 4] = (int.from_bytes(data[place : place + 4], order) // 4).to_bytes(4, order)
    return bytes(data)


@pytest.mark.parametrize(
    "kind",
    [
        ("a.wav", "pcm_s16le", b"data", "little"),
        ("a.wav", "pcm_u8", b"data", "little"),
        ("a.wav", "pcm_f32le", b"data", "little"),
        ("a.aiff", "pcm_s16be", b"SSND", "big"),
    ],
    ids=lambda kind: kind[1],
)
def test_sound_past_the_length_in_a_header_is_read(tmp_path, kind):
    data = understated(tmp_path / kind[0], *kind[1:])
    for audio in (data, Pipe(data)):
        samples, recording = read(audio)
        np.testing.assert_allclose(samples, TALK, atol=0.01)
        assert recording.warnings == ["the header states 4.0 s of audio, but there are 16.0 s: all was read"]
    np.testing.assert_allclose(read(data, start=10)[0], TALK[10 * RATE :], atol=0.01)


@pytest.mark.parametrize("tags", [b"LIST\x40\x9c\0\0", b"id3 \x40\x9c\0\0", b"ID3\3\0\0\0\2", b"\0_PMX\x40\x9c\0\0"])
def test_tags_after_the_samples_are_not_taken_for_sound(tmp_path, tags):
    data = write_media(tmp_path / "a.wav", SHORT).read_bytes() + tags + np.random.default_rng(0).bytes(40_000)
    for audio in (data, Pipe(data)):
        samples, recording = read(audio)
        assert (len(samples), recording.warnings) == (len(SHORT), [])


def vorbis(path, samples, rate):
    ffmpeg("-y", "-i", write_media(path.with_suffix(".wav"), samples), "-ar", rate, "-c:a", "libvorbis", "-q", 6, path)
    return path


@needs_ffmpeg
def test_chained_ogg_and_joined_wav_files_are_read_whole(tmp_path):
    a, b, c, d = np.split(TALK, 4)
    path = tmp_path / "a.ogg"
    chained = b"".join(vorbis(path, *link).read_bytes() for link in [(a, 44_100), (b, 44_100), (c, 22_050)])
    chained += write_media(path, d).read_bytes()
    formats = [(a, 16_000), (b, 16_000), ([c, c], 44_100), (d, 22_050)]
    joined = b"".join(write_media(tmp_path / "a.wav", part, rate=rate).read_bytes() for part, rate in formats)
    for audio in (chained, Pipe(chained), joined, Pipe(joined)):
        samples, recording = read(audio)
        assert [locate(part, samples) for part in (a, b, c, d)] == pytest.approx([0, 4, 8, 12], abs=0.02)
        assert (recording.duration, recording.warnings) == (pytest.approx(16, abs=0.2), [])
    for audio in (chained, joined):
        assert locate(second(14), read(audio, start=13)[0]) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("balance", [1, 0.7, 1.3])
def test_speech_on_one_side_of_opposed_hum_or_music_is_kept(side, balance):
    hum = 0.3 * np.sin(2 * np.pi * 50 * np.arange(len(TALK)) / RATE)
    for opposed in (hum, music(16, level=0.3)):
        channels = np.stack([opposed, -balance * opposed]) + noise(16, 0.001)
        channels[side] += TALK
        assert abs(level(TALK, read(channels)[0])) > 0.7


def test_speech_under_opposed_hum_is_transcribed(tiny):
    hum = 0.1 * np.sin(2 * np.pi * 50 * np.arange(len(SHORT)) / RATE)
    assert wer(TEXTS["short"], tiny.transcribe(np.stack([1.3 * hum, SHORT / 3 - hum]), language="en").text) == 0


@pytest.mark.parametrize("overlap", [0.2, 0.9])
def test_new_sound_with_overlapping_timestamps_is_kept_and_later_times_are_right(tmp_path, overlap):
    samples, recording = read(restamped(tmp_path / "a.mkv", TALK, lambda time: time - overlap * (time >= 2)))
    assert np.square(samples).sum() == pytest.approx(np.square(TALK).sum(), rel=0.002)
    assert locate(second(14), samples) == pytest.approx(14 - overlap, abs=0.002)
    (warning,) = recording.warnings
    assert warning.startswith(f"timestamps overlap by {overlap:.2f} s at 2.0 s") and not is_loss(warning)


def test_sound_that_is_sent_twice_is_read_once(tmp_path):
    twice = np.concatenate([TALK[: 2 * RATE], TALK[RATE * 3 // 2 :]])
    samples, recording = read(restamped(tmp_path / "a.mkv", twice, lambda time: time - 0.5 * (time >= 2)))
    np.testing.assert_allclose(samples, TALK, atol=1e-4)
    assert recording.warnings == []


@pytest.mark.parametrize(
    ("codec", "video"),
    [
        ("libmp3lame", False),
        ("libmp3lame", True),
        ("ac3", True),
        ("mp2", True),
        ("pcm_s16le", True),
        ("pcm_s24le", False),
        ("adpcm_ms", False),
    ],
)
def test_a_damaged_avi_keeps_its_later_times_and_is_not_called_short(tmp_path, codec, video):
    if codec == "adpcm_ms" and av.__version__.startswith("18."):
        pytest.skip("with PyAV 18 the intact file claims a thousand times its length")
    intact = write_media(tmp_path / "a.avi", TALK, codec=codec, rate=32_000, video=video, fps=5).read_bytes()
    assert (read(intact)[1].duration, read(intact)[1].warnings) == (pytest.approx(16, abs=0.2), [])
    data = damaged(intact, 0.3, size=len(intact) // 6)
    for audio in (data, Pipe(data)):
        samples, recording = read(audio)
        assert locate(second(13), samples) == pytest.approx(locate(second(13), read(intact)[0]), abs=0.06)
        (warning,) = recording.warnings
        assert re.fullmatch(r"some audio is damaged or missing, first at [45]\.\d s", warning) and is_loss(warning)


@pytest.mark.parametrize(("name", "codec"), [("a.ogg", None), ("a.ts", None), ("a.m2ts", "ac3"), ("a.aac", None)])
def test_a_file_without_a_stated_length_that_ends_inside_a_packet_is_cut_short(tmp_path, name, codec):
    data = write_media(tmp_path / name, TALK[: 8 * RATE], codec=codec, rate=32_000 if codec else RATE).read_bytes()
    for size in np.random.default_rng(0).integers(len(data) // 3, len(data) - 10, 5):
        for audio in (data[:size], Pipe(data[:size])):
            _, recording = read(audio)
            assert recording.warnings == [f"the file is cut short: its audio ends at {recording.duration:.1f} s"]
            assert is_loss(recording.warnings[0])
    assert read(data)[1].warnings == read(Pipe(data))[1].warnings == []
    assert name == "a.m2ts" or read(data + b"TAG" + bytes(125))[1].warnings == []
