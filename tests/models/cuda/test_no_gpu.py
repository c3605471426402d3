"""What a machine without a GPU can prove of the kernels."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

pytest.importorskip("triton")

import triton
from triton.backends.compiler import GPUTarget

from whisperapp import Options
from whisperapp.engine.search import Search, Shape
from whisperapp.engine.sequence import BatchKey
from whisperapp.models.backends import CUDA_PRECISIONS
from whisperapp.models.checkpoint import Checkpoint
from whisperapp.models.cuda import attention, causal, check, cross_kv, norm
from whisperapp.models.cuda.operations import CudaOperations
from whisperapp.models.whisper import Whisper
from whisperapp.pipeline.steering import build_chain
from whisperapp.text.tokenizer import Tokenizer

SHARED_MEMORY = {75: 64 * 1024, 80: 163 * 1024, 89: 99 * 1024, 90: 227 * 1024}  # The most that one block can have.
KERNELS = {
    each
    for module in (attention, causal, cross_kv, norm)
    for each in vars(module).values()
    if isinstance(each, triton.JITFunction)
}


def test_the_kernels_pass_their_tests_under_tritons_interpreter():
    """It is chosen when Triton is imported, so it needs a process of its own."""
    command = [sys.executable, "-m", "pytest", "-q", str(Path(__file__).with_name("test_kernels.py"))]
    done = subprocess.run(command, env=os.environ | {"TRITON_INTERPRET": "1"}, capture_output=True, text=True)
    assert done.returncode == 0 and " passed" in done.stdout, done.stdout + done.stderr


def compiled_for(monkeypatch, capability):
    """From now on a launch only compiles, as it would for that card. The dictionary gets each binary's kernel."""
    card = SimpleNamespace(
        get_current_device=lambda: f"sm_{capability}",
        get_current_stream=lambda _: 0,
        get_current_target=lambda: GPUTarget("cuda", capability, 32),
    )
    compiled, run = {}, triton.JITFunction.run

    def compile_only(kernel, *arguments, **settings):
        compiled[run(kernel, *arguments, **settings | {"warmup": True})] = kernel

    monkeypatch.setattr(triton.runtime.driver, "_active", card)
    monkeypatch.setattr(triton.JITFunction, "run", compile_only)
    return compiled


def run_checks(capability, precision):
    dtype = CUDA_PRECISIONS.get(precision) or getattr(torch, precision)
    for kernel in check.suited_kernels(divmod(capability, 10), precision):
        list(check.results(kernel, CudaOperations(torch.device("cpu"), dtype, {kernel}, 16)))


@pytest.mark.parametrize(
    ("capability", "precision"),
    [
        (75, "float16-kv8"),
        (80, "float16-kv8"),
        (89, "float8-kv8"),
        (90, "float16"),
        (90, "float8-kv8"),
        (75, "float32"),
    ],
)
def test_every_kernel_compiles_for_the_card_and_fits_its_shared_memory(monkeypatch, capability, precision):
    compiled = compiled_for(monkeypatch, capability)
    run_checks(capability, precision)
    assert set(compiled.values()) == KERNELS
    for binary in compiled:
        assert binary.asm["cubin"] and binary.metadata.shared <= SHARED_MEMORY[capability], binary.name


def test_a_model_runs_only_the_binaries_that_the_check_has_tried(monkeypatch):
    """So nothing is compiled in the middle of a call, and nothing runs unchecked."""
    compiled = compiled_for(monkeypatch, 90)
    run_checks(90, "float16")
    checked, checkpoint = set(compiled), Checkpoint("tiny")
    compiled.clear()
    ops = CudaOperations(torch.device("cpu"), torch.float16, check.suited_kernels((9, 0), "float16"), 132)
    model = Whisper(checkpoint.weights(), checkpoint.dimensions, ops)
    cache = model.decoder.new_cache(2, 5)
    model.decoder.fill_cross_kv(model.encoder(torch.zeros(1, 80, 3000), keep=10), cache, [1])
    for slots, length in ([1], 1), ([0, 1], 16):
        model.decoder(ops.integers([[[0] * length]] * len(slots)), model.decoder.from_start(slots, length), cache)
    chain = build_chain(Options(), Tokenizer(checkpoint), checkpoint, "cpu")
    search = Search(BatchKey(2, True), model.decoder, cache, 2)
    search.step(ops.integers([0, 1])[1:], chain, Shape(448, 448, range(2), 1500, False, 0, False))
    assert set(compiled) == checked
