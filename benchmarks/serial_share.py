"""The share of a CPU worker's time that is spent outside the int8 kernels, on one core.

Only there can it hold the interpreter's lock. torch's operations let go of it too, so the share is an upper bound.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

from . import report
from .corpus import joined, read_manifest

COLUMNS = {
    "model": ("Model", "{}"),
    "seconds": ("Worker's CPU s", "{:.2f}"),
    "share": ("Outside the kernels", "{:.1%}"),
    "others": ("Other threads, relative to the worker", "{:.1%}"),
}


def measure(model: str, manifest: Path, seconds: float) -> report.Row:
    from whisperapp import Transcriber
    from whisperapp.models.int8 import pool

    in_kernels, samples = 0.0, joined(read_manifest(manifest), seconds)

    def timed(run: Callable[..., None], *arguments: int) -> None:
        nonlocal in_kernels
        start = time.thread_time()
        run(*arguments)
        in_kernels += time.thread_time() - start

    with Transcriber(model, "cpu", "int8", threads=1, batch_size=8) as transcriber:  # A worker's usual batch.
        transcriber.transcribe(samples[: len(samples) // 50])
        [thread] = transcriber._engine("transcribe")._threads
        clock = time.pthread_getcpuclockid(thread.ident)
        with patch.multiple(pool, _run=partial(timed, pool._run), _replay=partial(timed, pool._replay)):
            worker, process = time.clock_gettime(clock), time.process_time()
            transcriber.transcribe(samples)
            worker, process = time.clock_gettime(clock) - worker, time.process_time() - process
    return {"model": model, "seconds": worker, "share": 1 - in_kernels / worker, "others": process / worker - 1}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--models", nargs="+", default=["tiny", "base", "small"])
    parser.add_argument("--seconds", type=float, default=400)
    arguments = parser.parse_args()
    print(report.table([measure(model, arguments.manifest, arguments.seconds) for model in arguments.models], COLUMNS))


if __name__ == "__main__":
    main()
