"""What the engine's own work costs: callers with different hotwords, and the device's thread outside the model."""

import argparse
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from random import Random
from typing import Any
from unittest.mock import patch

import numpy as np

from whisperapp import Transcriber
from whisperapp.engine import runner, search
from whisperapp.models import whisper
from whisperapp.models.whisper import Decoder, Encoder, EncoderBlock
from whisperapp.timing.heads import Heads

from .corpus import RATE, joined, read_manifest
from .runs import timed

CALLERS = 16
# The model: its features, its layers, and the step with its processors and its choice of token.
MODEL = [
    (runner, "log_mel"),
    (Encoder, "_embedded"),
    (EncoderBlock, "__call__"),
    (whisper, "merge_frames"),
    (Decoder, "fill_cross_kv"),
    (Decoder, "__call__"),
    (Decoder, "logits"),
    (Heads, "attention"),
    (search.Search, "step"),
]


def own_hotwords(transcriber: Transcriber, samples: np.ndarray, words: list[str], rounds: int) -> None:
    clips, lists = np.array_split(samples, CALLERS), [Random(seed).sample(words, 5) for seed in range(CALLERS)]

    def hear(clip: np.ndarray, hotwords: list[str]) -> str:
        return transcriber.transcribe(clip, language="en", hotwords=hotwords).text

    with ThreadPoolExecutor(CALLERS) as pool:
        turns = [
            [timed(lambda each=each: list(pool.map(hear, clips, each))) for each in ([lists[0]] * CALLERS, lists)]
            for _ in range(rounds)
        ]
    alike, own = (min(turn[kind][1] for turn in turns) for kind in (0, 1))
    same = sum(map(str.__eq__, turns[0][1][0], map(hear, clips, lists, strict=True), strict=True))
    print(f"{CALLERS} callers with their own hotwords: {alike / own:.0%} of the throughput of {CALLERS} alike")
    print(f"The same text as alone: {same} of {CALLERS}")


@contextmanager
def worker_seconds() -> Iterator[Counter[str]]:
    """Counts the windows, and the processor time of the workers' threads inside the model and in all."""
    seconds, inside = Counter[str](), threading.local()

    def counted(function: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*arguments: Any) -> Any:
            if getattr(inside, "model", False):
                return function(*arguments)
            inside.model, start = True, time.thread_time()
            try:
                return function(*arguments)
            finally:
                inside.model = False
                seconds["model"] += time.thread_time() - start  # type: ignore[assignment]
                seconds["windows"] += len(arguments[0]) if function.__name__ == "log_mel" else 0

        return wrapper

    workers = [thread.ident or 0 for thread in threading.enumerate() if thread.name == "whisperapp-worker"]
    clocks = list(map(time.pthread_getcpuclockid, workers))
    with ExitStack() as patches:
        for owner, name in MODEL:
            patches.enter_context(patch.object(owner, name, counted(getattr(owner, name))))
        start = sum(map(time.clock_gettime, clocks))
        yield seconds
        seconds["all"] = sum(map(time.clock_gettime, clocks)) - start  # type: ignore[assignment]


def outside_the_model(transcriber: Transcriber, samples: np.ndarray) -> None:
    for word_timestamps in (False, True):
        transcriber.transcribe(samples[: 10 * RATE], word_timestamps=word_timestamps)
        with worker_seconds() as seconds:
            transcriber.transcribe(samples, language="en", word_timestamps=word_timestamps)
        outside, inside = (
            1000 * each / seconds["windows"] for each in (seconds["all"] - seconds["model"], seconds["model"])
        )
        print(f"Word times {word_timestamps}: {outside:.2f} ms a window outside the model, and {inside:.0f} ms inside")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", help="English recordings")
    parser.add_argument("--model", default="base")
    parser.add_argument("--seconds", type=float, default=CALLERS * 28)
    parser.add_argument("--rounds", type=int, default=3, help="0 leaves out the callers")
    arguments = parser.parse_args()
    items = read_manifest(arguments.manifest)
    samples = joined(items, arguments.seconds)
    with Transcriber(arguments.model) as transcriber:
        outside_the_model(transcriber, samples)
        if arguments.rounds:
            words = sorted({word.title() for item in items for word in item.text.split() if len(word) > 8})
            own_hotwords(transcriber, samples, words, arguments.rounds)


if __name__ == "__main__":
    main()
