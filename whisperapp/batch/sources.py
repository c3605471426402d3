"""Find the inputs of a run."""

import os
import re
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from glob import glob
from pathlib import Path
from typing import BinaryIO

from ..errors import AudioError, WhisperAppError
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


@dataclass(frozen=True)
class Source:
    path: Path
    folder: Path  # Where its outputs go.

    @property
    def name(self) -> str:
        return "standard input" if self.path == STDIN else str(self.path)

    @property
    def is_file(self) -> bool:
        """False for standard input and other pipes, which can be read only once."""
        return self.path != STDIN and os.path.isfile(self.path)

    @property
    def is_transcript(self) -> bool:
        if self.path == STDIN:
            return sys.stdin.buffer.peek(8).lstrip(b"\xef\xbb\xbf \r\n").startswith(b"{")  # type: ignore[union-attr]
        return self.path.suffix.lower() == ".json"

    @property
    def audio(self) -> Path | BinaryIO:
        return sys.stdin.buffer if self.path == STDIN else self.path


def find_sources(names: Sequence[str], output: Path | None, failed: Callable[[WhisperAppError], None]) -> list[Source]:
    """The named files, and the media in the named folders, each once."""
    # Windows' shells leave patterns to the program.
    paths = [Path(each) for name in names for each in ([] if os.path.lexists(name) else sorted(glob(name))) or [name]]
    several = sum(map(os.path.isdir, paths)) > 1
    found: dict[str, Source] = {}
    for path in paths:
        try:
            for file, inner in _files(path, several, failed):
                found.setdefault(location(file), Source(file, output / inner if output else file.parent))
        except AudioError as error:
            failed(error)
    return list(found.values())


def location(path: Path) -> str:
    """One spelling for each entry of a folder. A link stays itself, as it has outputs of its own."""
    return os.path.join(os.path.realpath(path.parent), path.name)


def _files(path: Path, several: bool, failed: Callable[[WhisperAppError], None]) -> Iterator[tuple[Path, Path]]:
    """Each input under `path`, with the folder that mirrors it. Several folders keep their names, to stay apart."""
    if path == STDIN:
        if sys.stdin is None or sys.stdin.isatty():
            raise AudioError("- stands for standard input, but nothing is piped to it")
    else:
        try:
            is_folder = stat.S_ISDIR(path.stat().st_mode)
        except OSError as error:
            raise AudioError(f"cannot read {path}: {error.strerror}") from None
        if is_folder:
            if not (media := list(_media(path, failed))):
                raise AudioError(f"{path} holds no audio or video files")
            top = Path(os.path.basename(os.path.abspath(path)) if several else "")
            yield from ((file, top / file.parent.relative_to(path)) for file in media)
            return
    yield path, Path()


def _media(top: Path, failed: Callable[[WhisperAppError], None]) -> Iterator[Path]:
    def unreadable(error: OSError) -> None:
        failed(AudioError(f"cannot read {error.filename}: {error.strerror}"))

    seen = set()
    for folder, inner, names in os.walk(top, onerror=unreadable, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:  # A link may lead back up.
            inner.clear()
            continue
        seen.add(real)
        inner[:] = sorted((name for name in inner if not name.startswith(".")), key=_natural)
        yield from (Path(folder, name) for name in sorted(names, key=_natural) if is_media(name))


def is_media(name: str) -> bool:
    """Hidden files, such as the ._ companions that macOS leaves, are not; nor are our own copies."""
    stem, suffix = os.path.splitext(name.lower())
    return suffix in MEDIA and not name.startswith(".") and not stem.endswith(COPY)


def _natural(name: str) -> tuple[str, str]:
    """Sorts ep2 before ep10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name.casefold()), name
