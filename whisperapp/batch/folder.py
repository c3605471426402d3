"""What a folder holds when a run starts, with names compared as a case-insensitive file system would."""

import os
import unicodedata
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from ..subtitles.files import PARTIAL
from ..text.languages import LANGUAGES
from .outputs import ENDINGS
from .owners import read_owners
from .sources import is_media

NO_LANGUAGE = "und"  # For a recording without speech.
TAGS = (*LANGUAGES, NO_LANGUAGE)


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


class Folder:
    def __init__(self, path: Path) -> None:
        self.owners = read_owners(path)
        self.media: dict[str, list[str]] = defaultdict(list)  # By stem.
        self.outputs: dict[str, list[tuple[str, str]]] = defaultdict(list)  # Name and ending, by what precedes that.
        self.tagged: dict[str, list[tuple[str, str]]] = defaultdict(list)  # The same, by what precedes a language.
        self.partials: dict[str, list[str]] = defaultdict(list)  # By prefix.
        with suppress(OSError):
            for name in os.listdir(path):
                self._add(name)

    def _add(self, name: str) -> None:
        key = folded(name)
        if is_media(name):
            self.media[os.path.splitext(key)[0]].append(name)
        elif partial := PARTIAL.fullmatch(name):
            self.partials[partial[1]].append(name)
        elif key.endswith(ENDINGS):
            ending = next(ending for ending in ENDINGS if key.endswith(ending))
            stem = key.removesuffix(ending)
            self.outputs[stem].append((name, ending))
            base, _, tag = stem.rpartition(".")
            if tag in TAGS:
                self.tagged[base].append((name, ending))
