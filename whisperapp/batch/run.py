"""Take planned jobs through to their files. One that fails does not stop the rest."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Protocol

from ..errors import AudioError, OutputError, WhisperAppError
from ..subtitles.files import encode, write_text
from ..subtitles.formats import render
from ..subtitles.reading import decode
from ..subtitles.stored import from_json
from ..subtitles.style import Style
from ..transcript import Transcript
from .outputs import COPY, Outputs
from .owners import note_owner
from .plan import Job, Planner
from .sources import STDIN, Source

Result = tuple[Job, Transcript | WhisperAppError]
Advance = Callable[[Job, float], None]  # Told what share of a job is done.
Transcribe = Callable[[list[Job], Advance], Iterator[Result]]


class Report(Protocol):
    def failed(self, error: WhisperAppError, job: Job | None = None) -> None: ...
    def skipped(self, existing: Sequence[Path]) -> None: ...
    def started(self, jobs: list[Job]) -> None: ...
    def advanced(self, job: Job, share: float) -> None: ...
    def finished(self, job: Job, transcript: Transcript, written: list[Path]) -> None: ...


@dataclass
class Run:
    outputs: Outputs
    style: Style
    report: Report
    render: Callable[[Transcript, str, Style], str] = render

    def plan(self, planner: Planner, sources: list[Source]) -> list[Job]:
        """The jobs that have something to write."""
        jobs = []
        for source in sources:
            try:
                job = planner.job(source)
            except WhisperAppError as error:
                self.report.failed(error)
                continue
            if job.kept:
                self.report.skipped(job.kept)
            if job.endings:
                jobs.append(job)
        return jobs

    def carry_out(self, jobs: list[Job], transcribe: Transcribe, track: int | None) -> None:
        """`transcribe`, which loads a model, is called only once some recording has proved readable."""
        self.report.started(jobs)
        saved = [job for job in jobs if job.source.is_transcript]
        recordings = [job for job in jobs if not job.source.is_transcript]
        for job in saved:
            self._deliver(job, _load(job.source))
        while recordings and (error := _fault(recordings[0].source, track)):
            self.report.failed(error, recordings.pop(0))
        if recordings:
            with closing(transcribe(recordings, self.report.advanced)) as results:  # type: ignore[type-var]
                for job, result in results:
                    self._deliver(job, result)

    def _deliver(self, job: Job, result: Transcript | WhisperAppError) -> None:
        if isinstance(result, WhisperAppError):
            self.report.failed(result, job)
            return
        try:
            self.report.finished(job, result, list(self._write(job, result)))
        except WhisperAppError as error:
            self.report.failed(error, job)

    def _write(self, job: Job, transcript: Transcript) -> Iterator[Path]:
        if self.outputs.to_stdout:
            _print(self.render(transcript, self.outputs.formats[0], self.style))
            return
        for ending in job.endings:
            target = job.target(transcript.language_of(), ending)
            if os.path.lexists(target) and not self.outputs.overwrite:  # It has the language in its name, or is new.
                self.report.skipped([target])
                continue
            # The note comes first, so that a killed run leaves no output without one.
            note_owner(target, job.owner._replace(translated=transcript.options.get("task") == "translate"))
            if ending.startswith(COPY):
                from ..subtitles.embed import embed

                embed(job.source.path, transcript, target, **asdict(self.style))
            else:
                write_text(target, self.render(transcript, ending[1:].lower(), self.style))
            yield target


def _load(source: Source) -> Transcript | WhisperAppError:
    try:
        if source.path == STDIN:
            return from_json(decode(sys.stdin.buffer, source.name), source.name)
        return Transcript.load(source.path)
    except WhisperAppError as error:
        return error


def _fault(source: Source, track: int | None) -> WhisperAppError | None:
    """Why a file cannot be transcribed, as far as its header shows."""
    from ..audio.container import Container

    try:
        if source.is_file:
            Container(source.path, track).close()
        elif source.path == STDIN and not sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
            raise AudioError("standard input is empty")
    except WhisperAppError as error:
        return error
    return None


def _print(text: str) -> None:
    """UTF-8, whatever the console's encoding. A reader that has left ends the run, through BrokenPipeError."""
    if sys.stdout is None:
        raise OutputError("cannot write to standard output: it is closed")
    try:
        sys.stdout.buffer.write(encode(text))
        sys.stdout.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OutputError(f"cannot write to standard output: {error.strerror}") from None
