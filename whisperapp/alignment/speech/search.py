"""Find the pace and the offsets of a subtitle file, reading no more of the recording than that takes."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..timeline import FRAME_RATE_PACES, IN_SYNC, pooled_slope
from .activity import EXCERPT_SECONDS, Activity
from .chain import Chain, Lattice, matches
from .chance import FIRM, stays, without_chance
from .pattern import Pattern

SAMPLED, WIDEST_STRIDE = 24, 6  # At first every few excerpts are read: at least so many, and at most so far apart.
DRIFT = 0.003  # How far a pace may lie from the one that is tried.
ROUGH_PACES = (1.0, *FRAME_RATE_PACES[2:4], *(1 + 2 * DRIFT * k * s for k in range(1, 10) for s in (1, -1)))
FINALISTS = 3
CLEAR = 2.5  # Log odds for each excerpt that leave no doubt.
LONGEST_UNMATCHED = 300.0  # Seconds within a run that may stay unread between two matches.


def search(pattern: Pattern, activity: Activity) -> Chain:
    """Where the excerpts on both sides of an unread stretch have one offset, it holds no cut and stays unread."""
    count = len(activity.excerpts)
    sampled = np.arange(count) % np.clip(count // SAMPLED, 1, WIDEST_STRIDE) == 0
    sampled[-2:] = True
    activity.read(sampled)
    chain = _any_pace(pattern, activity)
    if not _is_clear(chain, activity) and activity.read(~activity.is_read):
        chain = _any_pace(pattern, activity)
    while chain.runs and activity.read(_unsettled(chain, len(activity.excerpts))):
        chain = _exact(_lattice(pattern, activity, chain.pace), chain)
    chain = without_chance(chain)
    if not chain.runs or _is_clear(chain, activity):
        return chain
    # A weak match must beat a plain offset, and then the times as they are.
    lattice = _lattice(pattern, activity, 1.0)
    if (plain := lattice.best(1.0, cut=np.inf)).odds > chain.odds - FIRM / 2:
        chain = plain
    unmoved = 0.0 if stays(chain).any() else float(lattice.scores(1.0, 0.0, -np.inf, np.inf).sum())
    return replace(chain, odds=chain.odds - max(unmoved, 0))


def _any_pace(pattern: Pattern, activity: Activity) -> Chain:
    """Chains that may drift match much by chance, so unless one is clear, several are made exact and compared."""
    rough: list[Chain] = []
    for pace in (*ROUGH_PACES, *FRAME_RATE_PACES[6:]):
        chain = _lattice(pattern, activity, pace).best(pace, DRIFT)
        if not chain.runs or _is_clear(chain, activity):
            return _refined(pattern, activity, chain)
        rough = sorted([*rough, chain], key=_weighed)[-FINALISTS:]
    return max((_refined(pattern, activity, chain) for chain in rough), key=lambda chain: chain.odds)


def _refined(pattern: Pattern, activity: Activity, chain: Chain) -> Chain:
    if abs((pace := _slope(chain, across_cuts=True)) / chain.pace - 1) > DRIFT / 2:
        chain = max(chain, _lattice(pattern, activity, pace).best(pace, DRIFT), key=lambda each: each.odds)
    return _exact(chain.lattice, _exact(chain.lattice, chain))


def _exact(lattice: Lattice, rough: Chain) -> Chain:
    """The best chain without drift, at the pace that a chain shows or at a usual one near it."""
    if not rough.runs:
        return rough
    span = rough.runs[-1][-1, 0] - rough.runs[0][0, 0]
    usual = [pace for pace in (1.0, *FRAME_RATE_PACES) if abs(pace / rough.pace - 1) < 3 * DRIFT]
    usual = [pace for pace in usual if pace == 1 or abs(pace - 1) * span > 1.5 * IN_SYNC]
    shown = {rough.pace, _slope(rough, across_cuts=False), _slope(rough, across_cuts=True)}
    others = [pace for pace in shown if all(abs(pace - each) * span > 2 * IN_SYNC for each in usual)]
    best = max((lattice.best(pace) for pace in (*usual, *others)), key=_weighed)
    return replace(best, odds=_weighed(best))


def _slope(chain: Chain, across_cuts: bool) -> float:
    """The pace that a chain's matches show. Small cuts may be only the steps that a wrong pace needs."""
    runs = [run[run[:, 2] >= min(run[:, 2].max(), 0), :2] for run in chain.runs]
    if across_cuts and runs:
        points = np.concatenate(runs)
        jumps = np.abs(np.diff(points[:, 1] - chain.pace * points[:, 0]))
        runs = np.split(points, np.flatnonzero(jumps > 0.5 + 0.02 * np.diff(points[:, 1])) + 1)
    return pooled_slope(runs) or chain.pace


def _weighed(chain: Chain) -> float:
    """Its odds, less those against its pace. They grow with the scores, whose rounding a free pace can exploit."""
    if chain.pace == 1:
        return chain.odds
    return 0.96 * chain.odds - 2 if chain.pace in FRAME_RATE_PACES[:6] else 0.94 * chain.odds - 6


def _lattice(pattern: Pattern, activity: Activity, pace: float) -> Lattice:
    read = np.flatnonzero(activity.is_read)
    return Lattice(pattern, activity.excerpts[read], (read + 0.5) * EXCERPT_SECONDS, activity.duration, pace)


def _is_clear(chain: Chain, activity: Activity) -> bool:
    """The excerpts that hold both speech and pauses match well, and mostly in long runs."""
    telling = int(np.sum(activity.excerpts[activity.is_read].std(axis=1) > 0.2))
    return chain.odds > CLEAR * max(telling, 8) and telling > 4 * len(chain.runs)


def _unsettled(chain: Chain, count: int) -> np.ndarray:
    """The excerpts around each cut, before the first match and after the last, and in a long stretch without one."""
    wanted = np.ones(count, bool)
    for run in chain.runs:
        for since, until in pairwise(matches(run)):
            if until - since <= LONGEST_UNMATCHED:
                wanted[int(since / EXCERPT_SECONDS) : int(until / EXCERPT_SECONDS) + 1] = False
    return wanted
