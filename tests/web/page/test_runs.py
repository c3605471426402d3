"""Transcribing: one file, a batch, the options, and what the page says when something is wrong."""

import re
from threading import Event
from zipfile import ZipFile

import pytest
from playwright.sync_api import expect

from tests.media import TEXTS, path_of, wer
from tests.web.page.browsing import (
    act,
    add_files,
    button,
    cue,
    download,
    downloaded_text,
    downloaded_transcript,
    drop,
    facts,
    in_memory,
    message,
    notice,
    press,
    recent,
    retype,
    row,
    tab,
    texts,
    title,
    transcribe,
    unfold,
    unreachable,
    visit,
    wait_until_done,
    wait_until_saved,
)
from tests.web.serving import eventually
from whisperapp.stream import Stream


def recording(name, speech="short"):
    return in_memory(name, path_of(speech).read_bytes())


def field(page, name):
    return page.locator(f"#option-{name} input")


def test_a_run_gives_the_librarys_cues_in_a_style_that_outlasts_a_reload(page):
    transcribe(page, recording("medium.ogg", "medium"))
    wait_until_done(page, "medium.ogg")
    assert wer(TEXTS["medium"], " ".join(texts(page))) < 0.2
    transcript = downloaded_transcript(page)
    assert downloaded_text(page, "SRT") == transcript.render("srt") and transcript.segments[0].tokens
    unfold(page, "Subtitle style")
    retype(field(page, "max_line_width"), "20", then="Tab")
    narrow = [each.text.strip() for each in transcript.as_cues(max_line_width=20).segments]
    eventually(lambda: texts(page)[:2] == narrow[:2])
    wait_until_saved(page)
    visit(page)
    tab(page, "Edit")
    unfold(page, "Subtitle style")
    expect(field(page, "max_line_width")).to_have_value("20")
    assert texts(page)[:2] == narrow[:2] and downloaded_text(page, "SRT") == transcript.render("srt", max_line_width=20)
    cue(page, 1).press_sequentially("So, to begin with, a long line. ")
    expect(row(page, 1).locator(".problems")).to_contain_text("Line over 20")
    button(page, "Reset the style").click()
    expect(row(page, 1).locator(".problems")).not_to_contain_text("Line over 20")
    unfold(page, "Whole document")
    button(page, "Cut the cues again").click()
    expect(message(page)).to_contain_text("Cut the cues again in")
    assert "So, to begin" in texts(page)[0] and max(map(len, "\n".join(texts(page)).splitlines())) > 20


def test_a_bad_value_is_shown_at_its_field_before_any_upload(page):
    tab(page, "Transcribe")
    unfold(page, "More options", "Search")
    retype(field(page, "beam_size"), "0", then="Tab")
    problem = page.locator("#option-beam_size .problem")
    expect(problem).to_have_text("Beams: should be greater than or equal to 1.")
    expect(field(page, "patience")).to_be_focused()
    page.locator("#transcribe").click()
    expect(notice(page)).to_contain_text("Beams: should be")
    button(page, "Reset the options").click()
    expect(problem).to_be_hidden()


def test_a_translation_of_a_part_says_so_and_leaves_no_end_behind(page):
    tab(page, "Transcribe")
    unfold(page, "More options", "What to listen to")
    retype(field(page, "language"), "fr")
    expect(field(page, "language")).to_have_value("fr")
    expect(field(page, "language")).to_be_focused()
    retype(field(page, "end"), "4")
    page.get_by_role("radio", name="Translate").check()
    transcribe(page, recording("entretien.ogg", "french"))
    wait_until_done(page, "entretien.ogg (translated into English to 00:04)")
    expect(facts(page)).to_contain_text("English, from French")
    assert download(page, "SRT")[0] == "entretien.en.srt"
    tab(page, "Transcribe")
    expect(field(page, "end")).to_have_value("")
    button(page, "Reset the options").click()
    expect(field(page, "language")).to_have_value("")


def test_the_editor_does_not_cut_off_typing_in_the_options(page, proxy):
    tab(page, "Transcribe")
    add_files(page, recording("quiet.ogg"))
    proxy.hang()
    page.locator("#transcribe").click()
    field(page, "hotwords").press_sequentially("Ada ")
    proxy.mend()
    expect(title(page)).to_have_text("quiet.ogg")
    page.keyboard.type("Lovelace")
    expect(field(page, "hotwords")).to_have_value("Ada Lovelace")
    retype(field(page, "hotwords"), "", then="Tab")


