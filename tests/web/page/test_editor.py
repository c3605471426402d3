"""The editor, by mouse and keys, on a saved transcript with a video."""

import itertools
import json
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.media import TEXTS, silence, speech, write_media
from tests.web.page.browsing import (
    button,
    choose,
    cue,
    download,
    downloaded_text,
    downloaded_transcript,
    in_memory,
    message,
    notice,
    open_files,
    player,
    press,
    retype,
    row,
    shown,
    tab,
    texts,
    transcript_of,
    unfold,
    wait_for_player,
)
from tests.web.serving import eventually
from whisperapp import Segment, Transcript, Word

LINES = ["We met in the gardin at noon.", "The gate was open.", "Nobody left the gardin."]
CUES = [
    ("00:01.000", "00:04.000", LINES[0]),
    ("00:05.000", "00:08.000", LINES[1]),
    ("00:09.000", "00:12.000", LINES[2]),
]
NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("media") / "talk.webm"
    return in_memory(
        path.name, write_media(path, speech("long")[: 13 * 16_000], rate=48_000, video=True, fps=5).read_bytes()
    )


def open_talk(page, *recording, lines=LINES, **given):
    saved = transcript_of(*lines, **given).render("json").encode()
    open_files(page, in_memory(f"talk{next(NUMBERS)}.json", saved), *recording)
    expect(cue(page, 1)).to_be_focused()


def test_what_is_typed_is_what_is_downloaded(page):
    open_talk(page)
    retype(row(page, 2).get_by_label("End"), "7.2")
    cue(page, 2).click()
    press(page, "Control+End", "Shift+Enter")
    page.keyboard.type("<b>And</b> the lock lay broken in the long wet grass.")
    expect(row(page, 2).locator(".lengths")).to_have_text("1853")
    expect(row(page, 2).locator(".problems")).to_have_text("Line over 42 · Too fast")
    expect(row(page, 2).locator(".speed")).to_have_text("32.3/s")
    expected = "00:00:05.000 --> 00:00:07.200\nThe gate was open.\n&lt;b&gt;And&lt;/b&gt; the lock lay broken"
    assert expected in downloaded_text(page, "VTT")
    with page.expect_download() as saved:
        press(page, "Control+S")
    assert expected in Transcript.from_dict(json.loads(saved.value.path().read_bytes())).render("vtt")


def test_chinese_is_cut_between_words_and_unmarked_sentences_stay_apart(page):
    sentences = ["根据国家统计局公布的数据今年上半年全国居民收入保持增长", "市场需求持续回升"]
    segments, start = [], 0
    for text in sentences:
        words = [Word(each, start + place / 5, start + (place + 1) / 5, 1) for place, each in enumerate(text)]
        segments.append(Segment(start, words[-1].end, text, language="zh", words=words))
        start = words[-1].end + 0.6
    run = Transcript(segments, "zh", start)
    open_files(page, in_memory("chinese.json", run.render("json").encode()))
    lines = "\n".join(texts(page))
    assert "".join(lines.split()) == "".join(sentences) and lines.count("\n") >= 2
    assert all(word in lines for word in ["统计局", "数据", "今年", "上半年", "全国", "居民", "收入"])
    assert "增长市场" not in lines and downloaded_text(page, "SRT") == run.render("srt")


@pytest.mark.parametrize("typed, reason", [("0.5", "must end after it starts"), ("soon", "is not a time")])
def test_a_refused_time_leaves_its_field(page, typed, reason):
    open_talk(page)
    retype(row(page, 1).get_by_label("End"), typed, then="Tab")
    expect(message(page)).to_contain_text(reason)
    assert shown(page) == CUES
    press(page, "Shift+Tab", "ArrowUp", "Shift+ArrowDown")
    expect(message(page)).to_be_empty()
    assert shown(page)[0][1] == "00:04.090"


