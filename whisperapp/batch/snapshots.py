"""Tell whether a file is still the one that was noted, reading no more of it than it takes to know."""

import hashlib
import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ..errors import WhisperAppError

BLOCK = 1 << 16
RECORDING_BLOCKS = 8  # Enough to know a moved file again. One that was written to is judged by all of its sound.
TEXT_BLOCKS = 4096  # All of the largest text file that we read.
SAME_START = 0.1  # Seconds by which a track's start may differ between containers.


class Stamp(NamedTuple):
    """A file as it was. Notes of version 1 have no digest, and their times are in whole seconds."""

    path: str
    size: int = 0
    modified: int = 0  # Nanoseconds, as is the next.
    changed: int = 0
    digest: str = ""
    sound: Sequence[Sequence[float]] = ()  # Each audio track's checksum and start.


class Snapshot:
    """A file as it is now. A missing file, or a pipe, is the same as no other."""

    def __init__(self, path: str | Path, blocks: int = RECORDING_BLOCKS) -> None:
        self.path, self._blocks = str(path), blocks
        self.state = file_state(path)
        self.size, self.modified, self.changed = self.state or (0, 0, 0)

    @cached_property
    def digest(self) -> str:
        """Of evenly spaced blocks, which cover a small file whole."""
        with suppress(OSError):
            if self.state:
                count, digest = min(self._blocks, -(-self.size // BLOCK)), hashlib.sha256(b"%d" % self.size)
                with open(self.path, "rb") as file:
                    for index in range(count):
                        file.seek(index * max(self.size - BLOCK, 0) // max(count - 1, 1))
                        digest.update(file.read(BLOCK))
                return digest.hexdigest()[:24]
        return os.urandom(12).hex()

    @cached_property
    def sound(self) -> Sequence[Sequence[float]]:
        from ..audio.probe import track_checksums

        with suppress(WhisperAppError):
            if self.state:
                return track_checksums(self.path)
        return ()

    def stamp(self, sound: Sequence[Sequence[float]] = ()) -> Stamp:
        return Stamp(self.path, self.size, self.modified, self.changed, self.digest, sound)

    def was_written_since(self) -> bool:
        now = file_state(self.path)
        return now is not None and now[:2] != (self.size, self.modified)

    def is_untouched(self, stamp: Stamp) -> bool:
        """A copy can be given the old time of modification, but not the old time of change."""
        return self.state == stamp[1:4] and self.path == stamp.path

    def has_digest(self, stamp: Stamp) -> bool:
        return self.is_untouched(stamp) or (self.size == stamp.size and self.digest == stamp.digest)

    def is_same_recording(self, stamp: Stamp) -> bool:
        """Whether it is that very file, perhaps moved, copied or touched."""
        if not stamp.digest:
            return bool(self.state) and (self.size, self.modified // 10**9) == (stamp.size, stamp.modified // 10**9)
        is_hashed_whole = self.size <= self._blocks * BLOCK
        is_unwritten = self.modified == stamp.modified  # Otherwise it may differ between the blocks.
        return self.has_digest(stamp) and (is_unwritten or is_hashed_whole or self.has_same_sound(stamp))

    def has_same_sound(self, stamp: Stamp) -> bool:
        """True also after new tags, or a copy into another container."""
        if not stamp.sound or len(self.sound) != len(stamp.sound):
            return False
        pairs = zip(self.sound, stamp.sound, strict=True)
        return all(now[0] == then[0] and abs(now[1] - then[1]) <= SAME_START for now, then in pairs)


def text_snapshot(path: str | Path) -> Snapshot:
    return Snapshot(path, TEXT_BLOCKS)


def file_state(path: str | Path) -> tuple[int, int, int] | None:
    """What any writing changes. None for what is not a regular file."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return (status.st_size, status.st_mtime_ns, status.st_ctime_ns) if stat.S_ISREG(status.st_mode) else None
