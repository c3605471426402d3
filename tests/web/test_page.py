"""Transcribe, Batch and Live, in Chromium."""

import re
from itertools import pairwise
from zipfile import ZipFile

import pytest
from playwright.sync_api import expect

from tests.media import TEXTS, path_of, speech, wer, write_media
from tests.web import browsing as user
from tests.web.serving import eventually, was_stopped_early

NOT_MEDIA = user.in_memory("notes.mp3", b"not a recording" * 20)


def test_a_video_is_transcribed_reviewed_and_downloaded_with_the_edit(page, streams, tmp_path):
    page.get_by_label("Hotwords").fill("garden, vegetables")
    page.get_by_role("combobox", name="Language").fill("Engl")
    page.get_by_role("option", name="English", exact=True).click()
    user.transcribe(page, write_media(tmp_path / "talk.v2.webm", speech("long")[: 16 * 16_000], video=True, fps=2))
    expect(user.texts(page).first).to_contain_text("library")
    expect(page.locator(".job")).to_be_hidden()
    original = streams[0].transcript()
    assert original.options == {"hotwords": ("garden", "vegetables"), "language": ("en",), "word_timestamps": True}

    user.texts(page).nth(1).click()
    assert user.player_time(page) == pytest.approx(original.segments[1].start, abs=0.01)
    expect(page.locator(".segments li").nth(1)).to_have_attribute("aria-current", "true")
    page.keyboard.press("Control+End")
    page.keyboard.type(" Zanzibar")
    user.wait_for_subtitle(page, "Zanzibar")
    page.keyboard.press("Control+Enter")  # Plays on into the next segment.
    expect(page.locator(".segments li").nth(2)).to_have_attribute("aria-current", "true")

    for format in ("SRT", "VTT", "ASS", "TSV", "TXT", "JSON"):
        name, path = user.download(page, format)
        assert name == f"talk.v2.{format.lower()}" and "Zanzibar" in path.read_text(encoding="utf-8")
    edited = user.downloaded_transcript(page)
    assert edited.segments[0] == original.segments[0] and edited.frame_rate == 2 and not edited.warnings
    assert edited.segments[1].words[0] == original.segments[1].words[0]


def test_segments_arrive_during_the_work_and_cancel_stops_it(page, server, streams, lecture):
    user.transcribe(page, lecture)
    user.texts(page).first.fill("Edited meanwhile.")
    count = user.texts(page).count()
    expect(user.texts(page).nth(count)).to_be_attached()
    expect(page.locator(".job")).to_contain_text(re.compile(r"\d of 3\d:\d\d · about [\d:]+ left"))
    user.button(page, "Cancel").click()
    expect(page.get_by_role("alert")).to_contain_text("Cancelled")
    eventually(lambda: server.service.jobs == 0)
    assert was_stopped_early(streams[0])
    kept = user.downloaded_transcript(page)
    assert kept.text.startswith("Edited meanwhile.") and len(kept.segments) > count
    assert "Incomplete" in kept.warnings[0]


def test_a_bad_file_a_bad_option_and_a_new_run_leave_edits_alone(page):
    user.open_saved(page, user.transcript_of("One two."))
    user.texts(page).first.fill("Precious.")
    page.get_by_label("Open JSON").set_input_files(user.in_memory("broken.json", b"{"))
    expect(page.get_by_role("alert")).to_contain_text(re.compile("broken.json.*not a JSON"))
    user.transcribe(page, NOT_MEDIA)
    expect(page.get_by_role("alert")).to_contain_text(re.compile("notes.mp3.*not an audio or video file"))
    page.get_by_role("button", name="More options").click()
    page.get_by_label("Beam size").fill("many")
    user.transcribe(page, path_of("short"))
    expect(page.get_by_role("alert")).to_contain_text("beam_size")
    page.get_by_label("Beam size").fill("")
    user.button(page, "Transcribe").click()
    expect(user.texts(page).first).to_contain_text("train")
    page.get_by_label("Transcript", exact=True).select_option(label="1. talk.json (edited)")
    expect(user.texts(page)).to_have_text(["Precious."])


