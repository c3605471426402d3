"""Share a run's recordings among Ray actors with a model each, and replace those that die."""

import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Lock
from typing import Any

from ..errors import AudioError, ModelError, OptionError, WhisperAppError
from ..options import Settings
from ..transcript import Transcript
from .cluster import LOCAL, cluster
from .local import load_model
from .plan import Job
from .run import Advance, Result
from .sources import STDIN

FILES_AT_ONCE = 4  # On each worker, so that short files share batches.
MOST_DEATHS = 3  # Of workers while they hold one file.


@dataclass(frozen=True)
class Shared:
    """A file that a worker may be able to read for itself."""

    path: Path
    size: int


class Worker:
    """Runs on an actor, a call to a thread. The model loads on first use, so that an error can be returned."""

    def __init__(self, settings: Settings, options: dict[str, Any]) -> None:
        self._settings, self._options = settings, options
        self._transcriber: Any = None
        self._loading = Lock()

    def transcribe(self, audio: Shared | bytes) -> Transcript | WhisperAppError | None:
        """None asks for the file's bytes, as this machine does not have it."""
        if isinstance(audio, Shared) and not (audio.path.is_file() and audio.path.stat().st_size == audio.size):
            return None
        with self._loading:
            self._transcriber = self._transcriber or load_model(self._settings, self._options)
        audios = [audio.path if isinstance(audio, Shared) else audio]
        (result,) = self._transcriber.transcribe_many(audios, "return", **self._options)
        return result  # type: ignore[no-any-return]


def transcribe_on_ray(
    address: str, count: int | None, settings: Settings, options: dict[str, Any], jobs: list[Job], advance: Advance
) -> Iterator[Result]:
    """Results in the order that they are ready."""
    cpus = count * settings.threads if count and settings.threads and address == LOCAL else None
    with cluster(address, cpus):
        import ray

        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        count, resources = layout(nodes, count, settings)
        own = replace(settings, threads=settings.threads or max(int(resources["num_cpus"]), 1))
        actor = ray.remote(Worker).options(max_concurrency=FILES_AT_ONCE, **resources)  # type: ignore[attr-defined]
        yield from _Dispatcher(lambda: actor.remote(own, options), min(count, len(jobs)), jobs, advance).results()


def layout(nodes: list[dict[str, float]], count: int | None, settings: Settings) -> tuple[int, dict[str, float]]:
    """How many workers to start, and what each reserves: by default one for each GPU, or else for each machine."""
    use_gpus = settings.device != "cpu" and any(node.get("GPU") for node in nodes)
    nodes = [node for node in nodes if node.get("CPU") and (node.get("GPU") or not use_gpus)]
    if not nodes:
        raise OptionError("the Ray cluster has no machine that offers CPUs")
    places = [int(node["GPU"]) if use_gpus else 1 for node in nodes]
    cores = min(node["CPU"] / share for node, share in zip(nodes, places, strict=True))
    if not count and settings.threads and not use_gpus:
        count = sum(max(int(node["CPU"] // settings.threads), 1) for node in nodes)
    count = count or sum(places)
    sharing = -(-count // sum(places))
    cpus = min(settings.threads or cores, cores / sharing)
    # Ray takes whole numbers, or fractions of one to four places.
    return count, {"num_cpus": int(cpus) or int(cpus * 1000) / 1000, "num_gpus": use_gpus * (1000 // sharing) / 1000}


class _Dispatcher:
    def __init__(self, start_worker: Callable[[], Any], count: int, jobs: list[Job], advance: Advance) -> None:
        self._start_worker, self._jobs, self._advance = start_worker, jobs, advance
        self._workers = [start_worker() for _ in range(count)]
        self._waiting = deque(range(len(jobs)))
        self._running: dict[Any, tuple[Any, int]] = {}  # A call's worker and job.
        self._deaths: Counter[int] = Counter()
        self._sent: dict[int, bytes] = {}  # The files that travel with their calls, until they are done.
        self._depth = min(FILES_AT_ONCE, max(len(jobs) // (2 * count), 1))  # A few long files should spread evenly.

    def results(self) -> Iterator[Result]:
        import ray

        while self._waiting or self._running:
            yield from self._hand_out()
            for call in ray.wait(list(self._running), timeout=1)[0] if self._running else ():
                worker, index = self._running.pop(call)
                if result := self._result(call, worker, index):
                    self._sent.pop(index, None)
                    yield self._jobs[index], result

    def _hand_out(self) -> Iterator[Result]:
        while self._waiting and (worker := self._free_worker(self._waiting[0])) is not None:
            index = self._waiting.popleft()
            source = self._jobs[index].source
            try:
                if not source.is_file:
                    self._sent.setdefault(index, b"")
                if self._sent.get(index) == b"":
                    self._sent[index] = sys.stdin.buffer.read() if source.path == STDIN else source.path.read_bytes()
                audio = (
                    self._sent[index]
                    if index in self._sent
                    else Shared(source.path.absolute(), source.path.stat().st_size)
                )
            except OSError as error:
                yield self._jobs[index], AudioError(f"cannot read {source.name}: {error.strerror}")
                continue
            self._running[worker.transcribe.remote(audio)] = worker, index
            self._advance(self._jobs[index], 0.0)

    def _free_worker(self, index: int) -> Any:
        """A file that was on a dead worker runs alone, so that one that kills workers takes no others with it."""
        held = {worker: [job for owner, job in self._running.values() if owner is worker] for worker in self._workers}
        room = 1 if self._deaths[index] else self._depth
        free = [worker for worker, jobs in held.items() if len(jobs) < room and not any(map(self._deaths.get, jobs))]
        return min(free, key=lambda worker: len(held[worker]), default=None)

    def _result(self, call: Any, worker: Any, index: int) -> Transcript | WhisperAppError | None:
        """None when the job has gone back in the queue."""
        import ray
        from ray.exceptions import RayError, RayTaskError

        try:
            if result := ray.get(call):
                return result  # type: ignore[no-any-return]
            self._sent[index] = b""
        except RayTaskError as error:  # The model or the options are at fault, so every file would fail.
            if isinstance(error.cause, WhisperAppError):
                raise error.cause from None
            raise ModelError(f"a Ray worker failed: {error.cause!r:.300}") from None
        except RayError as error:
            if worker in self._workers:
                ray.kill(worker)
                self._workers[self._workers.index(worker)] = self._start_worker()
            self._deaths[index] += 1
            if self._deaths[index] == MOST_DEATHS:
                reason = str(error).strip().splitlines()[-1]
                return AudioError(f"{MOST_DEATHS} Ray workers died on {self._jobs[index].source.name}: {reason:.200}")
        self._waiting.appendleft(index)
        return None
