"""Recording and live captions. The browser's fake microphone repeats a passage of speech."""

import re

from playwright.sync_api import expect

from tests.media import TEXTS
from tests.web.page.browsing import (
    act,
    button,
    cue,
    download,
    downloaded_transcript,
    facts,
    notice,
    recent,
    tab,
    texts,
    title,
    unfold,
    visit,
)
from whisperapp.audio.recording import open_audio

# Case and marks depend on how much had been heard when the words settled.
FIRST_WORDS = re.compile(r"\W+".join(TEXTS["medium"].split()[1:3]), re.IGNORECASE)


def indicator(page):
    return page.locator("#status [data-part=microphone]")


def is_on(page):
    return page.evaluate("tracks.some(track => track.readyState === 'live')")


def record_for(page, seconds):
    page.wait_for_function(f"document.querySelector('[data-part=recorded]').textContent >= '00:{seconds:02}'")


def seconds_in(path):
    with open_audio(path) as recording:
        return sum(block.shape[1] for block in recording.blocks()) / 16_000


def start_recording(page):
    tab(page, "Transcribe")
    page.locator("#recorder").get_by_role("button", name="Record", exact=True).click()


def start_listening(page):
    tab(page, "Live")
    button(page, "Start listening").click()
    expect(indicator(page)).to_be_visible()


def test_a_recording_shows_on_every_tab_and_is_transcribed(page):
    start_recording(page)
    tab(page, "Edit")
    expect(indicator(page)).to_be_visible()
    assert "Recording" in page.title()
    record_for(page, 3)
    button(page, "Stop the microphone").click()
    assert not is_on(page) and "Recording" not in page.title()
    tab(page, "Transcribe")
    page.locator("#recorder").get_by_label("Download").wait_for()
    page.locator("#transcribe").click()
    expect(cue(page, 1)).to_have_value(FIRST_WORDS)
    expect(recent(page, "Recording")).to_have_count(1)


def test_a_reload_keeps_a_recording_that_was_under_way(page):
    start_recording(page)
    record_for(page, 4)
    visit(page)
    act(page, "Transcribe", "Not transcribed")
    expect(facts(page)).to_contain_text("tiny")
    expect(cue(page, 1)).to_have_value(FIRST_WORDS)
    expect(recent(page, "Not transcribed")).to_have_count(0)


def test_a_lost_microphone_ends_the_recording_which_is_saved_without_the_server(page, proxy):
    start_recording(page)
    record_for(page, 2)
    proxy.cut()
    page.evaluate("tracks.at(-1).dispatchEvent(new Event('ended'))")
    expect(notice(page)).to_contain_text("The microphone was lost")
    expect(indicator(page)).to_be_hidden()
    assert not is_on(page) and seconds_in(download(page, "Save the recording")[1]) > 0.5
    proxy.mend()
    visit(page)


def test_live_captions_outlast_failed_requests_and_stop_does_not_wait_for_a_hung_server(page, proxy, server):
    start_listening(page)
    expect(page.locator("#captions [data-part=settled]")).not_to_be_empty()
    proxy.cut()
    expect(page.locator("#captions")).to_contain_text("will catch up")
    proxy.mend()
    expect(page.locator("#captions [data-part=state]")).to_have_text("Listening")
    proxy.hang()
    settled = page.locator("#captions [data-part=settled]").text_content()
    button(page, "Stop").click()
    assert not is_on(page)
    expect(indicator(page)).to_be_hidden()
    proxy.mend()
    button(page, "Edit these captions").click()
    expect(title(page)).to_contain_text("Live")
    transcript = downloaded_transcript(page)
    assert FIRST_WORDS.search(transcript.text) and not any("not settled" in each.doubts for each in transcript.segments)
    assert " ".join(transcript.text.split()).startswith(settled.strip())
    assert transcript.segments[-1].end <= transcript.duration + 1  # Nothing was heard after Stop.


def test_a_stopped_server_and_a_reload_leave_the_live_words_and_the_recording(page, proxy):
    start_listening(page)
    expect(page.locator("#captions [data-part=text]")).to_contain_text(FIRST_WORDS)
    proxy.cut()
    expect(page.locator("#captions")).to_contain_text("will catch up")
    words = page.locator("#captions [data-part=text]").text_content().split()
    button(page, "Stop").click()
    expect(notice(page)).to_contain_text("Captions ended early")
    proxy.mend()
    visit(page)
    act(page, "Open", "Live")
    expect(page.locator("#editor .warnings")).to_contain_text("end before the recording does")
    assert words and " ".join(texts(page)).split() == words
    unfold(page, "Whole document")
    assert seconds_in(download(page, "Save the recording")[1]) > 1
