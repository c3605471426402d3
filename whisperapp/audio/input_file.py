"""The bytes of a path, a buffer or a file object, in the form that FFmpeg reads them."""

import io
import os
import re
import shutil
import tempfile
from contextlib import ExitStack
from typing import Any

from ..errors import AudioError

# How MP4, QuickTime, CAF and AVI files begin. Their index may come last, so they cannot be read from a pipe.
INDEX_LAST = re.compile(rb"....(ftyp|moov|mdat|wide|free|\0\x01\0\0|....AVI )", re.DOTALL)
TAIL = 1 << 16  # Bytes; more than an Ogg page.


class InputFile:
    """FFmpeg never gets a path, so a name such as `http:talk.wav` or `concat:a|b` is only a name.

    An exception cannot pass through FFmpeg: a failed read looks like the end of the file, and `check` raises it.
    """

    def __init__(self, audio: Any) -> None:
        self._opened = ExitStack()
        self._failure: BaseException | None = None
        self._position = 0
        self._peeked = b""
        self._tail = b""  # The last bytes that a pipe has given.
        self.size: int | None = None  # None for a pipe.
        self.name = _name_of(audio)
        try:
            self._open(audio)
        except (OSError, ValueError) as error:
            self._failure = self._failure or error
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
        self.raw = audio
        self._seekable = hasattr(audio, "seekable") and audio.seekable()
        self.seek(0)
        if not (signature := self.peek(12)):
            raise ValueError("it is empty")
        if not self._seekable and INDEX_LAST.match(signature):
            self.raw, self._seekable = self._opened.enter_context(tempfile.TemporaryFile()), True  # noqa: SIM115
            self.raw.write(signature)
            shutil.copyfileobj(audio, self.raw)
        if (size := self.seek(0, os.SEEK_END)) >= 0:
            self.size = size
        self.seek(0)

    def read(self, size: int) -> bytes:
        data, self._peeked = self._peeked[:size], self._peeked[size:]
        data = data or self._fetch(size)
        self._position += len(data)
        return data

    def peek(self, size: int) -> bytes:
        """The next bytes, which stay unread. They are fewer only at the end."""
        while len(self._peeked) < size and (more := self._fetch(size - len(self._peeked))):
            self._peeked += more
        return self._peeked[:size]

    def tail(self) -> bytes:
        """The last bytes, once a pipe has been read to its end."""
        if self.size is None:
            return self._tail
        position = self._position
        self.seek(max(0, self.seek(0, os.SEEK_END) - TAIL))
        tail = self.peek(TAIL)
        self.seek(position)
        return tail

    def _fetch(self, size: int) -> bytes:
        try:
            data = bytes(self.raw.read(size))
        except BaseException as error:
            self._failure = error
            return b""
        if not self._seekable:
            self._tail = (self._tail + data)[-TAIL:]
        return data

    def seekable(self) -> bool:
        return self._seekable

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if not self._seekable:
            return -1
        try:
            self.raw.seek(*((self._position + offset, os.SEEK_SET) if whence == os.SEEK_CUR else (offset, whence)))
            self._position, self._peeked = self.raw.tell(), b""
        except OSError, ValueError, OverflowError:  # A damaged index points anywhere.
            return -1
        return self._position

    def tell(self) -> int:
        return self._position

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
