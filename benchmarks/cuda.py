"""Throughput, latency on one clip, start-up time and memory on a GPU, beside the peers and the computed limit.

Throughput is from file to text on one long Opus file, as the median of the runs after the first, and then on as much
audio in many files. Start-up runs from before the imports to the first clip's text.
Engines take settings as in benchmarks.compare.
"""

import argparse
import json
import sys
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from fractions import Fraction
from functools import partial
from importlib.metadata import packages_distributions
from io import BytesIO
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import av
import numpy as np

from . import report, runs
from .compare import parse_job
from .corpus import RATE, Item, read_manifest, read_samples, write_wav
from .engines import ENGINES, Job
from .scoring import error_rate

CLIP_SECONDS, CLIP_ROUNDS = 5, 9
OPUS: dict[str, Any] = {"layout": "mono", "bit_rate": 32_000}
PACKET_SECONDS = Fraction(1, 50)
RIVALS = ["transformers-compiled", "faster-whisper-batched"]  # Those that are installed run by default.
COLUMNS = {
    "engine": ("Engine", "{}"),
    "speed": ("Times real time", "{:.1f}"),
    "first": ("The first time", "{:.1f}"),
    "many": ("On many files", "{:.1f}"),
    "ratio": ("Ratio", "{:.2f}"),
    "wer": ("WER %", "{:.2f}"),
    "latency": (f"{CLIP_SECONDS} s clip, s", "{:.3f}"),
    "loading": ("Start-up s", "{:.1f}"),
    "device_megabytes": ("Peak GPU MB", "{:.0f}"),
    "megabytes": ("Peak host MB", "{:.0f}"),
}


def exercise(job: Job, recording: Item, files: list[Path], clip: Path, rounds: int) -> report.Row:
    """Texts are on the host when an engine returns them, so no timing needs the device synchronised."""
    transcribe, loading = runs.timed(ENGINES[job.engine].load, job)

    def text_of(path: Path) -> str:
        return "".join(heard.text for heard in transcribe([path], recording.language))

    first, *later = (runs.timed(text_of, clip)[1] for _ in range(1 + CLIP_ROUNDS))
    (text, cold), *warm = (runs.timed(text_of, recording.audio) for _ in range(1 + rounds))
    seconds = median(seconds for _, seconds in warm)
    timings = {"seconds": seconds, "speed": recording.seconds / seconds, "latency": median(later)}
    timings["first"] = recording.seconds / cold
    timings["many"] = recording.seconds / runs.timed(lambda: list(transcribe(files, recording.language)))[1]
    return timings | {"loading": loading + first, "megabytes": runs.peak_megabytes(), "text": text}


def watching_memory(device: str, work: Callable[[], report.Row]) -> report.Row:
    """Add the device's peak as its driver sees it, since not every engine allocates through torch."""
    import torch

    if not device.startswith("cuda"):
        return work()
    before = least = torch.cuda.mem_get_info(device)[0]
    with ThreadPoolExecutor(1) as pool:
        row = pool.submit(work)
        while wait([row], timeout=0.02).not_done:
            least = min(least, torch.cuda.mem_get_info(device)[0])
    return row.result() | {"device_megabytes": (before - least) / 1e6}


