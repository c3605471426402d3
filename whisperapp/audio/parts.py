"""Views of an input through which FFmpeg reads all of its sound, even past a wrong length or a join.

Most inputs are one part. Ogg and WAV files that were joined end to end are several, and each is opened by itself.
"""

import os
import re
from typing import Any, Literal, NamedTuple

import av
from av.container import InputContainer

from ..errors import AudioError
from .input_file import InputFile

# Playlists, concat scripts and reference movies open their parts through a protocol, and no protocol has this name.
SEALED = {"protocol_whitelist": "none"}
# Tags are often not UTF-8. PyAV 19 accepts that by default, and no longer has this argument.
LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}

FIRST_PAGE = b"OggS\0\2" + bytes(8)  # Of an Ogg stream.
FIRST_PAGES = 512  # Bytes. Streams that begin within them play together.
MAX_HEADER = 1 << 22  # Bytes before the samples of a WAV or AIFF file.
UNKNOWN_SIZE = 0x7F000000  # Programs that write to a pipe put this, or more, or 0, in the header.
ENDLESS = {"little": b"\xff\xff\xff\xff", "big": b"\x7f\xff\xff\xfe"}
MAX_TRAILER = 1 << 27  # Bytes in a chunk of tags.
# What may follow the samples, after a byte of padding: a tag, or a chunk's name and size.
TRAILER = re.compile(rb"\0?(?:ID3[\2-\4]|TAG|APETAGEX|[A-Za-z_][\w ]{3}(....))", re.DOTALL)


class Part:
    """An input from where it stands now, as a file of its own."""

    seeks_exactly = True

    def __init__(self, file: InputFile) -> None:
        self.file, self.name, self._start = file, file.name, file.tell()

    def open(self, options: dict[str, str]) -> InputContainer:
        self.seek(0)
        try:
            return av.open(self, "r", container_options=SEALED | options, **LENIENT_TAGS)
        except (av.FFmpegError, ValueError) as error:
            self.file.check()
            raise AudioError(f"{self.name} is not an audio or video file, or is too damaged to open") from error

    def following(self) -> Part | None:
        """The next part, once this one has been read."""
        return None

    def read(self, size: int) -> bytes:
        return self.file.read(size)

    def seekable(self) -> bool:
        return self.file.seekable()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return max(-1, self.file.seek(offset + self._start * (whence == os.SEEK_SET), whence) - self._start)

    def tell(self) -> int:
        return self.file.tell() - self._start


class OggLink(Part):
    """One link of a chained Ogg file. FFmpeg gives up at a link with another rate, layout or codec."""

    def read(self, size: int) -> bytes:
        end = self.file.peek(size + len(FIRST_PAGE)).find(FIRST_PAGE, max(0, FIRST_PAGES - self.tell()))
        return self.file.read(size if end < 0 else min(size, end))

    def following(self) -> Part | None:
        return OggLink(self.file) if self.file.peek(len(FIRST_PAGE)) == FIRST_PAGE else None


class SampleChunk(NamedTuple):
    """Where a WAV or AIFF header says that the samples are. Their size stands in the four bytes before them."""

    start: int
    end: int
    order: Literal["little", "big"]


class Unsized(Part):
    """A WAV or AIFF file whose samples go on until something else does, whatever length its header states."""

    seeks_exactly = False  # A seek could land in a joined file.

    def __init__(self, file: InputFile, chunk: SampleChunk) -> None:
        super().__init__(file)
        self._chunk = chunk

    def read(self, size: int) -> bytes:
        start, end, order = self._chunk
        position = self.tell()
        if position == end and _ends_samples(self.file.peek(13), order):
            return b""
        data = self.file.read(min([size, *(edge - position for edge in (start, end) if edge > position)]))
        if start - 4 - len(data) < position < start:
            kept = data[: max(0, start - 4 - position)]
            return (kept + ENDLESS[order][max(0, position - start + 4) :])[: len(data)]
        return data

    def following(self) -> Part | None:
        return part_at(self.file) if self.tell() == self._chunk.end and _is_wav(self.file.peek(12)) else None


def part_at(file: InputFile) -> Part:
    if file.peek(4) == b"OggS":
        return OggLink(file)
    if not (chunk := sample_chunk(file)):
        return Part(file)
    if file.seekable():
        start = file.tell()
        file.seek(start + chunk.end)
        after = file.peek(13)
        file.seek(start)
        if _ends_samples(after, chunk.order) and not _is_wav(after):
            return Part(file)
    return Unsized(file, chunk)


def sample_chunk(file: InputFile) -> SampleChunk | None:
    """None for other formats, and where the header leaves the length open."""
    order: Literal["little", "big"]
    if _is_wav(signature := file.peek(12)):
        name, order = b"data", "little"
    elif signature.startswith(b"FORM") and signature[8:] in (b"AIFF", b"AIFC"):
        name, order = b"SSND", "big"
    else:
        return None
    start = 20
    for _ in range(100):  # Chunks.
        if start > MAX_HEADER or len(head := file.peek(start)[start - 8 :]) < 8:
            break
        size = int.from_bytes(head[4:], order)
        if head.startswith(name):
            return SampleChunk(start, start + size, order) if 0 < size < UNKNOWN_SIZE else None
        start += size + size % 2 + 8
    return None


def _is_wav(signature: bytes) -> bool:
    return signature.startswith(b"RIFF") and signature[8:12] == b"WAVE"


def _ends_samples(after: bytes, order: Literal["little", "big"]) -> bool:
    if trailer := TRAILER.match(after):
        return _is_wav(after) or int.from_bytes(trailer[1] or b"", order) < MAX_TRAILER
    return len(after) < 8
