"""Choose a passage's cue and line breaks together, as the cheapest path through its pieces."""

from bisect import bisect_left, bisect_right
from itertools import accumulate
from math import inf

from .phrases import ANYWHERE, SENTENCE, Piece
from .style import Style

MOST_PIECES = 100  # In a cue, whatever the style allows: it keeps the search linear in the passage's length.
LONGEST_PAUSE = 2.0  # No cue spans a silence longer than this many seconds.

# Costs, on the scale of those for breaks in phrases.py.
CUE = 4.0
LINE_BREAK = 0.6  # Times the cost of ending a cue at that place.
IMBALANCE = 9.0  # When one line is full and the other empty.
SENTENCE_INSIDE = 5.0  # For a sentence that ends in the middle of a line,
SENTENCE_BETWEEN_LINES = 2.0  # or at the end of one.
STRADDLE = 5.0  # For a cue that holds the end of one sentence and only a part of another.
PAUSE_INSIDE = 9.0  # A second, beyond the first quarter.
LONE_WORD = 12.0
LITTLE_TEXT = 6.0  # For a cue with almost no text; it falls to nothing at half a line.
TOO_BRIEF = 60.0
TOO_FAST = 12.0  # For each multiple of the reading speed beyond it, on a full cue.


class Breaker:
    """`cues()` gives, for each cue, the indices of the pieces that begin its lines, and then of the one after it."""

    def __init__(self, pieces: list[Piece], style: Style, language: str | None, gap: float, indents: list[int]) -> None:
        """`indents` are the characters to leave for a label, in a cue that begins with each piece."""
        self.style, self.gap, self.indents = style, gap, indents
        self.width, self.speed = style.line_width(language), style.characters_per_second(language)
        self.most_words = style.max_words_per_line or MOST_PIECES
        self.starts = [piece.words[0].start for piece in pieces] + [inf]
        self.ends = list(accumulate((piece.words[-1].end for piece in pieces), max))
        self.pauses = [0.0] + [start - end for start, end in zip(self.starts[1:-1], self.ends, strict=False)]
        # The line of pieces i to j - 1 runs from character left[i] to right[j].
        self.right = [0, *accumulate(len(piece.text) for piece in pieces)]
        self.left = [at + piece.text.startswith(" ") for at, piece in zip(self.right, pieces, strict=False)]

        self.cue_break = [*map(_heard_cost, pieces, self.pauses, strict=False), SENTENCE]
        sentence = [piece.cost == SENTENCE for piece in pieces]
        self.line_break = [
            SENTENCE_BETWEEN_LINES - SENTENCE_INSIDE if ends else LINE_BREAK * cost
            for ends, cost in zip(sentence, self.cue_break, strict=False)
        ]
        self.sentence = [*sentence, True]
        self.kept_together = [
            SENTENCE_INSIDE * ends + PAUSE_INSIDE * max(pause - 0.25, 0)
            for ends, pause in zip(sentence, self.pauses, strict=True)
        ]

    def cues(self) -> list[tuple[int, ...]]:
        count = len(self.ends)
        totals = [0.0]
        last_cues: list[tuple[int, ...]] = [()]
        for end in range(1, count + 1):
            total, cue = self._best_ending(end, totals)
            totals.append(total + self.cue_break[end])
            last_cues.append(cue)
        path = []
        while count:
            path.append(last_cues[count])
            count = last_cues[count][0]
        return path[::-1]

    def _best_ending(self, end: int, totals: list[float]) -> tuple[float, tuple[int, ...]]:
        """The cheapest way to show the pieces before `end`, and its last cue."""
        best = inf
        best_cue: tuple[int, ...] = (end - 1, end)
        for floor, begin in sorted(self._candidates(end, totals)):
            if floor + (self.style.max_line_count - 1) * (SENTENCE_BETWEEN_LINES - SENTENCE_INSIDE) >= best:
                break  # Laying out lines is the slow part, and it cannot save more than that.
            self.left[begin] -= self.indents[begin]  # Only the cue's first line begins there.
            cost, lines = self._layout(begin, end)
            self.left[begin] += self.indents[begin]
            if floor + cost < best:
                best, best_cue = floor + cost, lines
        return best, best_cue

    def _candidates(self, end: int, totals: list[float]) -> list[tuple[float, int]]:
        """Where a cue that stops before `end` may begin, each with the cost of all but its line breaks."""
        style, starts, half_line = self.style, self.starts, min(self.width, 42) / 2
        room, right, spoken = (self.width + 1) * style.max_line_count, self.right[end], self.ends[end - 1]
        deadline = starts[end] - self.gap
        found: list[tuple[float, int]] = []
        inside, several_sentences = CUE, False
        for begin in range(end - 1, max(end - min(MOST_PIECES, self.most_words * style.max_line_count), 0) - 1, -1):
            length, shown = right - self.left[begin], min(deadline - starts[begin], style.max_duration)
            if found and (length >= room or spoken - starts[begin] > style.max_duration):
                break
            cost = inside if found else inside + LONE_WORD
            if several_sentences and not (self.sentence[begin] and self.sentence[end]):
                cost += STRADDLE
            if length < half_line:
                cost += LITTLE_TEXT * (1 - length / half_line)
            if shown < style.min_duration:
                cost += TOO_BRIEF * (1.5 - max(shown, 0) / style.min_duration)
            if length > self.speed * shown:
                cost += TOO_FAST * length / room * (length / (self.speed * max(shown, 0.2)) - 1)
            found.append((totals[begin] + cost, begin))
            if self.pauses[begin] > LONGEST_PAUSE:
                break
            inside += self.kept_together[begin]
            several_sentences |= self.sentence[begin]
        return found

    def _layout(self, begin: int, end: int) -> tuple[float, tuple[int, ...]]:
        """The cheapest breaks into the fewest lines that hold these pieces."""
        latest = [begin]  # Filling lines greedily from each side bounds where each break can lie.
        while latest[-1] < end:
            latest.append(self._reach(latest[-1], end, 1))
        count = len(latest) - 1
        if count == 1 or count > self.style.max_line_count:
            return 0.0 if count == 1 else inf, (begin, end)
        earliest = [end]
        while len(earliest) < count:
            earliest.append(self._reach(earliest[-1], begin, -1))

        even = (self.right[end] - self.left[begin]) / count
        weight = 2 * IMBALANCE / self.width**2
        paths: list[tuple[float, tuple[int, ...]]] = [(0.0, (begin,))]
        for first, last in zip(reversed(earliest), latest[1:], strict=True):
            paths = [
                min(
                    (cost + weight * (self.right[at] - self.left[path[-1]] - even) ** 2, (*path, at))
                    for cost, path in paths
                    if path[-1] < at and self._fits(path[-1], at)
                )
                for at in range(first, last + 1)
            ]
            paths = [(cost + (self.line_break[path[-1]] if path[-1] < end else 0), path) for cost, path in paths]
        return paths[0]

    def _fits(self, begin: int, end: int) -> bool:
        """A piece that is too long for any line gets one to itself."""
        return end - begin == 1 or (self.right[end] - self.left[begin] <= self.width and end - begin <= self.most_words)

    def _reach(self, at: int, bound: int, step: int) -> int:
        """How far one line gets from `at` towards `bound`."""
        if step > 0:
            far = min(bisect_right(self.right, self.left[at] + self.width, at, bound + 1) - 1, at + self.most_words)
            return max(far, at + 1)
        return min(max(bisect_left(self.left, self.right[at] - self.width, bound, at), at - self.most_words), at - 1)


def _heard_cost(piece: Piece, pause: float) -> float:
    """A pause, or the end of one of the model's segments, shows a boundary that the text may not."""
    relief = 0.75 * min(max(pause - 0.1, 0) / 0.5, 1) + 0.15 * piece.opens_segment
    return piece.cost - relief * min(piece.cost, ANYWHERE)
