"""New times for a subtitle file's cues. One that was not heard, such as "[music]", moves with its neighbours."""

from dataclasses import replace

import numpy as np

from ..timing.carry import carry, spread
from ..transcript import Segment, Word
from .script import UNHEARD

NOT_HEARD = "not heard"
LEAST_ROOM = 0.3  # Seconds. With less between its neighbours, a cue overlaps them rather than vanish.
LEAST_BASELINE = 10.0  # Seconds over which a drift can be told from the slack in the cues' times.


def resync(cues: list[Segment], words: list[list[str]], found: list[list[Word]], duration: float) -> list[Segment]:
    """`words` are each cue's, and `found` those of them that were heard."""
    heard = [index for index, some in enumerate(found) if some]
    old = np.array([(cue.start, cue.end) for cue in cues], dtype=float)
    expected = _moved(old, old[heard, 0], np.array([found[index][0].start for index in heard])).tolist()
    synced: list[Segment] = []
    since = 0.0  # The end of the last cue that was heard.
    for index, (cue, after) in enumerate(zip(cues, np.searchsorted(heard, range(len(cues)), "right"), strict=True)):
        until = found[heard[after]][0].start if after < len(heard) else np.inf
        if found[index]:
            timed = carry(words[index], found[index], since, min(until, duration), UNHEARD)
            start, end = timed[0].start, (since := timed[-1].end)
        else:
            start, end = _fitted(expected[index], synced[-1].start if synced else 0.0, since, until)
            timed = spread(words[index], start, end, UNHEARD)
        synced.append(replace(cue, start=start, end=end, words=timed, doubts=[] if found[index] else [NOT_HEARD]))
    return synced


def _moved(times: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Spans [n, 2] on the new clock, given times that are known on both. Beyond those, the drift goes on."""
    if not len(old):
        return times
    old, half = np.maximum.accumulate(old), len(old) // 2
    apart, now_apart = old[half : 2 * half] - old[:half], new[half : 2 * half] - new[:half]
    usable = apart >= LEAST_BASELINE
    pace = np.median(now_apart[usable] / apart[usable]) if usable.any() else 1.0
    starts = np.interp(times[:, 0], old, new) + pace * (times[:, 0] - times[:, 0].clip(old[0], old[-1]))
    return np.stack([starts, starts + pace * (times[:, 1] - times[:, 0])], axis=1)


def _fitted(span: list[float], earliest: float, since: float, until: float) -> tuple[float, float]:
    """A span that starts no sooner than the cue before it and, where there is room, lies between the heard ones."""
    start, length = span[0], span[1] - span[0]
    if until - since < LEAST_ROOM:
        start = min(max(start, earliest), until)
        return start, start + length
    start = min(max(start, earliest, since), max(until - min(length, until - since) / 2, earliest))
    return start, min(start + length, until)
