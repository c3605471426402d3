"""Converting and aligning: which files are read, and what their outputs are called."""

import io
import os
from dataclasses import replace
from pathlib import Path

import pytest

from tests.batch.library import correct, record, run
from whisperapp import Segment, Transcript
from whisperapp.alignment import align
from whisperapp.batch.local import LazyModel
from whisperapp.timing.carry import spread

pytestmark = pytest.mark.usefixtures("model")
SRT = "1\n00:00:01,000 --> 00:00:01,200\n<i>Take</i> it\naway\n"


@pytest.fixture
def aligned(monkeypatch):
    """Aligning moves every cue by a second. The options of each call."""
    calls = []

    def move(transcribe, audio, script, progress, cores, **options):
        calls.append(options)
        if isinstance(script, str):
            return Transcript([Segment(1, 2, f" {script}")], "en", 9.0)
        return Transcript(
            [replace(cue, start=cue.start + 1, end=cue.end + 1) for cue in script], None, 9.0, shaped=True
        )

    monkeypatch.setattr(align, "align", move)
    return calls


def write(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(SRT)


def test_a_subtitle_file_is_converted_and_followed_without_a_model(model):
    write("a.en.srt")
    assert run("a.en.srt -f vtt,docx") == 0
    assert "00:00:01.000 --> 00:00:01.200\n<i>Take</i> it\naway" in Path("a.en.vtt").read_text()
    assert Path("a.en.docx").read_bytes().startswith(b"PK")
    correct("a.en.srt", "away", "home")
    assert run("a.en.srt -f vtt") == 0
    assert ("home" in Path("a.en.vtt").read_text(), model.loads) == (True, 0)


def test_namesakes_in_two_formats_do_not_share_an_output():
    write("a.srt", "a.ssa")
    assert run("a.srt -f vtt") == run("a.ssa -f vtt") == 0
    assert sorted(os.listdir()) == ["a.srt", "a.ssa", "a.ssa.vtt", "a.vtt"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_subtitles_are_converted_from_a_pipe(monkeypatch, capsys, encoding):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(SRT.encode(encoding)))))
    assert run("- -f txt") == 0
    assert capsys.readouterr().out == "Take it away\n"


def test_speakers_are_renamed_without_a_model(model):
    segments = [Segment(0, 1, " Hello.", speaker="Speaker 1"), Segment(2, 3, " Hi.", speaker="Speaker 2")]
    Transcript(segments, "en", 3.0).save("talk.json")
    for flags in ("", "--speaker-names Ada,Bob", "--speaker-names Ada,Grace"):
        assert run(f"talk.json {flags}") == 0
    assert "Grace: Hi." in Path("talk.srt").read_text()
    assert run("talk.json --speaker-names Ada -o named.json") == 0
    assert (Transcript.load("named.json").speakers, model.loads) == (["Ada", "Speaker 2"], 0)


@pytest.mark.parametrize(
    ("flags", "name"),
    [("", "a.en.aligned.srt"), ("--overwrite", "a.en.aligned.srt"), ("-o out", "out/a.en.srt"), ("-f vtt", "a.en.vtt")],
)
def test_an_aligned_file_is_named_after_the_subtitle_file(aligned, flags, name):
    record("a.mp4")
    write("a.srt", "a.en.srt")
    assert run(f"align a.mp4 a.en.srt {flags}") == 0
    assert (Path("a.srt").read_text(), Path("a.en.srt").read_text()) == (SRT, SRT)
    assert "00:00:02" in Path(name).read_text()
    assert aligned == [{"word_timestamps": False}]


def test_aligning_into_someones_file_is_an_error_not_a_skip(aligned):
    record("a.mp4")
    write("a.srt", "a.en.srt")
    assert (run("align a.mp4 a.en.srt -o a.srt"), Path("a.srt").read_text()) == (1, SRT)


def test_a_script_goes_beside_other_subtitles_and_is_followed(aligned):
    record("a.mp4")
    write("a.srt")
    for text in ("First", "First", "Second"):
        Path("script.txt").write_text(text)
        assert run("align a.mp4 script.txt") == 0
        assert text in Path("a.aligned.srt").read_text()
    assert (Path("a.srt").read_text(), len(aligned)) == (SRT, 2)


def test_redoing_transcriptions_spares_an_aligned_script(aligned, model):
    record("a.mp4")
    Path("script.txt").write_text("My own words")
    assert run("align a.mp4 script.txt") == run("a.mp4 --redo -f srt,vtt") == 0
    assert ("My own words" in Path("a.vtt").read_text(), model.loads) == (True, 0)


def test_a_folder_is_aligned_once(aligned):
    record("show/1/a.mp4", "show/1/a.2.mp4", "show/ours.mp4", "show/bare.mp4")
    run("show/ours.mp4")
    write("show/1/a.en.srt", "show/1/a.de.srt", "show/1/a.2.srt", "show/stray.srt")
    assert run("align show") == run("align show") == 0
    assert sorted(path.name for path in Path().rglob("*aligned*")) == [
        f"a.{each}.aligned.srt" for each in ("2", "de", "en")
    ]
    assert len(aligned) == 3


def test_subtitles_may_lie_in_a_folder_of_their_own(aligned):
    record("show/1/a.mp4")
    write("subs/1/a.en.srt")
    assert run("align show subs") == 0
    assert Path("show/1/a.en.srt").read_text() == SRT.replace(":01,", ":02,")


def test_a_file_without_words_fails_alone(monkeypatch, capsys):
    heard = Transcript([Segment(1, 2, " Take it away", words=spread([" Take", " it", " away"], 1, 2, 0.9))], "en", 9.0)
    monkeypatch.setattr(LazyModel, "transcribe", lambda *_, **__: heard)
    record("a.wav", "b.wav")
    write("b.srt")
    Path("a.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\n...\n")
    assert run("align .") == 1
    assert "cannot align a.srt with a.wav: the script has no words" in capsys.readouterr().err
    assert [path.name for path in Path().glob("*aligned*")] == ["b.aligned.srt"]


@pytest.mark.parametrize("suffixes", [("sub", "idx"), ("SUB", "IDX")])
def test_subtitles_that_are_pictures_are_not_aligned(aligned, suffixes):
    record("a.mp4")
    write("a.srt")
    for suffix in suffixes:
        Path(f"a.{suffix}").write_bytes(b"\0\0\1\xba\xff")
    assert (run("align ."), len(aligned)) == (0, 1)
