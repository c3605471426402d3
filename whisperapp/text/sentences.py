"""Where a sentence or a clause ends."""

import re

_CLOSERS = "\"'”’»›“‘«‹)]}」』）］】》〉〕 \t\r\n\xa0\u202f\u3000\u200e\u200f"
_SENTENCE_ENDS = tuple(".!?…。．！？؟۔।॥։።။។")
_CLAUSE_ENDS = tuple(",;:—–-、，；：،؛")
# These belong with the next word. The first kind are also ordinary words in lower case.
_TITLES = frozenset(
    "Ms. St. Mt. Sig. Dra. mr. mrs. dr. prof. sr. sra. srta. mme. mlle. dott. nr. vs. bzw. ca. e.g. i.e. z.b.".split()
)
_OPENERS = re.compile(r"^[\W_]+")
_INITIALS = re.compile(r"(?:[^\W\d_]\.){2,}")


def ends_sentence(text: str) -> bool:
    """Whether the punctuation of a word, or of a text's last word, closes its sentence."""
    return text.rstrip(_CLOSERS).endswith(_SENTENCE_ENDS) and not is_abbreviation(text)


def ends_clause(text: str) -> bool:
    return text.rstrip(_CLOSERS).endswith(_CLAUSE_ENDS)


def opens_sentence(before: str, word: str) -> bool:
    """A line that goes on in lower case was only wrapped."""
    if word.count("\n") > 1:
        return True
    return (ends_sentence(before) or "\n" in word) and not word.lstrip()[:1].islower()


def is_title(text: str) -> bool:
    """Whether it ends in "Dr.", "e.g." or the like."""
    word = _last_word(text)
    return word in _TITLES or word.lower() in _TITLES


def is_abbreviation(text: str) -> bool:
    """Whether its last full stop belongs to a title or to initials."""
    if not (word := _last_word(text)).endswith("."):
        return False
    return is_title(word) or bool(_INITIALS.fullmatch(word)) or (len(word) == 2 and word.isupper() and word != "I.")


def _last_word(text: str) -> str:
    return _OPENERS.sub("", "".join(text.rsplit(maxsplit=1)[-1:]))
