"""Tidy a transcript's text and segments for any format: spaces, lines, labels and order."""

import re
import unicodedata
from dataclasses import replace

from ..processors.unspaced import UNSPACED
from ..transcript import Segment, Transcript

UNMARKED_PAUSE = 0.5  # Seconds of silence that stand for a mark, in a script without spaces.

_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufeff\ufffe\uffff]")
_SPACES = re.compile(r"[^\S\xa0\u202f]+")
UNSPACED_CHARACTER = re.compile(f"[{UNSPACED}]")
_UNSPACED_WRAP = re.compile(f"(?<=[{UNSPACED}])\n(?=[{UNSPACED}])")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")


def one_line(text: str) -> str:
    """Control characters go, and each run of white space becomes one space."""
    return _SPACES.sub(" ", _CONTROLS.sub(" ", text))


def unwrapped(text: str) -> str:
    """On one line, with no space where a script without spaces was only wrapped."""
    return one_line(_UNSPACED_WRAP.sub("", text))


def lines_of(text: str) -> list[str]:
    return [tidy for line in text.splitlines() if (tidy := one_line(line).strip())]


def is_right_to_left(text: str) -> bool:
    return bool(_RIGHT_TO_LEFT.search(text))


def label_of(speaker: str | None) -> str:
    return f"{name}: " if (name := one_line(speaker or "").strip()) else ""


def joint(before: str, after: str) -> str:
    """The space, if any, to put between two texts."""
    spaced = after[:1].isspace() or before[-1:].isspace()
    return " " if spaced or not UNSPACED_CHARACTER.search(before[-2:] + after[:1]) else ""


def segment_joint(before: Segment, after: Segment) -> str:
    """Where the model ended a segment with no mark, a space keeps its sentence from running into the next."""
    is_parted = bool(before.tokens) or not before.words or after.start - before.end >= UNMARKED_PAUSE / 2
    return " " if is_parted and is_unmarked(before.text, after.text) else joint(before.text, after.text)


def is_unmarked(before: str, after: str) -> bool:
    """Whether two texts meet with no punctuation or space between them."""
    return bool(before and after) and all(unicodedata.category(each)[0] in "LMN" for each in (before[-1], after[0]))


def from_zero(segment: Segment) -> Segment:
    """No format but JSON holds a negative time."""
    return segment if segment.start >= 0 else replace(segment, start=0.0, end=max(segment.end, 0.0))


def in_order(transcript: Transcript) -> list[Segment]:
    """The segments by time, as someone may have moved one."""
    return [from_zero(segment) for segment in sorted(transcript.segments, key=lambda segment: segment.start)]
