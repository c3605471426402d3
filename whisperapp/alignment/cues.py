"""New times for a subtitle file's cues, from a placement of some of them."""

from dataclasses import replace

import numpy as np

from ..transcript import Segment, Transcript
from .dialogue import is_spoken
from .results import NOT_HEARD, finished, tidy
from .speech.activity import Activity
from .speech.place import Placement, place


def spans_of(cues: list[Segment]) -> np.ndarray:
    return np.array([(cue.start, max(cue.start, cue.end)) for cue in cues], dtype=float)


def place_by_speech(cues: list[Segment], activity: Activity) -> Placement | None:
    spans = spans_of(cues)
    if (np.diff(spans[:, 0]) < 0).any():  # Its times do not even give the order of the speech.
        return None
    return place(spans, np.array([is_spoken(cue.text) for cue in cues]), activity)


def moved_by_speech(heard: Transcript, cues: list[Segment], placement: Placement) -> Transcript:
    spans, is_lost = placement.timeline.moved(spans_of(cues))
    is_doubtful = is_lost.copy()
    is_doubtful[placement.unsure] = True
    return with_times(heard, cues, spans, is_doubtful, lost_warning(is_lost))


def with_times(
    heard: Transcript, cues: list[Segment], spans: np.ndarray, is_doubtful: np.ndarray, warnings: list[str]
) -> Transcript:
    segments = [
        replace(cue, start=start, end=end, words=[], doubts=[NOT_HEARD] if doubtful else [])
        for cue, (start, end), doubtful in zip(cues, spans.tolist(), is_doubtful, strict=True)
    ]
    unaligned = [tidy(segment.text).strip() for segment in segments if segment.doubtful]
    return replace(finished(heard, segments, unaligned, warnings), shaped=True)


def lost_warning(is_lost: np.ndarray) -> list[str]:
    if not is_lost.any():
        return []
    return [f"the recording lacks the scenes of {is_lost.sum()} of the cues: these are kept, but last only an instant"]
