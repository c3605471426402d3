"""How a subtitle file's clock maps onto a recording's, and what that does to each cue."""

from dataclasses import dataclass

import numpy as np

# Seconds of the recording to a second of the file, where the two were made at different frame rates.
FRAME_RATE_PACES = tuple(
    ratio**sign for ratio in (1.001, 25 / 23.976, 25 / 24, 29.97 / 25, 29.97 / 23.976) for sign in (1, -1)
)
IN_SYNC = 0.2  # Seconds that a cue may be off without anyone noticing.
LONGEST_LEAD = 0.65  # Seconds that cues may come early, if they also stay until their speech has ended.
OVERLAP = 0.5  # Seconds by which the cues on both sides of a cut may overlap, since cues outlast their speech.
SHORTEST = 0.01  # Seconds; what every format can hold.


@dataclass(frozen=True)
class Timeline:
    """Some cues, the anchors, were placed by what was heard. All others move with the nearest of them."""

    pace: float
    anchors: np.ndarray  # Indices of cues, rising.
    offsets: np.ndarray  # For each anchor: new time = pace * old time + offset. NaN if the recording lacks its scene.

    def moved(self, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The new spans [n, 2], and which cues have no place in the recording. Those last only an instant."""
        indices, last = np.arange(len(spans)), len(self.anchors) - 1
        before = (np.searchsorted(self.anchors, indices, "right") - 1).clip(0)
        after = np.searchsorted(self.anchors, indices).clip(max=last)
        is_before = _distance(spans, spans[self.anchors[before]]) <= _distance(spans, spans[self.anchors[after]])
        new = self.pace * spans + self.offsets[np.where(is_before, before, after), None]
        placed = np.isfinite(self.offsets)
        starts = new[self.anchors[placed], 0]
        after = np.searchsorted(self.anchors[placed], indices)
        latest = np.append(starts, np.inf)[after]
        earliest = np.append(-np.inf, starts)[np.searchsorted(self.anchors[placed], indices, "right")]
        new += (new[:, 0].clip(earliest, latest) - new[:, 0])[:, None]
        is_lost = ~(new[:, 1] > 0) & ~((new[:, 0] == 0) & (spans[:, 0] == spans[:, 1]))
        resumes = np.where(np.isfinite(latest), latest, np.nanmax(new) + SHORTEST)
        instants = np.where(np.isnan(new[:, 0]), resumes - SHORTEST, 0).clip(0)
        new[is_lost] = np.stack([instants, instants + SHORTEST], axis=1)[is_lost]
        new += (np.maximum.accumulate(new[:, 0]) - new[:, 0])[:, None]
        return _apart(spans, new.clip(0)), is_lost


def _distance(spans: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The gap between two cues or, where they overlap, a negative number that is lowest for twins."""
    gap = np.maximum(spans[:, 0], others[:, 0]) - np.minimum(spans[:, 1], others[:, 1])
    return np.where(gap < 0, -1 / (1 + np.abs(spans - others).sum(axis=1)), gap)


def _apart(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """A cue that ended before another began still does, if that leaves it any time."""
    following = np.searchsorted(np.maximum.accumulate(old[:, 0]), old[:, 1]).clip(np.arange(len(old)) + 1)
    limit = np.append(new[:, 0], np.inf)[following]
    new[:, 1] = np.where(limit - new[:, 0] > OVERLAP / 2, np.minimum(new[:, 1], limit), new[:, 1])
    return new


def find_cut(before: np.ndarray, after: np.ndarray, fit_before: np.ndarray, fit_after: np.ndarray) -> tuple[int, int]:
    """Part cues between two offsets, given their spans [n, 2] under each and how well each fits there.

    Cues [0, i) take the first and [j, n) the second. Those between have no room. The first and last cue are sure.
    """
    count = len(before)
    firsts = np.arange(1, count)
    seconds = np.searchsorted(np.maximum.accumulate(after[:, 0]), before[:-1, 1] - OVERLAP).clip(firsts)
    fits = np.cumsum(fit_before)[:-1] + np.append(np.cumsum(fit_after[::-1])[::-1], -np.inf)[seconds]
    best = int(np.argmax(fits))
    return int(firsts[best]), min(int(seconds[best]), count - 1)


def careful_lead(slack: float) -> float:
    """How long before its speech a subtitler starts a cue that is `slack` seconds longer than the speech."""
    return float(np.clip(0.4 * slack, 0, 0.15))


def with_lead(offsets: np.ndarray, pace: float, usual: float, slack: float) -> np.ndarray:
    """From offsets that start cues right with their speech to ones that start them the `usual` time before it.

    Cues that are in sync keep their times, and show the lead for the rest. They outlast their speech by `slack`.
    """
    nearest = offsets[np.abs(offsets - usual).argmin()]
    if pace != 1 or not -IN_SYNC <= nearest <= max(usual + 0.3, min(slack, LONGEST_LEAD)):
        return offsets - usual
    return np.where(np.abs(offsets - nearest) <= IN_SYNC, 0.0, offsets - nearest)


def pooled_slope(runs: list[np.ndarray]) -> float | None:
    """The slope of parallel lines, one through each set of points [n, 2]."""
    centred = np.concatenate([np.zeros((1, 2)), *(points - points.mean(axis=0) for points in runs)])
    spread = centred[:, 0] @ centred[:, 0]
    return float(centred[:, 0] @ centred[:, 1] / spread) if spread else None
