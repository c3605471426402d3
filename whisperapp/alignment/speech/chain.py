"""The best path of a recording's excerpts through a subtitle file: runs at one offset, with a cost for each cut."""

from dataclasses import dataclass

import numpy as np

from .activity import EXCERPT_SECONDS
from .pattern import LEAST_SCORE, STEP, Pattern

REACH = 20 * 60  # Seconds by which cuts may move cues, beyond the difference of the two lengths.
MOST_SCORES = 2**26  # Excerpts times places, which bounds the memory.
CUT = 8.0  # Log odds against a cut.
SLIP = 0.3  # The same against a step of drift, while the pace is known only roughly.
ADVANCE = round(EXCERPT_SECONDS / STEP / 2)  # The fewest steps from one excerpt to the next, even at a cut.


@dataclass(frozen=True)
class Chain:
    pace: float
    odds: float  # Log odds that the cues are this recording's, at these offsets.
    runs: list[np.ndarray]  # Rows of: time in the file, time in the recording, and score, at an excerpt's middle.
    lattice: Lattice


def matches(run: np.ndarray) -> np.ndarray:
    """The times in the recording of a run's excerpts that do match."""
    return run[run[:, 2] > 1, 1]


class Lattice:
    """The scores of some excerpts at every place of the file that they may have, at about one pace."""

    def __init__(self, pattern: Pattern, excerpts: np.ndarray, times: np.ndarray, duration: float, pace: float) -> None:
        surplus, reach = pattern.steps - duration / pace / STEP, REACH / STEP
        self._pattern, self.times = pattern, times
        self._width = min(int(abs(surplus) + 2 * reach), pattern.steps)
        self._firsts = (times / pace / STEP + min(surplus, 0) - reach).astype(int).clip(0, pattern.steps - self._width)
        count = len(excerpts) if len(excerpts) * self._width <= MOST_SCORES else 0
        self._scores = pattern.scores(excerpts[:count], pace, self._firsts[:count], self._width)

    def best(self, pace: float, drift: float = 0.0, cut: float = CUT) -> Chain:
        """A chain may pass over excerpts at a cut and at both ends. Its pace may be off by the fraction `drift`."""
        places = (self.times / pace / STEP).round().astype(int)
        totals = np.empty_like(self._scores)
        ended = np.full(self._pattern.steps + ADVANCE, -np.inf, np.float32)  # The best total well before each step.
        for index, row in enumerate(totals):
            first, last = self._firsts[index], self._firsts[index] + self._width
            np.maximum(ended[first:last] - cut, self._opening(index, pace), out=row)
            for shift, cost in self._moves(index, places, drift):
                source, target = slice(max(shift, 0), self._width + shift), slice(max(-shift, 0), self._width - shift)
                np.maximum(row[target], totals[index - 1, source] - cost, out=row[target])
            row += self._scores[index]
            later = ended[first + ADVANCE :]
            np.maximum(later[: self._width], np.maximum.accumulate(row), out=later[: self._width])
            later[self._width :] = later[self._width - 1]
        if not totals.size:
            return Chain(pace, -np.inf, [], self)
        return Chain(pace, float(totals.max()), self._trace(totals, places, pace, drift), self)

    def scores(self, pace: float, offset: float, since: float, until: float) -> np.ndarray:
        """Those of the excerpts that an offset puts between two times of the file."""
        times = (self.times - offset) / pace
        steps = ((times - self._pattern.origin) / STEP).round().astype(int) - self._firsts
        rows = np.flatnonzero((times > since) & (times < until) & (steps >= 0) & (steps < self._width))
        return self._scores[rows, steps[rows]]

    def shifted(self, rows: np.ndarray, pace: float, shifts: np.ndarray) -> np.ndarray:
        """Scores [rows, shifts] of some excerpts, at so many steps from the place that they have with no offset."""
        unmoved = ((self.times[rows] / pace - self._pattern.origin) / STEP).round().astype(int) - self._firsts[rows]
        scores = np.full((len(rows), len(shifts)), LEAST_SCORE, np.float32)
        for target, row, steps in zip(scores, rows, (step + shifts for step in unmoved), strict=True):
            is_scored = (steps >= 0) & (steps < self._width)
            target[is_scored] = self._scores[row, steps[is_scored]]
        return scores

    def _opening(self, index: int, pace: float, steps: np.ndarray | None = None) -> np.ndarray:
        """Log odds of a chain's first offset. Small ones are far more common than any large one."""
        steps = np.arange(self._width, dtype=np.float32) if steps is None else steps
        in_sync = float((self.times[index] / pace - self._pattern.origin) / STEP - self._firsts[index])
        return np.maximum(-1.2 * np.log1p(np.abs(steps - in_sync) / 3), -CUT - 2)

    def _moves(self, index: int, places: np.ndarray, drift: float) -> list[tuple[int, float]]:
        """Where in the row before a run may come from, and at what cost."""
        if not index:
            return []
        apart = places[index] - places[index - 1]
        shift, most = self._firsts[index] - self._firsts[index - 1] - apart, int(np.ceil(apart * drift))
        return [(shift + by, SLIP * abs(by)) for by in range(-most, most + 1) if abs(shift + by) < self._width]

    def _trace(self, totals: np.ndarray, places: np.ndarray, pace: float, drift: float) -> list[np.ndarray]:
        index, step = map(int, np.unravel_index(totals.argmax(), totals.shape))
        runs: list[list[tuple[float, float, float]]] = [[]]
        while True:
            place, score = self._firsts[index] + step, self._scores[index, step]
            runs[-1].append((self._pattern.origin + place * STEP, self.times[index], score))
            before = totals[index, step] - score - 0.01
            moves = [(step + shift, cost) for shift, cost in self._moves(index, places, drift)]
            origins = [at for at, cost in moves if 0 <= at < self._width and totals[index - 1, at] - cost >= before]
            if origins:
                index, step = index - 1, origins[0]
            elif self._opening(index, pace, np.array(step)) >= before or not index:
                return [np.array(run[::-1]) for run in runs[::-1]]
            else:
                rows = [totals[k, : max(place - ADVANCE - self._firsts[k] + 1, 0)] for k in range(index)]
                index = int(np.argmax([row.max(initial=-np.inf) for row in rows]))
                step = int(rows[index].argmax())
                runs.append([])
