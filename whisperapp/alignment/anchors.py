"""Place cues by their words: those that were heard show the pace, the offsets and the cuts for all."""

from itertools import pairwise

import numpy as np

from ..timing.carry import LETTER, spell
from ..transcript import Word
from .dialogue import said
from .speech.pattern import distinct
from .timeline import FRAME_RATE_PACES, IN_SYNC, Timeline, careful_lead, find_cut, pooled_slope, with_lead

LEAST_BASELINE = 10.0  # Seconds over which a drift can be told from the slack in the cues' times.
STEP = 0.45  # Seconds by which the offset of several cues must change to be a cut.
ASTRAY, FAR_ASTRAY = 0.75, 1.5  # Seconds from its speech at which a cue moves alone, if its first word is sure or not.
WHOLE = 0.6  # The share of a cue's letters that must be heard for it to count in finding the offset.
TWINS = 0.1  # Seconds by which the times of two cues may differ if they are one in two languages or layers.


class Anchors:
    """The cues of which words were heard."""

    def __init__(self, spans: np.ndarray, words: list[list[str]], found: list[list[Word | None]]) -> None:
        self._spans = spans
        rows: list[tuple[float, ...]] = []
        for index, (texts, times) in enumerate(zip(words, found, strict=True)):
            if any(times):
                row = (index, *_measure(texts, times))
                if not rows or not self._are_twins(rows[-1], row):
                    rows.append(row)
                elif row[3] > rows[-1][3] + 0.3:
                    rows[-1] = row
        indices, self._starts, self._ends, shares, sure = np.array(rows).reshape(-1, 5).T
        self.indices, self.is_whole, self._is_sure = indices.astype(int), shares >= WHOLE, sure > 0

    def _are_twins(self, first: tuple[float, ...], second: tuple[float, ...]) -> bool:
        one, other = self._spans[[int(first[0]), int(second[0])]]
        is_partial = min(first[3], second[3]) < WHOLE and one[1] > one[0]
        return bool(np.abs(one - other).max() < TWINS and (is_partial or second[1] - first[1] < one[1] - one[0]))

    def place(self, speech: np.ndarray) -> tuple[Timeline, np.ndarray]:
        """From the spans of all heard words: a timeline, and the old spans with lengths that fit their speech."""
        spans, old = self._spans.copy(), self._spans[self.indices]
        votes = np.flatnonzero(self.is_whole if self.is_whole.any() else ~self.is_whole)
        pace = _pace(old[votes, 0], self._starts[votes])
        own = self._starts - pace * old[:, 0]
        runs = _runs(own[votes])
        by_run = np.array([np.median(own[votes[run]]) for run in runs])
        run_of = (np.searchsorted([votes[run[0]] for run in runs], np.arange(len(own)), "right") - 1).clip(0)
        astray = np.abs(own - by_run[run_of])
        # In a file whose times tell little, as when someone typed them by guess, each cue goes to its own words.
        is_loose = len(runs) > 1 + len(votes) / 6 or np.mean(astray[votes] > 0.5) > 0.25
        slack = float(np.median(pace * np.diff(old[votes])[:, 0] - (self._ends - self._starts)[votes]))
        offsets = with_lead(by_run, pace, 0.0 if is_loose else careful_lead(slack), slack)[run_of]
        spoken = (self._ends - self._starts) / pace
        is_astray = self.is_whole & (astray > np.where(self._is_sure, ASTRAY, FAR_ASTRAY))
        is_alone = is_loose | is_astray | (np.diff(old)[:, 0] == 0)
        is_alone &= (np.abs(own - offsets) > IN_SYNC / 2) | (np.diff(old)[:, 0] < spoken - STEP)
        offsets[is_alone] = own[is_alone]
        spans[self.indices[is_alone], 1] = (old[:, 0] + np.diff(old)[:, 0].clip(spoken, spoken + 2))[is_alone]
        return self._with_cuts(Timeline(pace, self.indices, offsets), spans, speech, is_loose), spans

    def _with_cuts(self, timeline: Timeline, spans: np.ndarray, speech: np.ndarray, is_loose: bool) -> Timeline:
        """Where the offset changes, the cues between two anchors take the one that puts them on speech."""
        pace, offsets = timeline.pace, dict(zip(self.indices.tolist(), timeline.offsets.tolist(), strict=True))
        spoken_until = np.cumsum(np.diff(speech) * [0, 1])
        for before, after in pairwise(self.indices.tolist()):
            if after - before == 1 or abs(offsets[after] - offsets[before]) < 1:
                continue
            between = before + 1 + distinct(spans[before + 1 : after])[0]
            between = between[(spans[between, 0] >= spans[before, 1]) & (spans[between, 1] <= spans[after, 0])]
            both = [pace * spans[[before, *between, after]] + offsets[side] for side in (before, after)]
            fits = [np.diff(np.interp(moved, speech.ravel(), spoken_until) - moved / 2)[:, 0] for moved in both]
            first, last = find_cut(*both, *fits)
            room = np.linspace(min(both[0][first - 1, 1], both[1][last, 0]), both[1][last, 0], last - first + 1)[:-1]
            lacking = room - pace * spans[between[first - 1 : last - 1], 0] if is_loose else room * np.nan
            chosen = [*[offsets[before]] * (first - 1), *lacking, *[offsets[after]] * (len(between) + 1 - last)]
            offsets |= zip(between.tolist(), chosen, strict=True)
        return Timeline(pace, np.array(sorted(offsets)), np.array([offsets[index] for index in sorted(offsets)]))


