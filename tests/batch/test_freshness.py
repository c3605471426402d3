"""Outputs follow their recordings and corrections, and done work is not done again."""

import hashlib
import io
import os
import random
import shutil
from pathlib import Path

import av
import pytest

from tests.batch.library import correct, film, forget, record, remux, run, subtitles, takes
from tests.cli.running import contents
from tests.media import audio_packets, mux, noise
from whisperapp.batch.snapshots import BLOCK, RECORDING_BLOCKS

pytestmark = pytest.mark.usefixtures("model")
LONG = 2 * RECORDING_BLOCKS * BLOCK / 32_000  # Seconds of a recording that is too large to be hashed whole.


@pytest.mark.parametrize("flags", ["", "-o out", "--add-language", "-o out/take.srt"])
def test_an_output_follows_a_recording_of_the_same_size_and_time(flags):
    for take in (1, 2):
        record("card/take.wav")
        os.utime("card/take.wav", (315532800, 315532800))  # A recorder without a clock.
        assert run(f"card {flags}") == run(f"card {flags}") == 0
        assert list(takes().values()) == [take]


def test_a_short_edit_in_a_large_recording_is_seen_but_a_touch_is_not():
    record("talk.wav", seconds=LONG)
    run(".")
    os.utime("talk.wav", (1, 1))
    run(".")
    assert takes() == {"talk.srt": 1}
    with open("talk.wav", "r+b") as file:
        file.seek(BLOCK + 1000)
        file.write(bytes(100))
    run(".")
    assert takes() == {"talk.srt": 2}


@pytest.mark.parametrize("flags", ["", "-q", "--redo"])
def test_an_edited_output_stays_and_is_called_out_of_date(model, capsys, flags):
    record("take.wav")
    run(". -f srt,txt")
    correct("take.srt")
    record("take.wav")
    for _ in range(2):
        capsys.readouterr()
        assert run(f". -f srt,txt {flags}") == 1
        assert "take.srt is out of date, as take.wav has changed; it was edited" in capsys.readouterr().err
    assert "Corrected Take 1" in Path("take.srt").read_text()
    assert takes("*.txt")["take.txt"] > 1
    assert run(". --accept-outdated") == run(".") == 0
    assert takes() == {"take.srt": 1}


def test_an_edit_during_the_run_is_not_overwritten(model):
    record("take.wav")
    run(".")
    record("take.wav")
    model.meanwhile = lambda: correct("take.srt")
    run(".")
    assert takes() == {"take.srt": 1}


def test_a_recording_that_grows_during_the_run_gets_no_output(model, capsys):
    record("take.wav")
    model.meanwhile = lambda: record("take.wav", seconds=0.2)
    assert run(". -q") == 1
    assert "take.wav changed while it was read" in capsys.readouterr().err
    assert not takes()


def test_a_half_copied_file_is_reported_on_every_run_until_it_is_whole(model, capsys):
    record("take.wav")
    model.warnings = ["the file is cut short: its audio ends at 0.1 s of 5.0 s"]
    for _ in range(2):
        run(". -q")
        assert "take.wav: the file is cut short" in capsys.readouterr().err
    record("take.wav", seconds=5)
    model.warnings = []
    run(". -q")
    assert (takes(), capsys.readouterr().err) == ({"take.srt": 2}, "")


def test_a_new_recording_in_another_language_takes_the_old_outputs_place(model):
    record("take.wav")
    run(". --add-language")
    record("take.wav")
    model.language = "fr"
    run(". --add-language")
    assert takes() == {"take.fr.srt": 2}


def two_tracks(name):
    with av.open(name, "w") as container:
        mux(container, [audio_packets(container, noise(0.2, seed=seed), "flac") for seed in (1, 2)])


@pytest.mark.parametrize(
    ("runs", "files"),
    [
        (["--end 4", ""], {"ep.srt": 2}),
        (["", "--end 4"], {"ep.srt": 1, "ep.0-4s.srt": 2}),
        (["", "--task translate"], {"ep.srt": 1, "ep.en.srt": 2}),
        (["--task translate", ""], {"ep.srt": 1, "ep.original.srt": 2}),
        (["", "--track 1"], {"ep.srt": 1, "ep.track1.srt": 2}),
        (["--track 1", ""], {"ep.srt": 1, "ep.original.srt": 2}),
        (["--add-language", "--add-language --track 1"], {"ep.de.srt": 1, "ep.track1.de.srt": 2}),
        (["", "--track 0", "-l de"], {"ep.srt": 1}),
        (["--track 0", ""], {"ep.srt": 1}),
        (["", "-l fr"], {"ep.srt": 1, "ep.fr.srt": 2}),
        (["", "--speakers 2"], {"ep.srt": 2}),
        (["--speakers 2", ""], {"ep.srt": 1}),
    ],
)
def test_other_work_does_not_count_as_done_and_is_not_lost(runs, files):
    two_tracks("ep.mka")
    for flags in runs + runs[-1:] + runs[:1] * (len(files) > 1):
        assert run(f"ep.mka {flags}") == 0
    assert takes() == files


