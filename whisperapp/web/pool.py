"""Loaded models, shared by all requests: loaded on first use, and unloaded when idle and in another's way."""

import gc
from dataclasses import dataclass, field
from threading import Lock
from time import monotonic

import torch

from ..engine.capture import release_gpu_memory
from ..models.resources import free_memory
from ..models.sizes import SIZES
from ..options import Settings
from ..transcriber import Transcriber
from .catalogue import opened_checkpoint, settings_for
from .refusals import Refusal
from .settings import ServerSettings


@dataclass
class _Loaded:
    transcriber: Transcriber
    users: int = 1
    last_used: float = field(default_factory=monotonic)


class ModelPool:
    def __init__(self, settings: ServerSettings) -> None:
        self._settings = settings
        self._loaded: dict[str, _Loaded] = {}
        self._lock = Lock()  # Never held for long, so that loading one model does not delay users of another.
        self._loading = Lock()
        self._ever_loaded: set[str] = set()

    def __len__(self) -> int:
        return len(self._loaded)

    def acquire(self, source: str) -> Transcriber:
        """The model, which stays loaded until `release`. This may take minutes."""
        if transcriber := self._borrow(source):
            return transcriber
        settings = settings_for(source, self._settings)
        needed = memory_needed(settings)
        with self._loading:
            if transcriber := self._borrow(source):
                return transcriber
            self._make_room(needed)
            transcriber = Transcriber(**vars(settings))
            with self._lock:
                self._loaded[_key(source)] = _Loaded(transcriber)
                self._ever_loaded.add(_key(source))
            return transcriber

    def release(self, source: str) -> None:
        with self._lock:
            loaded = self._loaded[_key(source)]
            loaded.users -= 1
            loaded.last_used = monotonic()

    def load(self, source: str) -> None:
        self.acquire(source)
        self.release(source)

    def has_loaded(self, source: str) -> bool:
        """Whether the model has been loaded at some time, and so is known to work."""
        return _key(source) in self._ever_loaded

    def gpu_bytes(self) -> int:
        return (
            sum(map(torch.cuda.memory_reserved, range(torch.cuda.device_count()))) if torch.cuda.is_initialized() else 0
        )

    def close(self) -> None:
        for loaded in list(self._loaded.values()):
            loaded.transcriber.close()

    def _borrow(self, source: str) -> Transcriber | None:
        with self._lock:
            if loaded := self._loaded.get(_key(source)):
                loaded.users += 1
            return loaded.transcriber if loaded else None

    def _make_room(self, needed: int) -> None:
        """A lone model is always tried, as `needed` is only an estimate."""
        while self._loaded and (len(self) >= self._settings.max_models or self._free_memory() < needed):
            if not self._unload_one():
                raise Refusal(503, "other models are in use and leave no room for this one; try again soon", "busy")
            gc.collect()
            release_gpu_memory()

    def _unload_one(self) -> bool:
        with self._lock:
            idle = [key for key, loaded in self._loaded.items() if not loaded.users]
            if not idle:
                return False
            oldest = self._loaded.pop(min(idle, key=lambda key: self._loaded[key].last_used))
        oldest.transcriber.close()
        return True

    def _free_memory(self) -> int:
        return free_memory(next(iter(self._loaded.values())).transcriber.device)


def memory_needed(settings: Settings) -> int:
    """The weights in float32, and a batch's caches. Downloads the weights if they are missing."""
    with opened_checkpoint(settings) as checkpoint:
        return 4 * checkpoint.weights().parameters + 2**30


def _key(source: str) -> str:
    """Two names of one model, such as turbo and large-v3-turbo, share a copy."""
    return SIZES.get(source, source)
