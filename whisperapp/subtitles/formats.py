"""The formats, and the way to each one's writer. Whatever a transcript's text holds, it stays text."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from ..errors import OutputError
from ..transcript import Transcript
from . import ass, documents, srt, tables, ttml_writer, vtt
from .cues import Cue
from .files import encode
from .markup import restyled
from .phrases import is_right_to_left
from .shaping import shape
from .srt import escape as escape_srt  # noqa: F401
from .stored import to_json
from .style import Style
from .times import clock  # noqa: F401

MEDIA_TYPES = {
    "srt": "application/x-subrip",
    "vtt": "text/vtt",
    "ass": "text/x-ssa",
    "ttml": "application/ttml+xml",
    "tsv": "text/tab-separated-values",
    "txt": "text/plain",
    "md": "text/markdown",
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    "rttm": "text/plain",
    "json": "application/json",
}
_CUE_WRITERS = {"srt": srt.write, "vtt": vtt.write, "ass": ass.write, "ttml": ttml_writer.write}

FORMATS = tuple(MEDIA_TYPES)
SUBTITLE_FORMATS = tuple(_CUE_WRITERS)
BINARY_FORMATS = ("docx",)
READABLE_SUFFIXES = (".srt", ".vtt", ".ass", ".ssa", ".sbv", ".sub", ".ttml", ".dfxp", ".json")


def format_of(path: str | PathLike[str]) -> str:
    if (format := Path(path).suffix[1:].lower()) not in FORMATS:
        raise OutputError(f"cannot tell a format from the name {path}: end it in .{', .'.join(FORMATS)}")
    return format


def render_bytes(transcript: Transcript, format: str, style: Style, name: str = "recording") -> bytes:
    """`name` is the recording's, which RTTM has in each row."""
    return documents.docx(transcript, style) if format == "docx" else encode(render(transcript, format, style, name))


def render(transcript: Transcript, format: str, style: Style, name: str = "recording") -> str:
    match format:
        case _ if format in _CUE_WRITERS:
            cues = sorted(display_cues(transcript, style), key=lambda cue: cue.start)
            return "".join(_CUE_WRITERS[format](cues, style.highlight_words))
        case "txt":
            return documents.plain(transcript, style)
        case "md":
            return documents.markdown(transcript, style)
        case "tsv":
            return tables.tsv(transcript)
        case "rttm":
            return tables.rttm(transcript, name)
        case "json":
            return to_json(transcript)
        case "docx":
            raise OutputError("docx is not text: save it to a file, or take it from to_bytes")
    raise OutputError(f"unknown format {format!r:.40}: choose from {', '.join(FORMATS)}")


def display_cues(transcript: Transcript, style: Style) -> list[Cue]:
    cues = shape(transcript, style)
    return list(map(_with_direction_marks, cues)) if style.direction_marks else cues


def _with_direction_marks(cue: Cue) -> Cue:
    lines = ["\u200f{}\u200f".format(line.strip("\u200f")) if is_right_to_left(line) else line for line in cue.lines]
    return replace(cue, lines=lines, runs=restyled("\n".join(lines), cue.runs))