def _measure(texts: list[str], times: list[Word | None]) -> tuple[float, float, float, bool]:
    """When a cue's speech starts and ends, how much of its text was heard, and whether its first word was."""
    found = [word for word in times if word]
    skipped = said("".join(texts[: times.index(found[0])])).strip()
    share = sum(len(spell(word.word)) for word in found if word.probability) / len(spell(said("".join(texts))))
    start = max(found[0].start - (LETTER * len(spell(skipped)) if skipped else 0), 0)
    return start, found[-1].end, share, not skipped and found[0].probability > 0


def _runs(offsets: np.ndarray) -> list[np.ndarray]:
    """Indices, split where the running median steps. It ignores two stray cues in a row."""
    smooth = np.median(np.lib.stride_tricks.sliding_window_view(np.pad(offsets, 2, "reflect"), 5), axis=1)
    if len(offsets) < 5:
        smooth[:] = np.median(offsets)
    firsts, total = [0], 0.0
    for index, offset in enumerate(smooth.tolist()):
        if index and abs(offset - total / (index - firsts[-1])) > STEP:
            firsts.append(index)
            total = 0.0
        total += offset
    return np.split(np.arange(len(offsets)), firsts[1:])


def _pace(old: np.ndarray, new: np.ndarray) -> float:
    """The first of 1, the frame rates' ratios and the measured pace that fits about as well as any."""
    lag = int(np.clip(len(old) // 2, 1, 12))
    apart, now_apart = old[lag:] - old[:-lag], new[lag:] - new[:-lag]
    usable = np.minimum(np.abs(apart), now_apart) >= LEAST_BASELINE / 2
    if np.ptp(new) < LEAST_BASELINE or not usable.any():
        return 1.0
    measured = float(np.median(now_apart[usable] / apart[usable]))
    if not 0.2 < measured < 5:
        return 1.0
    for _ in range(2):
        points = [np.stack([old[run], new[run]], axis=1)[near] for run, near in _fits(old, new, measured)]
        measured = pooled_slope(points) or measured

    def cost(pace: float) -> float:
        offsets = new - pace * old
        errors = [np.abs(offsets[run] - np.median(offsets[run])).clip(max=0.5).sum() for run in _runs(offsets)]
        return sum(errors) + len(errors)

    costs = {pace: cost(pace) for pace in (1.0, *FRAME_RATE_PACES, measured)}
    usual = min(FRAME_RATE_PACES, key=costs.__getitem__)
    return next(pace for pace in (1.0, usual, measured) if costs[pace] <= 1.1 * min(costs.values()) + 0.3)


def _fits(old: np.ndarray, new: np.ndarray, pace: float) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each run at this pace, and which of its cues lie near its offset."""
    offsets = new - pace * old
    return [
        (run, np.abs(offsets[run] - np.quantile(offsets[run], 0.5, method="lower")) < STEP) for run in _runs(offsets)
    ]
