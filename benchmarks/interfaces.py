"""Time each feature through each interface, from a recording to a finished file.

Python and the server have their model loaded. The command is a whole process, so it also pays for starting. The page is
called as gradio_client calls it; benchmarks.page times it in a browser.
"""

import argparse
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import httpx
from gradio_client import Client, handle_file

from whisperapp import Transcriber, Transcript
from whisperapp.subtitles.embed import embed
from whisperapp.subtitles.reading import read_script

from . import report, runs
from .serving import server

FEATURES: dict[str, tuple[str, dict[str, Any]]] = {  # A format and options.
    "Text": ("txt", {}),
    "Subtitles": ("srt", {"word_timestamps": True}),
    "Speakers, to docx": ("docx", {"speakers": "auto", "word_timestamps": True}),
}
INTERFACES = ("Python", "Command", "Direct", "Job", "Page")
COLUMNS = {"feature": ("Seconds", "{}")} | {name: (name, "{:.2f}") for name in INTERFACES}
LATE = 7.0  # Seconds by which the subtitles to sync are off.

Ways = dict[str, Callable[[], object]]


class Interfaces:
    def __init__(self, transcriber: Transcriber, speaker_flags: list[str], address: str, folder: Path) -> None:
        self._transcriber, self._speaker_flags, self._folder = transcriber, speaker_flags, folder
        self._http, self._page = httpx.Client(base_url=address, timeout=None), Client(address, verbose=False)

    def features(self, recording: Path) -> Iterator[tuple[str, Ways]]:
        for name, (format, options) in FEATURES.items():
            ways = self._python, self._command, self._direct, self._job, self._gradio
            yield (
                name,
                {key: partial(way, recording, format, options) for key, way in zip(INTERFACES, ways, strict=True)},
            )
        detect = partial(self._transcriber.detect_language, recording)
        yield "Language", {"Python": detect, "Direct": partial(self._post, "/detect-language", "audio_file", recording)}
        yield from self._from_text(recording)

    def _from_text(self, recording: Path) -> Iterator[tuple[str, Ways]]:
        script, cues, late = (self._folder / name for name in ("script.txt", "cues.srt", "late.srt"))
        transcript = self._transcriber.transcribe(recording, word_timestamps=True)
        transcript.save(script)
        transcript.save(cues)
        shaped = Transcript.load(cues)
        moved = [replace(cue, start=cue.start + LATE, end=cue.end + LATE, words=[]) for cue in shaped.segments]
        replace(shaped, segments=moved, duration=shaped.duration + LATE).save(late)

        def align(text: Path, **options: Any) -> Ways:
            return {
                "Python": lambda: self._transcriber.align(recording, read_script(text), **options).render("srt"),
                "Command": partial(self._run, "align", recording, text, "--model", self._transcriber.model),
            }

        yield "Align a script", align(script)
        yield "Sync subtitles", align(late, word_timestamps=False)  # By speech, as the command does.
        convert = partial(self._run, cues, "-f", "ttml")
        yield "Convert", {"Python": lambda: Transcript.load(cues).render("ttml"), "Command": convert}
        in_python = partial(embed, recording, cues, self._folder / "copy.mkv")
        yield "Embed", {"Python": in_python, "Command": partial(self._run, recording, "--subtitles", cues, "--embed")}

    def _python(self, recording: Path, format: str, options: dict[str, Any]) -> None:
        self._transcriber.transcribe(recording, **options).to_bytes(format)

    def _command(self, recording: Path, format: str, options: dict[str, Any]) -> None:
        flags = [f"--{name}={value}" for name, value in (options | {"model": self._transcriber.model}).items()]
        self._run(recording, "-f", format, *flags, *self._speaker_flags * ("speakers" in options))

    def _direct(self, recording: Path, format: str, options: dict[str, Any]) -> None:
        self._post("/asr", "audio_file", recording, output=format, **options)

    def _job(self, recording: Path, format: str, options: dict[str, Any]) -> None:
        job = (
            "/v1/jobs/" + self._post("/v1/jobs", "file", recording, **{"word_timestamps": False} | options).json()["id"]
        )
        self._http.get(job, params={"wait": 600})
        self._http.get(f"{job}/result", params={"format": format}).raise_for_status()

    def _gradio(self, recording: Path, format: str, options: dict[str, Any]) -> None:
        self._page.predict(handle_file(recording), formats=[format], options=options, api_name="/transcribe")

    def _post(self, route: str, field: str, recording: Path, **fields: Any) -> httpx.Response:
        with recording.open("rb") as file:
            return self._http.post(route, files={field: file}, data=fields).raise_for_status()

    def _run(self, *arguments: object) -> None:
        """Each run has a new folder, or it would find its work done."""
        output = "-q", "-o", mkdtemp(dir=self._folder)
        subprocess.run([sys.executable, "-m", "whisperapp", *map(str, arguments), *output], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", nargs="+", type=Path, help="videos; each gets a table; the first also warms up")
    parser.add_argument("--model", default="base")
    parser.add_argument("--speaker-model")
    given = parser.parse_args()
    speakers = ["--speaker-model", given.speaker_model] if given.speaker_model else []
    with (
        TemporaryDirectory() as folder,
        server(given.model, runs.cores(), f"{folder}/data", *speakers) as served,
        Transcriber(given.model, speaker_model=given.speaker_model) as transcriber,
    ):
        interfaces = Interfaces(transcriber, speakers, served.address.removesuffix("/v1"), Path(folder))
        for _, ways in interfaces.features(given.recordings[0]):
            for way in [way for name, way in ways.items() if name != "Command"]:
                way()
        for recording in given.recordings:
            rows = [
                {"feature": feature} | {name: runs.timed(way)[1] for name, way in ways.items()}
                for feature, ways in interfaces.features(recording)
            ]
            print(f"\n{recording.name}\n\n{report.table(rows, COLUMNS)}", flush=True)


if __name__ == "__main__":
    main()
