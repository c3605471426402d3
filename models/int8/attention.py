"""Attention to audio frames whose keys and values are int8, for the encoder and for the decoder's cross-attention.

Each head of each window has one record. Keys lose their mean, which a softmax cancels, and have a step each. Values
lose theirs until the end, and have a step per channel. Probabilities have a step per block of frames, so that the faint
ones far from a peak still count.
"""

import math

import torch
from torch import Tensor

from ..operations import HEAD
from .buffers import address, dense, empty_floats
from .compiler import Bytes, Floats, Kernel, inline
from .quantise import TINY, TOP_CODE, pack_column, quantise_group
from .team import this_thread
from .tile import PANEL, ROWS, multiply
from .vectors import (
    LANES,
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
    store_interleaved,
    total,
)

BLOCK = 128
CAPACITY = 12 * BLOCK  # Whisper's 1,500 frames, in whole blocks.
SCORE_SCALE = HEAD**-0.5 * math.log2(math.e)  # Scores are powers of two.
_LOG2_E = math.log2(math.e)
_QUERIES_PER_TASK = 120

# A record's parts, by their offsets in floats.
_BLOCKS = 0  # How many are in use.
_VALUE_MEANS = 16
_VALUE_STEPS = _VALUE_MEANS + HEAD
_KEY_STEPS = _VALUE_STEPS + HEAD
_KEY_SUMS = _KEY_STEPS + CAPACITY
_BIASES = _KEY_SUMS + CAPACITY
_KEYS = _BIASES + CAPACITY  # Panels of frames.
_VALUES = _KEYS + CAPACITY * HEAD // 4  # Panels of channels.
RECORD = _VALUES + CAPACITY * HEAD // 4


def write_records(records: Tensor, kv: Tensor, bias: Tensor | None) -> None:
    """Fill records [n, heads, RECORD] from the last 2d values of each frame of kv [n, f, >= 2d], and a bias [f]."""
    (n, heads, _), (windows, frames, stride) = records.shape, kv.shape
    if windows != n or frames > CAPACITY or stride < 2 * heads * HEAD or (bias is not None and len(bias) != frames):
        raise ValueError("these keys and values do not fit the memory")
    kv, bias = dense(kv), None if bias is None else dense(bias)
    source = kv[..., -2 * heads * HEAD :].data_ptr(), frames, stride, address(bias)
    this_thread.team.run(_write_record, n * heads, records.data_ptr(), records.stride(0), heads, *source)


