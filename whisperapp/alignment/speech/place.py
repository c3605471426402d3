"""From a chain of excerpts to an offset for every cue: exact to a frame, with each cut between the right two cues."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..timeline import Timeline, careful_lead, find_cut, with_lead
from .activity import EXCERPT, EXCERPT_SECONDS, FRAME_SECONDS, Activity
from .chain import Chain, matches
from .chance import FIRM, run_odds
from .pattern import Pattern, distinct
from .posterior import probability_right
from .search import search

FARTHEST = 2 * 3600  # Seconds from the middle cue, or the recording's length if that is more. Cues beyond are mistyped.
MOST_WRONG = 0.15  # The largest share of the cues in the recording that may be expected to be out of place.
LEAST_SPANNED = 0.5  # The share of them that must lie between the first matching excerpt and the last.
EDGE = 7  # Frames on each side of a time that show whether speech starts or ends there.
CHANCE = 0.25  # Log odds that an excerpt adds to the best chain of even an unrelated file.
LIKELY, CERTAIN = 6.0, 14.0  # The log odds needed after matching words has failed, and to skip it.
HALF = EXCERPT_SECONDS / 2


@dataclass(frozen=True)
class Placement:
    timeline: Timeline
    odds: float  # Log odds that it is right.
    unsure: np.ndarray  # Indices of the cues that only move with their neighbours.


def place(spans: np.ndarray, is_spoken: np.ndarray, activity: Activity) -> Placement | None:
    """Match cues [n, 2], in order of time, to speech. None if much of the file may be out of place."""
    is_near = np.abs(spans[:, 0] - np.median(spans[:, 0])) <= max(activity.duration, FARTHEST)
    spoken = np.flatnonzero(is_spoken & is_near)
    kept, cues = distinct(spans[spoken])
    if len(cues) < 3:
        return None
    pattern = Pattern(cues)
    chain = search(pattern, activity)
    if chain.odds <= 0:
        return None
    pace, voice = chain.pace, activity.voice
    offsets = np.array([_offset(pattern, pace, run, voice) for run in chain.runs])
    owners = _owners(pattern, pace, chain.runs, offsets, voice)
    moved = pace * cues + np.append(offsets, np.nan)[owners, None]
    is_inside = (moved[:, 1] > activity.start) & (moved[:, 0] < activity.duration)
    is_unsure = _unsure(cues, chain, offsets, owners) & (is_inside | (owners < 0))
    middles = moved[is_inside].mean(axis=1)
    if len(middles) < 3 or _share_spanned(chain, middles) < LEAST_SPANNED:
        return None
    risk = np.zeros(len(cues))
    risk[is_inside] = 1 - probability_right(chain, middles, offsets[owners[is_inside]])
    if np.maximum(risk, is_unsure).sum() > MOST_WRONG * is_inside.sum():
        return None
    is_unsure |= risk > 0.5
    offsets = _with_lead(offsets, pace, moved[is_inside], voice)
    timeline = Timeline(pace, spoken[kept], np.append(offsets, np.nan)[owners])
    return Placement(timeline, chain.odds - CHANCE * activity.is_read.sum(), spoken[kept][is_unsure])


def _share_spanned(chain: Chain, middles: np.ndarray) -> float:
    """Before the first matching excerpt and after the last, a cue's offset is only extrapolated."""
    times = np.concatenate([matches(run) for run in chain.runs])
    return float(np.mean((middles > times.min(initial=np.inf) - HALF) & (middles < times.max(initial=0) + HALF)))


