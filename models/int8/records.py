"""Keys and values in int8: one record for each head of each window.

Keys lose their mean, which a softmax cancels, and have a step each. Values lose theirs until the end, and have a step
per channel.
"""

import math

import torch
from torch import Tensor

from ..operations import HEAD
from .buffers import address, dense
from .compiler import Floats, Kernel, inline
from .dot import TERMS
from .narrow import IS_NARROW, least_column_steps
from .pool import this_thread
from .quantise import TINY, columns_of, pack_column, pack_rows
from .tile import PANEL
from .vectors import LANES, LOG2_E, as_bytes, given, load, maximum, scratch, splat, store

BLOCK = 128  # Frames. The bound on 16-bit sums (`narrow`) holds for no larger block.
CAPACITY = 12 * BLOCK  # Whisper's 1,500 frames, in whole blocks.
SCORE_SCALE = HEAD**-0.5 * LOG2_E  # Scores are powers of two.

# A record's parts, by their offsets in floats.
BLOCKS = 0  # How many are in use.
VALUE_MEANS = 16
VALUE_STEPS = VALUE_MEANS + HEAD
KEY_STEPS = VALUE_STEPS + HEAD
KEY_SUMS = KEY_STEPS + CAPACITY
BIASES = KEY_SUMS + CAPACITY
KEYS = BIASES + CAPACITY  # Panels of frames.
VALUES = KEYS + CAPACITY * HEAD // 4  # Panels of channels.
RECORD = VALUES + CAPACITY * HEAD // 4


def write_records(records: Tensor, kv: Tensor, bias: Tensor | None) -> None:
    """Fill records [n, heads, RECORD] from the last 2d values of each frame of kv [n, f, >= 2d], and a bias [f]."""
    (n, heads, _), (windows, frames, stride) = records.shape, kv.shape
    if windows != n or frames > CAPACITY or stride < 2 * heads * HEAD or (bias is not None and len(bias) != frames):
        raise ValueError("these keys and values do not fit the cache")
    kv, bias = dense(kv), None if bias is None else dense(bias)
    source = kv[..., -2 * heads * HEAD :].data_ptr(), frames, stride, address(bias)
    this_thread.pool.run(_write_record, n * heads, records.data_ptr(), records.stride(0), heads, *source)


def read_keys(records: Tensor) -> Tensor:
    """One head's records [n, RECORD] -> its keys, less their mean, [n, CAPACITY, HEAD]."""
    codes = columns_of(records[:, KEYS:VALUES], HEAD).flatten(1, 2).view(torch.int8)
    return codes * (records[:, KEY_STEPS:KEY_SUMS, None] / SCORE_SCALE)


@Kernel
def _write_record(
    task: int, records: Floats, spacing: int, heads: int, kv: Floats, frames: int, stride: int, bias: Floats
) -> None:
    window, head = task // heads, task % heads
    record, keys = records + (window * spacing + head * RECORD), kv + (window * frames * stride + head * HEAD)
    blocks = -(-frames // BLOCK)
    record[BLOCKS] = blocks
    copy, means, key_codes = scratch(BLOCK * blocks * HEAD), scratch(HEAD), as_bytes(scratch(HEAD // 4))
    _centre(keys, frames, stride, copy, means)
    for frame in range(frames):
        step = pack_column(copy + frame * HEAD, 1, HEAD, frame, key_codes, as_bytes(record + KEYS), record + KEY_SUMS)
        record[KEY_STEPS + frame] = step * SCORE_SCALE
        record[BIASES + frame] = bias[frame] * LOG2_E if given(bias) else 0.0
    for frame in range(frames, blocks * BLOCK):
        record[KEY_STEPS + frame], record[KEY_SUMS + frame], record[BIASES + frame] = 0.0, 0.0, -math.inf
    _centre(keys + heads * HEAD, frames, stride, copy, record + VALUE_MEANS)
    _pack_values(copy, frames, record)


@inline
def _centre(x: Floats, frames: int, stride: int, out: Floats, means: Floats) -> None:
    """Gather one head's frames, less their mean, and pad them with zeros to a multiple of TERMS."""
    for i in range(0, HEAD, LANES):
        store(means + i, splat(0.0))
    for frame in range(frames):
        for i in range(0, HEAD, LANES):
            value = load(x + (frame * stride + i))
            store(out + (frame * HEAD + i), value)
            store(means + i, load(means + i) + value * (1 / frames))
    for frame in range(-(-frames // TERMS) * TERMS):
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
        if IS_NARROW:
            for start in range(0, frames, BLOCK):
                steps = maximum(
                    steps, least_column_steps(values + (start * HEAD + i), min(BLOCK, frames - start), HEAD)
                )
        store(record + (VALUE_STEPS + i), steps)
        panel, inverses = as_bytes(record + VALUES) + (i // PANEL * PANEL * CAPACITY + i % PANEL * TERMS), 1.0 / steps
        for frame in range(0, frames, TERMS):
            pack_rows(panel + frame * PANEL, values + (frame * HEAD + i), HEAD, inverses)
