import io
import json
import os
import pty
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from zipfile import ZipFile

import av
import pytest

from tests.cli.running import EXACT, finish, start
from tests.media import TEXTS, path_of, silence, speech, wer, write_media
from tests.speakers.networks import embedding_file
from tests.speakers.talking import talk
from tests.subtitles.making import said, transcript_of
from whisperapp import Transcript
from whisperapp.cli import main
from whisperapp.subtitles.formats import FORMATS
from whisperapp.subtitles.reading import read_script

ARABIC = transcript_of(said(" مرحبا بالعالم."), language="ar")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)


def imported(folder, *arguments):
    _, _, messages = finish(start(folder, *arguments, python=["-X", "importtime"]))
    modules = set(re.findall(r"^import time:.*\| +(\S+)$", messages, re.MULTILINE))
    assert "whisperapp.cli.flags" in modules
    return modules


def test_help_imports_nothing_heavy(tmp_path):
    assert not imported(tmp_path, "--help") & {"torch", "numpy", "pydantic", "rich", "av", "gradio"}


@pytest.mark.parametrize(
    "arguments", ["done.ogg", "saved.json -f vtt", "missing.mp4 bad.mp4", "done.ogg -f txt --top-p 7"]
)
def test_a_run_with_nothing_to_transcribe_loads_no_model(tmp_path, arguments):
    shutil.copy(path_of("short"), "done.ogg")
    Path("done.srt").touch()
    Path("bad.mp4").write_text("not a video")
    ARABIC.save("saved.json")
    assert "torch" not in imported(tmp_path, *arguments.split())


def test_a_season_is_written_in_every_format_despite_bad_files(capsys):
    os.mkdir("season")
    write_media("season/a.mp4", speech("short"), video=True)
    Path("season/b.mp3").write_text("not audio")
    write_media("season/c.wav", silence(2))
    assert main(["season", "gone.mp4", *EXACT, "-f", "all", "-o", "out", "--embed", "--verbose"]) == 1
    assert wer(TEXTS["short"], " ".join(cue.text for cue in read_script("out/a.srt"))) < 0.2
    assert Transcript.load("out/a.json").segments[0].words
    with av.open("out/a.subtitled.mp4") as copy:
        assert [stream.language for stream in copy.streams.subtitles] == ["eng"]
    assert len(os.listdir("out")) == 2 * len(FORMATS) + 1
    out, err = capsys.readouterr()
    assert re.match(r"\[00:00:00\.\d+ --> .*\] The train", out)
    assert [line.split()[1:4] for line in err.splitlines() if line.startswith("whisperapp:")] == [
        ["cannot", "read", "gone.mp4:"],
        ["season/b.mp3", "is", "not"],
    ]
    assert re.search(r"\n2 done \(.*\), 2 failed\nReview season/c.wav: no speech was found\n", err)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("", 2, "name a file or folder"),
        ("missing.mp4", 1, "cannot read missing.mp4"),
        ("empty.wav", 1, "empty.wav: it is empty"),
        ("nothing", 1, "nothing holds no audio"),
        ("talk.ogg --model huge", 1, "huge"),
        ("talk.ogg --device abacus", 1, "abacus"),
        ("talk.ogg --track 3", 1, "no audio track 3"),
        ("talk.ogg --hotwords-file gone.txt", 1, "cannot read gone.txt"),
        ("talk.ogg --hotwords saved.json", 2, "give it to --hotwords-file"),
        ("talk.ogg --workers 2", 2, "needs --ray"),
        ("talk.ogg empty.wav -o -", 2, "takes one input"),
        ("saved.json --language fr", 2, "language needs a recording"),
        ("saved.json --embed", 1, "needs a video"),
        ("align talk.ogg", 2, "align takes a recording"),
        ("align talk.ogg empty.wav", 1, "empty.wav is empty"),
        ("align talk.ogg talk.ogg", 1, "talk.ogg is not Unicode text"),
        ("align nothing", 1, "nothing holds no audio"),
        ("talk.ogg --watch", 2, "takes folders"),
        ("nothing --watch --overwrite", 2, "does not go with --watch"),
        ("talk.ogg --embed --subtitles saved.json", 1, "needs a video"),
        ("serve --port high", 2, "port"),
        ("serve talk.ogg", 2, "only options"),
    ],
)
def test_a_mistake_is_one_line_and_a_failure(capsys, arguments, status, cause):
    shutil.copy(path_of("short"), "talk.ogg")
    Path("empty.wav").touch()
    os.mkdir("nothing")
    ARABIC.save("saved.json")
    assert main(arguments.split()) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("whisperapp: ")
    assert cause in line


