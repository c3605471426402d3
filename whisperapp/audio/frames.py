"""Give decoded frames their timestamps in seconds, and report the packets that were lost."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .damage import Damage
from .decoder import Loss
from .runs import FrameRun


class Frames(NamedTuple):
    stamps: np.ndarray  # Seconds, for each frame; NaN where there is no timestamp.
    seconds: np.ndarray  # The length of each frame.
    samples: np.ndarray  # float32 [channels, n] at 16 kHz.
    centre: int | None = None


def stamped(decoded: Iterable[FrameRun | Loss], damage: Damage) -> Iterator[Frames]:
    for each in decoded:
        if isinstance(each, Loss):
            damage.lost(each.stamp)
        else:
            yield _frames(each)


def counted(decoded: Iterable[FrameRun | Loss], damage: Damage) -> Iterator[Frames]:
    """For formats without timestamps. Damaged bytes are taken to last as long as the good ones before them."""
    time: float | None = None
    lost_from, good_bytes, good_seconds = None, 0, 0.0
    for each in decoded:
        if isinstance(each, FrameRun):
            frames = _frames(each)
            if time is None:
                time = float(np.nan_to_num(frames.stamps[0]))
            elif lost_from is not None:
                time += max(0, each.offset - lost_from) * good_seconds / max(good_bytes, 1)
            ends = frames.seconds.cumsum()
            yield frames._replace(stamps=time + ends - frames.seconds)
            time, lost_from = time + float(ends[-1]), None
            good_bytes, good_seconds = good_bytes + each.size, good_seconds + float(ends[-1])
        elif time is None or lost_from is not None:
            continue
        elif each.is_tag:
            time += each.seconds  # The frame that follows a tag is lost with it.
        else:
            lost_from = each.offset
            damage.lost(time)


def _frames(run: FrameRun) -> Frames:
    samples = np.frombuffer(run.samples, np.float32).reshape(run.channels, -1)
    return Frames(
        np.array(run.pts, float) * run.tick - run.origin, np.array(run.lengths) / run.rate, samples, run.centre
    )
