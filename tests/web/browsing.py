"""What a user does on the page."""

import json

from whisperapp import Segment, Transcript, Word


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def tab(page, name):
    page.get_by_role("tab", name=name).click()


def transcribe(page, file):
    tab(page, "Transcribe")
    page.locator("#transcribe input[type=file]").set_input_files(file)
    button(page, "Transcribe").click()


def download(page, name):
    """The suggested name and the path of what a button downloads."""
    with page.expect_download() as started:
        button(page, name).click()
    return started.value.suggested_filename, started.value.path()


def downloaded_text(page, format):
    return download(page, format)[1].read_text(encoding="utf-8")


def downloaded_transcript(page):
    return Transcript.from_dict(json.loads(downloaded_text(page, "JSON")))


def transcript_of(*texts, language="en"):
    """A segment every 4 s and a word every 0.25 s. The word "gardin" is doubtful."""
    segments = []
    for index, text in enumerate(texts):
        words = [
            Word(f" {word}", 4 * index + place / 4, 4 * index + (place + 1) / 4, 0.2 if word == "gardin" else 0.9)
            for place, word in enumerate(text.split())
        ]
        segments.append(Segment(words[0].start, words[-1].end, f" {text}", index, language, words=words))
    return Transcript(segments, language, 4.0 * len(texts))


def in_memory(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def open_saved(page, transcript, name="talk.json"):
    tab(page, "Review")
    page.get_by_label("Open JSON").set_input_files(in_memory(name, transcript.render("json").encode()))
    page.locator(".segments li").first.wait_for()


def texts(page):
    return page.locator(".segments .text")


def player_time(page):
    return page.locator("video").evaluate("video => video.currentTime")


def wait_for_subtitle(page, text):
    cues = "[...document.querySelector('video')?.textTracks ?? []].flatMap(track => [...track.cues ?? []])"
    page.wait_for_function(f"text => {cues}.some(cue => cue.getCueAsHTML().textContent.includes(text))", arg=text)
