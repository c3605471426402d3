"""The formats, and which writer each one has. Every writer escapes text that would be markup.

The writers are imported when they are needed, as `--help` lists the formats.
"""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import OutputError
from .files import encode
from .style import Style

if TYPE_CHECKING:
    from ..transcript import Transcript
    from .cues import Cue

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
FORMATS = tuple(MEDIA_TYPES)
SUBTITLE_FORMATS = ("srt", "vtt", "ass", "ttml")
BINARY_FORMATS = ("docx",)
SUFFIX_ALIASES = {"ssa": "ass", "dfxp": "ttml"}  # Where a suffix is not its format's name.
READABLE_SUFFIXES = (".srt", ".vtt", ".ass", ".ssa", ".sbv", ".sub", ".ttml", ".dfxp", ".json")


def format_of(path: str | PathLike[str]) -> str:
    if (format := Path(path).suffix[1:].lower()) not in FORMATS:
        raise OutputError(f"cannot tell a format from the name {path}: end it in .{', .'.join(FORMATS)}")
    return format


def render_bytes(transcript: Transcript, format: str, style: Style, name: str = "recording") -> bytes:
    """`name` is the recording's, which RTTM has in each row."""
    from .documents import docx

    return docx(transcript, style) if format == "docx" else encode(render(transcript, format, style, name))


def render(transcript: Transcript, format: str, style: Style, name: str = "recording") -> str:
    from . import ass, documents, srt, stored, tables, ttml_writer, vtt

    match format:
        case "srt" | "vtt" | "ass" | "ttml":
            write = {"srt": srt.write, "vtt": vtt.write, "ass": ass.write, "ttml": ttml_writer.write}[format]
            cues = sorted(display_cues(transcript, style), key=lambda cue: cue.start)
            return "".join(write(cues, style.highlight_words))
        case "txt":
            return documents.plain(transcript, style)
        case "md":
            return documents.markdown(transcript, style)
        case "tsv":
            return tables.tsv(transcript)
        case "rttm":
            return tables.rttm(transcript, name)
        case "json":
            return stored.to_json(transcript)
        case "docx":
            raise OutputError("docx is not text: save it to a file, or take it from to_bytes")
    raise OutputError(f"unknown format {format!r:.40}: choose from {', '.join(FORMATS)}")


def display_cues(transcript: Transcript, style: Style) -> list[Cue]:
    from .shaping import shape, with_direction_marks

    cues = shape(transcript, style)
    return list(map(with_direction_marks, cues)) if style.direction_marks else cues
