"""How long the command takes over a library that is already done, and whether it loads a model for that."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

from whisperapp import Segment, Transcript
from whisperapp.batch.inputs import find_inputs
from whisperapp.batch.items import WorkItem
from whisperapp.batch.outputs import Outputs
from whisperapp.batch.run import BatchRun, Result
from whisperapp.batch.wanted import Wanted
from whisperapp.cli.report import Report
from whisperapp.cli.settings import Messages
from whisperapp.options import Options
from whisperapp.subtitles.style import Style

from .corpus import write_wav
from .report import table

TARGET = 5.0  # Seconds for 10,000 recordings.
COLUMNS = {"run": ("Run", "{}"), "seconds": ("Seconds", "{:.2f}"), "torch": ("Imports torch", "{}")}
COMMAND = """
import sys
from whisperapp.cli import main
status = main(sys.argv[1:])
print("torch" in sys.modules)
sys.exit(status)
"""


def build(library: Path, count: int, per_folder: int) -> None:
    """Short recordings, with outputs and notes from the real writer. One sentence stands in for the model's text."""
    draw = np.random.default_rng(0)
    for index in range(count):
        (folder := library / f"show{index // per_folder}").mkdir(parents=True, exist_ok=True)
        write_wav(folder / f"ep{index}.wav", [draw.normal(0, 0.05, 800)])

    def transcribe(items: list[WorkItem], _: object) -> Iterator[Result]:
        return ((item, Transcript([Segment(0, 1, f" {item.input.path.stem}.")], "en", 1.0)) for item in items)

    outputs = Outputs(add_language=True)
    with Report(Messages(quiet=True), outputs) as report, patch("os.fsync"):
        BatchRun(Wanted(Options(), outputs, Style()), report, transcribe).carry_out(
            find_inputs([str(library)], None, report.failed)
        )


def measure(name: str, library: Path) -> dict[str, object]:
    began, line = time.perf_counter(), [sys.executable, "-c", COMMAND, str(library), "--add-language", "-q"]
    done = subprocess.run(line, check=True, stdout=subprocess.PIPE, text=True)
    return {"run": name, "seconds": time.perf_counter() - began, "torch": done.stdout.strip()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--per-folder", type=int, default=10, help="recordings in each folder")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = os.path.join(folder, "state")
        build(library := Path(folder, "library"), arguments.count, arguments.per_folder)
        rows = [measure("Again", library)]
        moved = library.rename(Path(folder, "moved"))
        rows += [measure("After a move", moved), measure("And again", moved)]
    print(f"{arguments.count:,} recordings; the target for 10,000 is {TARGET:g} s\n\n{table(rows, COLUMNS)}")


if __name__ == "__main__":
    main()
