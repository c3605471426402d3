"""How long people wait: for the first segment of a long file, for a whole process on one clip, and for help."""

import argparse
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from . import peers, runs
from .corpus import joined, read_manifest, write_wav
from .engines import Job
from .report import table

CLIP_SECONDS = 5
INSTANT = 0.3
COLUMNS = {
    "wait": ("Wait for", "{}"),
    "ours": ("Ours s", "{:.2f}"),
    "target": ("Target s", "{:.2f}"),
    "basis": ("The target is", "{}"),
}

# What its user would write, with none of this package's imports to pay for.
PEER_SCRIPT = """
import sys
from faster_whisper import WhisperModel
folder, threads, clip, language = sys.argv[1:]
model = WhisperModel(folder, device="cpu", compute_type="int8", cpu_threads=int(threads))
segments, _ = model.transcribe(clip, language=language, beam_size=1, best_of=1, vad_filter=True)
print(*(segment.text for segment in segments))
"""


def first_segment(job: Job, recording: Path, clip: Path, language: str) -> float:
    """Seconds until it comes, with the model loaded and warm."""
    stream = _streamer(job, language)
    list(stream(clip))
    segments = stream(recording)
    return runs.timed(next, segments)[1]


def _streamer(job: Job, language: str) -> Callable[[Path], Iterator[Any]]:
    """As generators, so that no work starts before the first segment is asked for."""

    def ours(path: Path) -> Iterator[Any]:
        with transcriber.stream(path, language=language) as segments:
            yield from segments

    def peer(path: Path) -> Iterator[Any]:
        yield from model.transcribe(str(path), language=language, beam_size=1, best_of=1, **job.extra)[0]

    if job.engine == "ours":
        from whisperapp import Transcriber

        transcriber = Transcriber(job.model, device=job.device, threads=job.threads)
        return ours
    model = peers.faster_whisper_model(job.model, job.threads)
    return peer


def process_seconds(rounds: int, *arguments: object) -> float:
    """The median time of a Python process, after a first run that fills the caches on disk."""
    run = partial(subprocess.run, [sys.executable, *map(str, arguments)], check=True, capture_output=True)
    run()
    return median(runs.timed(run)[1] for _ in range(rounds))


def first_segment_rows(ours: Job, recording: Path, clip: Path, language: str) -> list[dict[str, Any]]:
    """The peer's voice detector reads the whole file first, so it is timed both with and without."""
    row = {"wait": "First segment", "ours": runs.isolated(first_segment, ours, recording, clip, language)}
    rows = []
    for vad, basis in ((True, "with its voice detector"), (False, "without it")):
        peer = Job("faster-whisper-sequential", ours.model, ours.threads, extra={"vad_filter": vad})
        seconds = runs.isolated(first_segment, peer, recording, clip, language)
        rows.append(row | {"target": seconds, "basis": f"sequential faster-whisper {basis}"})
    return rows


def process_rows(job: Job, clip: Path, language: str, rounds: int) -> list[dict[str, Any]]:
    seconds = partial(process_seconds, rounds)
    peer = seconds("-c", PEER_SCRIPT, peers.ctranslate2_folder(job.model), job.threads, clip, language)
    torch = seconds("-c", "import torch")
    flags = ("--model", job.model, "--device", job.device, "--threads", job.threads, "--language", language)
    return [
        {
            "wait": f"Whole process, {CLIP_SECONDS} s clip to SRT",
            "ours": seconds("-m", "whisperapp", clip, *flags, "--overwrite"),
            "target": peer + torch,
            "basis": f"faster-whisper's {peer:.2f} s and import torch's {torch:.2f} s",
        },
        {"wait": "whisperapp --help", "ours": seconds("-m", "whisperapp", "--help"), "target": INSTANT},
        {"wait": "import whisperapp", "ours": seconds("-c", "import whisperapp"), "target": INSTANT},
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path, help="recordings in one language, to join into the long file")
    parser.add_argument("--model", default="small")
    parser.add_argument("--threads", type=int, default=runs.cores())
    parser.add_argument("--minutes", type=float, default=60, help="length of the long file")
    parser.add_argument("--rounds", type=int, default=3, help="timed runs of each whole process")
    arguments = parser.parse_args()
    runs.set_environment(arguments.threads)
    items = read_manifest(arguments.manifest)
    job, language = Job("ours", arguments.model, arguments.threads), items[0].language or "en"
    runs.isolated(peers.ctranslate2_folder, job.model)
    with TemporaryDirectory() as folder:
        recording = write_wav(Path(folder, "long.wav"), [joined(items, arguments.minutes * 60)])
        clip = write_wav(Path(folder, "clip.wav"), [joined(items[:1], CLIP_SECONDS)])
        rows = first_segment_rows(job, recording, clip, language) + process_rows(job, clip, language, arguments.rounds)
    print(f"{job.model}, threads: {job.threads}, long file: {arguments.minutes:g} minutes\n\n{table(rows, COLUMNS)}")


if __name__ == "__main__":
    main()
