"""Remember which recording each output was made from, as a name cannot tell a/1.mp4 from b/1.mp4.

The notes lie in the user's state folder, so output folders hold only outputs. A run works without them.
"""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .sources import location


class Owner(NamedTuple):
    path: str
    size: int = 0
    modified: int = 0
    translated: bool = False

    @classmethod
    def of(cls, path: Path) -> "Owner":
        try:
            status = path.stat()
        except OSError:
            return cls(location(path))
        return cls(location(path), status.st_size, int(status.st_mtime))

    def is_same(self, other: "Owner") -> bool:
        """Whether `other` is this file, perhaps after a move."""
        alike = (os.path.basename(self.path), *self[1:3]) == (os.path.basename(other.path), *other[1:3])
        return self.path == other.path or (alike and not os.path.lexists(self.path))


def read_owners(folder: Path) -> dict[str, Owner]:
    """By the name of the output."""
    owners = {}
    with suppress(OSError):
        for line in _notes(folder).read_bytes().splitlines():
            with suppress(ValueError, TypeError):  # A full disk can cut a line short.
                name, *owner = json.loads(line)
                owners[name] = Owner(*owner)
    return owners


def note_owner(output: Path, owner: Owner) -> None:
    """Appending keeps the notes of runs that share a folder whole."""
    notes = _notes(output.parent)
    with suppress(OSError):
        notes.parent.mkdir(0o700, parents=True, exist_ok=True)
        with notes.open("a") as file:
            file.write(json.dumps([output.name, *owner]) + "\n")


def _notes(folder: Path) -> Path:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    digest = hashlib.sha256(os.fsencode(os.path.realpath(folder))).hexdigest()
    return Path(state, "whisperapp", f"{digest[:32]}.jsonl")
