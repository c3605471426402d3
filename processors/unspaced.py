"""The scripts that put no spaces between words. Importing this does not import torch."""

import re

# For a character class: Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han, with their punctuation.
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3001-\u30ff\u31f0-\u9fff\uf900-\ufaff\uff01-\uff9f\U00020000-\U0003ffff"

_UNSPACED = re.compile(f"[{UNSPACED}]")


def is_unspaced(character: str) -> bool:
    return bool(_UNSPACED.match(character))
