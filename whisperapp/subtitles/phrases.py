"""Turn a transcript into passages of unbreakable pieces, each with the cost of a break before it."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from ..transcript import Segment, Transcript, Word
from .function_words import TITLES, FunctionWords, function_words

# What a break costs, from the best place to the worst.
SENTENCE, CLAUSE, CONJUNCTION, PREPOSITION, PHRASE, ANYWHERE = 0.0, 2.0, 4.5, 6.0, 7.5, 9.0
NOUN_PHRASE, LEANING, LINKING, BOUND, INSIDE_WORD = 13.0, 15.0, 20.0, 36.0, 50.0

_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\ufeff\ufffe\uffff]")
_SPACES = re.compile(r"[^\S\xa0\u202f]+")
# Thai, Lao, Tibetan, Myanmar, Khmer, then the Chinese and Japanese blocks.
_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u2e80-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uff9f\U00020000-\U0003ffff]"
)
_CLOSERS = "\"'”’»›)]}」』）】》〉“ \xa0\u202f"
_SENTENCE_ENDS = tuple(".!?…。！？؟۔।॥։።။។")
_CLAUSE_ENDS = tuple(",;:—–-、，；：،؛")
_CANNOT_START = re.compile(
    r"[、。，．！？；：）」』】》〉・ー々ぁぃぅぇぉっゃゅょァィゥェォッャュョๆ]|[.,!?;:%»”)\]…]+(?!\w)"
)
_CANNOT_END = tuple("([«¿¡（「『【《〈„")
_CONTRACTIONS = ("'s", "'d", "'ll", "'m", "'re", "'ve", "n't")
_EDGES = re.compile(r"^[\W_]+|[.,!?;:\"'”’»)…]+$")


@dataclass(slots=True)
class Piece:
    """One word or more that stay on one line."""

    text: str  # With a leading space where one parts it from the piece before.
    words: list[Word]
    opens_segment: bool = False
    cost: float = SENTENCE  # Of a break before it.


@dataclass
class Passage:
    """What one speaker says in one language, before another takes over."""

    segments: list[Segment]
    language: str | None
    speaker: str | None
    label: str  # To show before it, such as "Left: "; empty unless the speaker has changed.


def one_line(text: str) -> str:
    """Control characters go, and each run of white space becomes one space."""
    return _SPACES.sub(" ", _CONTROLS.sub(" ", text))


def ends_sentence(text: str) -> bool:
    return text.rstrip(_CLOSERS).endswith(_SENTENCE_ENDS) and not _is_abbreviation(text)


def joint(before: str, after: str) -> str:
    """The space, if any, to put between two segments' texts."""
    spaced = after[:1].isspace() or before[-1:].isspace()
    return " " if spaced or not _UNSPACED.search(before[-2:] + after[:1]) else ""


def passages(transcript: Transcript, labelled: bool) -> Iterator[Passage]:
    spoken = [segment for segment in transcript.segments if one_line(segment.text).strip()]
    labelled = labelled and len({segment.speaker for segment in spoken}) > 1
    previous = None
    for (speaker, language), run in groupby(spoken, lambda segment: (segment.speaker, transcript.language_of(segment))):
        label = f"{one_line(speaker).strip()}: " if labelled and speaker and speaker != previous else ""
        yield Passage(list(run), language, speaker, label)
        previous = speaker


def timed_words(segment: Segment) -> list[Word]:
    """Words that join to the segment's text, even if it has no word times or someone has corrected the text."""
    if segment.words and "".join(word.word for word in segment.words).split() == segment.text.split():
        return segment.words
    from ..timing.edit import retime  # Imported late, as it brings NumPy.

    return retime(segment, segment.text, segment.start, segment.end).words


def pieces(passage: Passage, width: int) -> list[Piece]:
    found: list[Piece] = []
    for word, opens_segment in _tidy_words(passage.segments):
        if found and not (opens_segment and word.word[0] == " ") and not _may_break(found[-1].text, word.word):
            found[-1].text += word.word
            found[-1].words.append(word)
        else:
            found.append(Piece(word.word, [word], opens_segment))
    if passage.label:
        found[0].text = passage.label + found[0].text.lstrip()
    found = [part for piece in found for part in _fitted(piece, width)]
    _price(found, passage.language)
    return found


def _price(found: list[Piece], language: str | None) -> None:
    small, since_article = function_words(language), 0
    for before, piece in pairwise(found):
        cost = _punctuation_cost(before.text.strip(), piece.text, language)
        if cost is None and piece.cost == INSIDE_WORD:
            continue
        if cost is None:
            cost = _grammar_cost(before.text.strip(), piece.text.strip(), small, language)
        # After an article, the next words are most likely its adjectives and noun, until a verb's ending shows.
        if cost == ANYWHERE and since_article and not piece.text.rstrip(",.").endswith("ed"):
            piece.cost, since_article = NOUN_PHRASE, since_article - 1
        else:
            piece.cost, since_article = cost, 2 * (_bare(before.text) in small.articles)


