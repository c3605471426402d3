"""Share a run's recordings among Ray actors with a model each, and replace those that die."""

import sys
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Lock
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from ..errors import AudioError, ModelError, OptionError, WhisperAppError
from ..options import Settings
from ..transcript import Transcript
from .inputs import STDIN
from .items import WorkItem
from .local import load_model
from .run import Advance, Result

FILES_AT_ONCE = 4  # On each worker, so that short files share batches.
MOST_DEATHS = 3  # Of workers while they hold one file.
WORKER_TIMEOUT = 900  # Seconds to wait with no worker at all; a cluster that scales itself needs minutes.


@dataclass(frozen=True)
class SharedPath:
    """A file that a worker may be able to read for itself."""

    path: Path
    size: int


class TranscriberActor:
    """Runs on an actor, a call to a thread. The model loads on first use, so that an error can be returned."""

    def __init__(self, settings: Settings, options: dict[str, Any]) -> None:
        self._settings, self._options = settings, options
        self._transcriber: Any = None
        self._loading = Lock()

    def ready(self) -> None:
        """Returns once the actor runs."""

    def transcribe(self, audio: SharedPath | bytes) -> Transcript | WhisperAppError | None:
        """None asks for the file's bytes, as this machine does not have it."""
        if isinstance(audio, SharedPath) and not (audio.path.is_file() and audio.path.stat().st_size == audio.size):
            return None
        with self._loading:
            self._transcriber = self._transcriber or load_model(self._settings, self._options.get("task", "transcribe"))
        audios = [audio.path if isinstance(audio, SharedPath) else audio]
        (result,) = self._transcriber.transcribe_many(audios, "return", **self._options)
        return result  # type: ignore[no-any-return]


def dispatch(
    count: int | None, settings: Settings, options: dict[str, Any], items: list[WorkItem], advance: Advance
) -> Iterator[Result]:
    """Results in the order that they are ready."""
    count, resources = layout([node["Resources"] for node in ray.nodes() if node["Alive"]], count, settings)
    own = replace(settings, threads=settings.threads or max(int(resources["num_cpus"]), 1))
    actor = ray.remote(TranscriberActor).options(max_concurrency=FILES_AT_ONCE, **resources)  # type: ignore[attr-defined]
    return _Dispatcher(lambda: actor.remote(own, options), min(count, len(items)), items, advance).results()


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
    def __init__(self, start_worker: Callable[[], Any], count: int, items: list[WorkItem], advance: Advance) -> None:
        self._start_worker, self._items, self._advance = start_worker, items, advance
        self._starting: dict[Any, Any] = {}  # Workers by the call that ends once they run. Until then they get no file.
        self._held: dict[Any, list[int]] = {}  # The items of each worker that runs.
        self._running: dict[Any, tuple[Any, int]] = {}  # Each call's worker and item.
        self._waiting = deque(range(len(items)))
        self._deaths: Counter[int | None] = Counter()  # By item; None counts the workers that never ran.
        self._unshared = {index for index, item in enumerate(items) if not item.input.is_file}
        self._bytes: dict[int, bytes] = {}  # Of those, until they are done: a pipe cannot be read again.
        self._depth = min(FILES_AT_ONCE, max(len(items) // (2 * count), 1))  # A few long files should spread evenly.
        self._count = count
        for _ in range(count):
            self._add_worker()

    def results(self) -> Iterator[Result]:
        last_news = time.monotonic()
        while self._waiting or self._running:
            for call in ray.wait([*self._starting, *self._running], timeout=1)[0]:
                last_news = time.monotonic()
                if call in self._starting:
                    self._admit(call)
                else:
                    yield from self._collect(call)
            if not self._held and time.monotonic() - last_news > WORKER_TIMEOUT:
                raise ModelError(f"the Ray cluster has had no room for a worker for {WORKER_TIMEOUT // 60} minutes")
            yield from self._hand_out()

    def _add_worker(self) -> None:
        worker = self._start_worker()
        self._starting[worker.ready.remote()] = worker

    def _admit(self, call: Any) -> None:
        worker = self._starting.pop(call)
        try:
            ray.get(call)
            self._held[worker] = []
        except RayError as error:
            self._deaths[None] += 1
            if self._deaths[None] >= MOST_DEATHS * self._count and not self._held:
                raise ModelError(f"Ray workers cannot start: {_reason(error)}") from None
            self._add_worker()

    def _hand_out(self) -> Iterator[Result]:
        while self._waiting and (worker := self._free_worker(self._waiting[0])) is not None:
            index = self._waiting.popleft()
            item = self._items[index]
            try:
                self._running[worker.transcribe.remote(self._audio(index))] = worker, index
            except OSError as error:
                yield item, AudioError(f"cannot read {item.input.name}: {error.strerror}")
                continue
            self._held[worker].append(index)
            self._advance(item, 0.0)

    def _audio(self, index: int) -> SharedPath | bytes:
        path = self._items[index].input.path
        if index not in self._unshared:
            return SharedPath(path.absolute(), path.stat().st_size)
        if index not in self._bytes:
            self._bytes[index] = sys.stdin.buffer.read() if path == STDIN else path.read_bytes()
        return self._bytes[index]

    def _free_worker(self, index: int) -> Any:
        """A file that was on a dead worker runs alone, so that one that kills workers takes no others with it."""
        held, room = self._held, 1 if self._deaths[index] else self._depth
        free = [worker for worker, items in held.items() if len(items) < room and not any(map(self._deaths.get, items))]
        return min(free, key=lambda worker: len(held[worker]), default=None)

    def _collect(self, call: Any) -> Iterator[Result]:
        """Give the call's result, or put its item back in the queue."""
        worker, index = self._running.pop(call)
        if worker in self._held:
            self._held[worker].remove(index)
        try:
            if (result := ray.get(call)) is None:
                self._unshared.add(index)
        except RayTaskError as error:  # The model or the options are at fault, so every file would fail.
            cause = error.cause
            raise (
                cause if isinstance(cause, WhisperAppError) else ModelError(f"a Ray worker failed: {_reason(error)}")
            ) from None
        except RayError as error:
            result = self._replace_worker(worker, index, error)
        if result is None:
            self._waiting.appendleft(index)
        else:
            self._bytes.pop(index, None)
            yield self._items[index], result

    def _replace_worker(self, worker: Any, index: int, error: RayError) -> AudioError | None:
        if self._held.pop(worker, None) is not None:
            ray.kill(worker)
            self._add_worker()
        self._deaths[index] += 1
        if self._deaths[index] < MOST_DEATHS:
            return None
        return AudioError(f"{MOST_DEATHS} Ray workers died on {self._items[index].input.name}: {_reason(error)}")


def _reason(error: RayError) -> str:
    return str(error).strip().splitlines()[-1][:300]
