"""Attention to records of audio frames, for the encoder and for the decoder's cross-attention.

Probabilities have a step per block of frames, so that the faint ones far from a peak still count.
"""

import math

from torch import Tensor

from ..operations import HEAD, Cursor
from .buffers import address, dense, empty_floats
from .compiler import Bytes, Floats, Integers, Kernel, inline
from .narrow import ACTIVATION_NORM, IS_NARROW, larger_norm
from .pool import this_thread
from .quantise import TOP_CODE, quantise_group
from .records import (
    BIASES,
    BLOCK,
    BLOCKS,
    CAPACITY,
    KEY_STEPS,
    KEY_SUMS,
    KEYS,
    RECORD,
    VALUE_MEANS,
    VALUE_STEPS,
    VALUES,
)
from .tile import AHEAD, PANEL, ROWS, multiply_streaming
from .vectors import (
    LANES,
    LINE,
    as_bytes,
    exp2,
    first_lane,
    given,
    largest,
    load,
    maximum,
    prefetch,
    rough_exp2,
    scratch,
    splat,
    store,
    total,
)

_QUERIES_PER_TASK = 120


def attend_records(q: Tensor, records: Tensor, cursor: Cursor | None = None) -> Tensor:
    """Queries are the first d values of each row of q [n, queries, >= d] -> [n, queries, d].

    Each window reads the records in its slot of the cursor or, without one, those at its own index.
    """
    (capacity, heads, _), (n, queries, stride) = records.shape, q.shape
    slots = cursor.slots.contiguous() if cursor else None
    fits = cursor.slot_range.stop <= capacity and cursor.slots.shape == (n,) if cursor else n == capacity
    if not fits or stride < heads * HEAD:
        raise ValueError("these queries do not fit the cache")
    q, out, parts = dense(q), empty_floats(n, queries, heads * HEAD), -(-queries // _QUERIES_PER_TASK)
    source = records.data_ptr(), records.stride(0), heads, address(slots)
    this_thread.pool.run(_attend, n * heads * parts, parts, *source, q.data_ptr(), queries, stride, out.data_ptr())
    return out


@Kernel
def _attend(
    task: int, parts: int, records: Floats, spacing: int, heads: int, slots: Integers,
    q: Floats, queries: int, stride: int, out: Floats,
) -> None:  # fmt: skip
    """Some of a window's queries, for one head. They go through a tile at a time, so scores never leave the cache."""
    window, head, top = task // parts // heads, task // parts % heads, task % parts * _QUERIES_PER_TASK
    slot = slots[window] if given(slots) else window
    record, width = records + (slot * spacing + head * RECORD), heads * HEAD
    blocks = int(record[BLOCKS])
    q_codes, q_scales = as_bytes(scratch(ROWS * HEAD // 4)), scratch(2 * ROWS)
    codes, scales = as_bytes(scratch(ROWS * blocks * BLOCK // 4)), scratch(2 * ROWS * blocks)
    tile, sums = scratch(ROWS * BLOCK), scratch(ROWS * blocks * LANES)
    for first in range(top, min(top + _QUERIES_PER_TASK, queries), ROWS):
        count, start = min(ROWS, queries - first), window * queries + first
        query, result = q + (start * stride + head * HEAD), out + (start * width + head * HEAD)
        for row in range(count):
            quantise_group(query + row * stride, HEAD, q_codes + row * HEAD, q_scales + 2 * row)
            for i in range(0, HEAD, LINE):
                prefetch(query + ((row + ROWS) * stride + i))
                prefetch(result + (row * width + i))
        for block in range(blocks):
            _score(count, q_codes, q_scales, record, block * BLOCK, tile)
            for row in range(count):
                i = row * blocks + block
                scales[2 * i], scales[2 * i + 1] = _exponentiate(
                    tile + row * BLOCK, record + block * BLOCK, codes + i * BLOCK, sums + i * LANES
                )
        for row in range(count):
            _normalise(scales + 2 * row * blocks, sums + row * blocks * LANES, blocks)
        _sum_values(count, blocks, codes, scales, record, tile, result, width)


@inline
def _score(count: int, codes: Bytes, scales: Floats, record: Floats, start: int, tile: Floats) -> None:
    """Queries times the codes of the block of keys from `start` on -> tile [count, BLOCK]."""
    for left in range(0, BLOCK, PANEL):
        panel, sums = as_bytes(record + KEYS) + (start + left) * HEAD, record + (KEY_SUMS + start + left)
        multiply_streaming(count, 1, HEAD, codes, scales, panel, sums, tile + left, BLOCK, panel + AHEAD)


@inline
def _exponentiate(scores: Floats, record: Floats, codes: Bytes, sums: Floats) -> tuple[float, float]:
    """One query's products with a block's keys -> codes for weights relative to the top score.

    Returns that score, and the weight that one code stands for.
    """
    highs, mass, squares = splat(-math.inf), splat(0.0), splat(0.0)
    for i in range(0, BLOCK, LANES):
        score = load(scores + i) * load(record + (KEY_STEPS + i)) + load(record + (BIASES + i))
        store(scores + i, score)
        highs = maximum(highs, score)
    high = largest(highs)
    for i in range(0, BLOCK, LANES):
        weight = rough_exp2(load(scores + i) - high, TOP_CODE)
        mass, squares = mass + weight, squares + weight * weight
        if IS_NARROW:
            store(scores + i, weight)
        else:
            store(codes + i, weight)
    store(sums, mass)
    if not IS_NARROW:
        return high, 1.0
    top = int(TOP_CODE * ACTIVATION_NORM / larger_norm(squares))  # Whole, or equal weights would all round one way.
    for i in range(0, BLOCK, LANES):
        store(codes + i, load(scores + i) * (top / TOP_CODE))
    return high, TOP_CODE / top


@inline
def _normalise(scales: Floats, sums: Floats, blocks: int) -> None:
    """Turn what `_exponentiate` returned for each block into the step that makes all the weights add up to 1."""
    peak, mass = splat(-math.inf), splat(0.0)
    for block in range(blocks):
        peak = maximum(peak, scales[2 * block])
    for block in range(blocks):
        step = exp2(scales[2 * block] - peak)
        scales[2 * block], mass = first_lane(step), mass + load(sums + block * LANES) * step
    inverse = 1 / total(mass)
    for block in range(blocks):
        scales[2 * block] *= inverse * scales[2 * block + 1]


@inline
def _sum_values(
    count: int, blocks: int, codes: Bytes, scales: Floats, record: Floats, tile: Floats, out: Floats, stride: int
) -> None:
    """Probabilities times values. A record that was never written gives zeros."""
    for left in range(0, HEAD, PANEL):
        panel = as_bytes(record + VALUES) + left * CAPACITY
        multiply_streaming(count, blocks, BLOCK, codes, scales, panel, None, tile + left, HEAD, panel + AHEAD)
    for row in range(count):
        for i in range(0, HEAD, LANES):
            weighted = load(tile + (row * HEAD + i)) * load(record + (VALUE_STEPS + i)) if blocks else splat(0.0)
            store(out + (row * stride + i), weighted + load(record + (VALUE_MEANS + i)))
