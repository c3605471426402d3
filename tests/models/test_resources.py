import os
import subprocess
import sys

import pytest

from whisperapp.models import resources

GB = 2**30


@pytest.fixture
def cgroup(tmp_path, monkeypatch):
    def lay_out(own, files):
        for name, text in {"own": own, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(resources, "CGROUPS", tmp_path)
    monkeypatch.setattr(resources, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    return lay_out


@pytest.mark.parametrize(
    ("own", "files", "cores"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "250000 100000"}, 2),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/pod/app", {"pod/cpu.max": "400000 100000", "pod/app/cpu.max": "max 100000"}, 4),
        ("3:cpu,cpuacct:/docker/a", {"cpu/cpu.cfs_quota_us": 300000, "cpu/cpu.cfs_period_us": 100000}, 3),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 64),
    ],
)
def test_cores_follow_the_tightest_quota(cgroup, own, files, cores):
    cgroup(own, files)
    assert resources.usable_cores() == cores


@pytest.mark.parametrize(
    ("own", "limit", "used"),
    [("0::/", "memory.max", "memory.current"), ("5:memory:/", "memory.limit_in_bytes", "memory.usage_in_bytes")],
)
def test_free_memory_follows_the_limit_and_counts_the_file_cache_as_free(cgroup, own, limit, used):
    folder = "memory/" * ("memory" in own)
    cgroup(own, {folder + limit: GB, folder + used: GB - 300, folder + "memory.stat": "anon 5\ninactive_file 200"})
    assert resources.free_memory() == 500


def test_without_control_groups_the_machine_counts(cgroup):
    assert resources.usable_cores() == 64
    assert resources.free_memory() > 0


@pytest.mark.parametrize("suffix", ["nbc", "nbi"])
def test_a_damaged_numba_cache_is_rebuilt(tmp_path, suffix):
    script = tmp_path / "double.py"
    script.write_text(
        "from whisperapp.models.jit import cached_jit\n"
        "@cached_jit\ndef double(x): return 2 * x\n"
        "print(double(21), sum(double.stats.cache_hits.values()))"
    )

    def run():
        return subprocess.check_output([sys.executable, script], text=True).split()

    assert run() == ["42", "0"]
    [cached] = tmp_path.rglob(f"*.{suffix}")
    cached.write_bytes(cached.read_bytes()[:20])
    assert [run(), run()] == [["42", "0"], ["42", "1"]]
