"""Simplified and traditional Chinese characters."""

from functools import cache, lru_cache
from typing import Any, Literal, get_args

Script = Literal["Hans", "Hant"]

_CONVERSIONS = {"Hans": "t2s", "Hant": "s2tw"}  # The model writes the variants of Taiwan, such as 裡 and 為.
_ENCODINGS = {"Hans": "gb2312", "Hant": "big5"}  # Each holds its script's everyday characters.


def script_of(text: str) -> Script | None:
    """The script that a text is mostly in, or None if it reads the same in both."""
    simplified, traditional = (sum(_is_foreign(each, other) for each in text) for other in ("Hant", "Hans"))
    return "Hant" if traditional > simplified else "Hans" if simplified else None


def converted(text: str, script: Script) -> str:
    """Text that is already in the script stays, since converting it would change characters that both have."""
    return converter(script).convert(text) if any(_is_foreign(each, script) for each in text) else text


@lru_cache(maxsize=16)
def in_both_scripts(phrases: tuple[str, ...]) -> tuple[str, ...]:
    """A word is banned in both, since what is written in one may be converted to the other."""
    others = (converted(phrase, script) for phrase in phrases if not phrase.isascii() for script in get_args(Script))
    return tuple(dict.fromkeys([*phrases, *others]))


@cache
def converter(script: Script) -> Any:
    import opencc

    return opencc.OpenCC(_CONVERSIONS[script])


@cache
def _is_foreign(character: str, script: Script) -> bool:
    is_han = "\u3400" <= character <= "\u9fff"
    return (
        is_han
        and not character.encode(_ENCODINGS[script], "ignore")
        and converter(script).convert(character) != character
    )