def limit(model: str, device: str, recording: Item) -> str:
    """The speed if encoding ran at the device's best matrix rate and a token cost one read of its window's cache."""
    import torch

    from whisperapp import Tokenizer
    from whisperapp.models.checkpoint import Checkpoint

    dtype, side = (torch.float32, 1024) if device == "cpu" else (torch.float16, 8192)
    matrix = torch.randn(side, side, dtype=dtype, device=device)
    block = torch.ones(2**28 // dtype.itemsize, dtype=dtype, device=device)  # Larger than any cache.
    flops = 2 * side**3 / _best_seconds(lambda: (matrix @ matrix)[0, 0])
    bandwidth = block.nbytes / _best_seconds(block.sum)
    size = Checkpoint(model).dimensions
    projection, attention = 2 * size.frames * size.width**2, 4 * size.frames**2 * size.width
    window = size.encoder_layers * (12 * projection + attention) + size.decoder_layers * 2 * projection
    cache = size.decoder_layers * 2 * size.frames * size.width * dtype.itemsize
    tokens = len(Tokenizer(model).encode(recording.text.lower()))
    seconds = recording.seconds / 30 * window / flops + tokens * cache / bandwidth
    name = torch.cuda.get_device_name(device) if device.startswith("cuda") else device
    measured = f"{flops / 1e12:.2f} TFLOP/s in {dtype}, {bandwidth / 1e9:.0f} GB/s"
    return f"Computed limit on {name} ({measured}): {recording.seconds / seconds:.0f} times real time."


def _best_seconds(scalar: Callable[[], Any], calls: int = 8) -> float:
    """Only the last call's value is read back, which waits for them all."""
    return min(runs.timed(lambda: [scalar() for _ in range(calls)][-1].item())[1] for _ in range(3)) / calls


def enough(items: list[Item], minutes: float) -> list[Item]:
    """Whole recordings, repeated as needed, so that their texts are still the reference."""
    chosen: list[Item] = []
    while sum(item.seconds for item in chosen) < minutes * 60:
        chosen.append(items[len(chosen) % len(items)])
    return chosen


def long_recording(items: list[Item], path: Path) -> Item:
    """The recordings end to end, as Opus. One that comes again is encoded only once."""
    packets, count = {audio: _opus_packets(audio) for audio in {item.audio for item in items}}, 0
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libopus", RATE, **OPUS)
        for count, data in enumerate((data for item in items for data in packets[item.audio]), start=1):
            packet = av.Packet(data)
            packet.stream, packet.time_base, packet.duration = stream, PACKET_SECONDS, 1
            packet.pts = packet.dts = count - 1
            container.mux(packet)
    text, seconds = " ".join(item.text for item in items), float(count * PACKET_SECONDS)
    return replace(items[0], audio=path, text=text, seconds=seconds)


def _opus_packets(audio: Path) -> list[bytes]:
    frame = av.AudioFrame.from_ndarray(read_samples(audio)[np.newaxis], "flt", "mono")
    frame.sample_rate, frame.pts = RATE, 0
    with av.open(BytesIO(), "w", "ogg") as container:
        stream = container.add_stream("libopus", RATE, **OPUS)
        return list(map(bytes, stream.encode(frame) + stream.encode(None)))


def measure(name: str, common: Job, recording: Item, files: list[Path], clip: Path, rounds: int) -> report.Row:
    job = parse_job(name, common, [])
    runs.prepare(job)
    row = watching_memory(job.device, partial(runs.isolated, exercise, job, recording, files, clip, rounds))
    wer = error_rate([recording.text], [row["text"]], [recording.language])
    return row | {"engine": name, "job": vars(job), "wer": wer}


def measure_each(names: list[str], run: Callable[[str], report.Row]) -> list[report.Row]:
    """One that fails, as a peer built for another version of CUDA will, does not cost the others' results."""
    rows = []
    for name in names:
        try:
            rows.append(run(name))
        except Exception:
            print(f"{name} failed:\n{traceback.format_exc()}", file=sys.stderr)
    return rows


def main() -> None:
    packages = {name for names in packages_distributions().values() for name in names}
    rivals = [name for name in RIVALS if ENGINES[name].package in packages]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path, help="recordings in one language, to join into the long file")
    parser.add_argument("--model", default="turbo")
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"], help="CUDA_VISIBLE_DEVICES picks a card")
    parser.add_argument("--engines", nargs="+", default=["ours", *rivals])
    parser.add_argument("--beam-size", type=int, default=1)
    parser.add_argument("--word-timestamps", action="store_true")
    parser.add_argument("--threads", type=int, default=runs.cores())
    parser.add_argument("--minutes", type=float, default=120, help="least length of the long file")
    parser.add_argument("--rounds", type=int, default=3, help="runs of the long file after the first")
    parser.add_argument("--json", type=Path, metavar="FILE")
    arguments = parser.parse_args()
    runs.set_environment(arguments.threads)
    search = {"beam_size": arguments.beam_size, "word_timestamps": arguments.word_timestamps, "many": True}
    common = Job("", arguments.model, arguments.threads, arguments.device, **search)
    items = enough(read_manifest(arguments.manifest), arguments.minutes)
    with TemporaryDirectory() as folder:
        recording, files = long_recording(items, Path(folder, "long.opus")), [item.audio for item in items]
        clip = write_wav(Path(folder, "clip.wav"), [read_samples(items[0].audio)[: CLIP_SECONDS * RATE]])
        bound = runs.isolated(limit, common.model, common.device, recording)
        rows = measure_each(
            arguments.engines, lambda name: measure(name, common, recording, files, clip, arguments.rounds)
        )
    if not rows:
        sys.exit("no engine ran")
    rows = report.ranked(rows)
    title = f"{common.model} on {common.device}, {recording.seconds / 60:.1f} minutes"
    print(f"{title}\n\n{report.table(rows, COLUMNS)}\n\n{bound}")
    if arguments.json:
        arguments.json.write_text(json.dumps([{"title": title, "limit": bound, "rows": rows}], indent=1))
    if failed := [name for name in arguments.engines if name not in {row["engine"] for row in rows}]:
        sys.exit(f"not measured: {', '.join(failed)}")


if __name__ == "__main__":
    main()
