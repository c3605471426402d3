"""The cores and memory that this process may use. In a container they are fewer than the machine has."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

CGROUPS = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")


def usable_cores() -> int:
    """Part of a core is left unused: a thread that the quota stops holds up all that wait for it."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for folder in _cgroups("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # Versions 2 and 1.
            with suppress(OSError, ValueError):
                quota, period = (int(word) for name in names for word in (folder / name).read_text().split())
                cores = min(cores, max(math.floor(quota / period), 1)) if quota > 0 else cores
    return cores


def free_memory(device: object = "cpu") -> int:
    """Bytes that can still be taken on a device, given as a name or a `torch.device`."""
    if str(device).startswith("cuda"):
        import torch

        return torch.cuda.mem_get_info(str(device))[0]
    free = int(psutil.virtual_memory().available)
    for folder in _cgroups("memory"):
        for names in (["memory.max", "memory.current"], ["memory.limit_in_bytes", "memory.usage_in_bytes"]):
            with suppress(OSError, ValueError):
                limit, used = (int((folder / name).read_text()) for name in names)
                free = min(free, max(limit - used + _file_cache(folder), 0))
    return free


def _file_cache(folder: Path) -> int:
    """It counts as used, but is given back on demand. Version 1 calls the figures that include subgroups totals."""
    figures = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
    return sum(int(figures.get(f"total_{name}", figures.get(name, 0))) for name in ("active_file", "inactive_file"))


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders of this process's control group and of those above it, since any of them may set the limit."""
    with suppress(OSError):
        for line in OWN_CGROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = PurePosixPath(path).relative_to("/")
                yield from (CGROUPS / (controllers and controller) / each for each in (own, *own.parents))
