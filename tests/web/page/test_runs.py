"""Transcribing: one file, a batch, the options, and what the page says when something is wrong."""

from zipfile import ZipFile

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
    tab,
    texts,
    title,
    transcribe,
    unfold,
    visit,
    wait_until_done,
    wait_until_saved,
)
from tests.web.serving import eventually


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
    cue(page, 1).press_sequentially("So. ")
    button(page, "Reset the style").click()
    unfold(page, "Whole document")
    button(page, "Cut the cues again").click()
    expect(message(page)).to_contain_text("Cut the cues again in")
    assert "So." in texts(page)[0] and max(map(len, "\n".join(texts(page)).splitlines())) > 20


def test_a_bad_value_is_shown_at_its_field_before_any_upload(page):
    tab(page, "Transcribe")
    unfold(page, "More options", "Search")
    retype(field(page, "beam_size"), "0", then="Tab")
    problem = page.locator("#option-beam_size .problem")
    expect(problem).to_have_text("Beams: should be greater than or equal to 1.")
    expect(field(page, "patience")).to_be_focused()
    button(page, "Reset the options").click()
    expect(problem).to_be_hidden()


def test_a_translation_of_a_part_says_so_and_leaves_no_end_behind(page):
    tab(page, "Transcribe")
    unfold(page, "More options", "What to listen to")
    retype(field(page, "language"), "fr")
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


def test_drops_add_up_and_a_folder_is_named(page, tmp_path):
    (tmp_path / "album").mkdir()
    tab(page, "Transcribe")
    drop(page, tmp_path / "album", path_of("short"))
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
    expect(recent(page, names[2])).to_have_count(0)
    with ZipFile(download(page, "Download the batch as a zip")[1]) as archive:
        assert {name: b"Edited." in archive.read(name) for name in archive.namelist()} == {
            "a.srt": True,
            "b.srt": False,
        }


def test_a_long_run_shows_progress_is_edited_meanwhile_and_can_be_cancelled(page, lecture):
    transcribe(page, lecture)
    expect(page.locator("#progress")).to_contain_text("Transcribed")
    expect(title(page)).to_have_text("lecture.wav")
    cue(page, 1).press_sequentially("Edited. ")
    act(page, "Cancel", "lecture.wav")
    expect(recent(page, "lecture.wav")).to_contain_text("Cancelled, edited")
    act(page, "Open", "lecture.wav")
    expect(page.locator("#editor .warnings")).to_contain_text("Cancelled. The text goes up to")
    assert texts(page)[0].startswith("Edited. ")