def test_every_edit_by_key_is_undone_and_redone(page):
    open_talk(page)
    states = [shown(page)]

    def edit(*keys, typed=""):
        press(page, *keys)
        page.keyboard.type(typed)
        states.append(shown(page))
        return texts(page)

    assert edit("F8", typed="garden")[0] == "We met in the garden at noon."
    edit("Enter", *["ArrowRight"] * 8, "Alt+Enter")
    assert shown(page)[1:3] == [("00:05.000", "00:05.500", "The gate"), ("00:05.500", "00:08.000", "was open.")]
    assert edit("Control+J")[2] == f"was open.\n{LINES[2]}"
    assert edit("Alt+ArrowUp", "Control+D") == ["We met in the garden at noon.", f"was open.\n{LINES[2]}"]
    assert edit("Alt+ArrowUp", "Alt+Shift+ArrowUp")[0] == ""
    assert edit(typed="Before")[0] == "Before"
    assert edit("Alt+Shift+ArrowDown")[:2] == ["Before", ""]
    for state in reversed(states[:-1]):
        press(page, "Control+Z")
        assert shown(page) == state
    assert states[0] == CUES
    for state in states[1:]:
        press(page, "Control+Shift+Z")
        assert shown(page) == state
    page.keyboard.type("mistake")
    press(page, "Escape")
    assert shown(page) == states[-1]


def test_buttons_edit_too_and_a_double_click_deletes_one_cue(page):
    open_talk(page)
    button(page, "Delete").dblclick()
    assert texts(page) == LINES[1:]
    button(page, "Merge").click()
    button(page, "Split").click()
    assert texts(page) == LINES[1:]
    button(page, "Add above").click()
    button(page, "Add below").click()
    assert texts(page) == [LINES[1], "", "", LINES[2]]
    button(page, "Undo").click(click_count=5)
    assert shown(page) == CUES


def test_find_takes_typing_passes_tab_and_replaces(page):
    open_talk(page)
    press(page, "Control+F")
    page.keyboard.type("the")
    expect(message(page)).to_have_text("3 matches")
    press(page, "Enter", "Enter")
    expect(row(page, 2).locator(".chosen")).to_have_text("The")
    press(page, "Tab", "Space", "Tab", "Tab")
    expect(message(page)).to_have_text("2 matches")
    page.keyboard.type("our")
    press(page, "Enter", "Enter")
    assert texts(page) == [*LINES[:2], "Nobody left our gardin."]
    press(page, "Control+Z", "Tab", "Tab", "Enter")
    assert texts(page) == [line.replace("the", "our") for line in LINES]
    press(page, "Control+Z")
    assert shown(page) == CUES
    retype(page.get_by_label("Find", exact=True), "", then="Escape")


def test_unsure_words_are_visited_and_accepted(page):
    open_talk(page, lines=["a gardin", *["filler"] * 60, "the gardin"])
    press(page, "Shift+F8")
    expect(cue(page, 62)).to_be_focused()
    press(page, "Alt+ArrowUp", "Alt+ArrowDown")
    expect(cue(page, 62)).to_be_focused()
    press(page, "F8", "F9")
    expect(cue(page, 62)).to_be_focused()
    expect(cue(page, 62)).to_be_in_viewport()
    expect(row(page, 62).locator(".unsure")).to_have_text("gardin")
    button(page, "Accept").click()
    expect(message(page)).to_have_text("Nothing unsure is left.")
    assert len(shown(page)) < 30
    assert min(word.probability for each in downloaded_transcript(page).segments for word in each.words) > 0.5


def test_times_are_shifted_but_never_below_zero(page):
    open_talk(page)
    unfold(page, "Shift times")
    retype(page.get_by_label("Seconds", exact=True), "-1,5")
    expect(message(page)).to_contain_text("would start before the recording")
    retype(page.get_by_label("Seconds", exact=True), "2.5")
    cue(page, 3).click()
    button(page, "Shift from this cue").click()
    assert [start for start, _, _ in shown(page)] == ["00:03.500", "00:07.500", "00:14.000"]


def test_speakers_are_renamed_and_reassigned_and_read_as_paragraphs(page):
    open_talk(page, speakers=["Speaker 1", "Speaker 2", "Speaker 2"])
    unfold(page, "Speakers")
    retype(page.get_by_label("New name"), "<Ada>")
    retype(row(page, 2).get_by_label("Speaker"), "<Ada>")
    assert downloaded_text(page, "TXT") == f"<Ada>: {LINES[0]} {LINES[1]}\n\nSpeaker 2: {LINES[2]}\n"
    button(page, "Reading").click()
    expect(page.locator("#editor article")).to_have_text(
        [f"00:01<Ada>{LINES[0]} {LINES[1]}", f"00:09Speaker 2{LINES[2]}"]
    )
    button(page, "Cues").click()


