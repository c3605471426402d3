"""What a run writes, and where."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..declared import checked, option
from ..errors import OptionError
from ..subtitles.containers import CONTAINERS
from ..subtitles.formats import FORMATS, SUBTITLE_FORMATS

COPY = ".subtitled"  # Marks a copy of a video, so that no later run takes it for an input.
ENDINGS = (*(f".{format}" for format in FORMATS), *(COPY + suffix for suffix in CONTAINERS))


@dataclass(frozen=True)
class Outputs:
    """Build it with `Outputs.parse`."""

    output_format: tuple[str, ...] = option((), f"{', '.join(FORMATS)} or all; srt if unset")
    output_dir: str | None = option(
        None, "Folder to mirror the inputs in, one file's name, or - for standard output; beside each input if unset"
    )
    overwrite: bool = option(False, "Replace outputs that exist, instead of skipping them")
    add_language: bool = option(False, "Put the language in each name, as in ep1.en.srt")
    embed: bool = option(False, "Also copy each video with its subtitles as a track, as in ep1.subtitled.mp4")

    @classmethod
    def parse(cls, **given: Any) -> "Outputs":
        return checked(cls, given)

    def __post_init__(self) -> None:
        formats = [format.lower().lstrip(".") for format in self.output_format]
        for format in set(formats) - {*FORMATS, "all"}:
            raise OptionError(f"unknown format {format!r:.40}: choose from {', '.join(FORMATS)} or all")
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

    @property
    def file(self) -> Path | None:
        """The one file that `-o talk.srt` names."""
        path = self.output_dir or ""
        return Path(path) if os.path.splitext(path)[1][1:].lower() in FORMATS and not os.path.isdir(path) else None

    @property
    def formats(self) -> tuple[str, ...]:
        return self.output_format or ("srt",)

    @property
    def has_cues(self) -> bool:
        return self.embed or any(format in SUBTITLE_FORMATS for format in self.formats)
