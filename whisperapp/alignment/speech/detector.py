"""Speech activity from Silero's detector (MIT licence), run by ONNX Runtime: importing torch would take longer."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from ...audio.level import FRAME, frame_levels, normalise_gain
from ...audio.recording import AudioInput, Recording, open_audio
from ...options import Options
from ...transcript import Transcript
from .activity import EXCERPT, FRAME_SECONDS, Activity

CONTEXT = 64  # Samples of the frame before that the network also hears.
WARM_UP = 16  # Frames that it hears before an excerpt.
SLACK = 1.0  # Seconds by which a header may be off.
WORKERS = 2  # They keep pace with the one thread that decodes.


class DetectedActivity(Activity):
    def __init__(self, audio: AudioInput, options: Options, cores: int | None) -> None:
        self._audio, self._options = audio, options
        self._workers = 0 if cores == 1 else WORKERS
        with self._open() as self._recording:
            super().__init__(self._recording.duration or 0.0)
        self._warnings = list(self._recording.warnings)

    def transcript(self) -> Transcript:
        """What is known of the recording, with no segments."""
        options, recording, shot_changes = self._options, self._recording, []
        if options.shot_changes:
            with self._open() as video:
                shot_changes = video.shot_changes()
        return Transcript(
            [],
            options.language[0] if len(options.language) == 1 else None,
            self.duration,
            options=options.changed(),
            track=recording.track,
            frame_rate=recording.frame_rate,
            warnings=list(dict.fromkeys(self._warnings)),
            shot_changes=shot_changes,
        )

    def read(self, wanted: np.ndarray) -> bool:
        new = np.flatnonzero(wanted & ~self.is_read)
        if not len(new):
            return False
        if len(new) == len(wanted) or not self._read_some(new):
            self._read_all()
        return True

    def _read_some(self, indices: np.ndarray) -> bool:
        """False if the sound goes on past the header's length."""
        spans = np.stack([(indices * EXCERPT - WARM_UP).clip(0), (indices + 1) * EXCERPT], axis=1) * FRAME_SECONDS
        spans[spans[:, 1] >= self.duration, 1] += 2 * SLACK
        with self._open() as recording:
            detected = list(_detect_each(recording.excerpts(spans.tolist()), self._workers))
        self._warnings += recording.warnings
        for index, (since, until), voice in zip(indices, spans.tolist(), detected, strict=True):
            self.excerpts[index] = _whole(voice[WARM_UP if index else 0 :])
            if (end := since + len(voice) * FRAME_SECONDS) < until - SLACK:
                self.duration = min(self.duration, end)
        return not len(voice) or end < self.duration + SLACK

    def _read_all(self) -> None:
        with self._open() as recording:
            detected = list(_detect_each(_in_excerpts(block[0] for block in recording.blocks()), self._workers))
        self._warnings, self.duration = list(recording.warnings), recording.duration or 0.0
        self.excerpts = np.array([_whole(voice[WARM_UP:]) for voice in detected])

    def _open(self) -> Recording:
        options = self._options
        return open_audio(self._audio, options.sample_rate, options.track, languages=options.language)


def can_read_twice(audio: Any) -> bool:
    if isinstance(audio, str | os.PathLike):
        return os.path.isfile(audio)
    return not hasattr(audio, "read") or (hasattr(audio, "seekable") and audio.seekable())


def _in_excerpts(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    rest = np.zeros(WARM_UP * FRAME, np.float32)
    for block in blocks:
        rest = np.concatenate([rest, block])
        while len(rest) > (WARM_UP + EXCERPT) * FRAME:
            yield rest[: (WARM_UP + EXCERPT) * FRAME]
            rest = rest[EXCERPT * FRAME :]
    yield rest


def _whole(voice: np.ndarray) -> np.ndarray:
    return np.pad(voice[:EXCERPT], (0, max(EXCERPT - len(voice), 0)))


def _detect_each(excerpts: Iterable[np.ndarray], count: int) -> Iterator[np.ndarray]:
    network, waiting = _network(), deque[Future[np.ndarray]]()
    if not count:
        yield from (_detect(network, samples) for samples in excerpts)
        return
    with ThreadPoolExecutor(count) as workers:
        for samples in excerpts:
            waiting.append(workers.submit(_detect, network, samples))
            if len(waiting) > 2 * count:
                yield waiting.popleft().result()
        yield from (each.result() for each in waiting)


def _detect(network: Any, samples: np.ndarray) -> np.ndarray:
    samples = samples[: len(samples) // FRAME * FRAME]
    if not len(samples):
        return samples
    samples = np.pad(normalise_gain(samples, frame_levels(samples)), (CONTEXT, 0))
    frames = np.lib.stride_tricks.sliding_window_view(samples, CONTEXT + FRAME)[::FRAME]
    state = np.zeros((1, 1, 128), np.float32)
    return network.run(["speech_probs"], {"input": np.ascontiguousarray(frames), "h": state, "c": state})[0]


@cache
def _network() -> Any:
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = settings.inter_op_num_threads = 1
    package = find_spec("silero_vad")  # Importing it would import torch.
    assert package and package.origin
    path = Path(package.origin).parent / "data" / "silero_vad_16k_sequence.onnx"
    return onnxruntime.InferenceSession(path, settings, providers=["CPUExecutionProvider"])
