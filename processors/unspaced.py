"""The scripts that put no spaces between words. Importing this does not import torch."""

import re

# For a character class. Each script comes with its punctuation; full-width Latin letters and digits are left out.
UNSPACED = (
    "\u0e00-\u109f\u1780-\u17ff"  # Thai, Lao, Tibetan, Myanmar and Khmer
    "\u2e80-\u2fdf\u3001-\u30ff\u31f0-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # Han and kana
    "\uff01-\uff0f\uff1a-\uff20\uff3b-\uff40\uff5b-\uff9f"  # Full-width punctuation and half-width kana
)

_UNSPACED = re.compile(f"[{UNSPACED}]")


def is_unspaced(character: str) -> bool:
    return bool(_UNSPACED.match(character))
