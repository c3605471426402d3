"""What the int8 kernels need of the system: the processor's features, threads, and a disk cache."""

import ctypes
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numba
import psutil
import pytest
import torch

from whisperapp.models.int8 import arm, isa, tuned_operations

needs_kernels = pytest.mark.skipif(not isa.usable_sets(), reason="this processor has no fast int8")


def system_with(platform, features):
    """A stand-in for the C library, or for kernel32, of an Arm machine."""

    def sysctlbyname(name, value, size, new, new_size):
        assert (size._obj.value, new, new_size.value) == (ctypes.sizeof(value._obj), None, 0)
        value._obj.value = name.decode().removeprefix("hw.optional.arm.FEAT_").lower() in features

    words = {16: 0xFF | ("dotprod" in features) << 20, 26: ("i8mm" in features) << 13}
    numbers = {43: "dotprod", 66: "i8mm"}
    return {
        "linux": SimpleNamespace(getauxval=lambda entry: words[entry.value]),
        "darwin": SimpleNamespace(sysctlbyname=sysctlbyname),
        "win32": SimpleNamespace(IsProcessorFeaturePresent=lambda number: numbers[number] in features),
    }[platform]


@pytest.mark.parametrize(
    ("platform", "target"),
    [("linux", "aarch64-unknown-linux-gnu"), ("darwin", "arm64-apple-darwin24"), ("win32", "aarch64-pc-windows-msvc")],
)
@pytest.mark.parametrize(
    ("features", "expected"),
    [((), []), (("dotprod",), ["NEON_DOTPROD"]), (("dotprod", "i8mm"), ["NEON_I8MM", "NEON_DOTPROD"])],
)
def test_on_arm_the_system_is_asked_for_features_that_llvm_does_not_report(
    monkeypatch, platform, target, features, expected
):
    library = system_with(platform, features)
    stand_in = vars(ctypes) | {"CDLL": lambda _: library, "windll": SimpleNamespace(kernel32=library)}
    monkeypatch.setattr(arm, "ctypes", SimpleNamespace(**stand_in))
    monkeypatch.setattr(arm, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr(isa.cpu_target.target_context.codegen(), "magic_tuple", lambda: (target, "generic", ""))
    for variable in ("ONEDNN_MAX_CPU_ISA", "ATEN_CPU_CAPABILITY"):
        monkeypatch.delenv(variable, raising=False)
    assert [each.name for each in isa.usable_sets()] == expected


@pytest.fixture(scope="module")
def layer():
    return tuned_operations().linear(torch.ones(256, 16), None)


def helpers():
    return {thread for thread in threading.enumerate() if thread.name == "whisperapp-kernels"}


def on_own_thread(work):
    with ThreadPoolExecutor(1) as executor:
        return executor.submit(work).result()


@needs_kernels
def test_helpers_end_with_the_thread_that_they_help(layer):
    before = helpers()

    def work():
        tuned_operations().share_cores(3)
        layer(torch.ones(40, 16))
        return helpers() - before

    started = on_own_thread(work)
    assert len(started) == 2
    for helper in started:
        helper.join(30)
        assert not helper.is_alive()


@needs_kernels
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a CPU quota")
def test_under_a_cpu_quota_an_idle_helper_hardly_spins(layer, monkeypatch):
    from whisperapp.models.int8 import pool

    monkeypatch.setattr(pool, "usable_cores", lambda: 0)
    before, bursts = helpers(), 100

    def work():
        tuned_operations().share_cores(2)
        [helper] = helpers() - before
        for _ in range(bursts):
            layer(torch.ones(1, 16))
            time.sleep(0.003)
        return time.clock_gettime(time.pthread_getcpuclockid(helper.ident))

    assert 0 < on_own_thread(work) / bursts < 0.001  # Without a quota it spins for 0.002.


@needs_kernels
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_gets_helpers_of_its_own(layer):
    from whisperapp.models.int8.pool import this_thread

    def run():
        this_thread.pool.resize(2)
        return layer(torch.ones(40, 16))[:, 0].tolist()

    def work():
        expected = run()
        if child := os.fork():
            return psutil.Process(child)
        try:
            os._exit(0 if run() == expected and len(helpers()) == 1 else 1)
        finally:
            os._exit(2)

    child = on_own_thread(work)
    try:
        assert child.wait(60) == 0
    finally:
        if child.is_running():
            child.kill()


@needs_kernels
@pytest.mark.parametrize("suffix", ["nbc", "nbi"])
def test_a_damaged_cache_of_a_kernel_is_rebuilt(tmp_path, suffix, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    (script := tmp_path / "kernel.py").write_text("def double(x: Integers):\n    x[0] *= 2\n")

    def load():
        from whisperapp.models.int8.compiler import Integers, Kernel

        exec(compile(script.read_text(), script, "exec"), names := {"Integers": Integers, "__name__": __name__})
        kernel, value = Kernel(names["double"]), ctypes.c_int64(21)
        ctypes.CFUNCTYPE(None, ctypes.c_void_p)(kernel.address)(ctypes.byref(value))
        return value.value, kernel._code.cache_hits

    assert load() == (42, 0)
    [cached] = tmp_path.rglob(f"*.{suffix}")
    cached.write_bytes(cached.read_bytes()[:20])
    assert [load(), load()] == [(42, 0), (42, 1)]
