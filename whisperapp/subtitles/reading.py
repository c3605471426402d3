"""Read scripts, word lists and subtitle files as people save them."""

import io
import json
import re
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Protocol

from ..errors import AudioError, OptionError
from ..transcript import Segment, Transcript
from . import ass, microdvd, sbv, srt, ttml, vtt
from .events import BadLine, Event, Times
from .formats import SUFFIX_ALIASES
from .markup import looks_of, restyled, with_looks
from .stored import from_json, known_language
from .tidy import label_of, lines_of
from .times import MAX_SECONDS

MAX_BYTES = 256 * 2**20

_READERS = {"vtt": vtt, "srt": srt, "ass": ass, "sbv": sbv, "sub": microdvd, "ttml": ttml}
_SUFFIXES = {name: name for name in (*_READERS, "json")} | SUFFIX_ALIASES
_JSON = re.compile(r'\s*\{\s*"\w+"\s*:')
_LINE_END = re.compile(r"\r\r?\n|\r|\n")  # A program in text mode doubles the carriage return.


class Timed(Protocol):
    start: float
    end: float


def read_text(path: str | PathLike[str], encoding: str | None = None) -> str:
    """The file's text, with "\\n" for every kind of line end. It is Unicode unless `encoding` names another."""
    return _with_plain_newlines(_decoded(_read_bytes(path), str(path), encoding))


def _read_bytes(path: str | PathLike[str]) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise AudioError(f"cannot read {path}: {error.strerror}") from None


def _decoded(data: bytes, name: str, encoding: str | None) -> str:
    if len(data) > MAX_BYTES:
        raise AudioError(f"{name} is too large for a text file: the limit is {MAX_BYTES >> 20} MB")
    errors = "replace" if b'"systeminfo"' in data[:20] else "strict"  # whisper.cpp's tokens split characters.
    try:
        return data.decode(encoding or json.detect_encoding(data), errors)
    except UnicodeError:
        fix = "save it as UTF-8, or name its encoding, as in --encoding cp1252"
        raise AudioError(f"{name} is not {encoding or 'Unicode'} text: {fix}") from None
    except LookupError:
        raise OptionError(f"unknown encoding {encoding!r:.40}") from None


