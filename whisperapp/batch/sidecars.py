"""Find the subtitles that a recording already has."""

import os
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from functools import cache
from pathlib import Path

from ..errors import AudioError, WhisperAppError
from ..text.languages import find_language
from .folder import Folder, folded
from .inputs import Failed, Input, is_text
from .notes import Notes
from .snapshots import text_snapshot

ALIGNED = ".aligned"
_PICTURE_SUBTITLES = (".sup", ".idx")


def is_subtitle_file(path: str | Path) -> bool:
    return is_text(str(path)) and not str(path).lower().endswith(".json")


def sidecars(names: Collection[str], stems: Collection[str]) -> dict[str, list[str]]:
    """The subtitle files among `names`, by the longest of the recordings' folded stems that each is named after."""
    found = defaultdict(list)
    for name in sorted(names):
        if (is_subtitle_file(name) or name.lower().endswith(_PICTURE_SUBTITLES)) and not name.startswith("."):
            stem = folded(name)
            while "." in stem and (stem := stem.rpartition(".")[0]) not in stems:
                pass
            if stem in stems:
                found[stem].append(name)
    return found


class Subtitled:
    """Tells whether a recording has full subtitles in one of `languages`, or in any if there are none."""

    def __init__(self, languages: Collection[str]) -> None:
        self._languages = languages
        self._sidecars = cache(lambda folder: sidecars(folder.names, folder.media.keys()))

    def where(self, input: Input, folder: Folder) -> str | None:
        """`folder` is the one that holds the recording."""
        from ..audio.probe import subtitle_languages

        stem = folded(input.path.stem)
        for name in self._sidecars(folder).get(stem, ()):
            tags = folded(name).removeprefix(stem).split(".")[1:-1]
            # The first language counts: in ep.en.hi.srt, hi is for the hard of hearing.
            if "forced" not in tags and self._suits(next(filter(None, map(find_language, tags)), None)):
                return f"in {name}"
        try:
            return "inside it" if any(map(self._suits, subtitle_languages(input.path))) else None
        except WhisperAppError:
            return None  # Transcribing will say what is wrong with it.

    def _suits(self, language: str | None) -> bool:
        return not self._languages or language in self._languages


def with_scripts(recordings: list[Input], top: Path, scripts_top: Path, failed: Failed) -> list[Input]:
    """An input for each subtitle file under `scripts_top` that is named after a recording at its place under `top`."""
    by_folder: dict[Path, dict[str, Input]] = defaultdict(dict)
    for each in recordings:
        by_folder[each.path.parent].setdefault(folded(each.path.stem), each)
    notes, paired = Notes(), []
    for place, by_stem in by_folder.items():
        path = scripts_top / place.relative_to(top)
        folder = Folder(os.path.realpath(path))
        for stem, names in sidecars(folder.names, by_stem.keys()).items():
            wanted = [name for name in names if _needs_aligning(name, folder, notes)]
            paired += [replace(by_stem[stem], script=path / name) for name in wanted]
    if recordings and not paired:
        failed(AudioError(f"{scripts_top} holds no subtitle files to align: name each after its recording"))
    return paired


def _needs_aligning(name: str, folder: Folder, notes: Notes) -> bool:
    """False for subtitles that are pictures, and for those that we timed ourselves and no one has edited."""
    stem, suffix = os.path.splitext(folded(name))
    is_vobsub = suffix == ".sub" and f"{stem}.idx" in map(folded, folder.names)
    if not is_subtitle_file(name) or f"{ALIGNED}." in name or is_vobsub:
        return False
    note = notes.of(folder.path).get(name)
    if not (note and note.output) or is_text(note.recording.path) or (note.work.origin and not note.work.script):
        return True
    return not text_snapshot(os.path.join(folder.path, name)).has_digest(note.output)
