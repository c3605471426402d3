"""Languages in a QuickTime file.

FFmpeg writes only those that it has a Macintosh code for, under a mix of spellings. The format takes ISO codes too.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from ...text.languages import find_language, three_letter_code

UNSPECIFIED = b"\x7f\xff"


def write_languages(path: Path, tags: list[str | None]) -> None:
    """Fill in each track's language where FFmpeg has left it out."""
    with open(path, "r+b") as file:
        headers = list(_boxes(file, 0, file.seek(0, os.SEEK_END), b"moov", b"trak", b"mdia", b"mdhd"))
        for header, tag in zip(headers, tags, strict=False):  # Chapters and time codes add tracks after ours.
            code = three_letter_code(language) if (language := find_language(tag or "")) else tag or ""
            file.seek(header)
            place = header + (32 if file.read(1) == b"\1" else 20)  # Version 1 has times of 64 bits.
            file.seek(place)
            if file.read(2) == UNSPECIFIED and code != "und" and re.fullmatch("[a-z]{3}", code):
                file.seek(place)
                file.write(
                    sum(ord(letter) - 0x60 << shift for letter, shift in zip(code, (10, 5, 0), strict=True)).to_bytes(2)
                )


def _boxes(file: BinaryIO, start: int, end: int, *path: bytes) -> Iterator[int]:
    """Where the content begins of each box at the end of this path."""
    while start < end:
        file.seek(start)
        head = file.read(16)
        size, content = (int.from_bytes(head[8:]), 16) if head[:4] == b"\0\0\0\1" else (int.from_bytes(head[:4]), 8)
        if head[4:8] == path[0]:
            yield from _boxes(file, start + content, start + size, *path[1:]) if path[1:] else [start + content]
        start += size or end
