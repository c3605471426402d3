"""Names, skipping and failures, through whole runs whose model only writes down which file it was given."""

import os
import random
from pathlib import Path

import pytest

from tests.batch.library import forget, record, run, subtitles
from whisperapp.subtitles.files import partial_prefix
from whisperapp.subtitles.formats import FORMATS


@pytest.fixture(autouse=True)
def heard(model):
    """The recordings that reached the model."""
    return model.heard


def test_an_output_lies_beside_its_input_and_keeps_inner_dots():
    record("a/talk.v2.mp4", "a/talk.v3.mp4")
    assert run("a") == 0
    assert subtitles() == {"a/talk.v2.srt": "a/talk.v2.mp4", "a/talk.v3.srt": "a/talk.v3.mp4"}


def test_folders_are_mirrored_and_namesakes_keep_their_suffixes():
    record("in/a/1.mp4", "in/b/1.mp4", "in/a/1.wav")
    run("in -o out")
    assert subtitles() == {
        "out/a/1.mp4.srt": "in/a/1.mp4",
        "out/a/1.wav.srt": "in/a/1.wav",
        "out/b/1.srt": "in/b/1.mp4",
    }


def test_several_folders_keep_their_names():
    record("a/1.mp4", "b/1.mp4")
    run("a b -o out")
    assert subtitles() == {"out/a/1.srt": "a/1.mp4", "out/b/1.srt": "b/1.mp4"}


def test_files_of_one_name_get_their_folders_name():
    record("a/1.mp4", "b/1.mp4")
    run("a/1.mp4 b/1.mp4 ./a/1.mp4 -o out")
    assert subtitles() == {"out/a-1.mp4.srt": "a/1.mp4", "out/b-1.mp4.srt": "b/1.mp4"}


@pytest.mark.parametrize("flags", ["", "--overwrite"])
def test_a_namesake_that_comes_later_gets_its_own_subtitles(heard, flags):
    record("1.wav")
    run(".")
    record("1.mp4")
    run(f". {flags}")
    assert subtitles() == {"1.srt": "1.wav", "1.mp4.srt": "1.mp4"}
    assert heard.count("1.wav") == (2 if flags else 1)


def test_another_folders_namesake_in_a_later_run_gets_its_own_subtitles(heard):
    record("a/1.mp4", "b/1.mp4")
    for folder in "abab":
        run(f"{folder} -o out")
    assert subtitles() == {"out/1.srt": "a/1.mp4", "out/1.mp4.srt": "b/1.mp4"}
    assert len(heard) == 2


def test_without_its_notes_a_run_gives_a_disputed_file_to_nobody():
    record("1.wav", "2.wav")
    run(".")
    forget()
    record("1.mp4")
    run(".")
    assert subtitles() == {"1.srt": "1.wav", "1.mp4.srt": "1.mp4", "1.wav.srt": "1.wav", "2.srt": "2.wav"}


def test_a_moved_recording_is_not_done_again(heard):
    record("a/1.mp4")
    run("a -o out")
    os.rename("a", "b")
    run("b -o out")
    assert heard == ["a/1.mp4"]


@pytest.mark.parametrize("seed", range(15))
def test_whatever_is_added_and_run_each_recording_has_one_output_of_its_own(heard, seed):
    draw = random.Random(seed)
    stems = ["ep", "EP", "ep.mp4", "ep.de", "a-ep.mp4", "é", "e\u0301"]
    names = [f"{folder}/{stem}.{suffix}" for folder in "ab" for stem in stems for suffix in ("mp4", "wav")]
    flags, added = draw.choice(["", "-o out", "-o out --add-language", "--add-language -l de"]), []
    for name in draw.sample(names, 10):
        if not os.path.exists(name):  # It does where the file system ignores case.
            record(name)
            added.append(name)
            assert run(f"{' '.join(draw.sample(added, draw.randint(1, len(added))))} {flags}") == 0
    assert run(f"{' '.join(added)} {flags}") == 0
    assert sorted(subtitles().values()) == sorted(heard) == sorted(added)
    assert len({name.casefold().replace("e\u0301", "é") for name in subtitles()}) == len(added)


