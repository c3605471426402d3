"""From an open recording to its windows, on one core or several.

With several, processes decode the file's pieces and threads find the voice detector's features. Only what carries state
is done in order: the clock, the downmix, the detector's LSTM and the cuts. So the windows are the same either way.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import chain, islice

import numpy as np
import torch

from ..audio.ahead import ReadAhead
from ..audio.recording import Recording
from ..models.threads import set_torch_threads
from ..models.vad import VoiceDetector, batched_voice_features
from .cutter import Cutter
from .strides import Stride, Strider
from .window import Window

WORTH_THREADS = 60  # Seconds of sound.
MAX_THREADS = 6  # More would only wait for the steps that are done in order.
FIRST_WINDOW = 5  # Strides. They are done before any thread starts, since work further ahead would delay them.
AHEAD = 8  # Strides: more than a piece, so that the threads work on while one is waited for.
GPU_BATCH = 16  # Strides.

Step = Sequence[Stride]  # One stride of every channel.


def read_windows(
    recording: Recording, start: float, vad: bool, cores: int, gpu: torch.device | None = None
) -> Generator[tuple[list[Window], float]]:
    """Yield the windows cut since the last yield, and the time before which no later window starts.

    Closing it ends its threads and processes. With one core there are none, nor for a pipe, whose read may never end.
    A `gpu` finds the detector's features after the first window, unless this is a pipe, which a batch would hold up.
    """
    cutters = [Cutter(start, speaker, vad) for speaker in recording.speakers]
    detectors = [VoiceDetector() for _ in cutters]
    if not recording.seekable or (recording.duration or np.inf) - start < WORTH_THREADS:
        cores = 1
    feature_threads, lstm_threads = min(cores, MAX_THREADS) if cores > 1 else 0, 1 if cores > 2 else 0
    with ExitStack() as stack:
        steps = _steps(stack.enter_context(closing(recording.blocks(cores))), len(cutters), vad)
        tasks = _tasks(steps, gpu if vad and recording.seekable else None)
        measured = stack.enter_context(closing(_results(tasks, feature_threads, AHEAD)))
        in_order = (partial(_with_voice, batch, detectors) for batch in measured)
        judged = stack.enter_context(closing(_results(in_order, lstm_threads, ahead=1)))
        for strides in chain.from_iterable(judged):
            windows = [window for cutter, stride in zip(cutters, strides, strict=True) for window in cutter.add(stride)]
            yield windows, min(cutter.position for cutter in cutters)
    yield [window for cutter in cutters for window in cutter.finish()], min(cutter.position for cutter in cutters)


def _steps(blocks: Iterable[np.ndarray], channels: int, vad: bool) -> Iterator[Step]:
    striders = [Strider(vad) for _ in range(channels)]
    for block in blocks:
        yield from zip(*map(Strider.feed, striders, block, strict=True), strict=True)
    yield from zip(*map(Strider.finish, striders), strict=True)


def _tasks(steps: Iterator[Step], gpu: torch.device | None) -> Iterator[Callable[[], list[Step]]]:
    """What is left to do for each step, or for each batch of them."""
    for step in islice(steps, FIRST_WINDOW if gpu else None):
        yield partial(_with_features, step)
    while gpu and (batch := list(islice(steps, GPU_BATCH))):
        yield partial(_with_batched_features, batch, gpu)


def _results(tasks: Iterator[Callable[[], list[Step]]], threads: int, ahead: int) -> Generator[list[Step]]:
    for task in islice(tasks, FIRST_WINDOW if threads else None):
        yield task()
    if threads:
        with closing(ReadAhead(tasks, threads, ahead + threads, partial(set_torch_threads, 1))) as results:
            yield from results


def _with_voice(steps: list[Step], detectors: list[VoiceDetector]) -> list[Step]:
    return [list(map(Stride.with_voice, step, detectors, strict=True)) for step in steps]


def _with_features(step: Step) -> list[Step]:
    return [[stride.with_features() for stride in step]]


def _with_batched_features(steps: list[Step], gpu: torch.device) -> list[Step]:
    heard = [stride.heard for step in steps for stride in step if stride.heard is not None]
    features = iter(batched_voice_features(heard, gpu))
    return [[replace(stride, heard=None, features=next(features)) for stride in step] for step in steps]
