"""From an open recording to its windows, on one core or several.

With several, processes decode the file's pieces and threads find the voice detector's features. Only what carries state
is done in order: the clock, the downmix, the detector's LSTM and the cuts. So the windows are the same either way.
"""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import islice

import numpy as np

from ..audio.ahead import ReadAhead
from ..audio.recording import Recording
from ..models.threads import set_torch_threads
from .cutter import Cutter
from .strides import Stride, Strider
from .window import Window

WORTH_THREADS = 60  # Seconds of sound.
MAX_THREADS = 6  # More would only wait for the steps that are done in order.
FIRST_WINDOW = 5  # Strides. They are done before any thread starts, since work further ahead would delay them.
AHEAD = 8  # Strides: more than a piece, so that the threads work on while one is waited for.


def read_windows(
    recording: Recording, start: float, vad: bool, by_utterance: bool, cores: int
) -> Generator[tuple[list[Window], float], None, None]:
    """Yield the windows cut since the last yield, and the time before which no later window starts.

    Closing it ends its threads and processes. With one core there are none, nor for a pipe, whose read may never end.
    """
    cutters = [Cutter(start, speaker, vad, by_utterance) for speaker in recording.speakers]
    if not recording.seekable or (recording.duration or np.inf) - start < WORTH_THREADS:
        cores = 1
    with ExitStack() as stack:
        tasks = _tasks(stack.enter_context(closing(recording.blocks(cores))), len(cutters), vad)
        measured = stack.enter_context(closing(_results(tasks, min(cores, MAX_THREADS))))
        for strides in measured:
            windows = [window for cutter, stride in zip(cutters, strides, strict=True) for window in cutter.add(stride)]
            yield windows, min(cutter.position for cutter in cutters)
    yield [window for cutter in cutters for window in cutter.finish()], min(cutter.position for cutter in cutters)


def _tasks(blocks: Iterable[np.ndarray], channels: int, vad: bool) -> Iterator[Callable[[], list[Stride]]]:
    """For each stride, what is left to do for all channels."""
    striders = [Strider(vad) for _ in range(channels)]
    for block in blocks:
        for strides in zip(*map(Strider.feed, striders, block), strict=True):
            yield partial(_with_features, strides)
    for strides in zip(*map(Strider.finish, striders), strict=True):
        yield partial(_with_features, strides)


def _results(tasks: Iterator[Callable[[], list[Stride]]], threads: int) -> Generator[list[Stride], None, None]:
    for task in islice(tasks, FIRST_WINDOW if threads > 1 else None):
        yield task()
    if threads > 1:
        with closing(ReadAhead(tasks, threads, AHEAD + threads, partial(set_torch_threads, 1))) as results:
            yield from results


def _with_features(strides: Iterable[Stride]) -> list[Stride]:
    return [stride.with_features() for stride in strides]
