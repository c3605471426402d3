"""What a folder holds when a run starts, with names compared as a case-insensitive file system would."""

import os
import unicodedata
from collections import defaultdict
from contextlib import suppress

from ..subtitles.files import PARTIAL
from ..text.languages import LANGUAGES
from .inputs import is_media
from .outputs import COPY, ENDINGS

NO_LANGUAGE = "und"  # For a recording without speech.
TAGS = frozenset({*LANGUAGES, NO_LANGUAGE})


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


class Folder:
    """A stem is a folded name without its ending: its suffix, and for a copy of a video the mark before that."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.names: list[str] = []
        self.media: dict[str, list[str]] = defaultdict(list)  # By stem.
        self.outputs: dict[str, list[tuple[str, str]]] = defaultdict(list)  # Name and ending, by stem.
        self.tagged: dict[str, list[tuple[str, str]]] = defaultdict(list)  # The same, by what precedes a language.
        self.partials: dict[str, list[str]] = defaultdict(list)  # By prefix.
        with suppress(OSError):
            self.names = os.listdir(path)
        for name in self.names:
            self._add(name)

    def _add(self, name: str) -> None:
        stem, ending = os.path.splitext(folded(name))
        if is_media(name):
            self.media[stem].append(name)
        elif partial := PARTIAL.fullmatch(name):
            self.partials[partial[1]].append(name)
        if COPY + ending in ENDINGS and stem.endswith(COPY):
            stem, ending = stem.removesuffix(COPY), COPY + ending
        if ending in ENDINGS:
            self.outputs[stem].append((name, ending))
            base, _, tag = stem.rpartition(".")
            if tag in TAGS:
                self.tagged[base].append((name, ending))
