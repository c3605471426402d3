"""What a user does on the page."""

import json
import re
import shutil

from playwright.sync_api import expect

from whisperapp import Segment, Transcript, Word

WATCH_MICROPHONES = """{
  window.tracks = [];
  const open = navigator.mediaDevices?.getUserMedia.bind(navigator.mediaDevices);
  if (open) navigator.mediaDevices.getUserMedia = async (wish) => {
    const stream = await open(wish);
    tracks.push(...stream.getTracks());
    return stream;
  };
}"""


def launch(playwright, *flags):
    """Playwright itself switches the browser's background networking off."""
    executable = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    return playwright.chromium.launch(executable_path=executable, args=[*quiet, *flags])


def visit(page, url=None):
    """Load the page, or with no address reload it."""
    page.goto(url) if url else page.reload()
    page.locator("body[data-ready]").wait_for()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def tab(page, name):
    page.get_by_role("tab", name=name).click()


def unfold(page, *names):
    for name in names:
        summary = page.locator("summary, .label-wrap").filter(has_text=name).filter(visible=True)
        if not summary.evaluate("each => each.matches('.open, [open] > *')"):
            summary.click()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def retype(field, text, then="Enter"):
    field.click()
    field.press("Control+A")
    field.press_sequentially(text) if text else field.press("Backspace")
    field.press(then)


def choose(page, opener, files):
    with page.expect_file_chooser() as chooser:
        opener.click()
    chooser.value.set_files(files)


def drop(page, *paths):
    """Drag files from the desktop onto the page."""
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for type in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": type, "x": 300, "y": 200, "data": data})
    session.detach()


def add_files(page, *files):
    choose(page, page.locator("#recordings").get_by_text("Click to Upload"), list(files))
    expect(page.locator("#recordings tr.file")).to_have_count(len(files))


def transcribe(page, *files):
    tab(page, "Transcribe")
    add_files(page, *files)
    page.locator("#transcribe").click()


def download(page, name):
    """The suggested name and the path of what a button downloads."""
    with page.expect_download() as started:
        button(page, name).click()
    return started.value.suggested_filename, started.value.path()


def downloaded_text(page, format):
    return download(page, format)[1].read_text(encoding="utf-8")


def downloaded_transcript(page, name="JSON"):
    return Transcript.from_dict(json.loads(downloaded_text(page, name)))


def transcript_of(*texts, language="en", speakers=()):
    """A cue of 3 s every 4 s, from the second 1, with a word every 0.25 s. The model was unsure of "gardin"."""
    segments = []
    for index, text in enumerate(texts):
        start = 4 * index + 1
        words = [
            Word(f" {word}", start + place / 4, start + (place + 1) / 4, 0.2 if word == "gardin" else 0.9)
            for place, word in enumerate(text.split())
        ]
        speaker = speakers[index] if speakers else None
        segments.append(Segment(start, start + 3, f" {text}", index, language, speaker, words))
    return Transcript(segments, language, 4.0 * len(texts), shaped=True)


def in_memory(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def open_files(page, *files):
    """The first file gives the work its name."""
    tab(page, "Edit")
    choose(page, button(page, "Open subtitles and video"), list(files))
    expect(title(page)).to_contain_text(files[0]["name"])


def title(page):
    return page.locator("#editor h2")


def facts(page):
    return page.locator("#editor .heading p")


def notice(page):
    return page.locator("#status [data-part=message]")


def message(page):
    return page.locator("#editor .message")


def cue(page, number):
    return page.get_by_label(f"Cue {number}", exact=True)


def row(page, number):
    return page.locator("#editor li").filter(has=cue(page, number))


def shown(page):
    """The start, end and text of each cue in sight."""
    rows = page.locator("#editor li")
    values = rows.evaluate_all(
        "rows => rows.map(row => [...row.querySelectorAll('.time, textarea')].map(f => f.value))"
    )
    return list(map(tuple, values))


def texts(page):
    return [text for _, _, text in shown(page)]


def recent(page, name):
    """The rows of recent work with this in their names."""
    tab(page, "Recent work")
    return page.locator("#recent .virtual-row").filter(has_text=name)


def act(page, action, name):
    recent(page, name).get_by_role("button", name=f"{action} ").first.click()


def unreachable(page):
    return page.get_by_text("The server is not answering, or")


def wait_until_done(page, name):
    expect(title(page)).to_have_text(name)
    expect(facts(page)).not_to_contain_text(re.compile("Waiting|Transcribing"))


def wait_until_saved(page):
    expect(facts(page)).to_contain_text("Saved")


def player(page, property="currentTime"):
    return page.locator("#editor video").evaluate(f"video => video.{property}")


def wait_for_player(page, condition):
    page.wait_for_function(f"video => {condition}", arg=page.locator("#editor video").element_handle())
