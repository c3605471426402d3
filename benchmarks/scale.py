"""Time and memory for a recording, and for the same one repeated: by default 18 minutes against three hours."""

import argparse
from itertools import repeat
from pathlib import Path
from tempfile import TemporaryDirectory

from . import runs
from .corpus import Item, joined, read_manifest, write_wav
from .engines import Job
from .report import table

COLUMNS = {
    "minutes": ("Minutes", "{:g}"),
    "seconds": ("Seconds", "{:.1f}"),
    "megabytes": ("Peak MB", "{:.0f}"),
    "words": ("Words written", "{}"),  # Shows that the long run did all its work.
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path, help="recordings in one language, to join into the shorter file")
    parser.add_argument("--model", default="small")
    parser.add_argument("--threads", type=int, default=runs.cores())
    parser.add_argument("--minutes", type=float, default=18, help="length of the shorter file")
    parser.add_argument("--times", type=int, default=10, help="how often the longer file repeats it")
    arguments = parser.parse_args()
    runs.set_environment(arguments.threads)
    items = read_manifest(arguments.manifest)
    job, samples = Job("ours", arguments.model, arguments.threads), joined(items, arguments.minutes * 60)
    rows = []
    for times in (1, arguments.times):
        minutes = arguments.minutes * times
        with TemporaryDirectory() as folder:
            path = write_wav(Path(folder, "recording.wav"), repeat(samples, times))
            run = runs.measure(job, [Item(path, "", items[0].language, minutes * 60)])
        words = len(run.heard[0].text.split())
        rows.append({"minutes": minutes, "seconds": run.seconds, "megabytes": run.megabytes, "words": words})
    short, long = rows
    time, memory = long["seconds"] / short["seconds"], long["megabytes"] / short["megabytes"]
    print(f"{job.model}, threads: {job.threads}\n\n{table(rows, COLUMNS)}\n")
    print(f"{arguments.times} times the audio took {time:.2f} times as long, and {memory - 1:+.1%} memory.")


if __name__ == "__main__":
    main()
