"""Split text into the words that get times: each with its leading space and its punctuation."""

from collections.abc import Iterator
from functools import cache
from itertools import accumulate, pairwise
from math import ceil
from typing import Any

import regex

from ..processors.unspaced import UNSPACED
from .chinese import converter

LONGEST_PHRASE = 8  # Characters; a longer piece of unspaced text would be hard to fit on a subtitle line.
SYLLABLE_RUN = 4  # Characters to a piece in scripts for which there is no word model.

_KANA = r"\p{Hiragana}\p{Katakana}ー"
_UNMODELLED = r"\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_UNSPACED = rf"(?:(?![\p{{P}}\p{{S}}])[{UNSPACED}])"
_TAIL = r"[ー々ぁぃぅぇぉっゃゅょァィゥェォッャュョะาำๆະາຳ]|.[\u103a\u1039]"  # Letters that only finish a syllable.
_NUMERAL = "[〇零一二三四五六七八九十百千万萬亿億]"
_OPENING = r"\p{Ps}\p{Pi}¿¡"

# A word begins at a breakable space, or straight after a dash, an ellipsis or punctuation that needs no space.
_BREAK = regex.compile(
    r"(?<=\S)(?=\s)(?![\xa0\u202f])"
    rf"|(?<=(?:[—…、。，！？；：\u200b་།။]|--|\.\.\.)[\p{{Pe}}\p{{Pf}}]*)(?=[\p{{L}}\p{{N}}{_OPENING}])"
    rf"|(?<={_UNSPACED}[,.!?;:])(?=\p{{L}})"
)
_UNSPACED_CUT = regex.compile(
    rf"(?:(?<={_UNSPACED}\p{{P}}*)|(?=[{_OPENING}]*{_UNSPACED}))"  # Never inside a Latin word or a number,
    rf"(?<![{_OPENING}เ-ไເ-ໄ\u17d2\u1039])"  # after a quote, a vowel that is written first or a stacking sign,
    rf"(?=[\p{{L}}\p{{N}}{_OPENING}])(?!{_TAIL})"  # before a tail,
    rf"(?!(?<={_NUMERAL}){_NUMERAL})"  # or inside a number in words.
)
_SCRIPT_CHANGE = regex.compile(
    r"(?<=\p{Hiragana})(?=[\p{Han}\p{Katakana}])|(?<=\p{Han})(?=\p{Katakana})|(?<=[\p{Katakana}ー・])(?=\p{Han})|(?<=・)"
)
_SPOKEN = regex.compile(r"[\p{L}\p{Mc}\p{Mn}\p{N}&+=](?<!\ufe0f)")
_LEADS = regex.compile(rf"\s*[{_OPENING}\p{{Sc}}#]+|\s*\n.*", regex.DOTALL)
_DASH = regex.compile(r"\s+\p{Pd}")


def split_words(text: str, language: str | None = None) -> list[str]:
    """Pieces that join to `text`. Scripts without spaces give words or, in Japanese, short phrases."""
    words: list[str] = []
    waiting = ""  # Punctuation that belongs to the next word.
    for piece in (piece for chunk in _BREAK.split(text) for piece in _split_unspaced(chunk, language)):
        if _SPOKEN.search(piece):
            words.append(waiting + piece)
            waiting = ""
        elif waiting or not words or _LEADS.fullmatch(piece) or (_DASH.fullmatch(piece) and words[-1][-1] in ".?!"):
            waiting += piece
        else:
            words[-1] += piece
    return [*words[:-1], "".join(words[-1:]) + waiting] if waiting else words


def spoken_places(word: str) -> set[int]:
    """Where a word has characters that are said aloud, unlike its space and punctuation."""
    return {letter.start() for letter in _SPOKEN.finditer(word)}


def _split_unspaced(chunk: str, language: str | None) -> list[str]:
    if chunk.isascii() or not regex.search(_UNSPACED, chunk):
        return [chunk]
    if regex.search(f"[{_UNMODELLED}]", chunk):
        return _chop(chunk, SYLLABLE_RUN)
    if regex.search(r"\p{Thai}", chunk):
        phrases = _parser("thai").parse(chunk)
    elif language == "ja" or regex.search(f"[{_KANA}]", chunk):
        phrases = _parser("japanese").parse(chunk)
    else:
        phrases = _chinese_words(chunk)
    ends = list(accumulate(map(len, phrases)))
    return [piece for phrase in _cut(chunk, ends) for piece in _shorten(phrase)]


def _shorten(phrase: str) -> Iterator[str]:
    if len(phrase.strip()) <= LONGEST_PHRASE:
        yield phrase
        return
    for part in _cut(phrase, [change.start() for change in _SCRIPT_CHANGE.finditer(phrase)]):
        yield from _chop(part, LONGEST_PHRASE + 2)


def _chop(text: str, longest: int) -> list[str]:
    """Even pieces of about `longest` whole characters at most."""
    starts = [character.start() for character in regex.finditer(r"\X", text)]
    step = ceil(len(starts) / ceil(len(starts) / longest))
    allowed = [
        [at for at in starts[i : i + step] if _UNSPACED_CUT.match(text, at)] for i in range(0, len(starts), step)
    ]
    return _cut(text, [places[0] for places in allowed[1:] if places])


def _cut(text: str, places: list[int]) -> list[str]:
    """Cut at those of `places` that leave characters and syllables whole."""
    allowed = [at for at in places if 0 < at < len(text) and _UNSPACED_CUT.match(text, at)]
    return [text[start:end] for start, end in pairwise([0, *allowed, len(text)])]


def _chinese_words(text: str) -> list[str]:
    """By a dictionary, which is in simplified characters. Only the words' lengths are used."""
    import rjieba

    text = text.encode(errors="replace").decode()
    simplified = converter("Hans").convert(text)
    return rjieba.cut(simplified if len(simplified) == len(text) else text)  # type: ignore[no-any-return]


@cache
def _parser(model: str) -> Any:
    import budoux

    return getattr(budoux, f"load_default_{model}_parser")()