def test_drops_add_up_and_a_folder_or_a_moved_file_is_named(page, tmp_path):
    (tmp_path / "album").mkdir()
    tab(page, "Transcribe")
    drop(page, tmp_path / "album", tmp_path / "moved.ogg", path_of("short"))
    expect(notice(page)).to_contain_text("“moved.ogg” cannot be read")
    expect(notice(page)).to_contain_text("“album” is a folder")
    files = page.locator("#recordings tr.file")
    expect(files).to_have_count(1)
    drop(page, path_of("thanks"))
    expect(files).to_have_count(2)
    expect(notice(page)).to_be_hidden()
    files.first.get_by_label("Remove this file").click()
    expect(files).to_have_count(1)
    expect(files).to_contain_text("thanks")
    page.locator("#recordings").get_by_label("Clear").click()


def test_a_batch_outlasts_a_reload_and_its_zip_holds_what_the_editor_shows(page):
    names = ["a.ogg", "b.ogg", "<i>c.ogg"]
    transcribe(page, *map(recording, names), in_memory("notes.ogg", b"not a recording"))
    expect(notice(page)).to_contain_text("otes.ogg is not an audio or video file")
    visit(page)
    for name in names:
        expect(recent(page, name)).to_contain_text("Done")
    for name in names[:2]:
        act(page, "Open", name)
        expect(title(page)).to_have_text(name)
        expect(cue(page, 1)).to_be_focused()
        page.keyboard.type("Edited. ")
    unfold(page, "Whole document")
    button(page, "Discard edits").click()
    expect(message(page)).to_contain_text("Discarded")
    recent(page, names[2]).get_by_role("button", name="Open").focus()
    press(page, "Tab", "Tab", "Enter")
    expect(notice(page)).to_contain_text("Deleted")
    expect(page.locator("#recent .virtual-row").filter(has_text=names[2])).to_have_count(0)
    expect(page.get_by_role("tab", name="Recent work")).to_be_focused()
    with ZipFile(download(page, "Download the batch as a zip")[1]) as archive:
        assert {name: b"Edited." in archive.read(name) for name in archive.namelist()} == {
            "a.srt": True,
            "b.srt": False,
        }


@pytest.fixture
def endless(monkeypatch):
    """No run ends during the test, however fast the machine is."""
    is_over, transcript = Event(), Stream.transcript
    monkeypatch.setattr(Stream, "transcript", lambda stream: is_over.wait() and transcript(stream))
    yield
    is_over.set()


def test_a_long_run_shows_progress_is_edited_and_can_be_cancelled(page, lecture, endless):
    transcribe(page, lecture)
    expect(page.locator("#progress")).to_contain_text("Transcribed")
    expect(title(page)).to_have_text("lecture.wav")
    waveform = page.locator("#editor .waveform")
    expect(waveform).to_have_attribute("data-note", re.compile("comes when the run ends"))
    cue(page, 1).press_sequentially("Edited. ")
    expect(waveform).to_have_attribute("data-peaks", "true")
    listed = recent(page, "lecture.wav")
    listed.get_by_role("button", name="Cancel").press("Enter")
    expect(listed).to_contain_text("Cancelled, edited")
    expect(button(page, "Open lecture.wav")).to_be_focused()
    press(page, "Enter")
    expect(page.locator("#editor .warnings")).to_contain_text("Cancelled. The text goes up to")
    assert texts(page)[0].startswith("Edited. ")


def test_transcribe_works_again_after_the_server_was_lost_under_it(page, proxy):
    tab(page, "Transcribe")
    add_files(page, recording("again.ogg", "thanks"))
    proxy.hang()
    with page.expect_request(re.compile("queue/join")):
        page.locator("#transcribe").click()
    proxy.cut()
    expect(unreachable(page)).to_be_visible()
    with page.expect_event("load"):  # Gradio reloads the page, as one of its own requests was lost.
        proxy.mend()
    page.locator("body[data-ready]").wait_for()
    transcribe(page, recording("again.ogg", "thanks"))
    wait_until_done(page, "again.ogg")
