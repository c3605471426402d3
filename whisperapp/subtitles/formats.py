"""Write a transcript in each format. Whatever its text holds, it stays text."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from html import escape
from itertools import pairwise
from os import PathLike
from pathlib import Path

from ..errors import OutputError
from ..transcript import Transcript
from .cues import Cue, shape
from .phrases import ends_sentence, joint, one_line, passages
from .stored import to_json
from .style import Style

FORMATS = ("srt", "vtt", "ass", "tsv", "txt", "json")
SUBTITLE_FORMATS = ("srt", "vtt", "ass")

# SRT and ASS have no escapes that players agree on, so their markup characters become full-width twins.
_ASS_TWINS = str.maketrans("{}\\", "｛｝＼")
_SRT_MARKUP = re.compile(r"[<{}\\]|(?<=--)>|&(?=#?\w+;)")
_NOT_IN_VOICE = re.compile(r"[<>&{}\\]|--+")  # Players show escapes inside a WebVTT tag as text.
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_ASS_HEADER = """\
[Script Info]
ScriptType: v4.00+
PlayResX: 1920
PlayResY: 1080
ScaledBorderAndShadow: yes

[V4+ Styles]
Format: Name, Fontname, Fontsize, PrimaryColour, SecondaryColour, OutlineColour, BackColour, Bold, Italic, \
Underline, StrikeOut, ScaleX, ScaleY, Spacing, Angle, BorderStyle, Outline, Shadow, Alignment, MarginL, MarginR, \
MarginV, Encoding
Style: Default,Arial,64,{spoken},&H00FFFFFF,&H00000000,&H80000000,0,0,0,0,100,100,0,0,1,3,1,2,60,60,54,1

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
"""


def format_of(path: str | PathLike[str]) -> str:
    if (format := Path(path).suffix[1:].lower()) not in FORMATS:
        raise OutputError(f"cannot tell a format from the name {path}: end it in .{', .'.join(FORMATS)}")
    return format


def render(transcript: Transcript, format: str, style: Style) -> str:
    if format in _CUE_WRITERS:
        return "".join(_CUE_WRITERS[format](display_cues(transcript, style), style.highlight_words))
    if format == "txt":
        return "\n".join(f"{paragraph}\n" for paragraph in _paragraphs(transcript, style))
    if format == "tsv":
        return _tsv(transcript)
    if format == "json":
        return to_json(transcript)
    raise OutputError(f"unknown format {format!r:.40}: choose from {', '.join(FORMATS)}")


def display_cues(transcript: Transcript, style: Style) -> list[Cue]:
    cues = shape(transcript, style)
    if not style.direction_marks:
        return cues
    return [
        replace(cue, lines=[f"\u200f{line}\u200f" if _RIGHT_TO_LEFT.search(line) else line for line in cue.lines])
        for cue in cues
    ]


def clock(seconds: float, mark: str = ".") -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds // 1000:02}{mark}{milliseconds % 1000:03}"


def ass_clock(seconds: float) -> str:
    return clock(_hundredths(seconds) / 100).removeprefix("0")[:-1]


def _hundredths(seconds: float) -> int:
    return (round(seconds * 1000) + 5) // 10


def escape_srt(text: str) -> str:
    """The result is as long as `text`, so positions in it hold."""
    return _SRT_MARKUP.sub(lambda markup: chr(ord(markup[0]) + 0xFEE0), text)


def _srt(cues: list[Cue], highlight: bool) -> Iterator[str]:
    events = [event for cue in cues for event in _srt_events(cue, highlight)]
    for number, (start, end, text) in enumerate(sorted(events, key=lambda event: event[0]), 1):
        yield f"{number}\n{clock(start, ',')} --> {clock(end, ',')}\n{text}\n\n"


def _srt_events(cue: Cue, highlight: bool) -> Iterator[tuple[float, float, str]]:
    """SRT has no times inside a cue, so highlighting repeats the cue for each word."""
    text = escape_srt(cue.text)
    if not highlight:
        yield cue.start, cue.end, text
        return
    for start, end, begin, stop in _beats(cue):
        word = text[begin:stop].rstrip()
        yield start, end, f"{text[:begin]}<u>{word}</u>{text[begin + len(word) :]}"


def _vtt(cues: list[Cue], highlight: bool) -> Iterator[str]:
    yield "WEBVTT\n\n"
    for cue in cues:
        text = escape(cue.text, quote=False)
        if highlight:
            text = _marked(
                cue,
                lambda part: escape(part, quote=False),
                lambda start, _, first: "" if first else f"<{clock(start)}>",
            )
        voice = f"<v {one_line(_NOT_IN_VOICE.sub(' ', cue.speaker)).strip() or '?'}>" if cue.speaker else ""
        yield f"{clock(cue.start)} --> {clock(cue.end)}\n{voice}{text}\n\n"


def _ass(cues: list[Cue], highlight: bool) -> Iterator[str]:
    def plain(text: str) -> str:
        return text.translate(_ASS_TWINS).replace("\n", r"\N")

    def karaoke(start: float, end: float, _: bool) -> str:
        return rf"{{\k{_hundredths(end) - _hundredths(start)}}}"

    yield _ASS_HEADER.format(spoken="&H0000E5FF" if highlight else "&H00FFFFFF")
    for cue in cues:
        name = one_line(cue.speaker or "").replace(",", "，")
        text = _marked(cue, plain, karaoke) if highlight else plain(cue.text)
        yield f"Dialogue: 0,{ass_clock(cue.start)},{ass_clock(cue.end)},Default,{name},0,0,0,,{text}\n"


def _marked(cue: Cue, plain: Callable[[str], str], mark: Callable[[float, float, bool], str]) -> str:
    """The cue's text, escaped by `plain`, with `mark(start, end, is_first)` before each word."""
    text, beats = cue.text, _beats(cue)
    marked = (mark(start, end, start == cue.start) + plain(text[begin:stop]) for start, end, begin, stop in beats)
    return plain(text[: beats[0][2]]) + "".join(marked)


