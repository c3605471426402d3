"""What a run writes, and where."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..declared import option
from ..errors import OptionError
from ..subtitles.containers import CONTAINERS
from ..subtitles.formats import FORMATS, READABLE_SUFFIXES, SUBTITLE_FORMATS

COPY = ".subtitled"  # Marks a copy of a video, so that no later run takes it for an input.
_WRITABLE = {f".{format}" for format in FORMATS}
ENDINGS = frozenset({*_WRITABLE, *READABLE_SUFFIXES, *(COPY + suffix for suffix in CONTAINERS)})


@dataclass(frozen=True)
class Outputs:
    output_format: tuple[str, ...] = option((), f"{', '.join(FORMATS)} or all; srt if unset", group="Outputs")
    output_dir: str | None = option(
        None, "Folder to mirror the inputs in, one file's name, or - for standard output; beside each input if unset"
    )
    add_language: bool = option(False, "Put the language in each name, as in ep1.en.srt")
    embed: bool = option(False, "Also copy each video with its subtitles as a track, as in ep1.subtitled.mp4")
    redo: bool = option(False, "Write our own unedited outputs again, as with a better model")
    overwrite: bool = option(False, "Replace every output that exists, also edited ones and other people's")
    accept_outdated: bool = option(False, "From now on, count edited outputs that are out of date as current")
    dry_run: bool = option(False, "List what would be written, and change nothing")

    def __post_init__(self) -> None:
        formats = [format.lower().lstrip(".") for format in self.output_format]
        for format in set(formats) - {*FORMATS, "all"}:
            raise OptionError(f"unknown format {format!r:.40}: choose from {', '.join(FORMATS)} or all")
        if (self.output_dir or "").lower().endswith(tuple(ENDINGS - _WRITABLE)) and not self._is_folder:
            raise OptionError(f"-o {self.output_dir} must be a folder, or a file of {', '.join(FORMATS)}")
        formats = list(FORMATS if "all" in formats else dict.fromkeys(formats))
        if self.file:
            if formats not in ([], [own := self.file.suffix[1:].lower()]):
                raise OptionError(f"-o {self.file} names one {own} file: give a folder for other formats")
            formats = [own]
        object.__setattr__(self, "output_format", tuple(formats))
        if self.to_stdout and len(formats) > 1:
            raise OptionError("standard output takes one format: give -o a folder for several")
        if (self.to_stdout or self.file) and (self.embed or self.add_language):
            raise OptionError("--embed and --add-language name files themselves: give -o a folder")

    @property
    def to_stdout(self) -> bool:
        return self.output_dir == "-"

    @cached_property
    def file(self) -> Path | None:
        """The one file that `-o talk.srt` names."""
        path = self.output_dir or ""
        return Path(path) if os.path.splitext(path)[1].lower() in _WRITABLE and not self._is_folder else None

    @property
    def _is_folder(self) -> bool:
        return os.path.isdir(self.output_dir or "")

    @property
    def formats(self) -> tuple[str, ...]:
        return self.output_format or ("srt",)

    @property
    def has_cues(self) -> bool:
        return self.embed or any(format in SUBTITLE_FORMATS for format in self.formats)