def test_a_named_file_that_holds_other_work_is_an_error(capsys):
    record("a.wav", "b.wav")
    assert [run(f"{each} -o one.srt") for each in ("a.wav", "b.wav", "a.wav --task translate")] == [0, 1, 1]
    assert "one.srt holds other work" in capsys.readouterr().err
    assert run("b.wav -o one.srt --overwrite") == 0
    assert subtitles() == {"one.srt": "b.wav"}


def test_redo_replaces_only_our_unedited_outputs():
    record("ours.wav", "edited.wav", "theirs.wav")
    Path("theirs.srt").write_text("Take 0")
    run(".")
    correct("edited.srt")
    assert run(". --redo") == 0
    assert takes() == {"edited.srt": 1, "ours.srt": 3, "theirs.srt": 0}


def test_a_dry_run_lists_the_work_and_changes_nothing(model, capsys, tmp_path):
    record("done.wav", "stale.wav")
    run(".")
    record("stale.wav", "new.wav")
    os.utime("done.wav")
    before = contents(tmp_path)
    assert run(". --dry-run") == 0
    listed = "new.wav -> new.srt\nstale.wav -> stale.srt (replaced: stale.wav has changed)\n"
    assert (capsys.readouterr().out, contents(tmp_path), model.loads) == (listed, before, 1)


def embedded(name):
    with av.open(name) as copy:
        return [(float(each.pts * each.time_base), bytes(each)) for each in copy.demux(subtitles=0) if each.size > 2]


def test_new_outputs_come_from_the_corrected_one(model):
    film("b.mkv")
    run("b.mkv")
    Path("b.srt").write_text("1\n00:00:00,250 --> 00:00:00,400\n<i>Corrected</i> by hand\n")
    assert run("b.mkv --embed -f vtt") == 0
    assert "00:00:00.250 --> 00:00:00.400\n<i>Corrected</i> by hand" in Path("b.vtt").read_text()
    assert embedded("b.subtitled.mkv") == [(0.25, b"<i>Corrected</i> by hand")]
    correct("b.srt", "hand", "ear")
    assert run("b.mkv --embed -f vtt") == 0
    assert "by ear" in Path("b.vtt").read_text()
    assert embedded("b.subtitled.mkv") == [(0.25, b"<i>Corrected</i> by ear")]
    assert model.loads == 1


def test_a_correction_reaches_the_other_outputs_but_not_the_json(model):
    record("talk.wav")
    run(". -f srt,txt,json")
    correct("talk.srt")
    run(". -f srt,txt,json")
    assert ["Corrected" in Path(name).read_text() for name in ("talk.txt", "talk.json")] == [True, False]
    assert model.loads == 1


@pytest.mark.parametrize(("flags", "name"), [("-o out", "out/talk.srt"), ("--add-language", "talk.de.srt")])
def test_a_correction_reaches_outputs_of_other_names_unless_they_are_redone(model, flags, name):
    record("talk.wav")
    run(".")
    for word in ("Once", "Twice"):
        correct("talk.srt", "Take", f"{word} Take")
        assert run(f"talk.wav {flags}") == 0
        assert word in Path(name).read_text()
    assert model.loads == 1
    assert run(f"talk.wav {flags} --redo") == run(f"talk.wav {flags}") == 0
    assert takes() == {"talk.srt": 1, name: 2}


def test_what_cannot_follow_is_named(capsys):
    record("talk.wav")
    run(". -f srt,txt")
    correct("talk.txt")
    run(". -f vtt -q")
    assert "talk.txt was edited, but has no times" in capsys.readouterr().err
    record("talk.wav")
    run(". -f vtt -q")
    assert "talk.srt is out of date too" in capsys.readouterr().err


def test_a_correction_that_cannot_be_read_is_not_passed_over(model):
    record("talk.wav")
    run(".")
    Path("talk.srt").write_text("no cues are left")
    assert (run(". -f vtt"), model.loads, os.path.exists("talk.vtt")) == (1, 1, False)


@pytest.mark.parametrize(("name", "flags"), [("b.srt", ""), ("theirs.srt", "--subtitles theirs.srt")])
def test_someones_subtitles_are_embedded_as_they_are(model, name, flags):
    film("b.mkv")
    Path(name).write_text("1\n00:00:00,250 --> 00:00:00,400\n<b>Theirs</b>\n")
    assert run(f"b.mkv --embed {flags}") == 0
    assert (embedded("b.subtitled.mkv"), model.loads) == ([(0.25, b"<b>Theirs</b>")], 0)


def test_microdvd_is_embedded_at_the_given_frame_rate():
    film("b.mkv")
    Path("theirs.sub").write_text("{50}{150}Theirs\n")
    assert run("b.mkv --embed --subtitles theirs.sub --frame-rate 100") == 0
    assert embedded("b.subtitled.mkv") == [(0.5, b"Theirs")]


def test_subtitles_are_embedded_from_a_pipe(monkeypatch):
    film("b.mkv")
    text = b"1\n00:00:00,250 --> 00:00:00,400\n<b>Theirs</b>\n"
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text)))
    assert run("b.mkv --embed --subtitles -") == 0
    assert embedded("b.subtitled.mkv") == [(0.25, b"<b>Theirs</b>")]


