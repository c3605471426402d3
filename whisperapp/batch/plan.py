"""Name every output before any work starts, so that no two inputs share one, in this run or across runs."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from zlib import crc32

from ..errors import OutputError
from ..subtitles.containers import CONTAINERS
from ..subtitles.files import partial_prefix
from .folder import NO_LANGUAGE, TAGS, Folder, folded
from .outputs import COPY, Outputs
from .owners import Owner
from .sources import AUDIO, STDIN, Source, location


@dataclass
class Job:
    source: Source
    owner: Owner
    has_language: bool  # Whether the outputs' names get the language.
    base: str = ""  # The outputs' name, without language and ending.
    endings: list[str] = field(default_factory=list)  # Of those still to write, such as ".srt".
    kept: list[Path] = field(default_factory=list)  # Those that exist.

    def name(self, base: str, language: str | None, ending: str) -> str:
        return f"{base}.{language or NO_LANGUAGE}{ending}" if self.has_language else base + ending

    def target(self, language: str | None, ending: str) -> Path:
        return self.source.folder / self.name(self.base, language, ending)


class Planner:
    """`language` is that of the text, if it is known in advance.

    `also_read` are inputs such as a script. An output that would replace one gets `mark` after its base.
    """

    def __init__(
        self, sources: list[Source], outputs: Outputs, language: str | None, also_read: Sequence[Path], mark: str
    ) -> None:
        self.outputs, self._mark = outputs, mark
        self._languages = (language or NO_LANGUAGE,) if language or not outputs.add_language else TAGS
        self._real = cache(os.path.realpath)
        self._folder = cache(lambda path: Folder(Path(self._real(path))))
        self._wanted = Counter(key for each in sources for key in {self._key(each, base) for base in _bases(each)})
        self._taken: set[str] = set()
        self._also_read = {folded(place) for path in also_read for place in (location(path), os.path.realpath(path))}
        self._inputs = self._also_read | {folded(self._real(each.path)) for each in sources}

    def job(self, source: Source) -> Job:
        is_tagged = source.is_transcript and source.path.stem.rpartition(".")[2] in TAGS and "." in source.path.stem
        job = Job(source, self._owner(source), self.outputs.add_language and not is_tagged)
        endings = self._endings(source)
        if self.outputs.to_stdout:
            job.endings = endings
            return job
        _check_writable(source.folder)
        if self.outputs.file:
            job.base, endings = self.outputs.file.stem, [self.outputs.file.suffix]
        else:
            job.base = self._base(job, endings)
        self._taken.add(self._key(source, job.base))
        endings = [ending for ending in endings if not self._hits(job, job.base, [ending], self._inputs)]
        if not endings:
            raise OutputError(f"the output for {source.name} would replace an input: give -o a folder or -f a format")
        for ending in endings:
            if not self.outputs.overwrite and (existing := self._existing(job, ending)):
                job.kept.append(existing)
            else:
                job.endings.append(ending)
        self._clear_partials(job, endings)
        return job

    def _endings(self, source: Source) -> list[str]:
        endings = [f".{format}" for format in self.outputs.formats]
        suffix = source.path.suffix.lower()
        if not self.outputs.embed or suffix in AUDIO:
            return endings
        if not source.is_file or source.is_transcript:
            raise OutputError(f"--embed needs a video file, which {source.name} is not")
        return [*endings, COPY + (suffix if suffix in CONTAINERS else ".mkv")]

    def _owner(self, source: Source) -> Owner:
        """What is made from a saved transcript belongs to the recording that it was made from."""
        return self._folder(source.path.parent).owners.get(source.path.name) or Owner.of(source.path)

    def _base(self, job: Job, endings: list[str]) -> str:
        """The name that its outputs already have, or else the plainest that nothing else has or wants."""
        source, usable = job.source, []
        for base in _bases(source):
            is_contested = self._wanted[self._key(source, base)] > 1
            if self._hits(job, base, endings, self._also_read):
                base += self._mark
            if self._key(source, base) in self._taken:
                continue
            if not source.is_transcript and self._hits(job, base, endings, self._inputs):
                continue
            claims = self._claims(job, base, endings)
            if False not in claims and (True in claims or not is_contested):
                usable.append((True not in claims, not claims, base))
        if not usable:
            raise OutputError(f"no name is free for the outputs of {source.name}: give -o another folder")
        return min(usable, key=lambda each: each[:2])[2]

    def _claims(self, job: Job, base: str, endings: list[str]) -> set[bool | None]:
        """For the files that have this base: True if one is this input's, False if another's, None if unknown."""
        source, folder = job.source, self._folder(job.source.folder)
        if source.is_transcript and self._real(source.path.parent) == self._real(source.folder):
            return set()  # A transcript and the files named after it are about the same recording.
        if job.has_language and True in (claims := self._owned(job, base, endings, folder.tagged[folded(base)])):
            return claims  # Its own ep.de.de.srt stays its own when ep.mp4 later gets ep.de.srt.
        files = folder.outputs[folded(base)] + (folder.tagged[folded(base)] if job.has_language else [])
        return self._owned(job, base, endings, files)

    def _owned(self, job: Job, base: str, endings: list[str], files: list[tuple[str, str]]) -> set[bool | None]:
        source, folder = job.source, self._folder(job.source.folder)
        claims: set[bool | None] = set()
        for name, ending in files:
            if (owner := folder.owners.get(name)) and _is_transcript(owner) == _is_transcript(job.owner):
                claims.add(owner.is_same(job.owner))
            elif ending in endings:
                media = self._folder(source.path.parent).media
                namesakes = {*media[folded(base)], *media[folded(name).removesuffix(ending)]} - {source.path.name}
                claims.add(False if namesakes and not source.is_transcript else None)
        return claims

    def _existing(self, job: Job, ending: str) -> Path | None:
        if not job.has_language or len(self._languages) == 1:
            return target if os.path.lexists(target := job.target(self._languages[0], ending)) else None
        # The language is not known yet. ep1.fr.srt may be someone's translation, so only our own output counts.
        folder = self._folder(job.source.folder)
        for name, its_ending in folder.tagged[folded(job.base)]:
            owner = folder.owners.get(name)
            if its_ending == ending and owner and owner.is_same(job.owner) and not owner.translated:
                return job.source.folder / name
        return None

    def _clear_partials(self, job: Job, endings: list[str]) -> None:
        """Remove what a killed run left of these outputs, and nothing that a run on other inputs is writing."""
        if partials := self._folder(job.source.folder).partials:
            for target in (job.target(language, ending) for ending in endings for language in self._languages):
                for name in partials.pop(partial_prefix(target.name), []):
                    with suppress(OSError):
                        target.with_name(name).unlink()

    def _hits(self, job: Job, base: str, endings: list[str], inputs: set[str]) -> bool:
        key = self._key(job.source, base)
        return any(
            job.name(key, language, ending.lower()) in inputs for ending in endings for language in self._languages
        )

    def _key(self, source: Source, base: str) -> str:
        return folded(os.path.join(self._real(source.folder), base))


def _bases(source: Source) -> list[str]:
    """The names that an input's outputs may have, plainest first."""
    if source.path == STDIN:
        return ["stdin"]
    place = Path(location(source.path))
    return [place.stem, place.name, f"{place.parent.name}-{place.name}", f"{place.name}-{crc32(bytes(place)):08x}"]


def _is_transcript(owner: Owner) -> bool:
    return owner.path.lower().endswith(".json")


def _check_writable(folder: Path) -> None:
    nearest = next(each for each in [folder.absolute(), *folder.absolute().parents] if os.path.lexists(each))
    if not os.path.isdir(nearest):
        raise OutputError(f"cannot write in {folder}: {nearest.name} is not a folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise OutputError(f"cannot write in {folder}: permission denied; give -o another folder")
