"""Reads the end of each row as characters without case, on the device, however it was split into tokens.

Each byte of UTF-8 gets a symbol. A character's last byte gets twice its folded code, plus one if it is part of a word.
Its earlier bytes get 0, except at the very end of the text, where a negative symbol says which bytes are waiting.
"""

import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import accumulate

import torch
from torch import Tensor

from .history import History
from .unspaced import is_unspaced
from .vocabulary import Vocabulary

TRAILING = range(0x80, 0xC0)
# The beginnings of characters of two and three bytes. Longer ones have no case, and are read byte by byte.
WAITING = [b"", *(bytes([lead]) for lead in range(0xC2, 0xF0))]
WAITING += [bytes([lead, second]) for lead in range(0xE0, 0xF0) for second in TRAILING]
WAITING_IDS = {waiting: place for place, waiting in enumerate(WAITING)}


def as_text(data: bytes) -> str:
    """Bytes that are only part of a character become lone surrogates."""
    return data.decode(errors="surrogateescape")


def fold(text: str) -> str:
    """Without case, and with as many characters and bytes as before."""
    return text.lower() if text.isascii() else "".join(map(_fold, text))


def needs_no_space(character: str) -> bool:
    """A word may end anywhere in a script without spaces, and at an emoji or its variation selector."""
    return is_unspaced(character) or character > "\uffff" or "\ufe00" <= character <= "\ufe0f"


def in_word(character: str) -> bool:
    """Whether it is a letter, mark or digit of a script that puts spaces between words."""
    return unicodedata.category(character)[0] in "LMN" and not needs_no_space(character)


def may_continue_word(data: bytes) -> bool:
    """Whether `data` begins with part of a word, or is the beginning of a character that could be."""
    if data in WAITING_IDS:
        return bool(data) and _may_lead_into_word(data)
    return in_word(as_text(data)[0])


def symbols(data: bytes) -> tuple[int, ...]:
    """What `CharacterReader` gives for these bytes, in reading order."""
    table, read = _symbol_table(), [0]
    for byte in data:
        read.append(table[max(-read[-1] // 2, 0)][byte])
    return (*(max(symbol, 0) for symbol in read[1:-1]), read[-1])


def is_whole(symbol: Tensor) -> Tensor:
    """False while bytes are waiting, and for those of a four-byte character, which are read as surrogates."""
    return (symbol > 0) & (symbol >> 9 != 0xDC)


class CharacterReader:
    def __init__(self, vocabulary: Vocabulary, spellings: Sequence[bytes]) -> None:
        # What comes before a window's text reads as spaces.
        spellings = [*(spelling or b" " for spelling in spellings), b" ", b" "]
        waiting = [
            [WAITING_IDS.get(bytes([a, b])) or WAITING_IDS.get(bytes([b]), 0) for b in range(256)] for a in range(256)
        ]
        self._vocabulary = vocabulary
        self._sizes = vocabulary.tensor(list(map(len, spellings)))
        self._stops = vocabulary.tensor(list(accumulate(map(len, spellings))))
        self._backwards = vocabulary.tensor([byte for spelling in spellings for byte in reversed(spelling)])
        self._waiting, self._symbols = vocabulary.tensor(waiting), vocabulary.tensor(_symbol_table())

    def __call__(self, history: History, count: int) -> Tensor:
        """The symbols of each row's last `count` bytes of text, newest first."""
        text = history.text(self._vocabulary, count + 2)
        reach = self._sizes[text].cumsum(1)
        back = torch.arange(count + 2, device=text.device).repeat(len(text), 1)
        owner = torch.searchsorted(reach, back, right=True)
        data = self._backwards[(self._stops[text] - reach).gather(1, owner) + back]
        read = self._symbols[self._waiting[data[:, 2:], data[:, 1:-1]], data[:, :-2]]
        read[:, 1:].clamp_(min=0)
        return read


def _fold(character: str) -> str:
    lower = character.upper().lower()  # By way of the capital, so that a final sigma is a sigma.
    return (
        lower
        if lower == character or (len(lower) == 1 and len(lower.encode()) == len(character.encode()))
        else character
    )


@cache
def _may_lead_into_word(waiting: bytes) -> bool:
    return any(may_continue_word(waiting + bytes([byte])) for byte in TRAILING)


@cache
def _symbol_table() -> list[list[int]]:
    """The symbol of each byte, after each of `WAITING`."""

    def symbol(data: bytes) -> int:
        if data in WAITING_IDS:
            return -2 * WAITING_IDS[data]
        character = as_text(data)[-1]
        return 2 * ord(_fold(character)) + in_word(character)

    fresh = [symbol(bytes([byte])) for byte in range(256)]
    return [
        [*fresh[: TRAILING.start], *(symbol(waiting + bytes([byte])) for byte in TRAILING), *fresh[TRAILING.stop :]]
        for waiting in WAITING
    ]
