"""Rates per core of audio decoding and voice detection: `python -m benchmarks.front_end [--seconds N]`."""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch

from tests.media import RATE, speech, write_media
from whisperapp.audio import BLOCK_SECONDS
from whisperapp.audio.recording import open_audio
from whisperapp.models.vad import FRAME, VoiceDetector

# The file's name, rate and channels.
FILES = [
    ("16k-mono.wav", 16_000, 1),
    ("16k-mono.flac", 16_000, 1),
    ("48k-stereo.wav", 48_000, 2),
    ("44k-stereo.mp3", 44_100, 2),
    ("48k-stereo.m4a", 48_000, 2),
    ("48k-mono.ogg", 48_000, 1),
]
REPEATS = 5


def decode(path: Path) -> None:
    with open_audio(path) as recording:
        for _ in recording.blocks():
            pass


def detect(samples: np.ndarray) -> None:
    detector, frames = VoiceDetector(), BLOCK_SECONDS * RATE // FRAME
    for block in np.split(samples, range(frames * FRAME, len(samples), frames * FRAME)):
        detector(block[: len(block) // FRAME * FRAME])


def processor_seconds(work: Callable[[], None]) -> float:
    """The least of several runs, over all threads."""
    spent = []
    for _ in range(REPEATS):
        began = time.process_time()
        work()
        spent.append(time.process_time() - began)
    return min(spent)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60)
    seconds = parser.parse_args().seconds
    torch.set_num_threads(1)
    samples = np.resize(speech("long"), seconds * RATE)
    print(f"{'':16} {'x real time':>12} {'ms for 3 s':>11}")

    def report(name: str, long: Callable[[], None], short: Callable[[], None]) -> None:
        print(f"{name:16} {seconds / processor_seconds(long):12,.0f} {1000 * processor_seconds(short):11.1f}")

    report("voice detection", partial(detect, samples), partial(detect, samples[: 3 * RATE]))
    with tempfile.TemporaryDirectory() as folder:
        for name, rate, count in FILES:
            channels = np.stack([samples, np.roll(samples, RATE)][:count])
            long = write_media(Path(folder, name), channels, rate=rate)
            short = write_media(Path(folder, f"short-{name}"), channels[:, : 3 * RATE], rate=rate)
            report(name, partial(decode, long), partial(decode, short))


if __name__ == "__main__":
    main()