def _unsure(cues: np.ndarray, chain: Chain, offsets: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """The cues of a weak run or lost beside one, and those past a run's ends if the speech there does not fit them."""
    is_weak = run_odds(chain) < FIRM if len(chain.runs) > 1 else np.zeros(1, bool)
    before = np.maximum.accumulate(owners)
    is_unsure = is_weak[before] | ((owners < 0) & np.append(is_weak, False)[before + 1])
    for index, (run, offset) in enumerate(zip(chain.runs, offsets, strict=True)):
        own = cues[owners == index]
        head, tail = (own.min(initial=np.inf), run[0, 0] - HALF), (run[-1, 0] + HALF, own.max(initial=-np.inf))
        for (since, until), inwards in (head, 1), (tail, -1):
            totals = np.cumsum([0, *chain.lattice.scores(chain.pace, offset, since, until)[::inwards]])
            if totals[-1] < -FIRM and totals.max() < FIRM:  # A match at the far end would confirm the offset.
                is_unsure |= (owners == index) & (cues[:, 0] >= since) & (cues[:, 1] <= until)
    return is_unsure


def _offset(pattern: Pattern, pace: float, run: np.ndarray, voice: np.ndarray) -> float:
    """The offset at which a run's excerpts correlate best with the pattern."""
    rough, shifts = np.median(run[:, 1] - pace * run[:, 0]), np.arange(-12, 13)
    total = np.zeros(len(shifts))
    for middle in run[run[:, 2] >= min(run[:, 2].max(), 0), 1]:
        first = round(middle / FRAME_SECONDS) - EXCERPT // 2
        heard = voice[first : first + EXCERPT]
        times = (np.arange(first + shifts[0], first + EXCERPT + shifts[-1]) + 0.5) * FRAME_SECONDS
        total += np.correlate(pattern((times - rough) / pace), heard - heard.mean())
    return float(rough - shifts[total.argmax()] * FRAME_SECONDS)


def _owners(
    pattern: Pattern, pace: float, runs: list[np.ndarray], offsets: np.ndarray, voice: np.ndarray
) -> np.ndarray:
    """The run that each cue belongs to, or -1 if the recording lacks its scene."""
    cues = pattern.spans
    owners, done = np.zeros(len(cues), int), 0
    for index, (left, right) in enumerate(pairwise(runs)):
        first = max(np.searchsorted(cues[:, 0], max(left[-1, 0] - 4 * HALF, left[0, 0])) - 1, done)
        last = min(np.searchsorted(cues[:, 0], min(right[0, 0] + 4 * HALF, right[-1, 0])) + 1, len(cues))
        if last - first < 2:
            continue
        both = offsets[index : index + 2]
        fits = [_fits(pattern, cues[first:last], pace, offset, voice) for offset in both]
        since, until = find_cut(pace * cues[first:last] + both[0], pace * cues[first:last] + both[1], *fits)
        done = first + until
        owners[first + since : done], owners[done:] = -1, index + 1
    return owners


def _fits(pattern: Pattern, cues: np.ndarray, pace: float, offset: float, voice: np.ndarray) -> np.ndarray:
    """How much better than its mean the pattern foretells the activity in and around each of some cues in a row."""
    starts, ends = cues.T
    middles = (ends[:-1] + starts[1:]) / 2 - 0.15
    edges = np.stack([np.maximum(starts - 1.5, [-np.inf, *middles]), np.minimum(ends + 1, [*middles, np.inf])])
    frames = ((pace * edges + offset) / FRAME_SECONDS).astype(int)
    times = np.arange(frames.min(), frames.max())
    heard = np.where((times >= 0) & (times < len(voice)), voice[times.clip(0, len(voice) - 1)], 0)
    expected = 0.15 + 0.7 * pattern(((times + 0.5) * FRAME_SECONDS - offset) / pace)
    gains = np.nan_to_num((heard - expected.mean()) ** 2 - (heard - expected) ** 2)
    sums = np.append(0, np.cumsum(gains))[frames - frames.min()]
    return sums[1] - sums[0]


def _with_lead(offsets: np.ndarray, pace: float, moved: np.ndarray, voice: np.ndarray) -> np.ndarray:
    """Offsets that start cues just before their speech. Cues that already do so keep their times."""
    lead, start_sharpness = _edge(voice, moved[:, 0], 1, np.arange(-20, 28))
    ending, end_sharpness = _edge(voice, moved[:, 1], -1, np.arange(-40, 20))
    slack = lead - ending
    # Subtitlers set starts with care and let cues linger. A program that cuts in pauses treats both ends alike.
    usual = np.interp(end_sharpness / max(start_sharpness, 1e-6), [0.75, 1], [careful_lead(slack), max(slack / 2, 0)])
    return with_lead(lead + offsets, pace, float(usual), slack)


def _edge(voice: np.ndarray, times: np.ndarray, sign: int, shifts: np.ndarray) -> tuple[float, float]:
    """How long after these times speech most often starts or, with a negative sign, ends; and how sharply."""
    around = np.arange(shifts[0] - EDGE, shifts[-1] + EDGE)
    heard = voice[((times / FRAME_SECONDS).round().astype(int)[:, None] + around).clip(0, len(voice) - 1)]
    profile = np.nansum(heard, axis=0) / np.isfinite(heard).sum(axis=0).clip(1)
    steps = np.correlate(profile, np.repeat([-sign, sign], EDGE))
    return float(shifts[steps.argmax()] * FRAME_SECONDS), float(steps.max())
