"""Turn a transcript into passages of unbreakable pieces, each with the cost of a break before it."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from ..text.sentences import ends_clause, ends_sentence, is_abbreviation, is_title
from ..transcript import Segment, Transcript, Word
from .function_words import FunctionWords, function_words
from .tidy import UNMARKED_PAUSE, UNSPACED_CHARACTER, is_unmarked, joint, one_line, segment_joint

# What a break costs, from the best place to the worst.
SENTENCE, CLAUSE, CONJUNCTION, PREPOSITION, PHRASE, ANYWHERE = 0.0, 2.0, 4.5, 6.0, 7.5, 9.0
NOUN_PHRASE, LEANING, LINKING, BOUND, INSIDE_WORD = 13.0, 15.0, 20.0, 36.0, 50.0

WORDS_OUTSIDE = 0.5  # Seconds by which a finished cue's words may overhang it: it may have waited for another.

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
    segment: int  # Its place among the passage's.
    opens_segment: bool = False
    cost: float = SENTENCE  # Of a break before it.


@dataclass
class Passage:
    """What one speaker says in one language, before another takes over."""

    segments: list[Segment]
    language: str | None
    speaker: str | None
    shaped: bool  # Whether the segments were cues.


def passages(transcript: Transcript, spoken: list[Segment]) -> Iterator[Passage]:
    runs = groupby(spoken, lambda segment: (segment.speaker, transcript.language_of(segment), segment.position))
    return (Passage(list(run), language, speaker, transcript.shaped) for (speaker, language, _), run in runs)


def timed_words(segment: Segment, shaped: bool = False) -> list[Word]:
    """Words with the segment's text and times, even if it has no word times or someone has edited it."""
    words, start, end = segment.words, segment.start, max(segment.start, segment.end)
    first, last = (words[0].start, max(word.end for word in words)) if words else (start, end)
    if shaped:  # A cue comes and goes at other times than its speech.
        in_place = start - WORDS_OUTSIDE <= first and last <= end + WORDS_OUTSIDE
    else:
        in_place = abs(first - start) < 0.001 and abs(last - end) < 0.001
    if words and in_place and _are_its_words(segment, shaped):
        return words
    from ..timing.edit import retime  # Imported late, as it brings NumPy.

    words = retime(segment if in_place else replace(segment, start=first, end=last), segment.text, start, end).words
    if not shaped:
        words[0].start, words[-1].end = start, end
    return words


def _are_its_words(segment: Segment, shaped: bool) -> bool:
    """Another program, or an earlier version, may have parted a script without spaces inside its words."""
    words = [word.word for word in segment.words]
    if "".join(words).split() != segment.text.split():
        return False
    if shaped or not UNSPACED_CHARACTER.search(segment.text):
        return True
    from ..text.words import split_words

    return words == split_words(segment.text, segment.language)


def pieces(passage: Passage, width: int) -> list[Piece]:
    found: list[Piece] = []
    for word, segment, opens in _tidy_words(passage):
        if found and not (opens and word.word[0] == " ") and not _may_break(found[-1].text, word.word):
            found[-1].text += word.word
            found[-1].words.append(word)
        else:
            found.append(Piece(word.word, [word], segment, opens))
    found = [part for piece in found for part in _fitted(piece, width)]
    _set_break_costs(found, passage.language)
    return found


def _set_break_costs(found: list[Piece], language: str | None) -> None:
    small, since_article = function_words(language), 0
    for before, piece in pairwise(found):
        cost = _punctuation_cost(before.text.strip(), piece.text, language)
        if cost is None and piece.cost == INSIDE_WORD:
            continue
        if cost is None:
            cost = _grammar_cost(before.text.strip(), piece.text.strip(), small, language)
        if piece.opens_segment and cost < LINKING and _opens_unmarked_sentence(before, piece, small):
            cost = SENTENCE
        # After an article, the next words are most likely its adjectives and noun, until a verb's ending shows.
        if cost == ANYWHERE and since_article and not piece.text.rstrip(",.").endswith("ed"):
            piece.cost, since_article = NOUN_PHRASE, since_article - 1
        else:
            piece.cost, since_article = cost, 2 * (_bare(before.text) in small.articles)


