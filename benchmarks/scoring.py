"""Compare transcripts with their references."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache

import jiwer

BY_CHARACTER = {"ja", "km", "lo", "my", "th", "yue", "zh"}


@dataclass(frozen=True)
class Score:
    words: int  # In the reference.
    errors: int
    longest_gap: int  # The most reference words missing in one place.


def normalise(text: str, language: str | None) -> list[str]:
    """The units that are scored: words after Whisper's normalisers, or characters where a script has no spaces."""
    words = _normaliser(english=language == "en")(text).split()
    return list("".join(words)) if language in BY_CHARACTER else words


def score(reference: str, hypothesis: str, language: str | None) -> Score:
    expected, found = normalise(reference, language), normalise(hypothesis, language)
    result = jiwer.process_words(" ".join(expected), " ".join(found))
    errors = result.substitutions + result.deletions + result.insertions
    return Score(len(expected), errors, _longest_gap(result.alignments[0]))


def pooled(scores: list[Score]) -> float:
    """Errors per hundred reference words, so that long recordings weigh more. NaN if there are no such words."""
    words = sum(each.words for each in scores)
    return 100 * sum(each.errors for each in scores) / words if words else math.nan


def error_rate(references: Iterable[str], hypotheses: Iterable[str], languages: Iterable[str | None]) -> float:
    """The word error rate of a set of recordings, in percent."""
    return pooled([score(*texts) for texts in zip(references, hypotheses, languages, strict=True)])


def has_words(text: str) -> bool:
    """Judged before normalising, which would hide "[Music]" and "Hmm"."""
    return any(character.isalnum() for character in text)


def _longest_gap(alignment: list[jiwer.AlignmentChunk]) -> int:
    """A lone match does not end a gap: the aligner may pair a later "the" with one in the lost passage."""
    longest = gap = 0
    for chunk in alignment:
        expected, found = chunk.ref_end_idx - chunk.ref_start_idx, chunk.hyp_end_idx - chunk.hyp_start_idx
        gap = 0 if chunk.type == "equal" and expected > 1 else max(0, gap + expected - found)
        longest = max(longest, gap)
    return longest


@cache
def _normaliser(english: bool) -> Callable[[str], str]:
    from whisper.normalizers import BasicTextNormalizer, EnglishTextNormalizer  # Imports torch.

    return EnglishTextNormalizer() if english else BasicTextNormalizer()
