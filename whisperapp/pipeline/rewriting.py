"""Respell decoded text, keeping its words and tokens in step with it."""

from dataclasses import replace
from itertools import accumulate, pairwise

from rapidfuzz.distance import Levenshtein

from ..text.tokenizer import Tokenizer
from ..transcript import Segment
from .draft import Line


def respelled(segment: Segment, text: str, tokenizer: Tokenizer) -> Segment:
    """`text` differs character for character, or else only at its end."""
    if text == segment.text:
        return segment
    edges = [0, *accumulate(len(word.word) for word in segment.words[:-1]), len(text)]
    words = [replace(word, word=text[slice(*span)]) for word, span in zip(segment.words, pairwise(edges), strict=False)]
    return replace(retokenised(segment, text, tokenizer), text=text, words=words)


def retokenised[T: (Line, Segment)](decoded: T, text: str, tokenizer: Tokenizer) -> T:
    """Tokens that stay keep their scores, and new ones share those of the tokens that they replace."""
    places: list[int] = [place for place, token in enumerate(decoded.tokens) if token < tokenizer.end_of_text]
    tokens = [*decoded.tokens[: places[0]], *tokenizer.encode(text), *decoded.tokens[places[-1] + 1 :]]
    logprobs: list[float] = []
    top: list[list[tuple[int, float]]] = []
    for edit in Levenshtein.opcodes(decoded.tokens, tokens):
        old, count = slice(edit.src_start, edit.src_end), edit.dest_end - edit.dest_start
        if edit.tag == "equal":
            logprobs += decoded.logprobs[old]
            top += decoded.top_logprobs[old]
        else:
            logprobs += [sum(decoded.logprobs[old]) / max(count, 1)] * count
            top += [[] for _ in range(count)]
    return replace(decoded, tokens=tokens, logprobs=logprobs, top_logprobs=top if decoded.top_logprobs else [])
