"""Decide, before any work starts, what each input's outputs are called and which of them to write."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from ..errors import OutputError
from ..subtitles.containers import CONTAINERS
from ..subtitles.files import partial_prefix
from .corrections import find_correction, take_corrections
from .folder import TAGS, Folder, folded
from .freshness import find_remuxed, is_other_work, is_replaceable, why_outdated
from .inputs import AUDIO, Input, location
from .items import Existing, WorkItem
from .names import Names
from .notes import Notes
from .outputs import COPY
from .sidecars import ALIGNED, is_subtitle_file
from .snapshots import Snapshot, text_snapshot
from .wanted import Wanted


class Planner:
    def __init__(self, inputs: Sequence[Input], wanted: Wanted, notes: Notes) -> None:
        self._wanted, self._outputs, self._notes = wanted, wanted.outputs, notes
        listed = cache(Folder)
        self.folder = cache(lambda path: listed(os.path.realpath(path)))
        self._check_writable = cache(_check_writable)
        self._names = Names(inputs, wanted.word_lists, self.folder, notes)
        self._aligned: set[tuple[str, str]] = set()  # The folders and names that scripts of this run have taken.

    def plan(self, input: Input) -> WorkItem:
        item = self._item(input)
        if self._outputs.to_stdout:
            item.endings, item.text = dict.fromkeys(item.wanted_endings, ""), self._given_text(item)
            return item
        if files := self._remuxed(item):
            item.kept = files
            return item
        if file := self._outputs.file:
            item.base = file.stem
        elif self._wanted.aligns and input.script and is_subtitle_file(input.script):
            item.base = input.script.stem
        else:
            item.base = self._names.choose(item, self._wanted.language)
        language = self._wanted.language or (self._noted_language(item) if item.has_language else None)
        if language or not item.has_language:
            self.decide(item, language)
        else:
            item.endings, item.text = dict.fromkeys(item.wanted_endings, ""), self._given_text(item)
        if item.endings:
            self._check_writable(input.folder)
        return item

    def decide(self, item: WorkItem, language: str | None) -> None:
        """Fill in what to write, once the language of the text is known or does not matter."""
        item.language, item.endings, item.kept, item.faults, item.warnings = language, {}, [], [], []
        item.stem, item.files = self._place(item)
        endings = [each for each in item.wanted_endings if not self._names.is_read(item, item.stem + each)]
        if not endings:
            raise OutputError(
                f"the output for {item.input.name} would replace an input: give -o a folder or -f a format"
            )
        for ending in endings:
            if file := item.files.get(ending):
                self._judge(item, ending, file)
            else:
                item.endings[ending] = ""
        item.text = self._given_text(item)
        if not item.given:
            take_corrections(item, self._wanted, self._notes, self._beside(item))
            if item.endings:
                self._warn_of_the_rest(item)
        if item.input.script:
            self._aligned.update((item.folder.path, folded(item.stem + ending)) for ending in endings)
        if item.folder.partials and not self._outputs.dry_run:
            _clear_partials(item, endings)

    def _item(self, input: Input) -> WorkItem:
        given, owner = None, Snapshot(input.location if input.is_file else "")
        if path := input.script or (input.path if input.is_text else None):
            folder, name = os.path.split(place := location(path))
            note = self._notes.of(folder).get(name) if input.is_text else None
            given = Existing(path.parent, name, path.suffix.lower(), place, note)
            if input.is_text and input.is_file:  # What is made from our own text belongs to the same recording.
                owner = Snapshot(note.recording.path) if note else text_snapshot(place)
        is_named_after_text = input.is_text or (self._wanted.aligns and path and is_subtitle_file(path))
        is_tagged = path and is_named_after_text and Path(path.stem).suffix[1:] in TAGS
        has_language = self._outputs.add_language and not is_tagged
        return WorkItem(input, self.folder(input.folder), owner, has_language, self._endings(input), given)

    def _given_text(self, item: WorkItem) -> Existing | None:
        return None if self._wanted.aligns else item.given

    def _endings(self, input: Input) -> list[str]:
        outputs, wanted, script = self._outputs, self._wanted, input.script
        endings = [outputs.file.suffix] if outputs.file else [f".{format}" for format in outputs.formats]
        if script and not outputs.output_format:
            if not wanted.aligns and outputs.embed:
                endings = []
            elif wanted.aligns and is_subtitle_file(script):
                is_writable = wanted.keeps_files or script.suffix.lower() not in (".sbv", ".sub")
                endings = [script.suffix.lower()] if is_writable else endings
        suffix = input.path.suffix.lower()
        if not outputs.embed or (suffix in AUDIO and endings):
            return endings
        if not input.is_file or input.is_text or suffix in AUDIO:
            hint = ": to embed it, name the video and give this to --subtitles" if input.is_text else ""
            raise OutputError(f"--embed needs a video file, which {input.name} is not{hint}")
        return [*endings, COPY + (suffix if suffix in CONTAINERS else ".mkv")]

    def _remuxed(self, item: WorkItem) -> list[Existing]:
        wanted, outputs = self._wanted, self._outputs
        if item.given or outputs.file or outputs.embed or outputs.overwrite:
            return []
        files = [file for file in find_remuxed(item, self._notes, wanted) if file.ending in item.wanted_endings]
        return files if {file.ending for file in files} == set(item.wanted_endings) else []

    def _bases(self, item: WorkItem) -> list[str]:
        """The base, and the one to take where that holds other work."""
        if self._outputs.file or item.input.is_text or not (item.input.is_file or item.given):
            return [item.base]
        if item.given:
            return [item.base, item.base + (ALIGNED if self._wanted.aligns else ".converted")]
        labelled = f"{item.base}.{self._wanted.label}"
        return [item.base] if self._names.is_wanted(item, labelled) else [item.base, labelled]

    def _noted_language(self, item: WorkItem) -> str | None:
        """ep1.fr.srt may be someone's translation, so only our own output tells the language."""
        for base in self._bases(item):
            for name, ending in item.folder.tagged.get(folded(base), ()):
                file = item.existing(name, ending, self._notes)
                if file.note and item.owns(file.note) and not is_other_work(item, file, self._wanted):
                    return folded(name).removesuffix(ending).rpartition(".")[2]
        correction = None if item.given else find_correction(item, self._wanted, self._notes, self._beside(item))
        return correction.note.work.language if correction and correction.note else None

    def _place(self, item: WorkItem) -> tuple[str, dict[str, Existing]]:
        """The stem that this work already has, or else the first that holds no other work, and the files there."""
        stems = [item.stem_for(base, item.language) for base in self._bases(item)]
        places = []
        for stem in stems:
            files = self._files(item, stem)
            # A script's outputs go beside other subtitles, so only the names that they need count.
            judged = [file for ending, file in files.items() if not item.given or ending in item.wanted_endings]
            is_other = any(is_other_work(item, file, self._wanted) for file in judged)
            is_own = not is_other and any(file.note and (file.note.output or not item.given) for file in judged)
            is_input = False
            if item.input.script:
                names = [stem + ending for ending in item.wanted_endings]
                is_input = any(self._names.is_read(item, name) for name in names)
                is_input |= any((item.folder.path, folded(name)) in self._aligned for name in names)
                is_other |= stem != stems[-1] and not all(file.note and file.note.output for file in judged)
            if is_own and not is_other and not is_input:
                return stem, files
            places.append((is_input, is_other and not self._outputs.overwrite, stem, files))
        return min(places, key=lambda place: place[:2])[2:]

    def _files(self, item: WorkItem, stem: str) -> dict[str, Existing]:
        files = {}
        for name, ending in item.folder.outputs.get(folded(stem), ()):
            spelled = next((each for each in item.wanted_endings if each.lower() == ending), ending)
            if name == stem + spelled or os.path.lexists(os.path.join(item.folder.path, stem + spelled)):
                files[spelled] = item.existing(stem + spelled, ending, self._notes)
        return files

    def _judge(self, item: WorkItem, ending: str, file: Existing) -> None:
        outputs = self._outputs
        if outputs.overwrite:
            item.endings[ending] = "--overwrite"
        elif is_other_work(item, file, self._wanted) or (item.input.script and outputs.file and not file.note):
            item.faults.append(f"{file.path} holds other work: give -o another name, or --overwrite to replace it")
        elif (reason := why_outdated(item, file, self._wanted)) or outputs.redo:
            if is_replaceable(item, file):
                item.endings[ending] = reason or "--redo"
            elif reason and not outputs.accept_outdated:
                self._refuse_outdated(item, file, reason)
            else:
                self._keep(item, file, is_accepted=bool(reason))
        else:
            self._keep(item, file)

    def _refuse_outdated(self, item: WorkItem, file: Existing, reason: str) -> None:
        note = file.note
        assert note
        state = "was edited" if file.is_edited else "is your own text" if note.output else "may have been edited"
        advice = "Move it away, or give --accept-outdated or --overwrite"
        item.faults.append(f"{file.path} is out of date, as {reason}; it {state}, so it stays. {advice}")
        if not item.input.is_text and not (note.successor and item.owner.is_untouched(note.successor)):
            self._notes.add(item.folder.path, note._replace(successor=item.owner.stamp()))

    def _keep(self, item: WorkItem, file: Existing, is_accepted: bool = False) -> None:
        """A recording that was moved or touched is noted as it is now, so that the next run need not read it."""
        item.kept.append(file)
        if not (note := file.note):
            return
        is_old_and_in_place = not note.recording.digest and note.recording.path == item.owner.path
        if is_accepted:
            options, extras = self._wanted.options, {**note.work.extras, **self._wanted.extras}
            work = note.work._replace(start=options.start, end=options.end, extras=extras, losses=())
            if item.given:
                work = work._replace(origin=item.given.origin)
            note = note._replace(work=work, recording=item.recording_stamp(), successor=None)
        elif not (item.input.is_text or item.owner.is_untouched(note.recording) or is_old_and_in_place):
            note = note._replace(recording=item.owner.stamp(note.recording.sound))
        if note != file.note:
            file.note = note
            self._notes.add(item.folder.path, note)

    def _warn_of_the_rest(self, item: WorkItem) -> None:
        """Outputs that this run does not ask for stay as they are, as we do not know their settings."""
        for ending, file in item.files.items():
            if ending not in item.wanted_endings and not is_other_work(item, file, self._wanted):
                reason = why_outdated(item, file, self._wanted)
                item.warnings += [f"{file.path} is out of date too, as {reason}"] if reason else []

    def _beside(self, item: WorkItem) -> Folder:
        return self.folder(item.input.path.parent)


def _clear_partials(item: WorkItem, endings: list[str]) -> None:
    """Remove what a killed run left of these outputs, and nothing that a run on other inputs is writing."""
    for target in map(item.target, endings):
        for name in item.folder.partials.pop(partial_prefix(target.name), []):
            with suppress(OSError):
                target.with_name(name).unlink()


def _check_writable(folder: Path) -> None:
    nearest = next(each for each in [folder.absolute(), *folder.absolute().parents] if os.path.lexists(each))
    if not os.path.isdir(nearest):
        raise OutputError(f"cannot write in {folder}: {nearest.name} is not a folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise OutputError(f"cannot write in {folder}: permission denied; give -o another folder")
