"""A transcript in paragraphs, to be read without its recording: plain text, Markdown and Word."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby, pairwise

from ..text.sentences import ends_sentence
from ..transcript import Transcript
from .style import Style
from .tidy import in_order, is_right_to_left, label_of, one_line, segment_joint, unwrapped
from .times import clock

_MARKDOWN = re.compile(r"[\\`*_{}\[\]<>#|~&$^]")


@dataclass
class Paragraph:
    start: float
    speaker: str | None
    language: str | None
    text: str


def paragraphs(transcript: Transcript) -> Iterator[Paragraph]:
    """One speaker's, in one language. The longer it has grown, the shorter the pause that ends it."""
    spoken = (segment for segment in in_order(transcript) if one_line(segment.text).strip())
    for (speaker, language), run in groupby(spoken, lambda each: (each.speaker, transcript.language_of(each))):
        segments = list(run)
        start, text = segments[0].start, unwrapped(segments[0].text).strip()
        for before, segment in pairwise(segments):
            if segment.start - before.end >= (2.0 if ends_sentence(text) else 6.0) - len(text) / 400:
                yield Paragraph(start, speaker, language, text)
                start, text = segment.start, unwrapped(segment.text).strip()
            else:
                text += segment_joint(before, segment) + unwrapped(segment.text).strip()
        yield Paragraph(start, speaker, language, text)


def plain(transcript: Transcript, style: Style) -> str:
    """A speaker is named at each change, if there are several."""
    found = list(paragraphs(transcript))
    labelled = style.speaker_labels and len({each.speaker for each in found}) > 1
    return "\n".join(
        f"{label_of(each.speaker) if labelled and each.speaker != before else ''}{each.text}\n"
        for before, each in zip([None, *(each.speaker for each in found)], found, strict=False)
    )


def markdown(transcript: Transcript, style: Style) -> str:
    """The time comes first, so no text can begin a heading, list or quotation."""

    def escape(text: str) -> str:
        return _MARKDOWN.sub(r"\\\g<0>", text)

    def line(paragraph: Paragraph) -> str:
        name = escape(label_of(paragraph.speaker).strip()) if style.speaker_labels else ""
        return f"{_time(paragraph)} {f'**{name}** ' if name else ''}{escape(paragraph.text)}\n"

    return "\n".join(map(line, paragraphs(transcript)))


def docx(transcript: Transcript, style: Style) -> bytes:
    """Times and names have character styles, so that one change in Word restyles or hides them all."""
    from docx import Document
    from docx.enum.style import WD_STYLE_TYPE
    from docx.oxml import OxmlElement
    from docx.oxml.ns import qn
    from docx.shared import RGBColor

    document = Document()
    about = document.core_properties  # Those of the library's template would be untrue.
    about.author = about.comments = ""
    about.created = about.modified = datetime.now(UTC)
    time_style, name_style = (document.styles.add_style(name, WD_STYLE_TYPE.CHARACTER) for name in ("Time", "Speaker"))
    time_style.font.color.rgb = RGBColor(0x59, 0x59, 0x59)
    name_style.font.bold = True
    for each in paragraphs(transcript):
        paragraph = document.add_paragraph()
        label = label_of(each.speaker) if style.speaker_labels else ""
        for text, look in [(f"{_time(each)} ", time_style), (label, name_style)]:
            if text:  # By its id, as the library would look through all styles each time.
                paragraph.add_run(text).element.style = look.style_id
        run = paragraph.add_run(each.text)
        is_mirrored = is_right_to_left(next(filter(str.isalpha, each.text), ""))
        if is_mirrored:
            run.font.rtl = True
            paragraph.paragraph_format.element.get_or_add_pPr().append(OxmlElement("w:bidi"))
        if language := one_line(each.language or "").strip():  # For the spelling checker, and the choice of font.
            kind = "w:bidi" if is_mirrored else "w:eastAsia" if language in ("zh", "yue", "ja", "ko") else "w:val"
            run.element.get_or_add_rPr().append(OxmlElement("w:lang", {qn(kind): language}))
    document.save(file := io.BytesIO())
    return file.getvalue()


def _time(paragraph: Paragraph) -> str:
    return f"[{clock(paragraph.start)[:-4]}]"