def test_someones_subtitles_are_not_taken_for_a_transcript():
    record("talk.wav")
    Path("talk.srt").write_text("1\n00:00:00,250 --> 00:00:00,400\nA translation\n")
    run(". -f txt")
    assert takes("*.txt") == {"talk.txt": 1}


@pytest.mark.parametrize("move", [os.rename, lambda old, new: shutil.copytree(old, new, copy_function=shutil.copy)])
def test_a_moved_or_copied_library_is_still_done_and_still_followed(model, move):
    record("old/a.wav", "old/b.wav", seconds=LONG)
    run("old --add-language")
    correct("old/b.de.srt")
    move("old", "new")
    assert (run("new --add-language"), model.loads) == (0, 1)
    record("new/a.wav", "new/b.wav")
    assert run("new --add-language") == 1
    assert takes("new/*.srt") == {"new/a.de.srt": 3, "new/b.de.srt": 2}


def test_without_notes_a_language_is_found_out_only_once(model):
    record("a.wav")
    run(". --add-language")
    forget()
    for _ in range(3):
        assert run(". --add-language") == 0
    assert (takes(), len(model.heard)) == ({"a.de.srt": 1}, 2)


@pytest.mark.parametrize("keeps_original", [False, True])
def test_subtitles_still_count_after_a_remux(model, keeps_original):
    film("ep.mp4")
    run(".")
    correct("ep.srt")
    remux("ep.mp4", "ep.mkv")
    if not keeps_original:
        os.remove("ep.mp4")
    assert run(".") == run(".") == 0
    assert (takes(), model.loads) == ({"ep.srt": 1}, 1)


def test_another_film_with_the_same_stem_is_not_taken_for_a_remux():
    film("ep.mp4")
    run(".")
    os.remove("ep.mp4")
    film("ep.mkv")
    run(".")
    assert subtitles() == {"ep.srt": "ep.mkv"}


def test_recordings_with_subtitles_in_the_language_can_be_skipped(model):
    names = ["a.eng.sdh.srt", "b.English.ass", "c.en.forced.srt", "d.de.srt", "e.2.en.srt"]
    for name in names:
        Path(name).write_text("1\n00:00:00,250 --> 00:00:00,400\nTheirs\n")
    record(*(f"{stem}.wav" for stem in ["a", "b", "c", "d", "e", "e.2"]))
    film("plain.mkv")
    run("plain.mkv --embed --subtitles a.eng.sdh.srt")
    os.replace("plain.subtitled.mkv", "plain.mkv")
    assert run(". -l en --skip-subtitled") == 0
    assert model.heard == ["c.wav", "d.wav", "e.wav"]


def test_notes_of_the_first_release_still_count(model, capsys):
    names = ["kept.wav", "replaced.wav", "other.mp3", "other.wav", "english.wav", "tagged.wav"]
    record(*names)
    for name in names:
        os.utime(name, (1700000000.5, 1700000000.5))
    for name in ["kept.srt", "replaced.srt", "other.srt", "english.srt", "tagged.de.srt"]:
        Path(name).write_text("Take 0")
    here, state = os.path.realpath("."), Path(os.environ["XDG_STATE_HOME"], "whisperapp")
    state.mkdir(parents=True)
    stored = Path(__file__).with_name("notes-version-1.jsonl").read_text().rstrip().replace("/library", here)
    (state / f"{hashlib.sha256(here.encode()).hexdigest()[:32]}.jsonl").write_text(stored)
    for flags in ("", "--redo"):
        assert run(f"tagged.wav --add-language {flags}") == 0
    for _ in range(2):
        assert run(" ".join(names[:-1])) == 1
        assert "replaced.srt is out of date" in capsys.readouterr().err
    assert {name: take for name, take in takes().items() if take} == {"other.wav.srt": 1, "english.original.srt": 2}


@pytest.mark.parametrize("seed", range(10))
def test_whatever_happens_no_edit_is_lost_and_no_stale_output_is_passed(model, seed):
    draw, place = random.Random(seed), Path("0")
    flags, suffix = draw.choice([("", ".srt"), ("--add-language", ".de.srt")])
    record("0/a.wav")
    run(f"0 {flags}")
    is_edited = is_stale = False
    for step in range(1, 15):
        output, event = place / f"a{suffix}", draw.choice(["edit", "replace", "touch", "move", "delete"])
        if event == "move":
            place = place.rename(str(step))
        elif event == "touch":
            os.utime(place / "a.wav", (step, step))
        elif event == "replace":
            record(place / "a.wav")
        else:
            correct(output) if event == "edit" else output.unlink()
        is_edited = event != "delete" and (is_edited or event == "edit")
        is_stale = is_edited and (is_stale or event == "replace")
        heard = len(model.heard)
        assert run(f"{place} {flags}") == is_stale
        assert len(model.heard) - heard == (event in ("replace", "delete") and not is_edited)
        assert ("Corrected" in (place / f"a{suffix}").read_text()) == is_edited
