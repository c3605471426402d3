"""Which of a window's frames the encoder may do without."""

import math

import numpy as np

from ..models.merging import merge_schedule
from ..windows.window import Window
from .call import Call
from .draft import TIMESTAMP_STEP

UNFOLDED_MARGIN = 1.0  # Seconds of padding that are kept whole.
LATEST_FOLD = 25.0  # Seconds. Folding later saves 3% of the frames, and costs 0.1 points of word error rate.

# Merging costs clips, other languages and speech over music or noise more errors than it is worth.
MERGED_LANGUAGE = "en"
SHORTEST_MERGED = 15.0
LEAST_RANGE = 30.0  # Decibels from a window's quiet frames to its loud ones.


def fold_at(call: Call, window: Window) -> int | None:
    """The frame from which the padding is folded."""
    keep = math.ceil((window.duration + UNFOLDED_MARGIN) / TIMESTAMP_STEP)
    return keep if _is_foldable(call, window) and keep * TIMESTAMP_STEP <= LATEST_FOLD else None


def may_merge(call: Call, window: Window) -> bool:
    """Whether its alike frames can be merged, if it is in `MERGED_LANGUAGE`."""
    engine = call.engine
    is_suited = engine.device.type == "cpu" and bool(merge_schedule(engine.checkpoint.dimensions))
    return is_suited and engine.plan.group == 1 and _is_foldable(call, window) and _is_long_and_clear(window)


def _is_long_and_clear(window: Window) -> bool:
    return window.duration >= SHORTEST_MERGED and bool(np.ptp(np.percentile(window.level, [5, 95])) >= LEAST_RANGE)


def _is_foldable(call: Call, window: Window) -> bool:
    return call.request.options.fold_padding and window.foldable
