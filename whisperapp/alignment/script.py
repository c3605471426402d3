"""Give a script's words the times of the words that were heard, and none to those that were not spoken."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import regex
from rapidfuzz.distance import Levenshtein

from ..text.sentences import opens_sentence
from ..timing.carry import PAUSE, carry, spell
from ..transcript import Word
from .match import Match, match

UNHEARD = 0.0  # The probability of a word that the model wrote differently, or not at all.
MOST_MISHEARD = 12  # Words of a spoken sentence that may be put on speech that does not resemble them.
SHORT_PHRASE = 2  # The same, where nothing else shows that they were spoken.
MOST_MISSED = 3  # Words in a row that may be fitted into their sentence where no speech was heard for them.
MOST_AT_ONCE = 200  # Words that are timed in one go.
PHRASE_PAUSE = 0.2  # Seconds of silence that may begin a phrase.
RESEMBLANCE = 0.35  # Unrelated texts score about 0.2.

_ASIDE_START, _ASIDE_END = regex.compile(r"\s*[\[(（【♪*]"), regex.compile(r"[\])）】♪*:：]\W*$")


def time_script(parts: list[list[str]], heard: list[Word], duration: float) -> list[Word | None]:
    """Times for the words of all parts, which are cues or a whole script."""
    words = [word for part in parts for word in part]
    opens = [each for part in parts if part for each in (True, *map(_opens_phrase, part, part[1:], strict=False))]
    return _Comparison(words, [*opens, True], heard).timed(duration)


def _opens_phrase(before: str, word: str) -> bool:
    """Where unspoken text tends to begin and end: at a sentence, a stage direction or a speaker's name."""
    return opens_sentence(before, word) or bool(_ASIDE_START.match(word) or _ASIDE_END.search(before))


