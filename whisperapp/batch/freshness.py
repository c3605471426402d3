"""Judge the files that an input already has: which are other work, and which are out of date."""

import os

from .folder import folded
from .inputs import VIDEO
from .items import Existing, WorkItem
from .notes import Note, Notes
from .outputs import COPY
from .wanted import Wanted


def is_other_work(item: WorkItem, file: Existing, wanted: Wanted) -> bool:
    """Whether the file is known to be about something else than this run asks of this input."""
    if not (note := file.note):
        return False
    if item.input.is_text:
        return bool(note.output) and not item.owns(note)
    if not item.owns(note):
        return True
    if not note.output:  # Only its task was noted.
        return note.work.translated != wanted.translates
    if item.input.script:  # A copy of the video holds nothing of its own.
        return note.work.script != item.input.script.name and not file.ending.startswith(COPY)
    # A new recording in the old one's place may well be in another language.
    is_other_language = wanted.is_other_language(note.work) and not _has_changed(item, file, note, wanted)
    return wanted.is_other(note.work) or is_other_language


def why_outdated(item: WorkItem, file: Existing, wanted: Wanted) -> str | None:
    """For a file that is not other work."""
    if not (note := file.note):
        return None
    if not item.input.is_text and _has_changed(item, file, note, wanted):
        return f"{item.input.name} has changed"
    if not note.output:
        return None
    if given := item.given:
        is_of_later_recording = (
            item.input.is_text and given.note and given.note.recording.digest != note.recording.digest
        )
        # A model's own text, with no origin, does not replace text that comes from a correction.
        if (given.origin and given.origin != note.work.origin) or (given.is_unedited and is_of_later_recording):
            return f"{given.path} has changed"
    if item.input.is_text:
        names = wanted.extras.get("speaker_names")
        return "it has other names" if names and names != note.work.extras.get("speaker_names") else None
    return wanted.shortfall(note.work)


def _has_changed(item: WorkItem, file: Existing, note: Note, wanted: Wanted) -> bool:
    then, now = note.recording, item.owner
    if now.is_same_recording(then):
        return False
    if not then.digest:  # Nothing is known of its sound, and a new suffix most often means a new container.
        return os.path.splitext(then.path)[1] == os.path.splitext(now.path)[1]
    return file.ending.startswith(COPY) or wanted.options.shot_changes or not now.has_same_sound(then)


def is_current(item: WorkItem, file: Existing, wanted: Wanted) -> bool:
    return not is_other_work(item, file, wanted) and not why_outdated(item, file, wanted)


def is_replaceable(item: WorkItem, file: Existing) -> bool:
    """Text that was aligned is the user's own, so transcribing treats it as edited."""
    return file.is_unedited and not (file.note and file.note.work.script and not item.given)


def find_remuxed(item: WorkItem, notes: Notes, wanted: Wanted) -> list[Existing]:
    """The outputs of a video beside this one with the same stem and sound, as after a remux, that suit this run."""
    stem, suffix = os.path.splitext(os.path.basename(item.input.location))
    listed = item.folder.outputs.get(folded(stem), []) + item.folder.tagged.get(folded(stem), [])
    noted, found = notes.of(item.folder.path), []
    for name, ending in listed:
        if not (note := noted.get(name)) or note.recording.path == item.owner.path:
            continue
        its_stem, its_suffix = os.path.splitext(note.recording.path)
        is_sibling = its_stem + suffix == item.owner.path and {suffix.lower(), its_suffix.lower()} <= VIDEO
        suits = not (wanted.is_other(note.work) or wanted.is_other_language(note.work) or wanted.shortfall(note.work))
        if (
            is_sibling
            and suits
            and note.recording.sound
            and os.path.lexists(note.recording.path)
            and _shares_sound(item, note, notes)
        ):
            found.append(Existing(item.input.folder, name, ending, os.path.join(item.folder.path, name), note))
    return found


def _shares_sound(item: WorkItem, note: Note, notes: Notes) -> bool:
    """The checksums are noted under the video's own name, so that it is not read whole on every run."""
    name = os.path.basename(item.owner.path)
    if (known := notes.of(item.folder.path).get(name)) and item.owner.is_untouched(known.recording):
        item.owner.sound = known.recording.sound
    else:
        notes.add(item.folder.path, Note(name, item.owner.stamp(item.owner.sound), note.work))
    return item.owner.has_same_sound(note.recording)
