"""A linear layer on int8 weights, with its layer norm, bias, GELU and residual done on the way in and out."""

import math

import torch
from torch import Tensor

from ..operations import Linear, Norm
from .buffers import address, dense, empty_floats, untouched_zeros
from .compiler import Bytes, Floats, Kernel, Vector, inline
from .pool import this_thread
from .quantise import columns_of, pack_column, quantise_group
from .tile import AHEAD, PANEL, ROWS, multiplier, multiply_streaming
from .vectors import (
    LANES,
    LINE,
    as_bytes,
    as_halves,
    exp2,
    given,
    load,
    maximum,
    minimum,
    prefetch,
    scratch,
    splat,
    store,
    total,
)

GROUP = 128  # The bound on 16-bit sums (`narrow`) holds for no larger group.
BAND = 120  # Rows whose codes stay in a core's cache while every panel passes by.
_ROWS_PER_TASK = 16
_FEW_ROWS = 40  # Up to these, as in a decoding step, a product waits for its weights more than it computes.
_PACE = PANEL // 4  # Each of a band's first four tiles fetches a quarter of the next panel.
multiply = multiplier(_PACE, level=2)


class Int8Linear(Linear):
    """Weights have a step per output, and activations one per group of inputs, so an outlier spoils only its own."""

    def __init__(self, weight: Tensor, bias: Tensor | None, norm: Norm | None = None, gelu: bool = False) -> None:
        self.width, self.depth = weight.shape
        self.gelu, self._panel_count = gelu, -(-self.width // PANEL)
        group = max(size for size in range(16, GROUP + 1, 16) if self.depth % size == 0)
        self._groups, columns = self.depth // group, self._panel_count * PANEL
        self._panels = untouched_zeros(columns * self.depth // 4)
        self._columns = columns_of(self._panels, self.depth)
        self._sums, self._steps, self._biases = (untouched_zeros(count * columns) for count in (self._groups, 1, 1))
        if bias is not None:
            self._biases[: self.width] = bias
        self._norm = dense(torch.cat(norm)) if norm else None  # Folded into the weights, it would double the error.
        self._input = self._groups, group, address(self._norm)
        self._layer = self._groups, group, self.width, *map(address, (self._panels, self._sums, self._steps))
        half = weight.dtype == torch.float16
        weight = weight.contiguous() if half else dense(weight)
        this_thread.pool.run(_pack_panel, self._panel_count, *self._layer, half, address(weight))

    def __call__(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        *leading, depth = x.shape
        shape, rows, pool = (*leading, self.width), math.prod(leading), this_thread.pool
        if depth != self.depth or (residual is not None and residual.shape != shape):
            raise ValueError(f"a layer from {self.depth} to {self.width} values was given the wrong shape")
        (x, stride), residual = _evenly_spaced(x), None if residual is None else dense(residual)
        room, out = empty_floats(rows * (depth // 4 + 2 * self._groups)), empty_floats(*shape)
        codes = rows, room.data_ptr(), room.data_ptr() + rows * depth
        pool.run(_quantise_rows, -(-rows // _ROWS_PER_TASK), *codes, *self._input, x.data_ptr(), stride)
        bands = -(-rows // BAND)
        strips = 1 if pool.cores == 1 else min(self._panel_count, pool.cores * (2 if bands > 1 else 1))
        ending = self._biases.data_ptr(), self.gelu, address(residual), out.data_ptr()
        pool.run(_multiply_band, bands * strips, strips, *codes, *self._layer, *ending)
        return out

    def rows(self, indices: Tensor) -> Tensor:
        codes = self._columns[indices // PANEL, indices % PANEL].contiguous().view(torch.int8)
        return codes * self._steps[indices, None]


def _evenly_spaced(x: Tensor) -> tuple[Tensor, int]:
    """x and the distance between its rows. A convolution's rows overlap, and are read where they lie."""
    if x.dim() == 3 and len(x) == 1 and x.stride(2) == 1 and x.dtype is torch.float32:
        return x, x.stride(1)
    return dense(x), x.shape[-1]


@Kernel
def _pack_panel(
    panel: int, groups: int, group: int, width: int, panels: Bytes, sums: Floats, steps: Floats,
    half: int, weights: Floats,
) -> None:  # fmt: skip
    depth = groups * group
    widened, codes = scratch(depth), as_bytes(scratch(depth // 4))
    for column in range(panel * PANEL, min((panel + 1) * PANEL, width)):
        if half:
            for i in range(0, depth, LANES):
                store(widened + i, load(as_halves(weights) + (column * depth + i)))
        row = widened if half else weights + column * depth
        steps[column] = pack_column(row, groups, group, column, codes, panels, sums)


@Kernel
def _quantise_rows(
    task: int, rows: int, codes: Bytes, scales: Floats, groups: int, group: int, norm: Floats, x: Floats, stride: int
) -> None:
    depth = groups * group
    normalised = scratch(depth)
    for row in range(task * _ROWS_PER_TASK, min((task + 1) * _ROWS_PER_TASK, rows)):
        values = x + row * stride
        if given(norm):
            _normalise(values, depth, norm, norm + depth, normalised)
            values = normalised
        for index in range(groups):
            place = row * groups + index
            quantise_group(values + index * group, group, codes + place * group, scales + 2 * place)


@inline
def _normalise(x: Floats, count: int, gain: Floats, shift: Floats, out: Floats) -> None:
    sums = squares = splat(0.0)
    for i in range(0, count, LANES):
        sums += load(x + i)
    mean = total(sums) / count
    for i in range(0, count, LANES):
        centred = load(x + i) - mean
        squares += centred * centred
    inverse = 1 / math.sqrt(total(squares) / count + 1e-5)
    for i in range(0, count, LANES):
        store(out + i, (load(x + i) - mean) * inverse * load(gain + i) + load(shift + i))


@Kernel
def _multiply_band(
    task: int, strips: int, rows: int, codes: Bytes, scales: Floats,
    groups: int, group: int, width: int, panels: Bytes, sums: Floats, steps: Floats, biases: Floats,
    gelu: int, residual: Floats, out: Floats,
) -> None:  # fmt: skip
    """One band of rows times one strip of panels."""
    top, strip, depth, panel_count = task // strips * BAND, task % strips, groups * group, -(-width // PANEL)
    tile = scratch(ROWS * PANEL)
    for left in range(strip * panel_count // strips * PANEL, (strip + 1) * panel_count // strips * PANEL, PANEL):
        panel, panel_sums = panels + left * depth, sums + left * groups
        for first in range(top, min(top + BAND, rows), ROWS):
            count = min(ROWS, rows - first)
            row_codes, row_scales = codes + first * depth, scales + 2 * first * groups
            corner = first * width + left
            for row in range(count):
                for i in range(0, PANEL, LINE):
                    prefetch(out + (corner + row * width + i))
                    if given(residual):
                        prefetch(residual + (corner + row * width + i))
            if first == 0 and rows <= _FEW_ROWS:
                ahead = panel + AHEAD
                multiply_streaming(count, groups, group, row_codes, row_scales, panel, panel_sums, tile, PANEL, ahead)
            else:
                ahead = panel + depth * (PANEL + min((first - top) // ROWS, 3) * _PACE)
                multiply(count, groups, group, row_codes, row_scales, panel, panel_sums, tile, PANEL, ahead)
            for row in range(count):
                place = corner + row * width
                _finish(tile + row * PANEL, steps + left, biases + left, gelu, residual, out, place, width - left)


@inline
def _finish(
    row: Floats, steps: Floats, biases: Floats, gelu: int, residual: Floats, out: Floats, place: int, room: int
) -> None:
    """One row of a tile -> out[place:], which has `room` columns left."""
    for i in range(0, PANEL, LANES):
        store(row + i, load(row + i) * load(steps + i) + load(biases + i))
    if gelu:
        for i in range(0, PANEL, LANES):
            store(row + i, _gelu(load(row + i)))
    if room < PANEL:
        for i in range(room):
            out[place + i] = row[i] + residual[place + i] if given(residual) else row[i]
    else:
        for i in range(0, PANEL, LANES):
            store(out + (place + i), load(row + i) + load(residual + (place + i)) if given(residual) else load(row + i))


@inline
def _gelu(x: Vector) -> Vector:
    """The normal distribution as the logistic of an odd polynomial; within 0.0001 of the exact GELU."""
    near = minimum(maximum(x, -7.0), 7.0)
    square = near * near
    return x / (1.0 + exp2(near * ((0.00101426 * square - 0.10677572) * square - 2.30112134)))