def _tidy_words(segments: list[Segment]) -> Iterator[tuple[Word, bool]]:
    """Each word on one line with any space in front, in time order, and whether it is its segment's first."""
    before, earliest = "", 0.0
    for segment in segments:
        first = True
        for word in timed_words(segment):
            text = one_line(word.word)
            if not text.strip():
                before += text
                continue
            space = joint(before, text) if first else " " * (before.endswith(" ") or text[0] == " ")
            earliest = max(earliest, word.start)
            yield Word(space + text.strip(), earliest, max(word.end, earliest), word.probability), first
            before, first = text, False


def _may_break(before: str, after: str) -> bool:
    if before.endswith(_CANNOT_END) or _CANNOT_START.match(after.lstrip()):
        return False
    if after[0] == " ":
        return True
    if unicodedata.category(after[0]).startswith("M"):
        return False
    return bool(_UNSPACED.search(before[-2:] + after[0])) or before.endswith(("—", "…", "...", "--"))


def _punctuation_cost(before: str, after: str, language: str | None) -> float | None:
    spaced, after = after[0] == " ", after.strip()
    if not before[-1].isalnum():
        if _is_abbreviation(before):
            return BOUND if _bare(before) in TITLES else ANYWHERE
        ending = before.rstrip(_CLOSERS)
        if ending.endswith(_SENTENCE_ENDS):
            ordinal = language == "de" and ending[:-1].isdigit() and len(ending) <= 3
            return LEANING if ordinal else CLAUSE if after[0].islower() else SENTENCE
        if ending.endswith(_CLAUSE_ENDS):
            return CLAUSE
    if spaced and _UNSPACED.match(before[-1]) and _UNSPACED.match(after):  # There, a space does a comma's work.
        return CLAUSE
    return None


def _grammar_cost(before: str, after: str, small: FunctionWords, language: str | None) -> float:
    last, first = _bare(before), _bare(after)
    if last in small.articles or last in small.prepositions:
        return BOUND
    is_name = language != "de" and before[0].isupper() and after[0].isupper() and first not in small.leaning
    if last in small.conjunctions:
        return LINKING
    leans = last in small.leaning or last.endswith(_CONTRACTIONS)
    leans |= last in ("it", "you") and not (first in small.prepositions or first in small.articles)  # As subjects.
    if first in small.conjunctions:
        return ANYWHERE - 1 if leans else CONJUNCTION
    if leans or first in small.trailing or is_name or before[-1].isdigit():
        return LEANING
    if first in small.prepositions:
        return ANYWHERE + 1 if first in ("of", "de") else PREPOSITION  # These two mostly continue a noun phrase.
    return PHRASE if first in small.articles or first in small.leaning or last in small.trailing else ANYWHERE


def _bare(word: str) -> str:
    return _EDGES.sub("", word.lower().replace("’", "'"))


def _is_abbreviation(word: str) -> bool:
    """A title or an initial."""
    if not word.endswith("."):
        return False
    last = word.rpartition(" ")[2]
    return _bare(last) in TITLES or (len(last) == 2 and last[0].isupper() and last != "I.")


def _fitted(piece: Piece, width: int) -> Iterator[Piece]:
    """Part a piece that no line can hold: between its words, or between characters in a script without spaces."""
    if len(piece.text.strip()) <= width:
        yield piece
        return
    words = [part for word in piece.words for part in _characters(word)]
    label = piece.text.removesuffix("".join(word.word for word in piece.words).lstrip())
    parts = [replace(piece, text=label + words[0].word.lstrip(), words=words[:1])]
    for word in words[1:]:
        if _may_break(parts[-1].text, word.word) or parts[-1].text.endswith(("-", "/")):
            parts.append(Piece(word.word, [word], cost=INSIDE_WORD))
        else:
            parts[-1].text += word.word
            parts[-1].words.append(word)
    yield from parts


def _characters(word: Word) -> Iterator[Word]:
    """A word in parts, which share its time: one for each character of an unspaced script, or word of a phrase."""
    cuts = {match.start() for match in _UNSPACED.finditer(word.word, 2 if word.word[0] == " " else 1)}
    cuts |= {match.start() for match in re.finditer(r"(?<=\S) ", word.word)}
    pace = (word.end - word.start) / len(word.word)
    for begin, end in pairwise([0, *sorted(at for at in cuts if word.word[at - 1] != " "), len(word.word)]):
        yield Word(word.word[begin:end], word.start + begin * pace, word.start + end * pace, word.probability)
