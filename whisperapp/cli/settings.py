"""Flags that only the command line has."""

from dataclasses import dataclass

from ..declared import option
from ..errors import OptionError


@dataclass(frozen=True)
class Library:
    watch: bool = option(False, "Keep running, and do each recording that arrives or changes", group="Libraries")
    skip_subtitled: bool = option(
        False, "Skip recordings with subtitles beside or inside them: in --language, or else in any language"
    )
    subtitles: str | None = option(
        None, "Take the text and times from this file instead of transcribing, as for --embed or --shot-changes"
    )

    def __post_init__(self) -> None:
        if self.subtitles and (self.watch or self.skip_subtitled):
            raise OptionError("--subtitles is for one recording, so it goes with neither --watch nor --skip-subtitled")


@dataclass(frozen=True)
class TextFiles:
    hotwords_file: str | None = option(None, "File of hotwords, one word or phrase on each line", group="Text files")
    banned_words_file: str | None = option(None, "File of banned words, one word or phrase on each line")
    encoding: str | None = option(None, "Encoding of text files that are not Unicode, such as cp1252")


@dataclass(frozen=True)
class Messages:
    quiet: bool = option(False, "Print only errors, and warnings that sound is missing", group="Messages")
    verbose: bool = option(False, "Print each file's segments when it is done")


@dataclass(frozen=True)
class Cluster:
    ray: str | None = option(
        None, "Run on the Ray cluster at this address, or on a local one if none follows", group="Several machines"
    )
    workers: int | None = option(None, "Ray workers; one for each GPU, or else each machine, if unset", ge=1, le=4096)

    def __post_init__(self) -> None:
        if self.workers and not self.ray:
            raise OptionError("workers needs --ray; without it, one process already uses every core")
