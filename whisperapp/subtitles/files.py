"""Write files whole or not at all."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from zlib import crc32

from ..errors import OutputError

PARTIAL = re.compile(r"(\.whisperapp-[0-9a-f]{8})-[0-9a-f]{12}\.partial")


def partial_prefix(name: str) -> str:
    """How the temporary files for a file of this name begin, so that a later run can clear a killed one's."""
    return f".whisperapp-{crc32(os.fsencode(name)):08x}"


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path beside `path`, and rename it into place if the block succeeds."""
    target = Path(path)
    partial = target.parent / f"{partial_prefix(target.name)}-{os.urandom(6).hex()}.partial"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        partial.touch(exist_ok=False)  # Unlike tempfile's, it gets the permissions of any new file.
        with suppress(OSError):
            shutil.copymode(target, partial)
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise OutputError(f"cannot write {target}: {error.strerror or error}") from None
    finally:
        with suppress(OSError):
            partial.unlink()


def encode(text: str) -> bytes:
    """UTF-8 everywhere. Only an undecodable file name, quoted in a warning, can need the replacement."""
    return text.encode(errors="replace")


def write_bytes(path: str | os.PathLike[str], data: bytes) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(data)
