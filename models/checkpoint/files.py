"""A checkpoint's files: the interface, and a folder on disk. `Snapshot` in hub.py is the same for the hub."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from .errors import CheckpointError


class Files(Protocol):
    def find(self, *filenames: str) -> Path | None:
        """The first of these files that is there."""

    def require(self, filename: str) -> Path: ...

    def listing(self) -> list[str]:
        """The names of all the files, as far as they can be learnt. This serves error messages."""


@dataclass(frozen=True)
class Folder:
    path: Path

    def find(self, *filenames: str) -> Path | None:
        return next((path for filename in filenames if (path := self.path / filename).is_file()), None)

    def require(self, filename: str) -> Path:
        if path := self.find(filename):
            return path
        raise CheckpointError(f"model {str(self.path)!r} has no {filename}")

    def listing(self) -> list[str]:
        return sorted(path.name for path in self.path.glob("*"))


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise CheckpointError(f"{path} is damaged: {error}") from error
    except OSError as error:
        raise CheckpointError(f"{path} cannot be read: {error.strerror}") from error
