"""What a machine without a GPU can prove of the kernels."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch

pytest.importorskip("triton")

import triton
from triton.backends.compiler import GPUTarget

from tests.engine.gpu import Devices
from tests.media import speech
from whisperapp import Options
from whisperapp.audio.mel import log_mel
from whisperapp.engine import runner, search
from whisperapp.engine.plan import Plan
from whisperapp.engine.search import Search, Shape
from whisperapp.engine.sequence import Attend, BatchKey, Sequence
from whisperapp.models.backends import CUDA_PRECISIONS
from whisperapp.models.checkpoint import Checkpoint
from whisperapp.models.cuda import attention, causal, check, cross_kv, encoder, norm
from whisperapp.models.cuda.operations import CudaOperations, Kernel
from whisperapp.models.operations import Operations
from whisperapp.models.whisper import Whisper
from whisperapp.models.widened import widened
from whisperapp.pipeline.steering import build_chain
from whisperapp.pipeline.warm_up import usual_search
from whisperapp.text.tokenizer import Tokenizer
from whisperapp.timing.heads import Heads

SHARED_MEMORY = {75: 64 * 1024, 80: 163 * 1024, 89: 99 * 1024, 90: 227 * 1024}  # The most that one block can have.
KERNELS = {
    each
    for module in (attention, causal, cross_kv, encoder, norm)
    for each in vars(module).values()
    if isinstance(each, triton.JITFunction) and each is not encoder._add_block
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
    dtype = torch.float16 if precision in CUDA_PRECISIONS else getattr(torch, precision)
    for kernel in check.suited_kernels(divmod(capability, 10), precision):
        list(check.results(kernel, CudaOperations(torch.device("cpu"), dtype, {kernel}, 16)))


@pytest.mark.parametrize(
    ("capability", "precision"),
    [
        (75, "float16-kv8"),
        (80, "float16-kv8"),
        (89, "float16"),
        (89, "float8-kv8"),
        (90, "float16"),
        (90, "float8-kv8"),
        (75, "float32"),
    ],
)
def test_every_kernel_compiles_for_the_card_and_fits_its_shared_memory(monkeypatch, capability, precision):
    compiled = compiled_for(monkeypatch, capability)
    run_checks(capability, precision)
    unused = {encoder._attend_within_window} if capability < 80 else set()
    assert set(compiled.values()) == KERNELS - unused - (set() if "float8" in precision else {norm._quantise})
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
    beams = Search(BatchKey(2, True), model.decoder, cache, 2)
    beams.step(ops.integers([0, 1])[1:], chain, Shape(448, 448, range(2), 1500, False, 0, False))
    assert set(compiled) == checked


@torch.inference_mode()
def test_a_float8_model_that_is_widened_after_an_overflow_has_its_weights_at_their_own_scale():
    checkpoint, cpu, mel = Checkpoint("tiny"), torch.device("cpu"), log_mel(torch.from_numpy(speech("short"))[None], 80)
    narrow, plain = (
        Whisper(checkpoint.weights(), checkpoint.dimensions, ops)
        for ops in (CudaOperations(cpu, torch.float16, {Kernel.FLOAT8}, 1), Operations(cpu, torch.float32))
    )
    assert narrow.encoder.blocks[0].fc1.weight.itemsize == 1
    ours, exact = (model.encoder(mel, 200).features for model in (widened(narrow), plain))
    assert (ours - exact).norm() < 0.2 * exact.norm()


@pytest.mark.parametrize("is_widened", [False, True])
def test_from_samples_to_word_times_only_uploads_mix_devices_and_nothing_is_read_at_once(monkeypatch, is_widened):
    """The meta device stands in for the card. Its tensors have no values, so reading one on the host raises."""
    checkpoint, device, devices = Checkpoint("tiny"), torch.device("meta"), Devices()
    monkeypatch.setattr(triton.JITFunction, "run", lambda kernel, *tensors, **_: devices.note(str(kernel), tensors))
    for module in runner, search:
        monkeypatch.setattr(module, "read_back", lambda tensor: lambda: np.ones(tensor.shape, np.int64))
    ops = CudaOperations(device, torch.float16, check.suited_kernels((9, 0), "float16-kv8"), 132)
    model = Whisper(checkpoint.weights(), replace(checkpoint.dimensions, encoder_layers=1, decoder_layers=1), ops)
    tokenizer, heads = Tokenizer(checkpoint), Heads([(0, 1)], [(0, 2)], 0.5)
    plan = replace(Plan.on_gpu(2**30, 2**30, 1, 1, 1, 4), steps=1, recorder=lambda: lambda step: step() or step)
    driven = runner.ModelRunner(widened(model) if is_widened else model, tokenizer, lambda: heads, plan, MagicMock())
    work = replace(usual_search(tokenizer, checkpoint, device), prompt=[1, 2, 3], prefix=[4])
    with devices:
        driven.resize(4)
        list(driven.encode({slot: Sequence(np.zeros(1000 * slot, np.float32), 250, None) for slot in (1, 3)}))
        driven.classify([1, 3])
        driven.begin({1: work, 3: replace(work, temperature=0.2)}, {1: [1, 4], 3: [3, 30]})
        assert [list(driven.step([slot])) for slot in (1, 3)] == [[1], [3]]
        driven.attend({1: Attend([1, 2, 3], 50), 3: Attend([1, 2], 100)})
    assert devices.mixing == {"aten._to_copy.default"}
