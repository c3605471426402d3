"""Find the inputs of a run."""

import json
import os
import re
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from glob import glob
from pathlib import Path
from typing import BinaryIO

from ..errors import AudioError, WhisperAppError
from ..subtitles.formats import READABLE_SUFFIXES
from .outputs import COPY

STDIN = Path("-")
AUDIO = frozenset(
    """.aac .ac3 .aif .aifc .aiff .amr .ape .au .awb .caf .dts .eac3 .flac .gsm .m4a .m4b .mka .mp2 .mp3 .mpga .oga .ogg
    .opus .ra .sph .spx .voc .w64 .wav .weba .wma .wv""".split()
)
VIDEO = frozenset(
    """.3g2 .3gp .asf .avi .divx .dv .f4v .flv .m2t .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .qt .rm .rmvb
    .ts .vob .webm .wmv .wtv""".split()
)
MEDIA = AUDIO | VIDEO
# How JSON and MicroDVD, WebVTT, ASS, TTML, SRT and SBV begin.
_TEXT_START = re.compile(r"\s*(\{|WEBVTT|\[Script Info]|<\?xml|<tt\b|(\d+\s+)?\d+:\d\d:\d\d)")

Failed = Callable[[WhisperAppError], None]


@dataclass(frozen=True)
class Input:
    path: Path
    location: str  # One spelling for each entry of a folder. A link stays itself, as it has outputs of its own.
    folder: Path  # Where its outputs go.
    script: Path | None = None  # A file that the user gave for its text.

    @property
    def name(self) -> str:
        return "standard input" if self.path == STDIN else str(self.path)

    @cached_property
    def is_file(self) -> bool:
        """False for standard input and other pipes, which can be read only once."""
        return self.path != STDIN and os.path.isfile(self.path)

    @cached_property
    def is_text(self) -> bool:
        """Whether it is a subtitle file or a saved transcript, not a recording."""
        if self.path == STDIN:
            start = sys.stdin.buffer.peek(256)[:256]  # type: ignore[union-attr]
            return bool(_TEXT_START.match(start.decode(json.detect_encoding(start), "replace")))
        return is_text(self.location)

    @property
    def audio(self) -> Path | BinaryIO:
        return sys.stdin.buffer if self.path == STDIN else self.path


def find_inputs(
    names: Sequence[str], output: Path | None, failed: Failed, *, may_be_empty: bool = False
) -> list[Input]:
    """The named files, and the media in the named folders, each once."""
    # Windows' shells leave patterns to the program.
    paths = [Path(each) for name in names for each in ([] if os.path.lexists(name) else sorted(glob(name))) or [name]]
    several = sum(map(os.path.isdir, paths)) > 1
    found: dict[str, Input] = {}
    for path in paths:
        try:
            if not _is_folder(path):
                inputs = [Input(path, location(path), output or path.parent)]
            else:
                # Several folders keep their names, to stay apart.
                mirror = output / os.path.basename(os.path.abspath(path)) if output and several else output
                if not (inputs := list(_media(path, mirror, failed))) and not may_be_empty:
                    raise AudioError(f"{path} holds no audio or video files")
        except AudioError as error:
            failed(error)
            continue
        for each in inputs:
            found.setdefault(each.location, each)
    return list(found.values())


def location(path: Path) -> str:
    return os.path.join(os.path.realpath(path.parent), path.name)


def _is_folder(path: Path) -> bool:
    if path == STDIN:
        if sys.stdin is None or sys.stdin.isatty():
            raise AudioError("- stands for standard input, but nothing is piped to it")
        return False
    try:
        return stat.S_ISDIR(path.stat().st_mode)
    except OSError as error:
        raise AudioError(f"cannot read {path}: {error.strerror}") from None


def _media(top: Path, mirror: Path | None, failed: Failed) -> Iterator[Input]:
    def unreadable(error: OSError) -> None:
        failed(AudioError(f"cannot read {error.filename}: {error.strerror}"))

    seen = set()
    for folder, inner, names in os.walk(top, onerror=unreadable, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:  # A link may lead back up.
            inner.clear()
            continue
        seen.add(real)
        inner[:] = sorted((name for name in inner if not name.startswith(".")), key=_natural)
        if media := sorted(filter(is_media, names), key=_natural):
            here = Path(folder)
            target = mirror / here.relative_to(top) if mirror else here
            yield from (Input(here / name, os.path.join(real, name), target) for name in media)


def is_text(name: str) -> bool:
    return name.lower().endswith(READABLE_SUFFIXES)


def is_media(name: str) -> bool:
    """Hidden files, such as the ._ companions that macOS leaves, are not; nor are our own copies."""
    stem, suffix = os.path.splitext(name.lower())
    return suffix in MEDIA and not name.startswith(".") and not stem.endswith(COPY)


def _natural(name: str) -> tuple[str, str]:
    """Sorts ep2 before ep10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name.casefold()), name