def test_a_file_that_the_browser_cannot_play_is_heard_all_the_same(page, tmp_path):
    user.transcribe(page, write_media(tmp_path / "old.wma", speech("short"), codec="wmav2", bit_rate=32_000))
    page.wait_for_function("document.querySelector('video')?.duration > 2")
    user.texts(page).first.click()
    expect(page.get_by_role("region", name="Player").get_by_text("The train leaves")).to_be_visible()


def test_a_batch_has_a_status_for_each_file_and_one_zip_with_the_edits(page):
    short, thanks = (path_of(name).read_bytes() for name in ("short", "thanks"))
    files = [
        user.in_memory("<img src=x>.ogg", short),
        NOT_MEDIA,
        *[user.in_memory("a.ogg", each) for each in (short, thanks)],
    ]
    user.tab(page, "Batch")
    page.locator("#batch input[type=file]").set_input_files(files)
    user.button(page, "Transcribe all").click()
    rows = page.locator(".files li")
    expect(rows).to_contain_text(["<img src=x>.oggDone", "not an audio or video file", "Done", "Done"])
    user.button(rows.first, "Review").click()
    user.texts(page).first.fill("Corrected.")
    user.tab(page, "Batch")
    page.get_by_label("TXT").check()
    with ZipFile(user.download(page, "Download zip")[1]) as archive:
        contents = {name: archive.read(name).decode() for name in archive.namelist()}
    assert contents.keys() == {
        f"{stem}.{end}" for stem in ("_img src=x_", "a.ogg", "a.ogg (2)") for end in ("srt", "txt")
    }
    assert "Corrected." in contents["_img src=x_.srt"]
    assert wer(TEXTS["short"], contents["a.ogg.txt"]) == wer(TEXTS["thanks"], contents["a.ogg (2).txt"]) == 0


def test_a_recording_from_the_microphone_is_transcribed(page):
    user.button(page, "Record").click()
    page.get_by_role("button", name=re.compile(r"Stop recording · (?!00:0[0-5])")).click()
    user.button(page, "Transcribe").click()
    expect(page.locator(".segments")).to_contain_text(re.compile("brother|garden|house"))


def test_live_captions_settle_and_never_change(page, server):
    user.tab(page, "Live")
    page.locator(".captions").evaluate("""captions => {
        const [settled, tentative] = captions.children;
        window.seen = [];
        new MutationObserver(() => seen.push([settled.textContent, tentative.textContent]))
            .observe(captions, { childList: true, subtree: true, characterData: true });
    }""")
    user.button(page, "Start listening").click()
    expect(page.get_by_role("log")).to_contain_text("garden")
    user.button(page, "Stop").click()
    user.button(page, "Review and download").click()
    settled, tentative = zip(*page.evaluate("seen"), strict=True)
    assert all(later.startswith(earlier) for earlier, later in pairwise(settled))
    assert any(tentative) and not tentative[-1]
    assert page.locator(".tentative").evaluate("tail => getComputedStyle(tail).fontStyle") == "italic"
    assert user.downloaded_transcript(page).text == settled[-1].strip()
    eventually(lambda: server.service.jobs == 0 and not server.state.live_sessions)


def test_every_tab_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    user.open_saved(page, user.transcript_of("Donaudampfschifffahrt" * 5), name="a-long-name" * 9 + ".json")
    overflowing = "[...document.querySelectorAll('.panel *')].filter(each => each.getBoundingClientRect().right > 360)"
    for name in ("Review", "Transcribe", "Batch", "Live"):
        user.tab(page, name)
        page.locator(f"#{name.lower()}").wait_for()
        assert page.evaluate(f"{overflowing}.map(each => each.outerHTML)") == []