def test_a_script_is_aligned_and_its_unspoken_part_reported(capsys):
    shutil.copy(path_of("medium"), "talk.ogg")
    extra = "Quantum chromodynamics explains why protons hold together so firmly."
    Path("talk.txt").write_text(script := f"{TEXTS['medium']}\n\n{extra}\n")
    assert main(["align", "talk.ogg", "talk.txt", *EXACT, "-f", "txt,srt", "--overwrite"]) == 0
    assert Path("talk.txt").read_text() == script
    assert " ".join(cue.text for cue in read_script("talk.aligned.srt")).split() == TEXTS["medium"].split()
    assert f"not heard in the recording: {extra}" in capsys.readouterr().err


def test_a_late_subtitle_file_is_retimed_with_its_markup():
    shutil.copy(path_of("short"), "talk.ogg")
    late = "1\n00:00:20,000 --> 00:00:23,000\n<i>The train leaves\nthe station</i> early in the morning.\n"
    Path("talk.srt").write_text(late)
    assert main(["align", "talk.ogg", "talk.srt", *EXACT, "--overwrite"]) == 0
    assert Path("talk.srt").read_text() == late
    assert Path("talk.aligned.srt").read_text().splitlines()[2:] == late.splitlines()[2:]
    assert read_script("talk.aligned.srt")[0].start < 1


def test_another_recordings_script_gives_an_error_and_no_file(capsys):
    Path("script.txt").write_text("Quantum chromodynamics explains why protons hold together so firmly.")
    assert main(["align", str(path_of("short")), "script.txt", *EXACT, "-o", "out"]) == 1
    assert "none of the text was heard" in capsys.readouterr().err
    assert not os.path.exists("out")


def test_a_pipe_in_gives_a_pipe_out(tmp_path):
    process = start(tmp_path, "-", *EXACT, "-f", "json", stdin=subprocess.PIPE)
    status, out, _ = finish(process, write_media(tmp_path / "talk.m4a", speech("short")).read_bytes())
    assert status == 0
    assert wer(TEXTS["short"], json.loads(out)["text"]) < 0.2
    assert os.listdir() == ["talk.m4a"]


def test_standard_output_is_utf8_on_any_console(tmp_path):
    process = start(tmp_path, "-", "-f", "txt", stdin=subprocess.PIPE, env={"PYTHONIOENCODING": "cp1252"})
    assert finish(process, ARABIC.render("json").encode()) == (0, "مرحبا بالعالم.\n".encode(), "")


def test_a_reader_that_has_left_ends_the_run_quietly(tmp_path):
    ARABIC.save("saved.json")
    reading, writing = os.pipe()
    os.close(reading)
    assert finish(start(tmp_path, "saved.json", "-o", "-", stdout=writing)) == (141, None, "")
    os.close(writing)


@pytest.mark.parametrize("console", ["closed", "cp1252", None])
def test_printing_cannot_fail_a_job(monkeypatch, console):
    stream = console and io.TextIOWrapper(io.BytesIO(), "cp1252")
    if console == "closed":
        stream.close()
    monkeypatch.setattr("sys.stdout", stream)
    monkeypatch.setattr("sys.stderr", stream)
    ARABIC.save("مرحبا.json")
    assert main(["مرحبا.json", "--verbose"]) == 0
    assert Path("مرحبا.srt").read_text("utf-8") == ARABIC.render("srt")


def test_a_terminal_gets_a_bar_and_file_names_as_text(tmp_path):
    names = ["first.ogg", "[red]:smile:[b].ogg", "\x1b[2Jwipe\n.ogg"]
    for name, speaker in zip(names, ["short", "short", "long"], strict=True):
        shutil.copy(path_of(speaker), name)
    screen, terminal = pty.openpty()
    process = start(
        tmp_path,
        *names,
        *EXACT,
        "-f",
        "txt",
        "--batch-size",
        "1",
        stderr=terminal,
        env={"TERM": "xterm", "COLUMNS": "100"},
    )
    os.close(terminal)
    shown = b""
    with suppress(OSError):  # How Linux says that the other side has closed.
        while more := os.read(screen, 4096):
            shown += more
    os.close(screen)
    assert finish(process)[0] == 0
    assert re.search(r"\d/3 files .*\d+%.* about \d+ (s|min) left", shown.decode())
    assert b"[red]:smile:[b].ogg -> [red]:smile:[b].txt" in shown
    assert b"?[2Jwipe?.ogg" in shown


def test_a_conversation_becomes_a_document_with_names():
    write_media("talk.wav", talk()[0])
    flags = ["--speaker-names", "Ada,Grace", "--speaker-model", str(embedding_file()), "-f", "docx"]
    assert main(["talk.wav", "--model", "tiny", "--language", "en", *flags]) == 0
    with ZipFile("talk.docx") as document:
        assert set(re.findall("Ada|Grace|Speaker [12]", document.read("word/document.xml").decode())) == {
            "Ada",
            "Grace",
        }
