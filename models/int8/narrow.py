"""Steps that let a group's products be summed in 16 bits, on x86 without VNNI.

There, widening a product to 32 bits costs as much as making it. So a group has two 16-bit sums, one for each *half*:
the first two of every four terms, and the other two. A sum is at most the product of its two factors' norms
(Cauchy-Schwarz), so it cannot overflow if the steps are large enough to keep those norms small.
"""

import math

from llvmlite import ir
from numba import types

from .compiler import ISA, Floats, Vector, inline, instruction
from .dot import SHORTS
from .vectors import (
    FLOATS,
    LANES,
    WORDS,
    Builder,
    Value,
    call,
    largest,
    load,
    maximum,
    pick,
    splat,
    vector,
    write,
)

IS_NARROW = ISA.is_narrow
# The greatest norms of a half's codes. Rounding its 64 codes adds up to 4 to each, and 160 * 204 is under 2 ** 15.
ACTIVATION_NORM, WEIGHT_NORM = 156, 200
OFFSET = 128  # The code of an activation of 0.


@inline
def activation_step(x: Floats, count: int) -> float:
    highs = squares = splat(0.0)
    for i in range(0, count, LANES):
        square = load(x + i) * load(x + i)
        highs, squares = maximum(highs, square), squares + square
    return max(larger_norm(squares) / ACTIVATION_NORM, math.sqrt(largest(highs)) / 127)


@inline
def least_weight_step(x: Floats, count: int) -> float:
    """The instruction clips the sum of two neighbouring products, whose activations' codes may both be 255."""
    pairs = squares = splat(0.0)
    for i in range(0, count, LANES):
        pair = _pair_sums(load(x + i))
        pairs, squares = maximum(pairs, pair * pair), squares + load(x + i) * load(x + i)
    return max(larger_norm(squares) / WEIGHT_NORM, math.sqrt(largest(pairs)) / 127)


@inline
def least_column_steps(x: Floats, rows: int, stride: int) -> Vector:
    """For a group that runs down each of a vector's columns, and whose activations have no offset."""
    first = second = splat(0.0)
    for row in range(0, rows, 4):
        top = x + row * stride
        a, b, c, d = load(top), load(top + stride), load(top + 2 * stride), load(top + 3 * stride)
        first, second = first + (a * a + b * b), second + (c * c + d * d)
    return _root(maximum(first, second)) * (1 / WEIGHT_NORM)


@inline
def larger_norm(squares: Vector) -> float:
    """Of a group's two halves, from the sum of its vectors' squares."""
    return math.sqrt(largest(_half_sums(squares)))


@instruction(types.void)
def store_starts(builder: Builder, target: Value, weights: Value) -> None:
    """From the sum of a group's vectors of weight codes, what its two sums start at in order to cancel OFFSET.

    They may wrap around on the way, since they end in range.
    """
    halves = builder.fptosi(_emit_half_sums(builder, weights), WORDS)
    starts = pick(builder, [builder.mul(halves, WORDS([-OFFSET] * LANES))], (0, 2))
    write(builder, target, builder.trunc(starts, ir.VectorType(SHORTS.element, 2)))


def _add_lanes(builder: Builder, value: Value, distance: int = 1) -> Value:
    return builder.fadd(value, pick(builder, [value], (lane ^ distance for lane in range(LANES))))


def _emit_half_sums(builder: Builder, value: Value) -> Value:
    """In each lane, the sum of that lane's half."""
    for distance in (1, 4) if LANES == 8 else (1, 4, 8):
        value = _add_lanes(builder, value, distance)
    return value


_pair_sums, _half_sums = instruction(vector)(_add_lanes), instruction(vector)(_emit_half_sums)


@instruction(vector)
def _root(builder: Builder, value: Value) -> Value:
    return call(builder, f"llvm.sqrt.v{LANES}f32", FLOATS, value)