def _with_plain_newlines(text: str) -> str:
    return _LINE_END.sub("\n", text.removeprefix("\ufeff"))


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
    format: str  # srt, vtt, ass, sbv, sub, ttml, json or txt
    frame_rate: float | None = None  # For MicroDVD: the one that it states, or else the video's.
    newline: str = "\n"
    has_byte_order_mark: bool = False

    @classmethod
    def read(cls, path: str | PathLike[str], encoding: str | None = None, frame_rate: float | None = None) -> Script:
        return cls.parse(_read_bytes(path), str(path), encoding, frame_rate)

    @classmethod
    def parse(cls, data: bytes, name: str, encoding: str | None = None, frame_rate: float | None = None) -> Script:
        if frame_rate is not None and not 0 < frame_rate <= 1000:
            raise OptionError(f"bad value {frame_rate!r} for frame_rate: it should be above 0 and at most 1000")
        raw = _decoded(data, name, encoding)
        text, newline = _with_plain_newlines(raw), "\r\n" if "\r\n" in raw else "\n"
        format = _format_of(text) or _SUFFIXES.get(Path(name).suffix[1:].lower(), "txt")
        rate = microdvd.declared_rate(text) or frame_rate if format == "sub" else None
        return cls(name, text, format, rate, newline, json.detect_encoding(data) != "utf-8")

    @property
    def is_subtitles(self) -> bool:
        return self.format in _READERS

    def content(self) -> str | list[Segment]:
        """What there is to align. Cues are in order of time, and their times may be negative."""
        if not self.text.strip():
            raise AudioError(f"{self.name} is empty")
        if self.format == "txt":
            return self.text
        if not (segments := self._transcript().segments):
            raise AudioError(f"{self.name} holds no text")
        return segments

    def transcript(self) -> Transcript:
        """A subtitle file gives a shaped one."""
        if self.format == "txt":
            raise AudioError(f"{self.name} is neither a subtitle file nor a transcript's JSON: it has no times")
        if self.format == "sub" and not self.frame_rate:
            raise AudioError(
                f"{self.name} counts in frames and states no rate: give its video's, as in --frame-rate 25"
            )
        return self._transcript()

    def retimed(self, spans: Sequence[Timed]) -> str:
        """This subtitle file with new times, from a span for each cue of `content`. All else stays."""
        spoken = [event for event, _ in self._spoken]
        given = {id(event): (span.start, span.end) for event, span in zip(spoken, spans, strict=True)}
        starts = [event.start for event in spoken]

        def times(event: Event) -> Times:
            if id(event) in given or not spoken:
                return given.get(id(event), (event.start, event.end))
            at = bisect(starts, event.start)  # A drawing or an empty cue moves with the nearest text.
            guide = min(spoken[max(at - 1, 0) : at + 1], key=lambda other: abs(other.start - event.start))
            shift = given[id(guide)][0] - guide.start
            return event.start + shift, event.end + shift

        moves = [(event, times(event)) for event in self._events]
        changed = [(e, new) for e, new in moves if max(abs(new[0] - e.start), abs(new[1] - e.end)) > 0.0004]
        if not changed:
            text = self.text
        elif self.format == "ttml":
            text = ttml.retimed(self.text, [new for _, new in moves])
        elif self.format == "sub":
            stated = "" if self.frame_rate else f"{{1}}{{1}}{microdvd.USUAL_RATE:.3f}\n"
            text = stated + microdvd.retimed(self.text, changed, self.frame_rate or microdvd.USUAL_RATE)
        else:
            text = _READERS[self.format].retimed(self.text, changed)
        return "\ufeff" * self.has_byte_order_mark + text.replace("\n", self.newline)

    def _transcript(self) -> Transcript:
        if self.format == "json":
            return from_json(self.text, self.name)
        segments = [
            Segment(
                *(event.start, max(event.start, event.end), text, index),
                speaker=event.speaker,
                runs=restyled(text, event.runs),
                position=event.position,
            )
            for index, (event, text) in enumerate(self._spoken)
        ]
        language = known_language(ttml.language_of(self.text) or None) if self.format == "ttml" else None
        duration = max([0.0, *(segment.end for segment in segments)])
        warnings = [f"the cue on line {e.line} ends before it starts" for e, _ in self._spoken if e.end < e.start]
        transcript = Transcript(segments, language, duration, frame_rate=self.frame_rate, warnings=warnings[:10])
        return _without_labels(replace(transcript, shaped=True))

    @cached_property
    def _spoken(self) -> list[tuple[Event, str]]:
        """The events that have text, in order of time, each with its text."""
        found = ((event, lines_of("".join(run.text for run in event.runs))) for event in self._events)
        return sorted(((event, " " + "\n".join(lines)) for event, lines in found if lines), key=lambda e: e[0].start)

    @cached_property
    def _events(self) -> list[Event]:
        rate = [self.frame_rate or microdvd.USUAL_RATE] if self.format == "sub" else []
        try:
            events = list(_READERS[self.format].read(self.text, *rate))
            for event in events:
                if not max(abs(event.start), abs(event.end)) <= MAX_SECONDS:
                    raise BadLine(event.line, f"has a time past the limit of {MAX_SECONDS // 3600} hours")
        except BadLine as error:
            raise AudioError(f"{self.name}: {error}") from None
        except RecursionError:
            raise AudioError(f"{self.name} has styles that name each other too deeply") from None
        if not events and self.text.strip() and not _format_of(self.text):
            raise AudioError(f"{self.name} holds no subtitle cues")
        return events


def _format_of(text: str) -> str | None:
    """By the first line that only one format could have."""
    if _JSON.match(text):
        return "json"
    lines = (line.removesuffix("\n") for line in io.StringIO(text))
    return next((name for line in lines for name, each in _READERS.items() if each.SIGNATURE.fullmatch(line)), None)


def _without_labels(transcript: Transcript) -> Transcript:
    """If the cues name their speakers just as ours do, the names leave the text. Otherwise none are to be added."""
    segments, before = [], None
    for segment in transcript.segments:
        label = label_of(segment.speaker) if segment.speaker != before else ""
        if not segment.text.startswith(f" {label}"):
            return replace(transcript, labelled=False)
        text, before = " " + segment.text[1 + len(label) :], segment.speaker
        runs = with_looks(text, looks_of(segment.runs)[len("".join(label.split())) :]) if label else segment.runs
        segments.append(replace(segment, text=text, runs=runs))
    return replace(transcript, segments=segments) if len({each.speaker for each in segments}) > 1 else transcript