def test_a_cue_plays_to_its_end_at_the_chosen_speed(page, video):
    open_talk(page, video)
    wait_for_player(page, "video.readyState > 1")
    press(page, "Enter", "Alt+PageUp", "Alt+PageUp", "Alt+PageUp", "Alt+PageUp")
    expect(page.locator("#editor .subtitle")).to_have_text(LINES[1])
    press(page, "Control+Enter")
    wait_for_player(page, "video.paused && video.currentTime === 8")
    assert player(page, "playbackRate") == 3
    page.locator("#editor .waveform").press("Shift+ArrowRight")
    press(page, "Control+.")
    press(page, "ArrowLeft", "Control+,", "Alt+PageDown")
    assert shown(page)[1][:2] == ("00:07.100", "00:08.100") and player(page, "playbackRate") == 2


def test_edges_and_whole_cues_are_dragged_on_the_waveform(page, video):
    open_talk(page, video)
    expect(page.locator("#editor .waveform")).to_have_attribute("data-peaks", "true")
    region = page.locator("#editor .waveform [part~=region]").filter(has_text=LINES[1])
    second = region.bounding_box()["width"] / 3

    def drag(target, seconds):
        box = target.bounding_box()
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x + seconds * second, y, steps=4)
        page.mouse.up()
        return [float(time[3:]) for time in shown(page)[1][:2]]

    start, end = drag(region.locator("[part~=region-handle-right]"), -1)
    assert start == 5 and end == pytest.approx(7, abs=0.1)
    moved = drag(region, 1)
    assert moved[0] == pytest.approx(6, abs=0.1) and moved[1] - moved[0] == pytest.approx(end - start)
    press(page, "Control+Z", "Control+Z")
    assert shown(page) == CUES


def test_a_video_with_sound_that_the_browser_lacks_plays_with_sound(page, tmp_path):
    film = write_media(tmp_path / "film.mp4", speech("medium"), rate=48_000, codec="ac3", video=True, fps=5)
    open_talk(page, in_memory(film.name, film.read_bytes()))
    sound = page.locator("#editor .screen audio")
    expect(sound).to_have_attribute("src", re.compile("sound.wav"))
    press(page, "Control+Shift+Enter")
    eventually(
        lambda: sound.evaluate("each => !each.paused && each.currentTime > 0.5 && each.webkitAudioDecodedByteCount")
    )
    press(page, "Control+Shift+Enter")
    assert player(page, "videoWidth") == 64


@pytest.mark.parametrize("format", ["srt", "vtt", "ass"])
def test_a_subtitle_file_comes_back_as_it_was(page, format):
    text = transcript_of(*LINES).render(format).replace("Arial", "Georgia")
    open_files(page, in_memory(f"film.{format}", text.encode()))
    assert shown(page) == CUES
    retype(row(page, 3).get_by_label("End"), "11")
    name, path = download(page, format.upper())
    assert name == f"film.{format}" and path.read_text() == text.replace("00:12", "00:11")


def test_a_late_subtitle_file_is_retimed_to_its_recording(page, tmp_path):
    recording = write_media(tmp_path / "early.wav", np.concatenate([silence(1), speech("short"), silence(8)]))
    late = f"1\n00:00:06,000 --> 00:00:09,000\n{TEXTS['short']}\n"
    open_files(page, in_memory("late.srt", late.encode()))
    choose(page, button(page, "Open subtitles and video"), recording)
    wait_for_player(page, "video.duration > 9")
    button(page, "Re-time").click()
    expect(notice(page)).to_contain_text("1 cue moved")
    assert float(shown(page)[0][0][3:]) == pytest.approx(1, abs=0.5)
    press(page, "Control+Z")
    assert shown(page)[0][0] == "00:06.000"


def test_a_file_that_cannot_be_opened_says_why_until_one_can(page):
    tab(page, "Edit")
    choose(page, button(page, "Open subtitles and video"), in_memory("<img>.json", b'{"a": 1}'))
    expect(notice(page)).to_contain_text("<img>.json is not")
    latin = in_memory("latin.srt", transcript_of("Déjà vu.").render("srt").encode("cp1252"))
    choose(page, button(page, "Open subtitles and video"), latin)
    expect(notice(page)).to_contain_text("in the field beside Open")
    retype(page.get_by_placeholder("Encoding"), "cp1252")
    open_files(page, latin)
    expect(notice(page)).to_be_hidden()
    assert texts(page) == ["Déjà vu."]


def test_a_video_that_is_opened_first_stays_with_its_subtitles(page, video):
    open_talk(page, video)
    open_files(page, video)
    open_talk(page)
    wait_for_player(page, "video.videoWidth === 64")
