"""Give each input a name for its outputs that no other input has, in this run or across runs."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from zlib import crc32

from ..errors import OutputError
from .folder import Folder, folded
from .inputs import STDIN, Input, is_text
from .items import WorkItem
from .notes import Notes
from .outputs import ENDINGS


class Names:
    """`also_read` are the run's other files, such as word lists. `folder` lists a folder."""

    def __init__(
        self, inputs: Sequence[Input], also_read: Iterable[Path], folder: Callable[[Path], Folder], notes: Notes
    ) -> None:
        self._folder, self._notes = folder, notes
        self._bases = cache(_bases)
        self._wanted = Counter(
            _key(folder(each.folder), base) for each in inputs for base in set(map(folded, self._bases(each.location)))
        )
        self._taken: set[str] = set()
        read = [*also_read, *(each.script or each.path for each in inputs)]
        like_outputs = [path for path in read if path.suffix.lower() in ENDINGS or os.path.islink(path)]
        self._read = {folded(os.path.realpath(path)) for path in like_outputs}
        self._read |= {_key(folder(path.parent), path.name) for path in read}

    def is_read(self, item: WorkItem, name: str) -> bool:
        """Whether an output of this name would replace one of the run's inputs."""
        return _key(item.folder, name) in self._read

    def is_wanted(self, item: WorkItem, base: str) -> bool:
        """Whether another recording's outputs could have this base."""
        return _key(item.folder, base) in self._wanted or bool(item.folder.media.get(folded(base)))

    def choose(self, item: WorkItem, language: str | None) -> str:
        """The base that its outputs already have, or else the plainest that nothing else has or wants."""
        if item.input.path == STDIN:
            return "stdin"
        usable = []
        for base in self._bases(item.input.location):
            key, stem = _key(item.folder, base), item.stem_for(base, language)
            # With a text file at hand, `Planner._place` avoids replacing it.
            replaces_input = not item.given and any(self.is_read(item, stem + each) for each in item.wanted_endings)
            if key in self._taken or replaces_input:
                continue
            claims = self._claims(item, base)
            if False not in claims and (True in claims or self._wanted[key] == 1):
                usable.append((True not in claims, not claims, base))
                if True in claims:
                    break
        if not usable:
            raise OutputError(f"no name is free for the outputs of {item.input.name}: give -o another folder")
        base = min(usable, key=lambda each: each[:2])[2]
        self._taken.add(_key(item.folder, base))
        return base

    def _claims(self, item: WorkItem, base: str) -> set[bool | None]:
        """For the files that have this base: True if one is this input's, False if another's, None if unknown."""
        if not item.input.is_file:
            return set()
        tagged = item.folder.tagged.get(folded(base), []) if item.has_language else []
        if True in (claims := self._owned(item, base, tagged)):
            return claims  # Its own ep.de.de.srt stays its own when ep.mp4 later gets ep.de.srt.
        return claims | self._owned(item, base, item.folder.outputs.get(folded(base), []))

    def _owned(self, item: WorkItem, base: str, files: list[tuple[str, str]]) -> set[bool | None]:
        claims: set[bool | None] = set()
        # A transcript and the files that are named after it beside it are about the same recording.
        is_beside = item.input.is_text and os.path.dirname(item.input.location) == item.folder.path
        for name, ending in files:
            note = item.existing(name, ending, self._notes).note
            if note and is_text(note.recording.path) == is_text(item.owner.path):
                claims.add(item.owns(note) or (None if is_beside and not is_text(item.owner.path) else False))
            elif ending in item.wanted_endings:
                media = self._folder(item.input.path.parent).media
                stems = (folded(base), folded(name).removesuffix(ending))
                namesakes = {each for stem in stems for each in media.get(stem, ())} - {item.input.path.name}
                claims.add(False if namesakes and not item.input.is_text else None)
        return claims


def _bases(location: str) -> list[str]:
    """The names that an input's outputs may have, plainest first."""
    folder, name = os.path.split(location)
    digits = crc32(os.fsencode(location))
    return [os.path.splitext(name)[0], name, f"{os.path.basename(folder)}-{name}", f"{name}-{digits:08x}"]


def _key(folder: Folder, name: str) -> str:
    return folded(f"{folder.path.rstrip(os.sep)}{os.sep}{name}")
