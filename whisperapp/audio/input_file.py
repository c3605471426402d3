"""The bytes of a path, a buffer or a file object, in the form that FFmpeg reads them."""

import io
import os
import shutil
import tempfile
from contextlib import ExitStack
from typing import Any

from ..errors import AudioError

# What bytes 4 to 8 are in MP4, QuickTime and CAF files. Their index may come last, so they cannot be read from a pipe.
INDEX_LAST = (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"\0\1\0\0")


class InputFile:
    """FFmpeg never gets a path, so a name such as `http:talk.wav` or `concat:a|b` is only a name.

    An exception cannot pass through FFmpeg: a failed read looks like the end of the file, and `check` raises it.
    """

    def __init__(self, audio: Any) -> None:
        self._opened = ExitStack()
        self._failure: BaseException | None = None
        self.signature = b""  # The first eight bytes.
        self._head = b""  # Those of them that a pipe has given, and FFmpeg has not yet read.
        self.name = _name_of(audio)
        try:
            self._open(audio)
        except (OSError, ValueError) as error:
            self._failure = error
        try:
            self.check()
        except AudioError:
            self.close()
            raise

    def _open(self, audio: Any) -> None:
        if isinstance(audio, str | os.PathLike):
            audio = self._opened.enter_context(open(audio, "rb", buffering=0))  # noqa: SIM115
        elif isinstance(audio, bytes | bytearray | memoryview):
            audio = io.BytesIO(audio)
        if not isinstance(audio.read(0), bytes):
            raise ValueError("it must be opened in binary mode")
        self._file = audio
        self._seekable = hasattr(audio, "seekable") and audio.seekable()
        self.seek(0)
        while len(self.signature) < 8 and (more := audio.read(8 - len(self.signature))):
            self.signature += more
        if not self.signature:
            raise ValueError("it is empty")
        self._head = self.signature
        if not self._seekable and self.signature[4:] in INDEX_LAST:
            self._file, self._seekable = self._opened.enter_context(tempfile.TemporaryFile()), True  # noqa: SIM115
            self._file.write(self._head)
            shutil.copyfileobj(audio, self._file)
        self.seek(0)

    def read(self, size: int) -> bytes:
        head, self._head = self._head[:size], self._head[size:]
        try:
            return head or bytes(self._file.read(size))
        except BaseException as error:
            self._failure = error
            return b""

    def seekable(self) -> bool:
        return self._seekable

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if not self._seekable:
            return -1
        self._head = b""
        try:
            self._file.seek(offset, whence)
            return self.tell()
        except (OSError, ValueError, OverflowError):  # A damaged index points anywhere.
            return -1

    def tell(self) -> int:
        return self._file.tell()

    def check(self) -> None:
        if isinstance(self._failure, KeyboardInterrupt | SystemExit):
            raise self._failure
        if self._failure:
            cause = getattr(self._failure, "strerror", None) or self._failure
            raise AudioError(f"cannot read {self.name}: {cause}") from self._failure

    def close(self) -> None:
        """A caller's own file object stays open."""
        self._opened.close()


def _name_of(audio: Any) -> str:
    name = audio if isinstance(audio, str | os.PathLike) else getattr(audio, "name", None)
    if not isinstance(name, str | os.PathLike):
        return "the input"
    # Messages are one line, and must not steer a terminal.
    return "".join(each if each.isprintable() else " " if each.isspace() else "?" for each in os.fsdecode(name))
