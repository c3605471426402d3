"""Awkward recordings, from the file to the text."""

import av
import numpy as np
import pytest

from tests.audio.listening import Pipe, damaged, mangled, restamped
from tests.media import RATE, TEXTS, audio_packets, mux, silence, speech, wer, write_media
from whisperapp import WhisperAppError

SHORT, THANKS = speech("short"), speech("thanks")
QUIET = np.zeros_like(SHORT)
TWICE = np.concatenate([SHORT, silence(6 - len(SHORT) / RATE), SHORT])
TEXT = TEXTS["short"]


def starts_of(word, transcript):
    return [each.start for segment in transcript.segments for each in segment.words if word in each.word]


@pytest.fixture(scope="module")
def station(tiny):
    """When the word "station" starts in the plain clip."""
    (start,) = starts_of("station", tiny.transcribe(SHORT, language="en", word_timestamps=True))
    return start


def test_every_layout_and_format_gives_the_text_of_the_mono_file(tiny, tmp_path):
    inputs = [
        write_media(tmp_path / "mono.wav", SHORT),
        write_media(tmp_path / "opposed.wav", [SHORT, -SHORT]),
        write_media(tmp_path / "one side.flac", [QUIET, SHORT]),
        write_media(tmp_path / "surround.mp4", [QUIET, QUIET, SHORT, QUIET, QUIET, QUIET], video=True, rate=48_000),
        write_media(tmp_path / "phone.wav", SHORT, codec="pcm_mulaw", rate=8_000),
        write_media(tmp_path / "wrong suffix.mp3", SHORT, format="wav", codec="pcm_f32le"),
        Pipe(write_media(tmp_path / "browser.webm", SHORT, options={"live": "1"}).read_bytes()),
        (SHORT * 2**15).astype(np.int16),
    ]
    assert [wer(TEXT, each.text) for each in tiny.transcribe_many(inputs, language="en")] == [0] * len(inputs)


def test_speech_on_both_sides_of_a_format_change_is_transcribed(tiny, tmp_path):
    data = write_media(tmp_path / "a.mp3", SHORT, rate=44_100).read_bytes()
    data += write_media(tmp_path / "b.mp3", [THANKS, THANKS], rate=22_050).read_bytes()
    assert wer(f"{TEXT} Thank you", tiny.transcribe(data, language="en").text) == 0


def test_words_are_timed_on_the_containers_clock(tiny, tmp_path, station):
    late = write_media(tmp_path / "late.mp4", SHORT, video=True, delay=5)
    gap = restamped(tmp_path / "gap.mkv", TWICE, lambda time: time + 40 * (time >= 4))
    for audio, options, offsets in [(late, {}, [5]), (gap, {}, [0, 46]), (gap, {"start": 30, "end": 50}, [46])]:
        transcript = tiny.transcribe(audio, language="en", word_timestamps=True, **options)
        assert starts_of("station", transcript) == pytest.approx(np.add(offsets, station), abs=0.2)


def test_speech_after_corrupt_packets_is_kept_and_on_time(tiny, tmp_path, station):
    data = damaged(write_media(tmp_path / "talk.mp3", TWICE).read_bytes(), 0.4, size=3000)
    transcript = tiny.transcribe(data, language="en", word_timestamps=True)
    assert starts_of("station", transcript)[-1] == pytest.approx(6 + station, abs=0.2)
    assert "damaged" in transcript.warnings[0]


def test_the_track_is_reported_and_can_be_chosen(tiny, tmp_path):
    with av.open(tmp_path / "two.mkv", "w") as container:
        mux(container, [audio_packets(container, samples, "flac") for samples in (SHORT, THANKS)])
    first, second = (tiny.transcribe(tmp_path / "two.mkv", language="en", track=track) for track in (None, 1))
    assert (wer(TEXT, first.text), wer("Thank you", second.text)) == (0, 0)
    assert "track 0" in first.warnings[0]


def test_each_channel_of_a_call_is_its_own_speaker(tiny, tmp_path):
    call = write_media(tmp_path / "call.wav", [SHORT, np.pad(THANKS, (len(SHORT) - len(THANKS), 0))])
    first, second = tiny.transcribe(call, language="en", split_channels=True).segments
    assert (first.speaker, wer(TEXT, first.text)) == ("Channel 1", 0)
    assert (second.speaker, wer("Thank you", second.text)) == ("Channel 2", 0)


def test_any_damage_gives_a_sound_transcript_or_a_clear_error(tiny, tmp_path):
    files = [write_media(tmp_path / name, SHORT).read_bytes() for name in ("a.mp3", "a.m4a", "a.webm", "a.ts")]
    inputs = [mangled(files[seed % len(files)], seed) for seed in range(12)]
    results = list(tiny.transcribe_many(inputs, on_error="return", language="en"))
    transcripts = [result for result in results if not isinstance(result, WhisperAppError)]
    assert any(transcript.segments for transcript in transcripts)
    for transcript in transcripts:
        reached = 0
        for segment in transcript.segments:
            assert reached <= segment.start < segment.end <= transcript.duration
            reached = segment.end