def attend_records(q: Tensor, records: Tensor) -> Tensor:
    """Queries are the first d values of each row of q [n, queries, >= d] -> [n, queries, d]."""
    (n, heads, _), (windows, queries, stride) = records.shape, q.shape
    if windows != n or stride < heads * HEAD:
        raise ValueError("these queries do not fit the memory")
    q, out, parts = dense(q), empty_floats(n, queries, heads * HEAD), -(-queries // _QUERIES_PER_TASK)
    arguments = records.data_ptr(), records.stride(0), heads, q.data_ptr(), queries, stride, out.data_ptr()
    this_thread.team.run(_attend, n * heads * parts, parts, *arguments)
    return out


def read_keys(records: Tensor) -> Tensor:
    """One head's records [n, RECORD] -> its keys, less their mean, [n, CAPACITY, HEAD]."""
    panels = records[:, _KEYS:_VALUES].unflatten(1, (-1, HEAD // 4, PANEL))
    codes = panels.transpose(2, 3).reshape(-1, CAPACITY, HEAD // 4).view(torch.int8)
    return codes * (records[:, _KEY_STEPS:_KEY_SUMS, None] / SCORE_SCALE)


@Kernel
def _write_record(
    task: int, records: Floats, spacing: int, heads: int, kv: Floats, frames: int, stride: int, bias: Floats
) -> None:
    window, head = task // heads, task % heads
    record, keys = records + (window * spacing + head * RECORD), kv + (window * frames * stride + head * HEAD)
    blocks = -(-frames // BLOCK)
    record[_BLOCKS] = blocks
    copy, means, key_codes = scratch(BLOCK * blocks * HEAD), scratch(HEAD), as_bytes(scratch(HEAD // 4))
    _centre(keys, frames, stride, copy, means)
    for frame in range(frames):
        step = pack_column(copy + frame * HEAD, 1, HEAD, frame, key_codes, as_bytes(record + _KEYS), record + _KEY_SUMS)
        record[_KEY_STEPS + frame] = step * SCORE_SCALE
        record[_BIASES + frame] = bias[frame] * _LOG2_E if given(bias) else 0.0
    for frame in range(frames, blocks * BLOCK):
        record[_KEY_STEPS + frame], record[_KEY_SUMS + frame], record[_BIASES + frame] = 0.0, 0.0, -math.inf
    _centre(keys + heads * HEAD, frames, stride, copy, record + _VALUE_MEANS)
    _pack_values(copy, frames, record)


@inline
def _centre(x: Floats, frames: int, stride: int, out: Floats, means: Floats) -> None:
    """Gather one head's frames, less their mean, and pad them with zeros to a multiple of four."""
    for i in range(0, HEAD, LANES):
        store(means + i, splat(0.0))
    for frame in range(frames):
        for i in range(0, HEAD, LANES):
            value = load(x + (frame * stride + i))
            store(out + (frame * HEAD + i), value)
            store(means + i, load(means + i) + value * (1 / frames))
    for frame in range(-(-frames // 4) * 4):
        for i in range(0, HEAD, LANES):
            cell = out + (frame * HEAD + i)
            store(cell, load(cell) - load(means + i) if frame < frames else splat(0.0))


@inline
def _pack_values(values: Floats, frames: int, record: Floats) -> None:
    for i in range(0, HEAD, LANES):
        highs = splat(0.0)
        for frame in range(frames):
            value = load(values + (frame * HEAD + i))
            highs = maximum(highs, maximum(value, 0.0 - value))
        steps = highs / 127.0 + TINY
        store(record + (_VALUE_STEPS + i), steps)
        panel, inverse = record + (_VALUES + i // PANEL * PANEL * CAPACITY // 4 + i % PANEL), 1.0 / steps
        for frame in range(0, frames, 4):
            x = values + (frame * HEAD + i)
            a, b, c, d = load(x), load(x + HEAD), load(x + 2 * HEAD), load(x + 3 * HEAD)
            store_interleaved(panel + frame // 4 * PANEL, a * inverse, b * inverse, c * inverse, d * inverse)


@Kernel
def _attend(
    task: int, parts: int, records: Floats, spacing: int, heads: int, q: Floats, queries: int, stride: int, out: Floats
) -> None:
    """Some of a window's queries, for one head. They go through a tile at a time, so scores never leave the cache."""
    window, head, top = task // parts // heads, task // parts % heads, task % parts * _QUERIES_PER_TASK
    record = records + (window * spacing + head * RECORD)
    blocks, keys, values = int(record[_BLOCKS]), as_bytes(record + _KEYS), as_bytes(record + _VALUES)
    frames = blocks * BLOCK
    q_codes, q_scales = as_bytes(scratch(ROWS * HEAD // 4)), scratch(2 * ROWS)
    codes, scales = as_bytes(scratch(ROWS * frames // 4)), scratch(2 * ROWS * blocks)
    scores, sums, heard = scratch(ROWS * BLOCK), scratch(ROWS * blocks * LANES), scratch(ROWS * HEAD)
    for first in range(top, min(top + _QUERIES_PER_TASK, queries), ROWS):
        count, start = min(ROWS, queries - first), window * queries + first
        for row in range(count):
            query = q + ((start + row) * stride + head * HEAD)
            quantise_group(query, HEAD, q_codes + row * HEAD, q_scales + 2 * row)
            for i in range(0, HEAD, 16):
                prefetch(query + (ROWS * stride + i))
                prefetch(out + (((start + row) * heads + head) * HEAD + i))
        for block in range(blocks):
            for left in range(0, BLOCK, PANEL):
                panel, key_sums = keys + (block * BLOCK + left) * HEAD, record + (_KEY_SUMS + block * BLOCK + left)
                multiply(count, 1, HEAD, q_codes, q_scales, panel, key_sums, scores + left, BLOCK, panel)
            for row in range(count):
                i = row * blocks + block
                scales[2 * i] = _weigh(
                    scores + row * BLOCK, record + block * BLOCK, codes + i * BLOCK, sums + i * LANES
                )
        for row in range(count):
            _balance(scales + 2 * row * blocks, sums + row * blocks * LANES, blocks)
        for left in range(0, HEAD, PANEL):
            panel = values + left * CAPACITY
            multiply(count, blocks, BLOCK, codes, scales, panel, None, heard + left, HEAD, panel)
        for row in range(count):
            for i in range(0, HEAD, LANES):
                mix = load(heard + (row * HEAD + i)) * load(record + (_VALUE_STEPS + i)) if blocks else splat(0.0)
                store(out + (((start + row) * heads + head) * HEAD + i), mix + load(record + (_VALUE_MEANS + i)))


@inline
def _weigh(scores: Floats, record: Floats, codes: Bytes, sums: Floats) -> float:
    """One query's products with a block's keys -> codes for weights relative to the top score. Returns that."""
    highs, mass = splat(-math.inf), splat(0.0)
    for i in range(0, BLOCK, LANES):
        score = load(scores + i) * load(record + (_KEY_STEPS + i)) + load(record + (_BIASES + i))
        store(scores + i, score)
        highs = maximum(highs, score)
    high = largest(highs)
    for i in range(0, BLOCK, LANES):
        weight = rough_exp2(load(scores + i) - high, TOP_CODE)
        store(codes + i, weight)
        mass += weight
    store(sums, mass)
    return high


@inline
def _balance(scales: Floats, sums: Floats, blocks: int) -> None:
    """Turn each block's highest score into the step that makes all the weights add up to 1."""
    peak, mass = splat(-math.inf), splat(0.0)
    for block in range(blocks):
        peak = maximum(peak, scales[2 * block])
    for block in range(blocks):
        step = exp2(scales[2 * block] - peak)
        scales[2 * block], mass = first_lane(step), mass + load(sums + block * LANES) * step
    inverse = 1 / total(mass)
    for block in range(blocks):
        scales[2 * block] *= inverse
