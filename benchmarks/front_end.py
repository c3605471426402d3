"""How fast recordings are read.

`python -m benchmarks.front_end` gives the rates of decoding and voice detection on one core.
`python -m benchmarks.front_end --cores 2` reads one long file into windows, on one core and on two.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import cycle
from pathlib import Path

import av
import numpy as np
import torch

from tests.media import CODECS, RATE, audio_packets, speech
from whisperapp.audio import BLOCK_SECONDS
from whisperapp.audio.recording import open_audio
from whisperapp.models.vad import FRAME, VoiceDetector
from whisperapp.windows.reading import read_windows

# The file's name, rate and channels.
FILES = [
    ("16k-mono.wav", 16_000, 1),
    ("16k-mono.flac", 16_000, 1),
    ("48k-stereo.wav", 48_000, 2),
    ("44k-stereo.mp3", 44_100, 2),
    ("48k-stereo.m4a", 48_000, 2),
    ("48k-mono.ogg", 48_000, 1),
]
LONG_FILES = [("48k-stereo.m4a", 48_000, 2), ("48k-mono.ogg", 48_000, 1)]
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


def write(path: Path, samples: np.ndarray, rate: int, channels: int) -> Path:
    sound = np.stack([samples, np.roll(samples, RATE)][:channels])
    with av.open(path, "w") as container:
        packets = audio_packets(container, sound, CODECS[path.suffix], rate)
        if path.suffix == ".mp3":  # With its bit reservoir, PyAV 19.2's encoder fails at the end of 44.1 kHz stereo.
            container.streams.audio[0].codec_context.options = {"reservoir": "0"}
        container.mux(list(packets))
    return path


def looped(path: Path, seconds: int) -> Path:
    """A long file from a short one's packets, which is quicker than encoding it."""
    with av.open(path) as short, av.open(output := path.with_stem("long"), "w") as long:
        track, end = long.add_stream_from_template(short.streams.audio[0]), 0
        packets = [(bytes(each), each.duration or 0, each.time_base) for each in short.demux() if each.size][1:-1]
        for data, duration, time_base in cycle(packets):
            if end * time_base >= seconds:
                break
            packet = av.Packet(data)
            packet.stream, packet.time_base = track, time_base
            packet.pts, packet.dts, packet.duration = end, end, duration
            long.mux(packet)
            end += duration
    return output


def read(path: Path, cores: int) -> tuple[float, float, list[float]]:
    """Seconds to the end and to the first window, and where the windows start."""
    began, first, starts = time.perf_counter(), 0.0, []
    with open_audio(path) as recording:
        for windows, _ in read_windows(recording, 0.0, True, cores):
            starts += [window.start for window in windows]
            first = first or bool(starts) * (time.perf_counter() - began)
    return time.perf_counter() - began, first, starts


def scaling(seconds: int, cores: int, repeats: int) -> None:
    print(f"{'':16} {'cores':>5} {'x real time':>12} {'speed-up':>9} {'first window, ms':>17}")
    with tempfile.TemporaryDirectory() as folder:
        for name, rate, channels in LONG_FILES:
            short = write(Path(folder, name), speech("long")[: 40 * RATE], rate, channels)
            read(short, 1)
            path = looped(short, seconds)
            alone, shared = zip(*((read(path, 1), read(path, cores)) for _ in range(repeats)), strict=True)
            if alone[0][2] != shared[0][2]:
                raise SystemExit(f"{name}: the windows differ")
            for count, runs in ((1, alone), (cores, shared)):
                spent, first = (min(run[column] for run in runs) for column in (0, 1))
                print(f"{name:16} {count:5} {seconds / spent:12,.0f} {min(alone)[0] / spent:9.2f} {1000 * first:17.0f}")


def rates(seconds: int) -> None:
    samples = np.resize(speech("long"), seconds * RATE)
    print(f"{'':16} {'x real time':>12} {'ms for 3 s':>11}")

    def report(name: str, long: Callable[[], None], short: Callable[[], None]) -> None:
        print(f"{name:16} {seconds / processor_seconds(long):12,.0f} {1000 * processor_seconds(short):11.1f}")

    report("voice detection", partial(detect, samples), partial(detect, samples[: 3 * RATE]))
    with tempfile.TemporaryDirectory() as folder:
        for name, rate, count in FILES:
            long = write(Path(folder, name), samples, rate, count)
            short = write(Path(folder, f"short-{name}"), samples[: 3 * RATE], rate, count)
            report(name, partial(decode, long), partial(decode, short))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, help="of sound: 60, or 3600 with --cores")
    parser.add_argument("--cores", type=int)
    parser.add_argument("--repeats", type=int, default=2, help="with --cores; the quickest counts")
    given = parser.parse_args()
    torch.set_num_threads(1)
    if given.cores:
        scaling(given.seconds or 3600, given.cores, given.repeats)
    else:
        rates(given.seconds or 60)


if __name__ == "__main__":
    main()
