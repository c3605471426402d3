"""One input's part in a run, and the files that it finds already there."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ..subtitles.reading import Script
from .folder import NO_LANGUAGE, Folder
from .inputs import Input, is_text
from .notes import Note, Notes
from .outputs import COPY
from .snapshots import Snapshot, Stamp, text_snapshot


@dataclass
class Existing:
    """A file with an output's name."""

    folder: Path  # As the user spelled it.
    name: str
    ending: str
    location: str
    note: Note | None

    @property
    def path(self) -> Path:
        return self.folder / self.name

    @cached_property
    def snapshot(self) -> Snapshot:
        return output_snapshot(self.location)

    @cached_property
    def is_unedited(self) -> bool:
        return bool(self.note and self.note.output and self.snapshot.has_digest(self.note.output))

    @property
    def is_edited(self) -> bool:
        """Someone else's file is neither edited nor unedited, nor is one whose content was not noted."""
        return bool(self.note and self.note.output) and not self.is_unedited

    @property
    def origin(self) -> str:
        """What an output that is made from this file notes as its origin."""
        return self.note.work.origin if self.note and self.is_unedited else self.snapshot.digest


@dataclass(eq=False)
class WorkItem:
    input: Input
    folder: Folder  # Where its outputs go.
    owner: Snapshot  # The recording. For a text file, the recording that it was made from, or else the file itself.
    has_language: bool  # Whether the outputs' names get the language.
    wanted_endings: list[str]
    given: Existing | None = None  # The text file that is the input, or its script.
    base: str = ""  # The outputs' name, without what tells them from other work on the same recording.

    # What the planner decides. With `has_language`, only once the language is known.
    stem: str | None = None  # The outputs' name, without its ending.
    language: str | None = None
    endings: dict[str, str] = field(default_factory=dict)  # Of the files to write, such as ".srt", with the reasons.
    files: dict[str, Existing] = field(default_factory=dict)  # Those that have the stem, by ending.
    kept: list[Existing] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # About files that are wrong, but not ours to replace.
    warnings: list[str] = field(default_factory=list)
    text: Existing | None = None  # The file to take the text from, instead of a model.

    script: Script | None = None  # What that file, or the one to align, holds.

    def stem_for(self, base: str, language: str | None) -> str:
        return f"{base}.{language or NO_LANGUAGE}" if self.has_language else base

    def target(self, ending: str) -> Path:
        return self.input.folder / f"{self.stem}{ending}"

    def recording_stamp(self) -> Stamp:
        """For a new note. It takes a pass over the recording's packets."""
        if self.input.is_text:
            return self.given.note.recording if self.given and self.given.note else self.owner.stamp()
        return self.owner.stamp(self.owner.sound)

    def owns(self, note: Note) -> bool:
        """Whether the note is about this input's recording, or about the file that it has taken the place of."""
        then, now = note.recording, self.owner
        if not self.input.is_file:
            return False  # Nothing tells what a pipe gives now from what it gave then.
        if then.path == now.path:
            return True
        if os.path.lexists(then.path):
            return False
        return os.path.splitext(then.path)[0] == os.path.splitext(now.path)[0] or now.is_same_recording(then)

    def existing(self, name: str, ending: str, notes: Notes, beside: Folder | None = None) -> Existing:
        """One file of the output folder, or of the recording's own, with a note that may date from another place."""
        folder, spelled = (beside.path, self.input.path.parent) if beside else (self.folder.path, self.input.folder)
        location, note = os.path.join(folder, name), notes.of(folder).get(name)
        file = Existing(spelled, name, ending, location, note)
        if self.input.is_text or not self.input.is_file:
            return file
        if note and is_text(note.recording.path):  # Converted from someone's subtitles, so no more ours than those.
            file.note = None
        elif not note or not (self.owner.is_untouched(note.recording) or file.is_unedited):
            moved = notes.find_moved(file.snapshot, self.owner)
            if moved and (not note or (moved.output and file.snapshot.has_digest(moved.output))):
                moved = moved._replace(recording=moved.recording._replace(path=self.owner.path))
                notes.add(folder, moved)
                return Existing(spelled, name, ending, location, moved)
        return file


def output_snapshot(location: str) -> Snapshot:
    return Snapshot(location) if os.path.splitext(location)[0].endswith(COPY) else text_snapshot(location)
