"""A row for each segment: TSV and RTTM."""

import csv
import io

from ..transcript import Transcript
from .tidy import in_order, one_line, unwrapped


def tsv(transcript: Transcript) -> str:
    """Times are in milliseconds, as openai-whisper writes them."""

    def cell(text: str) -> str:
        text = unwrapped(text).strip()
        is_formula = text.startswith(tuple("=+-@＝＋－＠"))  # A spreadsheet would run it.
        return f"'{text}" if is_formula else text

    columns = 4 if transcript.speakers else 3
    rows = [
        [round(segment.start * 1000), round(segment.end * 1000), cell(segment.text), cell(segment.speaker or "")]
        for segment in in_order(transcript)
    ]
    table = io.StringIO()
    rows.insert(0, ["start", "end", "text", "speaker"])
    csv.writer(table, "excel-tab", lineterminator="\n").writerows(row[:columns] for row in rows)
    return table.getvalue()


def rttm(transcript: Transcript, name: str) -> str:
    """Who spoke when, as the tools that score diarisation read it."""

    def field(text: str | None) -> str:
        return "_".join(one_line(text or "").replace('"', "'").split()) or "<NA>"

    turns = [(each.start, each.end - each.start, field(each.speaker)) for each in in_order(transcript)]
    return "".join(
        f"SPEAKER {field(name)} 1 {start:.3f} {length:.3f} <NA> <NA> {speaker} <NA> <NA>\n"
        for start, length, speaker in turns
        if length > 0
    )
