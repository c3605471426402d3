"""Take a run's inputs through to their files. One that fails does not stop the rest."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ..errors import AudioError, OutputError, WhisperAppError
from ..transcript import Transcript
from .inputs import Input
from .items import WorkItem
from .notes import Notes
from .plan import Planner
from .reading import check_recording, read_script, transcript_of
from .sidecars import Subtitled
from .wanted import Wanted
from .writing import Writer

Result = tuple[WorkItem, Transcript | WhisperAppError]
Advance = Callable[[WorkItem, float], None]  # Told what share of an item is done.
Transcribe = Callable[[list[WorkItem], Advance], Iterator[Result]]


class Observer(Protocol):
    def failed(self, error: WhisperAppError, item: WorkItem | None = None) -> None: ...
    def warned(self, message: str) -> None: ...
    def skipped(self, message: str) -> None: ...
    def planned(self, item: WorkItem) -> None: ...
    def started(self, items: list[WorkItem]) -> None: ...
    def advanced(self, item: WorkItem, share: float) -> None: ...
    def finished(self, item: WorkItem, transcript: Transcript, written: list[Path]) -> None: ...


@dataclass
class BatchRun:
    """`transcribe`, which may load a model, is called only once some recording has proved readable."""

    wanted: Wanted
    observer: Observer
    transcribe: Transcribe

    def carry_out(self, inputs: Sequence[Input]) -> set[Input]:
        """Returns the inputs that were to be transcribed and failed."""
        self._notes, self._failed = Notes(self.wanted.outputs.dry_run), set[Input]()
        self._planner = Planner(inputs, self.wanted, self._notes)
        self._subtitled = Subtitled(self.wanted.languages)
        items = [item for each in inputs if (item := self._plan(each))]
        if self.wanted.outputs.dry_run:
            for item in items:
                self.observer.planned(item)
            return self._failed
        self.observer.started(items)
        recordings: list[WorkItem] = []
        for item in items:
            try:
                if item.text:
                    self._deliver(item, transcript_of(item, self.wanted))
                    continue
                if not recordings:
                    check_recording(item.input, self.wanted.options)
                if item.given:
                    item.script = read_script(item.given, self.wanted)
                recordings.append(item)
            except WhisperAppError as error:
                self._fail(item, error)
        if recordings:
            with closing(self.transcribe(recordings, self.observer.advanced)) as results:  # type: ignore[type-var]
                for item, result in results:
                    self._receive(item, result)
        if self._notes.fault:
            self.observer.warned(f"{self._notes.fault}, so a later run cannot tell when these outputs are out of date")
        return self._failed

    def _plan(self, input: Input) -> WorkItem | None:
        """None if there is nothing to write."""
        try:
            item = self._planner.plan(input)
        except WhisperAppError as error:
            self.observer.failed(error)
            return None
        if where := self._subtitles_elsewhere(item):
            self.observer.skipped(f"{input.name}: it has subtitles {where}")
            return None
        self._tell_of_existing(item)
        return item if item.endings else None

    def _subtitles_elsewhere(self, item: WorkItem) -> str | None:
        """A recording with outputs of ours is not skipped, so that those still follow it."""
        if not (self.wanted.skip_subtitled and item.endings and item.input.is_file) or item.input.is_text:
            return None
        if any(file.note for file in item.files.values()):
            return None
        return self._subtitled.where(item.input, self._planner.folder(item.input.path.parent))

    def _tell_of_existing(self, item: WorkItem) -> None:
        for fault in item.faults:
            self.observer.failed(OutputError(fault))
        for warning in item.warnings:
            self.observer.warned(warning)
        if item.kept:
            are_ours = all(file.note and file.note.output for file in item.kept) and not self.wanted.outputs.redo
            advice = "; --redo writes it again unless it was edited" if are_ours else "; --overwrite replaces it"
            self.observer.skipped(f"{', '.join(str(file.path) for file in item.kept)}: already there{advice}")
        for loss in dict.fromkeys(loss for file in item.kept if file.note for loss in file.note.work.losses):
            self.observer.warned(f"{item.input.name}: {loss}")

    def _receive(self, item: WorkItem, result: Transcript | WhisperAppError) -> None:
        try:
            if item.owner.was_written_since():
                raise AudioError(f"{item.input.name} changed while it was read: run again once it is complete")
            if isinstance(result, WhisperAppError):
                raise result
            self._deliver(item, result)
        except WhisperAppError as error:
            self._fail(item, error)

    def _deliver(self, item: WorkItem, transcript: Transcript) -> None:
        writer, superseded = Writer(item, self.wanted, self._notes), []
        language = transcript.language_of()
        if item.has_language and (item.stem is None or not (item.text or self.wanted.language)):
            before, stem = [file for ending, file in item.files.items() if ending in item.endings], item.stem
            self._planner.decide(item, language)
            if item.stem != stem:  # The language has only now become known, or the new recording has another.
                superseded = [file for file in before if file.is_unedited]
                self._tell_of_existing(item)
                writer.note_language(transcript)
            if item.text and not item.given:
                transcript = transcript_of(item, self.wanted)
        written = list(writer.write(transcript, self.observer.skipped))
        for file in superseded:
            writer.remove(file)
        self.observer.finished(item, transcript, written)

    def _fail(self, item: WorkItem, error: WhisperAppError) -> None:
        if not item.text:
            self._failed.add(item.input)
        self.observer.failed(error, item)
