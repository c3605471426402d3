"""The page's files in Gradio's cache: uploads, recordings that are being played, and downloads."""

import hashlib
import secrets
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from gradio.utils import get_upload_folder

from ..refusals import Refusal

KEEP_SECONDS = 3600
SWEEP_SECONDS = 600
PREFIX = "whisperapp-"


class Cache:
    """Gradio serves any file in here to whoever knows its path, so no path can be guessed."""

    def __init__(self, data_folder: Path) -> None:
        self.root = Path(get_upload_folder()).resolve()
        self._is_shared = not self.root.is_relative_to(data_folder.resolve())  # With other Gradio apps.

    def check_upload(self, file: dict[str, Any]) -> None:
        path = Path(file["path"])
        if not path.is_absolute() or path.resolve().parent.parent != self.root or path.parent.name.startswith(PREFIX):
            raise Refusal(400, "a file must be an upload, not a path or an address")

    def upload(self, file: dict[str, Any]) -> tuple[Path, str]:
        """The path and the name of a file that Gradio's upload has received."""
        self.check_upload(file)
        path = Path(file["path"])
        name = str(file.get("orig_name") or path.name)
        if not path.is_file():
            raise Refusal(400, f"the upload of {name} is no longer on the server: choose the file again")
        return path, name

    def new_folder(self) -> Path:
        return self.made(self.root / f"{PREFIX}{secrets.token_hex(16)}")

    def folder_of(self, job: str, owner: str) -> Path:
        return self.root / (PREFIX + hashlib.sha256(f"{job} {owner}".encode()).hexdigest())

    def made(self, folder: Path) -> Path:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        return folder

    def sweep(self) -> None:
        """Remove what has not been used for a while, also by a server that was killed."""
        for path in self.root.glob(f"{PREFIX}*" if self._is_shared else "*"):
            with suppress(OSError):
                if path.lstat().st_mtime < time.time() - KEEP_SECONDS:
                    remove = shutil.rmtree if path.is_dir() else Path.unlink
                    remove(path)