def test_corrections_are_kept_and_only_missing_formats_are_written(capsys):
    record("talk.mp4")
    Path("talk.srt").write_text("corrected")
    assert run("talk.mp4 -f srt -f vtt") == 0
    assert Path("talk.srt").read_text() == "corrected"
    assert Path("talk.vtt").exists()
    assert "talk.srt: already there; --overwrite" in capsys.readouterr().err
    run("talk.mp4 --overwrite")
    assert subtitles() == {"talk.srt": "talk.mp4"}


def test_a_run_with_the_language_in_names_resumes(heard):
    record("ep1.mp4")
    Path("ep1.fr.srt").write_text("someone's\n\n")
    for flags in ["--task translate", "", "", "-l de", "--task translate"]:
        run(f"ep1.mp4 --add-language {flags}")
    assert subtitles() == {"ep1.fr.srt": "someone's", "ep1.en.srt": "ep1.mp4", "ep1.de.srt": "ep1.mp4"}
    assert len(heard) == 2


def test_an_output_that_turns_out_to_exist_is_not_replaced():
    record("ep1.mp4")
    Path("ep1.de.srt").write_text("corrected\n\n")
    assert run("ep1.mp4 --add-language") == 0
    assert subtitles() == {"ep1.de.srt": "corrected"}


def test_folders_yield_only_media_that_is_not_ours(heard):
    record("ep10.MKV", "ep2.mp4", "._ep2.mp4", ".trash/old.mp4", "ep2.subtitled.mp4", "notes.txt")
    os.symlink(".", "loop")
    for _ in range(2):
        assert run(". -f all") == 0
    assert heard == ["ep2.mp4", "ep10.MKV"]


def test_an_input_is_never_replaced(capsys):
    record("talk.mp4", "voice.txt")
    Path("talk.txt").write_text("Okonkwo")
    sound = Path("voice.txt").read_bytes()
    assert run("talk.mp4 voice.txt -f txt,json --hotwords-file talk.txt --overwrite") == 0
    assert (Path("talk.txt").read_text(), Path("voice.txt").read_bytes()) == ("Okonkwo", sound)
    assert Path("talk.mp4.txt").read_text().endswith("talk.mp4\n")
    assert run("talk.mp4.json -f json --overwrite") == run("voice.txt -o voice.txt --overwrite") == 1
    assert capsys.readouterr().err.count("would replace an input") == 2


@pytest.mark.parametrize(("flags", "name"), [("", "talk"), ("--add-language", "talk.de")])
def test_reshaping_replaces_the_subtitles_of_the_same_recording(heard, flags, name):
    record("talk.mp4")
    run(f"talk.mp4 -f srt,json {flags}")
    assert run(f"{name}.json -f all --overwrite {flags}") == run(f"talk.mp4 -f all {flags}") == 0
    assert sorted(os.listdir()) == sorted(["talk.mp4", *(f"{name}.{each}" for each in FORMATS)])
    assert len(heard) == 1


@pytest.mark.parametrize(("flags", "name"), [("", "talk.srt"), ("--add-language", "talk.de.srt")])
def test_a_killed_runs_partial_file_is_cleared_but_not_another_runs(flags, name):
    record("talk.mp4")
    ours, theirs = (f"{partial_prefix(each)}-{'0' * 12}.partial" for each in (name, "other.srt"))
    Path(ours).touch(), Path(theirs).touch()
    run(f"talk.mp4 {flags}")
    assert sorted(os.listdir()) == sorted([theirs, "talk.mp4", name])


def test_a_place_that_cannot_be_written_is_found_before_the_work(heard, capsys):
    record("a.mp4", "b.mp4")
    assert run("a.mp4 b.mp4 -o a.mp4/out") == 1
    assert capsys.readouterr().err.splitlines()[0] == "whisperapp: cannot write in a.mp4/out: a.mp4 is not a folder"
    assert not heard


def test_one_output_can_be_named_outright():
    record("in/deep/talk.mp4")
    assert run("in -o final/Subs.VTT") == 0
    assert Path("final/Subs.VTT").read_text().startswith("WEBVTT")


def test_a_run_works_where_no_notes_can_be_kept(monkeypatch):
    record("talk.mp4")
    monkeypatch.setenv("XDG_STATE_HOME", os.path.abspath("talk.mp4"))
    assert run("talk.mp4") == 0
    assert subtitles() == {"talk.srt": "talk.mp4"}
