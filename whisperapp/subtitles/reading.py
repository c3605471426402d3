"""Read scripts, word lists and subtitle files as people save them."""

import html
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import BinaryIO

from ..errors import AudioError, OptionError
from ..transcript import Segment
from .cues import Cue
from .formats import SUBTITLE_FORMATS, ass_clock, clock
from .phrases import one_line
from .stored import from_json

MAX_BYTES = 256 * 2**20

_TIME = r"(?:\d{1,4}:)?\d{1,2}:\d{1,2}(?:[.,]\d{1,6})?"
_TIMING = re.compile(rf"^[ \t\ufeff]*(?P<start>{_TIME})[ \t]*-+>[ \t]*(?P<end>{_TIME}).*", re.MULTILINE)
_DIALOGUE = re.compile(
    rf"^[ \t]*Dialogue:[^,\n]*, *(?P<start>{_TIME}) *, *(?P<end>{_TIME}) *,(?:[^,\n]*,){{6}}(?P<text>.*)", re.MULTILINE
)
_WORD_TIME = re.compile(rf"<({_TIME})>")
_NEXT_NUMBER = re.compile(r"\n[ \t\ufeff]*\d+[ \t]*\n\Z")
_TAGS = re.compile(r"</?(?:[ibus]|font|span)\b[^<>\n]*>|\{\\[^{}\n]*\}", re.IGNORECASE)
_VTT_TAGS = re.compile(r"<[^<>\n]*>")
_ASS_TAGS = re.compile(r"\{[^{}]*\\p[1-9][^{}]*\}[^{]*|\{[^{}]*\}")  # A drawing with its outline, or any other tag.


def read_text(path: str | PathLike[str], encoding: str | None = None) -> str:
    """The file's text, with "\\n" for every kind of line end. It is Unicode unless `encoding` names another."""
    try:
        with open(path, "rb") as file:
            return decode(file, str(path), encoding)
    except OSError as error:
        raise AudioError(f"cannot read {path}: {error.strerror}") from None


def decode(file: BinaryIO, name: str, encoding: str | None = None) -> str:
    data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise AudioError(f"{name} is too large for a text file: the limit is {MAX_BYTES >> 20} MB")
    try:
        text = data.decode(encoding or json.detect_encoding(data))
    except UnicodeError:
        fix = "save it as UTF-8, or name its encoding, as in --encoding cp1252"
        raise AudioError(f"{name} is not {encoding or 'Unicode'} text: {fix}") from None
    except LookupError:
        raise OptionError(f"unknown encoding {encoding!r:.40}") from None
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_phrases(path: str | PathLike[str], encoding: str | None = None) -> list[str]:
    """A list with a word or phrase on each line."""
    return [phrase for line in read_text(path, encoding).splitlines() if (phrase := " ".join(line.split()))]


def read_script(path: str | PathLike[str], encoding: str | None = None) -> str | list[Segment]:
    """A subtitle file's cues without their markup, a saved transcript's segments, or any other file's text."""
    return Script.read(path, encoding).content()


@dataclass(frozen=True)
class Script:
    """A file of known text. Its content tells its format, whatever its name says."""

    name: str
    text: str
    format: str

    @classmethod
    def read(cls, path: str | PathLike[str], encoding: str | None = None) -> "Script":
        text, suffix = read_text(path, encoding), Path(path).suffix[1:].lower()
        if not text.strip():
            raise AudioError(f"{path} is empty")
        if _DIALOGUE.search(text):
            return cls(str(path), text, "ass")
        if _TIMING.search(text):
            return cls(str(path), text, "vtt" if text.lstrip().startswith("WEBVTT") else "srt")
        if suffix in (*SUBTITLE_FORMATS, "ssa"):
            raise AudioError(f"{path} holds no subtitle cues")
        return cls(str(path), text, "json" if suffix == "json" else "txt")

    def content(self) -> str | list[Segment]:
        if self.format == "txt":
            return self.text
        if self.format == "json":
            return from_json(self.text, self.name).segments
        spoken = [(_seconds(timing["start"]), _seconds(timing["end"]), text) for timing, text in self._cues() if text]
        if not spoken:
            raise AudioError(f"{self.name} holds no text")
        return [Segment(start, max(start, end), f" {text}", index) for index, (start, end, text) in enumerate(spoken)]

    def retimed(self, cues: list[Cue]) -> str:
        """This subtitle file with new times, from a cue for each segment of `content`. Styles and notes stay."""
        write = {"srt": lambda time: clock(time, ","), "vtt": clock, "ass": ass_clock}[self.format]
        fresh, shift = iter(cues), 0.0
        edits = []
        for timing, text in self._cues():
            start, end = _seconds(timing["start"]), _seconds(timing["end"])
            if text:
                cue = next(fresh)
                start, end, shift = cue.start, cue.end, cue.start - start
            else:  # A drawing or an empty cue moves with the speech before it.
                start, end = max(start + shift, 0), max(end + shift, 0)
            edits += [(*timing.span("start"), write(start)), (*timing.span("end"), write(end))]
        parts, done = [], 0
        for begin, stop, time in sorted(edits):
            parts += [self.text[done:begin], time]
            done = stop
        text = "".join([*parts, self.text[done:]])
        return _WORD_TIME.sub("", text) if self.format == "vtt" else text  # They would lie outside their cues.

    def _cues(self) -> list[tuple[re.Match[str], str]]:
        """Each cue's times and plain text, in order of time."""
        found = [(timing, _plain(body, self.format)) for timing, body in self._bodies()]
        return sorted(found, key=lambda cue: _seconds(cue[0]["start"]))

    def _bodies(self) -> Iterator[tuple[re.Match[str], str]]:
        if self.format == "ass":
            yield from ((line, line["text"]) for line in _DIALOGUE.finditer(self.text))
            return
        timings = list(_TIMING.finditer(self.text))
        for timing, after in zip(timings, [*timings[1:], None], strict=True):
            body = self.text[timing.end() : after.start() if after else None]
            if "-->" in body and (broken := re.search(r"^[ \t]*-?\d+:.*-->.*", body, re.MULTILINE)):
                raise AudioError(f"{self.name} has times that cannot be read: {broken[0].strip():.60}")
            if self.format == "vtt":  # A blank line ends a cue; notes and the next cue's name may follow it.
                yield timing, body.partition("\n\n")[0]
            else:
                yield timing, _NEXT_NUMBER.sub("", body.rstrip() + "\n") if after else body


def _plain(body: str, format: str) -> str:
    if format == "ass":
        body = _ASS_TAGS.sub("", body).replace(r"\N", "\n").replace(r"\n", " ").replace(r"\h", "\xa0")
    else:
        body = html.unescape(_VTT_TAGS.sub("", body)) if format == "vtt" else _TAGS.sub("", body)
    return "\n".join(tidy for line in body.splitlines() if (tidy := one_line(line).strip()))


def _seconds(time: str) -> float:
    return sum(float(part) * 60**power for power, part in enumerate(reversed(time.replace(",", ".").split(":"))))
