"""Turn floats into the two kinds of codes that tile.py's product reads."""

import torch
from numba import types
from torch import Tensor

from .compiler import ISA, Bytes, Floats, inline, instruction
from .dot import TERMS
from .narrow import IS_NARROW, OFFSET, activation_step, least_weight_step, store_starts
from .tile import PANEL
from .vectors import (
    FLOATS,
    LANES,
    LONG,
    WORDS,
    Builder,
    Value,
    as_floats,
    emit_round,
    largest,
    load,
    maximum,
    minimum,
    pick,
    read,
    rounded,
    smallest,
    splat,
    store,
    total,
    write,
)

BOTTOM_CODE, TOP_CODE = map(float, ISA.codes)
_WORDS = TERMS // 4  # Of one column, side by side in a panel.
TINY = 1e-20  # The least step, so that a constant input divides by something.


@inline
def quantise_group(x: Floats, count: int, codes: Bytes, scale: Floats) -> None:
    """Activations -> codes, and scale = (step, zero)."""
    if IS_NARROW:
        step = activation_step(x, count) + TINY
        low = -OFFSET * step
    else:
        lows = highs = load(x)
        for i in range(LANES, count, LANES):
            lows, highs = minimum(lows, load(x + i)), maximum(highs, load(x + i))
        low = smallest(lows)
        step = (largest(highs) - low) / (TOP_CODE - BOTTOM_CODE) + TINY
    inverse = 1 / step
    for i in range(0, count, LANES):
        store(codes + i, (load(x + i) - low) * inverse + BOTTOM_CODE)
    scale[0], scale[1] = step, low - BOTTOM_CODE * step


@inline
def pack_column(x: Floats, groups: int, group: int, column: int, codes: Bytes, panels: Bytes, sums: Floats) -> float:
    """Write weights x [groups * group] as one column of some panels and their sums, by way of `codes`. -> its step."""
    depth, lane = groups * group, column % PANEL
    highs = splat(0.0)
    for i in range(0, depth, LANES):
        highs = maximum(highs, maximum(load(x + i), 0.0 - load(x + i)))
    step = largest(highs) / 127 + TINY
    if IS_NARROW:
        for start in range(0, depth, group):
            step = max(step, least_weight_step(x + start, group))
    inverse = 1 / step
    for index in range(groups):
        partial = splat(0.0)
        for i in range(index * group, (index + 1) * group, LANES):
            code = rounded(load(x + i) * inverse)
            store(codes + i, code)
            partial += code
        place = (column - lane) * groups + index * PANEL + lane
        if IS_NARROW:
            store_starts(sums + place, partial)
        else:
            sums[place] = total(partial)
    source, target = as_floats(codes), as_floats(panels + ((column - lane) * depth + lane * TERMS))
    for i in range(0, depth // 4, _WORDS):  # Four codes at a time.
        for word in range(_WORDS):
            target[i * PANEL + word] = source[i + word]
    return step


@instruction(types.void)
def pack_rows(builder: Builder, target: Value, x: Value, stride: Value, inverses: Value) -> None:
    """Write TERMS rows of a vector of columns, each times its inverse step, to their place in a panel."""
    words = [WORDS(None)] * _WORDS
    for row in range(TERMS):
        values = read(builder, builder.gep(x, [builder.mul(stride, LONG(row))]), FLOATS)
        byte = builder.and_(emit_round(builder, builder.fmul(values, inverses)), WORDS([255] * LANES))
        words[row // 4] = builder.or_(words[row // 4], builder.shl(byte, WORDS([8 * (row % 4)] * LANES)))
    write(builder, target, pick(builder, words, (word * LANES + i for i in range(LANES) for word in range(_WORDS))))


def columns_of(panels: Tensor, depth: int) -> Tensor:
    """Panels, flat in the last dimension -> a view [..., panels, PANEL, depth / TERMS], TERMS codes an element."""
    pieces = panels.view(torch.int32 if TERMS == 4 else torch.int64)
    return pieces.unflatten(-1, (-1, depth // TERMS, PANEL)).mT
