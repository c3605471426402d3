"""What is said in a script or a cue, as against the names and directions around it."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import regex

from ..text.sentences import ends_sentence

_NAME_WORD = r"[\p{L}\p{N}#][\p{L}\p{M}\p{N}_.'’/&#-]{0,30}"
_TIME = r"[\[(]?\d{1,2}(?::\d\d){1,2}(?:[.,]\d{1,3})?[\])]?"
_LABEL = regex.compile(
    rf"^\h{{0,80}}(?:(?:[-–—•]|>{{1,2}})\h?)?(?:{_TIME}\h{{1,4}})?\*{{0,2}}"
    rf"(?P<name>(?=\p{{L}}){_NAME_WORD}(?:\h{_NAME_WORD}){{0,3}})"
    rf"(?:\h?(?:{_TIME}|\([^()\n]{{0,60}}\)|\[[^\[\]\n]{{0,60}}\]))?\*{{0,2}}\h?(?:：|:(?!//)(?<!\d:(?=\d)))\*{{0,2}}",
    regex.MULTILINE,
)
_DIRECTION = regex.compile(r"\[[^\[\]]*\]|\([^()]*\)|（[^（）]*）|【[^【】]*】|\*[^*\n]*\*")
_PARTICLES = {"al", "bin", "da", "de", "del", "della", "der", "di", "du", "la", "le", "ten", "van", "von"}


@dataclass(frozen=True)
class Turn:
    speaker: str | None
    text: str


def read_turns(script: str, spoken: Collection[str] = ()) -> list[Turn]:
    """Split a script at lines that begin with `NAME:`. Words that are known to be `spoken` are no names."""
    script = regex.sub(r"\r\n?|[\x85\u2028\u2029]", "\n", script.lstrip("\ufeff"))
    labels = [label for label in _LABEL.finditer(script) if label["name"] not in spoken]
    counts = Counter(label["name"].casefold() for label in labels)
    labels = [label for label in labels if counts[label["name"].casefold()] > 1 or _is_name(label["name"])]
    paragraphs = regex.split(r"\n\h*\n", script.strip())
    if not labels or (max(counts.values()) == 1 and 2 * len(labels) < len(paragraphs) + (labels[0].start() > 0)):
        return [Turn(None, script)]
    spellings = {label["name"].casefold(): " ".join(label["name"].split()) for label in reversed(labels)}
    turns = [Turn(None, script[: labels[0].start()])]
    for label, end in zip(labels, [*(label.start() for label in labels[1:]), len(script)], strict=True):
        turns.append(Turn(spellings[label["name"].casefold()], script[label.end() : end]))
    return [turn for turn in turns if turn.text.strip()]


def _is_name(text: str) -> bool:
    words = text.split()
    is_capitalised = all(not word[0].islower() or word in _PARTICLES for word in words)
    return (is_capitalised or len(words) == 1 or words[-1].isdigit()) and not any(map(ends_sentence, words))


def said(text: str) -> str:
    """Without names, stage directions and descriptions of sounds."""
    return _LABEL.sub("", _DIRECTION.sub("", text))


def is_spoken(text: str) -> bool:
    """A song is not: voice detectors pass over most singing."""
    return "♪" not in text and bool(regex.search(r"[\p{L}\p{N}]", _DIRECTION.sub("", text)))