class _Comparison:
    def __init__(self, words: list[str], opens: list[bool], heard: list[Word]) -> None:
        self._words, self._opens, self._heard = words, opens, heard
        self._spelt, self._heard_spelt = list(map(spell, words)), [spell(word.word) for word in heard]
        self._letters, self._heard_letters = (
            np.cumsum([0, *map(len, spelt)]).tolist() for spelt in (self._spelt, self._heard_spelt)
        )
        self._phrase_edges = np.flatnonzero(opens).tolist()
        self._phrase = (np.cumsum(opens) - 1).tolist()

    def timed(self, duration: float) -> list[Word | None]:
        timed: list[Word | None] = [None] * len(self._words)
        breaks = (b.start > a.end + PHRASE_PAUSE or opens_sentence(a.word, b.word) for a, b in pairwise(self._heard))
        matches = match(self._spelt, self._heard_spelt, self._opens, [True, *breaks, True])
        found = self._in_spoken_phrases(self._beyond_chance(list(filter(self._resembles, matches))))
        if sum(self._size(each)[0] for each in found) < min(self._letters[-1], self._heard_letters[-1]) / 5:
            return timed  # Another recording's script, or a translation, in which a few names match.
        start = 0.0
        for first, last, since, until in self._by_phrase(sorted([*found, *self._in_gaps(found)])):
            if first < last and since < until:
                start = max(start, self._heard[since - 1].end if since else 0.0)
                end = self._heard[until].start if until < len(self._heard) else duration
                timed[first:last] = run = carry(self._words[first:last], self._heard[since:until], start, end, UNHEARD)
                start = run[-1].end
        return timed

    def _size(self, part: Match) -> tuple[int, int]:
        """Letters in the script, and as heard."""
        letters, heard = self._letters, self._heard_letters
        return letters[part.last] - letters[part.first], heard[part.until] - heard[part.since]

    def _texts(self, part: Match) -> tuple[str, str]:
        return "".join(self._spelt[part.first : part.last]), "".join(self._heard_spelt[part.since : part.until])

    def _resembles(self, part: Match) -> bool:
        return Levenshtein.normalized_similarity(*self._texts(part)) > RESEMBLANCE

    def _gaps(self, matches: list[Match]) -> list[Match]:
        """What lies before, between and after matches."""
        n, m = len(self._words), len(self._heard)
        bounded = [Match(0, 0, 0, 0), *matches, Match(n, n, m, m)]
        return [Match(a.last, b.first, a.until, b.since) for a, b in pairwise(bounded)]

    def _beyond_chance(self, matches: list[Match]) -> list[Match]:
        """The more unrelated text there is on both sides, the longer the runs that they share by chance."""
        gaps = [self._size(gap) for gap in self._gaps(matches)]
        edges = [0, *(k for k in range(1, len(matches)) if any(gaps[k])), len(matches)]
        kept = []
        for a, b in pairwise(edges):
            unrelated = min(min(gaps[a]), min(gaps[b]))
            if sum(min(self._size(each)) for each in matches[a:b]) >= 3 * math.log(1 + unrelated):
                kept += matches[a:b]
        return kept

    def _in_spoken_phrases(self, matches: list[Match]) -> list[Match]:
        """A word or two of a long sentence do not show that it was spoken."""
        matched = np.zeros(len(self._words))
        for each in matches:
            matched[each.first : each.last] = 1
        found = np.add.reduceat(matched * np.diff(self._letters), self._phrase_edges[:-1])
        whole = np.diff(np.take(self._letters, self._phrase_edges))
        spoken = found >= np.minimum(whole / 3, 20)
        return [each for each in matches if spoken[self._phrase[each.first]]]

    def _in_gaps(self, matches: list[Match]) -> Iterator[Match]:
        """Words that were spoken although they match nothing: numerals, rare names, and words that were missed."""
        for gap in self._gaps(matches):
            first, last, since, until = gap
            if first == last:
                continue
            if self._is_misheard(gap):
                yield gap
                continue
            if not self._opens[first]:  # The end of the phrase that the last match is in.
                first = min(self._phrase_edges[self._phrase[first] + 1], last)
                if (taken := self._adjoining(gap.first, first, range(since, until))) is not None:
                    yield Match(gap.first, first, since, since := since + taken)
            if first < last and not self._opens[last]:  # The start of the phrase that the next one is in.
                first = self._phrase_edges[self._phrase[last]]
                if (taken := self._adjoining(first, last, range(since, until)[::-1])) is not None:
                    yield Match(first, last, until - taken, until)

    def _is_misheard(self, gap: Match) -> bool:
        first, last = gap.first, gap.last
        letters, heard_letters = self._size(gap)
        if not letters / 3 <= heard_letters <= letters * 3 or last - first > MOST_AT_ONCE:
            return False
        is_numeral = any(sum(map(str.isdigit, side)) > len(side) / 3 for side in self._texts(gap))
        in_one_phrase = self._phrase[first] == self._phrase[last - 1] and not (self._opens[first] and self._opens[last])
        is_short = last - first <= (MOST_MISHEARD if in_one_phrase else SHORT_PHRASE)
        is_aside = _ASIDE_START.match(self._words[first]) or _ASIDE_END.search(self._words[last - 1])
        return is_numeral or (is_short and not is_aside) or self._resembles(gap)

    def _adjoining(self, first: int, last: int, candidates: range) -> int | None:
        """How many heard words, going outwards from a match without a pause, stand for these; None if unspoken."""
        letters = wanted = self._letters[last] - self._letters[first]
        taken = 0
        for index in candidates:
            earlier = min(index, index - candidates.step)
            if wanted < 2 or self._heard[earlier + 1].start - self._heard[earlier].end > PAUSE:
                break
            wanted, taken = wanted - len(self._heard_spelt[index]), taken + 1
        is_covered = wanted < letters * 2 / 3 and last - first <= MOST_MISHEARD
        return taken if is_covered or last - first <= MOST_MISSED else None

    def _by_phrase(self, matches: list[Match]) -> list[Match]:
        """Matches that touch, joined as far as the end of their phrase."""
        joined: list[Match] = []
        for each in matches:
            first, last, since, until = joined[-1] if joined else (0, -1, 0, -1)
            touches = (last, until) == (each.first, each.since) and not self._opens[last]
            if touches and (last - first < MOST_AT_ONCE or each.since == each.until):
                joined[-1] = Match(first, each.last, since, each.until)
            else:
                joined.append(each)
        return joined
