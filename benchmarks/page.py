"""The page in Chromium: how soon three hours open, how soon a key shows, and a run's speed beside the API's."""

import argparse
import os
import random
import shutil
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import httpx
from playwright.sync_api import BrowserContext, Page, sync_playwright

from whisperapp import Segment, Transcript, Word

from .report import table
from .serving import server

HOURS, OPENING_TARGET, KEY_TARGET, SPEED_TARGET = 3, 2.0, 50, 0.9
CHOOSING_MILLISECONDS = 2000  # From the page's loading until a user has found their file.
WORDS = "the a library village opened, its doors and people came to read. after work because it was warm. many".split()
COLUMNS = {"measure": ("Measure", "{}"), "value": ("Value", "{}"), "target": ("Target", "{}")}
# From the key's own time stamp until the frame that shows it has been drawn.
TIME_KEYS = """() => {
  window.delays = [];
  const record = (since) => requestAnimationFrame(() => setTimeout(() => delays.push(performance.now() - since)));
  addEventListener("keydown", (event) => record(event.timeStamp), true);
}"""
# Until the frame that shows the named run as ended has been drawn.
AWAIT_END = """(heading, name) => new Promise((resolve) => {
  const check = () => {
    const text = heading.textContent;
    if (text.includes(name) && !/Waiting|Transcribing/.test(text)) requestAnimationFrame(() => setTimeout(resolve));
  };
  new MutationObserver(check).observe(heading, { subtree: true, childList: true });
  check();
})"""


def long_transcript() -> Transcript:
    """Random words at 160 a minute, one in twenty of them unsure."""
    rng, segments = random.Random(0), []
    for start in range(0, HOURS * 3600, 6):
        words = [
            Word(f" {rng.choice(WORDS)}", start + place / 3, start + (place + 1) / 3, 0.3 if rng.random() < 0.05 else 1)
            for place in range(16)
        ]
        segments.append(Segment(start, words[-1].end, "".join(word.word for word in words), language="en", words=words))
    return Transcript(segments, "en", HOURS * 3600)


def open_page(browser: BrowserContext, address: str) -> Page:
    page = browser.new_page()
    page.goto(address)
    page.locator("body[data-ready]").wait_for()
    return page


def wait_for_work(page: Page, name: str) -> None:
    page.locator("#editor h2").get_by_text(name).wait_for()
    page.get_by_label("Cue 1", exact=True).wait_for()


def wait_until_saved(page: Page) -> None:
    page.locator("#editor .heading").get_by_text("Saved").wait_for()


def editing(page: Page, folder: Path) -> list[tuple[str, str, str]]:
    transcript, rows = long_transcript(), []
    cues = transcript.as_cues()
    files = {
        "warm-up.srt": Transcript(cues.segments[:9], "en", 60),
        "cues.srt": cues,
        "cues.json": cues,
        "run.json": transcript,
    }
    page.get_by_role("tab", name="Edit").click()
    for name, content in files.items():
        content.save(folder / name)
        started = perf_counter()
        page.locator("#open-row input[type=file]").set_input_files(folder / name)
        wait_for_work(page, name)
        rows.append((f"Open {name}, with its upload", f"{perf_counter() - started:.2f} s", f"{OPENING_TARGET} s"))
        wait_until_saved(page)
    page.get_by_role("tab", name="Recent work").click()
    button = page.get_by_role("button", name="Open cues.json")
    button.wait_for()
    started = perf_counter()
    button.click()
    wait_for_work(page, "cues.json")
    rows.append(
        (
            f"Open {len(cues.segments):,} cues from Recent work",
            f"{perf_counter() - started:.2f} s",
            f"{OPENING_TARGET} s",
        )
    )
    page.get_by_label("Cue 2", exact=True).click()
    page.evaluate(TIME_KEYS)
    page.keyboard.type("The quick brown fox jumps over the lazy dog again.", delay=80)
    wait_until_saved(page)
    delays = page.evaluate("delays")
    return [
        *rows[1:],
        ("A key shows: median, slowest", f"{median(delays):.0f} ms, {max(delays):.0f} ms", f"{KEY_TARGET} ms"),
    ]


def running(browser: BrowserContext, address: str, recording: Path, rounds: int) -> list[tuple[str, str, str]]:
    """Both give word times. The page's time runs from choosing the file until all of its cues show.

    No page is open while the API is timed, as even an idle one takes some of the CPU.
    """

    def by_api(**fields: object) -> float:
        fields |= {"response_format": "verbose_json", "timestamp_granularities[]": "word"}
        started = perf_counter()
        with recording.open("rb") as file:
            httpx.post(
                f"{address}/v1/audio/transcriptions", data=fields, files={"file": file}, timeout=None
            ).raise_for_status()
        return perf_counter() - started

    def by_page() -> float:
        with open_page(browser, address) as page:
            page.wait_for_timeout(CHOOSING_MILLISECONDS)
            heading, started = page.locator("#editor .heading").element_handle(), perf_counter()
            page.locator("#recordings input[type=file]").set_input_files(recording)
            page.locator("#recordings tr.file").wait_for()
            page.locator("#transcribe").click()
            heading.evaluate(AWAIT_END, recording.name)
            return perf_counter() - started

    by_api(end=40)
    times = [(by_api(), by_page()) for _ in range(rounds)]
    api, paged = map(median, zip(*times, strict=True))
    return [("A run: the API, the page", f"{api:.2f} s, {paged:.2f} s: {api / paged:.0%}", f"{SPEED_TARGET:.0%}")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", nargs="?", type=Path, help="Time a run of this, and not the editor")
    parser.add_argument("--model", default="small")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    with (
        TemporaryDirectory() as folder,
        server(given.model, given.threads, f"{folder}/data") as served,
        sync_playwright() as browsers,
    ):
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        browser = browsers.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_context()
        browser.set_default_timeout(3600_000)
        address = served.address.removesuffix("/v1")
        if given.recording:
            rows = running(browser, address, given.recording, given.rounds)
        else:
            rows = editing(open_page(browser, address), Path(folder))
    print(table([dict(zip(COLUMNS, row, strict=True)) for row in rows], COLUMNS))


if __name__ == "__main__":
    main()