def _opens_unmarked_sentence(before: Piece, piece: Piece, small: FunctionWords) -> bool:
    """For a segment's first piece: a space in a script without them shows it, or a capital that no name explains."""
    text, bare = piece.text.lstrip(), _bare(piece.text)
    if piece.text[0] != " " or not is_unmarked(before.text, text):
        return False
    if UNSPACED_CHARACTER.search(before.text[-1] + text[0]):
        return True
    word = bare.partition("'")[0]
    is_small = word in ("it", "you") or any(word in kind for kind in small)
    is_after_pause = piece.words[0].start - before.words[-1].end >= UNMARKED_PAUSE
    return text[0].isupper() and (is_after_pause or (is_small and word != "i"))


def _tidy_words(passage: Passage) -> Iterator[tuple[Word, int, bool]]:
    """Each word on one line with any space in front, in time order, with its segment and whether it opens that."""
    before, earliest, ended = "", 0.0, 0.0
    for index, segment in enumerate(passage.segments):
        first = True
        for word in timed_words(segment, passage.shaped):
            text = one_line(word.word)
            if not text.strip():
                before += text
                continue
            if first:
                space = segment_joint(passage.segments[index - 1], segment) if index else joint("", text)
            elif word.word[0] == "\n":
                space = joint(before, text.lstrip())
            elif word.start - ended >= UNMARKED_PAUSE and UNSPACED_CHARACTER.match(text) and is_unmarked(before, text):
                space = " "
            else:
                space = " " * (before.endswith(" ") or text[0] == " ")
            earliest = max(earliest, word.start)
            yield Word(space + text.strip(), earliest, max(word.end, earliest), word.probability), index, first
            before, first, ended = text, False, word.end


def _may_break(before: str, after: str) -> bool:
    if before.endswith(_CANNOT_END) or _CANNOT_START.match(after.lstrip()):
        return False
    if after[0] == " ":
        return True
    if unicodedata.category(after[0]).startswith("M"):
        return False
    return bool(UNSPACED_CHARACTER.search(before[-2:] + after[0])) or before.endswith(("—", "…", "...", "--"))


def _punctuation_cost(before: str, after: str, language: str | None) -> float | None:
    spaced, after = after[0] == " ", after.strip()
    if not before[-1].isalnum():
        if is_abbreviation(before):
            return BOUND if is_title(before) else ANYWHERE
        if ends_sentence(before):
            ordinal = language == "de" and before[:-1].isdigit() and len(before) <= 3
            return LEANING if ordinal else CLAUSE if after[0].islower() else SENTENCE
        if ends_clause(before):
            return CLAUSE
    if (
        spaced and UNSPACED_CHARACTER.match(before[-1]) and UNSPACED_CHARACTER.match(after)
    ):  # There, a space does a comma's work.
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


def _fitted(piece: Piece, width: int) -> Iterator[Piece]:
    """Part a piece that no line can hold: between its words, or between characters in a script without spaces."""
    if len(piece.text.strip()) <= width:
        yield piece
        return
    words = [part for word in piece.words for part in _characters(word)]
    parts = [replace(piece, text=words[0].word, words=words[:1])]
    for word in words[1:]:
        if _may_break(parts[-1].text, word.word) or parts[-1].text.endswith(("-", "/")):
            parts.append(Piece(word.word, [word], piece.segment, cost=INSIDE_WORD))
        else:
            parts[-1].text += word.word
            parts[-1].words.append(word)
    yield from parts


def _characters(word: Word) -> Iterator[Word]:
    """A word in parts, which share its time: one for each character of an unspaced script, or word of a phrase."""
    cuts = {match.start() for match in UNSPACED_CHARACTER.finditer(word.word, 2 if word.word[0] == " " else 1)}
    cuts |= {match.start() for match in re.finditer(r"(?<=\S) ", word.word)}
    pace = (word.end - word.start) / len(word.word)
    for begin, end in pairwise([0, *sorted(at for at in cuts if word.word[at - 1] != " "), len(word.word)]):
        yield Word(word.word[begin:end], word.start + begin * pace, word.start + end * pace, word.probability)
