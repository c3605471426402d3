"""Names for downloads that are plain and distinct on any system."""

import re
import unicodedata
from collections import Counter

from ...transcript import Transcript

_UNSAFE = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*\u202a-\u202e\u2066-\u2069\ud800-\udfff]')
_WINDOWS_DEVICE = re.compile(r"^(?=(con|prn|aux|nul|com\d|lpt\d) *(\.|$))", re.IGNORECASE)
MAX_STEM_BYTES = 220  # File systems allow 255, and a number and a suffix may follow.


def name_of(name: str, transcript: Transcript) -> str:
    """A translation of talk.mp4 is named as if of talk.en.mp4, so that it cannot replace the original's files."""
    stem, dot, suffix = name.rpartition(".") if "." in name else (name, ".", "")
    is_unmarked = transcript.options.get("task") == "translate" and not stem.endswith(".en")
    return f"{stem}.en{dot}{suffix}" if is_unmarked else name


def plan_stems(names: list[str]) -> list[str]:
    """Recordings that would share a stem keep their suffixes, as talk.mp4 and talk.wav; true namesakes get numbers."""
    short = [_plain(name.rpartition(".")[0] or name) for name in names]
    sharing = Counter(stem.casefold() for stem in short)
    wishes = [stem if sharing[stem.casefold()] == 1 else _plain(name) for name, stem in zip(names, short, strict=True)]
    stems: dict[str, str] = {}
    copies: Counter[str] = Counter()
    for wish in wishes:
        stem = wish
        while stem.casefold() in stems:
            copies[wish.casefold()] += 1
            stem = f"{wish} ({copies[wish.casefold()] + 1})"
        stems[stem.casefold()] = stem
    return list(stems.values())


def _plain(name: str) -> str:
    name = _UNSAFE.sub("_", unicodedata.normalize("NFC", name)).encode()[:MAX_STEM_BYTES].decode(errors="ignore")
    return _WINDOWS_DEVICE.sub("_", name.strip(". ")) or "transcript"
