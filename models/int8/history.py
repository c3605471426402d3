"""The decoder's attention to its own past, which is kept in float16 and read where it lies, whichever beam wrote it."""

import math

import torch
from torch import Tensor

from ..operations import HEAD, Cursor
from .buffers import dense, empty_floats
from .compiler import Floats, Halves, Integers, Kernel, inline
from .records import SCORE_SCALE
from .team import this_thread
from .vectors import LANES, exp2, given, largest, load, maximum, scratch, splat, store, total


def attend_history(qkv: Tensor, history: Tensor, cursor: Cursor) -> Tensor:
    (n, g, t, _), (windows, rows, context, pair) = qkv.shape, history.shape
    fits = n == windows and g <= rows and cursor.span <= context and cursor.positions.shape == (n, t)
    fits &= cursor.ancestry is None or cursor.ancestry.shape[:2] == (n, g)
    if not fits or 2 * qkv.shape[3] != 3 * pair or history.dtype != torch.float16:
        raise ValueError("these tokens do not fit the history")
    qkv, positions, out = (
        dense(qkv),
        cursor.positions.long().contiguous(),
        empty_floats(n, g, t, pair // 2),
    )
    ancestry = None if cursor.ancestry is None else cursor.ancestry.long()
    lineage = (0, 0, 0, 0) if ancestry is None else (ancestry.data_ptr(), *ancestry.stride())
    arguments = g, t, pair // 2, qkv.data_ptr(), positions.data_ptr(), history.data_ptr(), *history.stride()[:2]
    team = this_thread.team
    team.run(_record, n, *arguments)
    team.run(_attend, n * g * t, *arguments, *lineage, out.data_ptr())
    return out


@Kernel
def _record(
    window: int, g: int, t: int, width: int, qkv: Floats, positions: Integers,
    history: Halves, window_stride: int, row_stride: int,
) -> None:  # fmt: skip
    for row in range(g):
        for token in range(t):
            kv = qkv + (3 * ((window * g + row) * t + token) + 1) * width
            entry = history + (window * window_stride + row * row_stride + positions[window * t + token] * 2 * width)
            for i in range(0, 2 * width, LANES):
                store(entry + i, load(kv + i))


@Kernel
def _attend(
    task: int, g: int, t: int, width: int, qkv: Floats, positions: Integers,
    history: Halves, window_stride: int, row_stride: int,
    ancestry: Integers, window_step: int, row_step: int, position_step: int, out: Floats,
) -> None:  # fmt: skip
    """One token, with all its heads at once, so that each position is read in one sweep."""
    window, row, heads = task // (g * t), task // t % g, width // HEAD
    length = positions[window * t + task % t] + 1
    padded = -(-length // LANES) * LANES
    q, heard, scores = qkv + task * 3 * width, out + task * width, scratch(heads * padded)
    past, lineage = history + window * window_stride, ancestry + (window * window_step + row * row_step)
    for position in range(length):
        source = lineage[position * position_step] if given(ancestry) else row
        key = past + (source * row_stride + position * 2 * width)
        for head in range(heads):
            products = splat(0.0)
            for i in range(0, HEAD, LANES):
                products += load(q + (head * HEAD + i)) * load(key + (head * HEAD + i))
            scores[head * padded + position] = total(products * SCORE_SCALE)
    for head in range(heads):
        _softmax(scores + head * padded, length, padded)
    for position in range(length):
        source = lineage[position * position_step] if given(ancestry) else row
        value = past + (source * row_stride + position * 2 * width + width)
        for head in range(heads):
            weight = scores[head * padded + position]
            for i in range(0, HEAD, LANES):
                cell, share = heard + (head * HEAD + i), load(value + (head * HEAD + i)) * weight
                store(cell, load(cell) + share if position else share)


@inline
def _softmax(scores: Floats, length: int, padded: int) -> None:
    for i in range(length, padded):
        scores[i] = -math.inf
    highs, mass = splat(-math.inf), splat(0.0)
    for i in range(0, padded, LANES):
        highs = maximum(highs, load(scores + i))
    peak = largest(highs)
    for i in range(0, padded, LANES):
        weights = exp2(load(scores + i) - peak)
        store(scores + i, weights)
        mass += weights
    inverse = 1 / total(mass)
    for i in range(0, padded, LANES):
        store(scores + i, load(scores + i) * inverse)
