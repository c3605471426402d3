"""No work is lost: to a reload, a second tab, a hung or stopped server, or an upgrade."""

import json
from contextlib import contextmanager
from pathlib import Path

from gradio.context import Context
from playwright.sync_api import expect

from tests.media import TEXTS, path_of, wer
from tests.web.page.browsing import (
    act,
    cue,
    download,
    downloaded_text,
    downloaded_transcript,
    in_memory,
    notice,
    open_files,
    recent,
    tab,
    texts,
    title,
    transcribe,
    transcript_of,
    unreachable,
    visit,
    wait_for_player,
    wait_until_done,
    wait_until_saved,
)
from tests.web.serving import running

# As the first release stored a draft. Its second segment was edited just before the page closed.
STORE_A_DRAFT = """async ([draft, sound]) => {
  const opening = indexedDB.open("whisperapp", 1);
  opening.onupgradeneeded = () => ["drafts", "media"].forEach((store) => opening.result.createObjectStore(store));
  await new Promise((resolve) => { opening.onsuccess = resolve; });
  const transaction = opening.result.transaction(["drafts", "media"], "readwrite");
  transaction.objectStore("drafts").put(draft, draft.id);
  transaction.objectStore("media").put(new File([new Uint8Array(sound)], draft.name), draft.id);
  await new Promise((resolve) => { transaction.oncomplete = resolve; });
}"""


def open_text(page, name):
    open_files(page, in_memory(name, transcript_of("One.", "Two.").render("srt").encode()))
    expect(cue(page, 1)).to_be_focused()


def test_a_draft_of_the_first_release_opens_whole_with_its_recording(page):
    transcript = json.loads((Path(__file__).parents[2] / "subtitles/version-1.json").read_text(encoding="utf-8"))
    basis = transcript["segments"][-1]
    transcript["segments"][-1] = basis | {"text": " Typed\nlast.", "end": basis["end"] + 1, "words": [], "basis": basis}
    draft = {"id": "1767225600000-0.5", "name": "old.ogg", "transcript": transcript, "revision": 3}
    page.evaluate(STORE_A_DRAFT, [draft, list(path_of("short").read_bytes())])
    visit(page)
    act(page, "Open", "old.ogg")
    wait_for_player(page, "video.duration > 1")
    kept = [(each.start, each.end, each.text.strip(), each.speaker) for each in downloaded_transcript(page).segments]
    assert kept == [
        (each["start"], each["end"], each["text"].strip(), each["speaker"]) for each in transcript["segments"]
    ]


def test_a_stale_tab_neither_deletes_nor_overwrites_newer_edits(page, profile, proxy):
    open_text(page, "shared.srt")
    wait_until_saved(page)
    with profile.new_page() as other:
        visit(other, proxy.url)
        act(other, "Open", "shared.srt")
        cue(other, 1).press_sequentially("Newer ")
        wait_until_saved(other)
    act(page, "Delete", "shared.srt")
    expect(notice(page)).to_contain_text("has newer edits from another tab")
    tab(page, "Edit")
    cue(page, 2).press_sequentially("Stale ")
    expect(title(page)).to_have_text("shared.srt (copy)")
    expect(recent(page, "shared.srt")).to_have_count(2)
    recent(page, "shared.srt").filter(has_not_text="copy").get_by_role("button", name="Open").click()
    expect(title(page)).to_have_text("shared.srt")
    assert texts(page) == ["Newer One.", "Two."]


def test_a_hung_server_is_named_and_the_text_can_still_be_saved(page, proxy):
    open_text(page, "hung.srt")
    proxy.hang()
    page.keyboard.type("Still ")
    expect(unreachable(page)).to_be_visible()
    assert downloaded_text(page, "TXT") == "Still One.\nTwo.\n"
    assert downloaded_transcript(page, "SRT").render("srt") == transcript_of("Still One.", "Two.").render("srt")
    proxy.mend()
    expect(unreachable(page)).to_be_hidden()
    assert download(page, "SRT")[0] == "hung.srt"


def test_a_run_and_its_edits_outlast_a_restart(page, proxy, server, tmp_path, monkeypatch):
    @contextmanager
    def started():
        monkeypatch.setattr(Context, "id", 0)  # As in a new process, so that the page's components have the same ids.
        with running(model="tiny", batch_size=1, data_dir=str(tmp_path)) as another:
            monkeypatch.setattr(proxy, "port", another.port)
            proxy.cut()
            proxy.mend()
            yield another

    with started():
        visit(page)
        transcribe(page, path_of("long"))
        expect(title(page)).to_have_text("long.ogg")
        cue(page, 1).press_sequentially("Edited. ")
    expect(unreachable(page)).to_be_visible()
    page.keyboard.type("Twice. ")
    with started():
        expect(unreachable(page)).to_be_hidden()
        wait_until_done(page, "long.ogg")
        expect(page.locator("#progress")).to_be_hidden()
        wait_until_saved(page)
        visit(page)
        tab(page, "Edit")
        text = downloaded_transcript(page).text
        assert text.startswith("Edited. Twice. ") and wer(TEXTS["long"], text) < 0.15
        wait_for_player(page, "video.duration > 60")
