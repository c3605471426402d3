"""Try each kernel against the plain float32 operation. That also compiles it, in the forms that a model runs."""

import warnings
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from ..operations import HEAD, Cursor, Linear, Operations
from ..packing import Packing
from .operations import CudaOperations, Kernel

WIDTH = 2 * HEAD
TOLERANCE = 0.05  # Rounding costs up to 0.02; a wrong layout or mask costs several tenths.
FLOAT8_TOLERANCE = 0.15

Random = Callable[..., Tensor]


def checked_operations(
    device: torch.device, dtype: torch.dtype, wanted: set[Kernel], multiprocessors: int
) -> CudaOperations:
    """Operations with those of the kernels that pass."""
    passed = set()
    for kernel in (kernel for kernel in Kernel if kernel in wanted):
        try:
            check(kernel, CudaOperations(device, dtype, {kernel}, multiprocessors))
            passed.add(kernel)
        except Exception as error:  # Triton needs a C compiler and a driver that suits it, and raises what they do.
            reason = f"{type(error).__name__}: {error}"
            warnings.warn(f"running without the CUDA kernel for {kernel.value}: {reason:.500}", stacklevel=1)
    return CudaOperations(device, dtype, passed, multiprocessors)


def check(kernel: Kernel, ops: Operations) -> None:
    plain = Operations(torch.device("cpu"), torch.float32)
    tolerance = FLOAT8_TOLERANCE if kernel is Kernel.FLOAT8 else TOLERANCE
    for ours, exact in zip(results(kernel, ops), results(kernel, plain), strict=True):
        if not (error := (ours.cpu().float() - exact).norm() / exact.norm()) <= tolerance:
            raise ArithmeticError(f"its result differs from the plain one by {error:.0%}")


def results(kernel: Kernel, ops: Operations) -> Iterator[Tensor]:
    generator = torch.Generator().manual_seed(0)

    def random(*shape: int) -> Tensor:
        return ops.place(torch.randn(shape, generator=generator, dtype=torch.float32, device="cpu"))

    return _CASES[kernel](ops, random)


def _layers(ops: Operations, random: Random) -> Iterator[Tensor]:
    def layer(outputs: int, inputs: int, norm: bool = False, gelu: bool = False) -> Linear:
        norm_weights = (random(inputs), random(inputs)) if norm else None
        return ops.for_encoder().linear(random(outputs, inputs) / inputs**0.5, random(outputs), norm_weights, gelu)

    out, fc1 = layer(WIDTH, WIDTH), layer(2112, WIDTH, norm=True, gelu=True)
    fc2, last = layer(WIDTH, 2112), layer(70, WIDTH, norm=True)
    for first, second in (out, fc1), (fc1, fc2), (fc2, last):
        first.feeds(second)
    yield (x := out(random(2, 3, WIDTH), residual=random(2, 3, WIDTH)))
    yield (x := fc2(fc1(x), residual=x))
    yield last(x)
    yield last(random(1, WIDTH))


def _cross_attention(ops: Operations, random: Random) -> Iterator[Tensor]:
    cache, slots = ops.new_cross_kv(3, 150, WIDTH), ops.integers([2, 0])
    ops.write_cross_kv(cache, [2], random(1, 150, 2 * WIDTH), random_packing(ops, random, (150, 0)))
    ops.write_cross_kv(cache, [0, 2], random(1, 220, 2 * WIDTH), random_packing(ops, random, (150, 150), (70, 0)))
    yield ops.cross_attention(random(2, 3, WIDTH), cache, Cursor(slots, slots, slots, range(3), span=1, frames=150))
    yield ops.read_keys(cache, slots, 1, 70)


def _self_attention(ops: Operations, random: Random) -> Iterator[Tensor]:
    cache, slots, rows = random(4, 80, 2 * WIDTH), ops.integers([0, 1]), ops.integers([[3, 0], [1, 2]])
    prompt = Cursor(slots, rows[:, :1], ops.integers([range(3)] * 2), range(2), span=3, frames=0)
    yield ops.causal_attention(random(2, 1, 3, 3 * WIDTH), cache, prompt)
    swapped = torch.cat([rows.flip(1)[..., None].expand(2, 2, 4), rows[..., None].expand(2, 2, 76)], dim=2)
    for ancestry in None, swapped:
        step = Cursor(slots, rows, ops.integers([[70], [5]]), range(2), 80, 0, ancestry)
        yield ops.causal_attention(random(2, 2, 1, 3 * WIDTH), cache, step)
        yield cache[rows, step.positions]  # Among all the rest, a wrong one would hardly count.


def _encoder_attention(ops: Operations, random: Random) -> Iterator[Tensor]:
    yield ops.encoder_attention(random(1, 330, 3 * WIDTH), random_packing(ops, random, (190, 190), (140, 70)))


def random_packing(ops: Operations, random: Random, *sizes: tuple[int, int]) -> Packing:
    biases = [random(length).index_fill_(0, ops.integers(range(unbiased)), 0) for length, unbiased in sizes]
    return Packing.of(sizes, torch.cat(biases), ops.integers)


_CASES = {
    Kernel.LINEAR: _layers,
    Kernel.CROSS_ATTENTION: _cross_attention,
    Kernel.SELF_ATTENTION: _self_attention,
    Kernel.ENCODER_ATTENTION: _encoder_attention,
    Kernel.KV8: _cross_attention,
    Kernel.FLOAT8: _layers,
}


def suited_kernels(capability: tuple[int, int], precision: str) -> set[Kernel]:
    kernels = {Kernel.LINEAR, Kernel.CROSS_ATTENTION, Kernel.SELF_ATTENTION}
    if capability >= (8, 0) and precision != "float32":  # Otherwise Triton's products get no tensor cores.
        kernels.add(Kernel.ENCODER_ATTENTION)
    if precision.startswith("float8"):
        kernels.add(Kernel.FLOAT8)
    if precision.endswith("-kv8"):
        kernels.add(Kernel.KV8)
    return kernels
