"""Find the file that a recording's new outputs must come from, because someone has corrected it."""

from collections.abc import Iterable

from ..errors import WhisperAppError
from ..subtitles.reading import Script
from .folder import Folder, folded
from .freshness import is_current, is_replaceable
from .inputs import is_text
from .items import Existing, WorkItem
from .notes import Notes
from .outputs import COPY
from .wanted import Wanted


def take_corrections(item: WorkItem, wanted: Wanted, notes: Notes, beside: Folder) -> None:
    """Set the item's `text`, and add the outputs that lack its corrections. `beside` holds the recording."""
    has_derived = any(file.note and file.note.work.origin for file in item.kept)
    if not (item.endings or has_derived or len(item.files) > 1):
        return
    staying = [file for ending, file in item.files.items() if ending not in item.endings]
    current = [file for file in staying if is_current(item, file, wanted)]
    if text := _latest(file for file in current if _is_correction(item, file)):
        followers = item.kept
    elif item.endings or has_derived:
        text = find_correction(item, wanted, notes, beside) or _existing_subtitles(item, current, wanted)
        followers = [file for file in item.kept if file.note and file.note.work.origin]
    if not text:
        for file in current if item.endings else ():
            if file.is_edited and not file.ending.startswith(COPY):
                item.warnings.append(f"{file.path} was edited, but has no times, so new outputs lack its corrections")
        return
    # JSON holds more than subtitles do, so it follows none of them.
    for file in [file for file in followers if file.ending != ".json" and is_replaceable(item, file)]:
        if file.origin != text.origin:
            item.kept.remove(file)
            item.endings[file.ending] = f"{text.path} has changed"
    item.text = text if item.endings else None


def find_correction(item: WorkItem, wanted: Wanted, notes: Notes, beside: Folder) -> Existing | None:
    """One under another name, or beside the recording, as from a run without --add-language or -o."""
    if wanted.outputs.overwrite or wanted.outputs.redo or not item.input.is_file:
        return None
    files = []
    for folder, base in {(item.folder, folded(item.base)), (beside, folded(item.input.path.stem))}:
        for name, ending in folder.outputs.get(base, []) + folder.tagged.get(base, []):
            files.append(item.existing(name, ending, notes, None if folder is item.folder else beside))
    return _latest(file for file in files if _is_correction(item, file) and is_current(item, file, wanted))


def _is_correction(item: WorkItem, file: Existing) -> bool:
    return is_text(file.name) and bool(file.note and file.note.output) and not is_replaceable(item, file)


def _existing_subtitles(item: WorkItem, current: list[Existing], wanted: Wanted) -> Existing | None:
    """A current file to take the text from: one that may have been corrected, or one that only needs embedding."""
    outputs, texts = wanted.outputs, [file for file in current if is_text(file.name)]
    if outputs.overwrite or outputs.redo:
        return None
    # Someone else's file that the run does not ask for may be anything, such as a translation.
    asked_for = [file for file in texts if file.note or outputs.embed or file.ending in item.wanted_endings]
    files = [file for file in asked_for if not file.is_unedited] if wanted.is_plain else []
    if not files and item.endings and all(ending.startswith(COPY) for ending in item.endings):
        files = [file for file in texts if file.is_unedited and file.ending != ".json"]
    return _latest(file for file in files if _is_readable(item, file, wanted))


def _is_readable(item: WorkItem, file: Existing, wanted: Wanted) -> bool:
    try:
        Script.read(file.path, wanted.encoding, wanted.style.frame_rate).transcript()
    except WhisperAppError as error:
        item.warnings.append(f"{error}; the new outputs are made without it")
        return False
    return True


def _latest(files: Iterable[Existing]) -> Existing | None:
    return max(files, key=lambda file: file.snapshot.modified, default=None)
