"""Run an engine over recordings in a process of its own, and remember what the peers heard."""

import json
import multiprocessing
import os
import resource
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

from .corpus import CACHE, RATE, Item, building, digest, read_samples, write_wav
from .engines import ENGINES, Heard, Job, Transcribe

WARM_UP_SECONDS = 10
WITHOUT_AVX512 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "FBGEMM_ENABLE_INSTRUCTIONS": "AVX2",
    "CT2_FORCE_CPU_ISA": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+f16c",  # Otherwise Numba adds the host's features to the named processor's.
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


@dataclass(frozen=True)
class Run:
    heard: list[Heard]
    seconds: float  # From files to text.
    loading: float  # Imports and the model.
    megabytes: float  # The peak of resident memory.


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def set_environment(threads: int, avx512: bool = True) -> None:
    """For every process started from here on. Libraries read it as they load, so call this before `isolated`."""
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads))
    os.environ |= {} if avx512 else WITHOUT_AVX512


def isolated[T](function: Callable[..., T], *arguments: Any) -> T:
    """Call a function in a new process. Unlike a spawned one, a fork server's child inherits no memory peak."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(function, *arguments).result()


def prepare(job: Job) -> None:
    isolated(ENGINES[job.engine].convert, job.model)


def measure(job: Job, items: list[Item]) -> Run:
    prepare(job)
    with TemporaryDirectory() as folder:
        opening = write_wav(Path(folder, "warm-up.wav"), [read_samples(items[0].audio)[: WARM_UP_SECONDS * RATE]])
        run = isolated(_timed, job, items, replace(items[0], audio=opening))
    for item, heard in zip(items, run.heard, strict=True):
        _remember(job, item, heard)
    return run


def hypotheses(job: Job, items: list[Item]) -> list[Heard]:
    """Ours always runs. A peer runs only on the recordings that it has not yet heard with these settings."""
    known = {item.audio: heard for item in items if (heard := _recall(job, item))}
    if missing := [item for item in items if item.audio not in known]:
        prepare(job)
        known |= isolated(_untimed, job, missing)
    return [known[item.audio] for item in items]


def hear(transcribe: Transcribe, job: Job, items: list[Item]) -> Iterator[tuple[Item, Heard]]:
    """Engines take one language a call, so the results come language by language."""
    groups: dict[str | None, list[Item]] = {}
    for item in items:
        groups.setdefault(None if job.detect else item.language, []).append(item)
    for language, group in groups.items():
        yield from zip(group, transcribe([item.audio for item in group], language), strict=True)


def timed[T](function: Callable[..., T], *arguments: Any) -> tuple[T, float]:
    started = perf_counter()
    return function(*arguments), perf_counter() - started


def peak_megabytes() -> float:
    """Of this process or its largest child, which is where the command line runs."""
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e6


def _timed(job: Job, items: list[Item], warm_up: Item) -> Run:
    transcribe, loading = timed(ENGINES[job.engine].load, job)
    list(hear(transcribe, job, [warm_up]))
    heard, seconds = timed(lambda: {item.audio: each for item, each in hear(transcribe, job, items)})
    return Run([heard[item.audio] for item in items], seconds, loading, peak_megabytes())


def _untimed(job: Job, items: list[Item]) -> dict[Path, Heard]:
    results = {}
    for item, heard in hear(ENGINES[job.engine].load(job), job, items):
        results[item.audio] = heard
        _remember(job, item, heard)  # File by file, so that an interrupted run goes on where it stopped.
    return results


def _remember(job: Job, item: Item, heard: Heard) -> None:
    if ENGINES[job.engine].is_peer:
        with building(_cache_file(job, item)) as path:
            path.write_text(json.dumps(asdict(heard)))


def _recall(job: Job, item: Item) -> Heard | None:
    if ENGINES[job.engine].is_peer and (path := _cache_file(job, item)).exists():
        return Heard(**json.loads(path.read_text()))
    return None


def _cache_file(job: Job, item: Item) -> Path:
    settings = asdict(replace(job, threads=0, many=False, detect=False))  # These do not change a peer's text.
    language, instructions = None if job.detect else item.language, os.environ.get("ONEDNN_MAX_CPU_ISA")
    key = digest(settings, language, instructions, version(ENGINES[job.engine].package), item.audio)
    return CACHE / "hypotheses" / f"{key}.json"
