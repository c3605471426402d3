"""Recordings with reference texts, and the folder that keeps what is derived from them."""

import hashlib
import json
import os
import wave
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import av
import numpy as np

RATE = 16000
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "whisperapp-benchmarks"


@dataclass(frozen=True)
class Item:
    audio: Path
    text: str  # Empty when the recording has no speech.
    language: str | None
    seconds: float
    extra: dict[str, Any] = field(default_factory=dict)  # The line's other keys.


def read_manifest(path: str | Path) -> list[Item]:
    """Read a JSON Lines file, or a folder's manifest.jsonl. Its audio paths are relative to it."""
    manifest = Path(path, "manifest.jsonl") if Path(path).is_dir() else Path(path)
    rows = [json.loads(line) for line in manifest.read_bytes().splitlines() if line.strip()]
    return [
        Item(manifest.parent / row.pop("audio"), row.pop("text"), row.pop("language", None), row.pop("seconds"), row)
        for row in rows
    ]


def read_samples(path: Path, rate: int = RATE) -> np.ndarray:
    """Mono float32 samples, through 16 bits as the peers read them. No peer may depend on our own reader."""
    resampler = av.AudioResampler("s16", "mono", rate)
    with av.open(str(path)) as container:
        frames = [out for frame in container.decode(audio=0) for out in resampler.resample(frame)]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames + resampler.resample(None)]) / np.float32(32768)


def write_wav(path: Path, blocks: Iterable[np.ndarray], rate: int = RATE) -> Path:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        for block in blocks:
            file.writeframes((block * 32768).round().clip(-32768, 32767).astype(np.int16).tobytes())
    return path


def joined(items: list[Item], seconds: float) -> np.ndarray:
    """The recordings end to end, cut or repeated to the given length."""
    return np.resize(np.concatenate([read_samples(item.audio) for item in items]), round(seconds * RATE))


def digest(*parts: object) -> str:
    """A cache key. A path stands for its content, and anything else for its JSON."""
    plain = [hashlib.sha256(part.read_bytes()).hexdigest() if isinstance(part, Path) else part for part in parts]
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:24]


@contextmanager
def building(target: Path) -> Iterator[Path]:
    """Where to write a file or folder that becomes `target` once whole, so an interrupted run spoils no cache."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent) as folder:
        yield Path(folder, target.name)
        Path(folder, target.name).replace(target)
