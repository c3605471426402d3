"""Messages go to standard error. Showing them can never fail a job."""

import re
import sys
from contextlib import suppress
from typing import Any

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


class SafeStream:
    """A standard stream that may be closed, full, or unable to show some characters."""

    def __init__(self, name: str) -> None:
        self._stream = getattr(sys, name)

    def write(self, text: str) -> None:
        with suppress(OSError, ValueError, AttributeError):
            encoding = self._stream.encoding or "utf-8"
            self._stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
            self._stream.flush()

    def flush(self) -> None:
        pass

    def isatty(self) -> bool:
        return bool(self._stream and self._stream.isatty())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def printable(text: str) -> str:
    """A file's name can hold line breaks and a terminal's escape codes."""
    return _CONTROLS.sub("?", text)


def say(text: str, stream: str = "stderr") -> None:
    SafeStream(stream).write(printable(text) + "\n")