def _beats(cue: Cue) -> list[tuple[float, float, int, int]]:
    """Each word's turn as (start, end, begin, stop): its times, which tile the cue's, and its part of the text."""
    text, places = cue.text, []
    at = len(text)
    for word in reversed(cue.words):  # From the end, as a speaker's label may come first.
        for part in reversed(one_line(word.word).split()):
            at = max(text.rfind(part, 0, at), 0)
        places.append((round(word.start, 3), at))
    marks = [(cue.start, at)]
    for start, begin in reversed(places[:-1]):
        if marks[-1][0] < start < cue.end and begin > marks[-1][1]:  # Otherwise it shares the turn before.
            marks.append((start, begin))
    return [(start, end, begin, stop) for (start, begin), (end, stop) in pairwise([*marks, (cue.end, len(text))])]


def _tsv(transcript: Transcript) -> str:
    """A row for each segment, with times in milliseconds, as openai-whisper writes it."""

    def cell(text: str) -> str:
        text = one_line(text).strip()
        return (
            f"'{text}" if text.startswith(tuple("=+-@＝＋－＠")) else text
        )  # A spreadsheet would run it as a formula.

    columns = 4 if any(segment.speaker for segment in transcript.segments) else 3
    rows = [
        [round(segment.start * 1000), round(segment.end * 1000), cell(segment.text), cell(segment.speaker or "")]
        for segment in transcript.segments
    ]
    table = io.StringIO()
    rows.insert(0, ["start", "end", "text", "speaker"])
    csv.writer(table, "excel-tab", lineterminator="\n").writerows(row[:columns] for row in rows)
    return table.getvalue()


def _paragraphs(transcript: Transcript, style: Style) -> Iterator[str]:
    """The longer a paragraph has grown, the shorter the pause that ends it."""
    for passage in passages(transcript, style.speaker_labels):
        text = passage.label + one_line(passage.segments[0].text).lstrip()
        for before, segment in pairwise(passage.segments):
            enough = 2.0 - len(text) / 400 if ends_sentence(text.rstrip()) else 6.0 - len(text) / 400
            if segment.start - before.end >= enough:
                yield text.strip()
                text = ""
            text = text.rstrip() + joint(text, segment.text) + one_line(segment.text).lstrip()
        yield text.strip()


_CUE_WRITERS = {"srt": _srt, "vtt": _vtt, "ass": _ass}
