"""Speakers through the public interface."""

import subprocess
import sys

import pytest

from tests.media import path_of, write_media
from tests.speakers.networks import embedding_file
from tests.speakers.talking import talk, words, wrongly_given
from whisperapp import ModelError, Transcriber, Transcript
from whisperapp.cli import main


@pytest.fixture(scope="module")
def transcriber():
    with Transcriber("tiny", speaker_model=embedding_file()) as transcriber:
        yield transcriber


def test_the_words_are_the_same_with_speakers_and_labels_come_last(transcriber):
    plain = transcriber.transcribe(talk()[0], word_timestamps=True)
    with transcriber.stream(talk()[0], speakers="auto", word_timestamps=True) as stream:
        streamed = list(stream)
        labelled = stream.transcript()
    assert [(each.text, each.speaker) for each in streamed] == [(each.text, None) for each in plain.segments]
    assert (labelled.text, words(labelled)) == (plain.text, words(plain))
    assert wrongly_given(labelled) == []
    assert all(transcriber.tokenizer.decode(segment.tokens) == segment.text for segment in labelled.segments)


def test_the_command_names_speakers_and_no_cue_mixes_them(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    path = write_media(tmp_path / "talk.wav", talk()[0])
    flags = ["--model", "tiny", "--speaker-model", embedding_file(), "--speaker-names", "Ada,Alan", "-f", "vtt"]
    assert not main([str(path), *flags])
    cues = Transcript.load(tmp_path / "talk.vtt").segments
    assert [cue.speaker for cue in cues if "Thank you" in cue.text or "weather" in cue.text] == ["Ada", "Alan"]


def test_a_missing_network_fails_before_the_recording_is_opened():
    with Transcriber("tiny", speaker_model="missing.onnx") as transcriber, pytest.raises(ModelError, match="missing"):
        transcriber.stream("no-such-recording.wav", speakers=2)


def test_without_speakers_nothing_of_them_is_imported_and_with_them_no_torchaudio():
    program = f"""
import sys, whisperapp
transcriber = whisperapp.Transcriber("tiny", speaker_model={embedding_file()!r})
transcriber.transcribe({str(path_of("short"))!r})
assert not {{"onnxruntime", "torchaudio", "whisperapp.speakers"}} & set(sys.modules)
assert transcriber.transcribe({str(path_of("short"))!r}, speakers="auto").speakers == ["Speaker 1"]
assert "torchaudio" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
