"""Where a sentence ends."""

import regex

_SENTENCE_END = regex.compile(r"[.!?…。！？؟۔।॥։።။។][\p{Pe}\p{Pf}\"'\s]*$")
_ABBREVIATION = regex.compile(r"\W*(?:(?:\p{L}\.)+|Mrs?\.|Ms\.|Dr\.|Prof\.|Sra?\.|St\.)")


def ends_sentence(word: str) -> bool:
    """Whether a word's own punctuation closes its sentence."""
    return bool(_SENTENCE_END.search(word)) and not _ABBREVIATION.fullmatch(word)


def opens_sentence(before: str, word: str) -> bool:
    """A line that goes on in lower case was only wrapped."""
    if word.count("\n") > 1:
        return True
    return (ends_sentence(before) or "\n" in word) and not word.lstrip()[:1].islower()
