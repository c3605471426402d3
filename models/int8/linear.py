"""A linear layer on int8 weights, with its layer norm, bias, GELU and residual done on the way in and out."""

import torch
from torch import Tensor

from ..operations import Linear, Norm
from .buffers import empty_floats
from .compiler import Bytes, Floats, Halves, Kernel, Vector, inline
from .quantise import pack_column, quantise_group
from .team import this_thread
from .tile import PANEL, ROWS, multiply
from .vectors import LANES, as_bytes, exp2, given, load, maximum, minimum, scratch, splat, store, total

BAND = 120  # Rows whose codes stay in a core's cache while every panel passes by.
_ROWS_PER_TASK = 16


class Int8Linear(Linear):
    """Weights have a step per output, and activations one per group of inputs, so an outlier spoils only its own."""

    def __init__(self, weight: Tensor, bias: Tensor | None, norm: Norm | None = None, gelu: bool = False) -> None:
        self.width, self.depth = weight.shape
        self.normalise, self.gelu = norm is not None, gelu
        self.group = max(size for size in range(16, 129, 16) if self.depth % size == 0)
        self.groups, self.panel_count = self.depth // self.group, -(-self.width // PANEL)
        columns = self.panel_count * PANEL
        panels = empty_floats(columns * self.depth // 4)
        sums, steps, biases = (empty_floats(columns * count).zero_() for count in (self.groups, 1, 1))
        if bias is not None:
            biases[: self.width] = bias
        self._tensors = panels, sums, steps, biases
        self._layer = self.groups, self.group, self.width, *(tensor.data_ptr() for tensor in self._tensors)
        self._pack(weight, norm)

    def _pack(self, weight: Tensor, norm: Norm | None) -> None:
        half = weight.dtype == torch.float16
        weight = (weight if half else weight.float()).contiguous()
        gain, shift = (part.float().contiguous() for part in norm or (torch.ones(self.depth), torch.zeros(self.depth)))
        source = (0, weight.data_ptr()) if half else (weight.data_ptr(), 0)
        this_thread.team.run(_pack_panel, self.panel_count, *self._layer, *source, gain.data_ptr(), shift.data_ptr())

    def __call__(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        *leading, depth = x.shape
        out = empty_floats(*leading, self.width)
        if depth != self.depth or (residual is not None and residual.shape != out.shape):
            raise ValueError(f"a layer from {self.depth} to {self.width} values was given the wrong shape")
        x, rows, team = x.float().contiguous(), x.numel() // depth, this_thread.team
        residual = None if residual is None else residual.float().contiguous()
        room = empty_floats(rows * (depth // 4 + 2 * self.groups))
        codes = rows, room.data_ptr(), room.data_ptr() + rows * depth
        team.run(
            _quantise_rows, -(-rows // _ROWS_PER_TASK), *codes, self.groups, self.group, x.data_ptr(), self.normalise
        )
        bands = -(-rows // BAND)
        strips = 1 if team.cores == 1 else min(self.panel_count, team.cores * (2 if bands > 1 else 1))
        ending = self.gelu, 0 if residual is None else residual.data_ptr(), out.data_ptr()
        team.run(_multiply_band, bands * strips, strips, *codes, *self._layer, *ending)
        return out


@Kernel
def _pack_panel(
    panel: int, groups: int, group: int, width: int, panels: Bytes, sums: Floats, steps: Floats, biases: Floats,
    floats: Floats, halves: Halves, gain: Floats, shift: Floats,
) -> None:  # fmt: skip
    """The norm's gain goes into the weights, and its shift into the bias."""
    depth = groups * group
    row, codes = scratch(depth), as_bytes(scratch(depth // 4))
    for column in range(panel * PANEL, min((panel + 1) * PANEL, width)):
        shifted = splat(0.0)
        for i in range(0, depth, LANES):
            weights = load(floats + (column * depth + i)) if given(floats) else load(halves + (column * depth + i))
            shifted += weights * load(shift + i)
            store(row + i, weights * load(gain + i))
        biases[column] += total(shifted)
        steps[column] = pack_column(row, groups, group, column, codes, panels, sums)


@Kernel
def _quantise_rows(
    task: int, rows: int, codes: Bytes, scales: Floats, groups: int, group: int, x: Floats, normalise: int
) -> None:
    """Normalising a row leaves its codes as they are, and changes only what they stand for."""
    depth = groups * group
    for row in range(task * _ROWS_PER_TASK, min((task + 1) * _ROWS_PER_TASK, rows)):
        mean, inverse = _moments(x + row * depth, depth) if normalise else (0.0, 1.0)
        for index in range(row * groups, (row + 1) * groups):
            scale = scales + 2 * index
            quantise_group(x + index * group, group, codes + index * group, scale)
            scale[0], scale[1] = scale[0] * inverse, (scale[1] - mean) * inverse


@inline
def _moments(x: Floats, count: int) -> tuple[float, float]:
    """The mean, and one over the standard deviation."""
    sums = squares = splat(0.0)
    for i in range(0, count, LANES):
        sums += load(x + i)
    mean = total(sums) / count
    for i in range(0, count, LANES):
        centred = load(x + i) - mean
        squares += centred * centred
    return mean, (total(squares) / count + 1e-5) ** -0.5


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
        panel = panels + left * depth
        for first in range(top, min(top + BAND, rows), ROWS):
            count = min(ROWS, rows - first)
            ahead = panel + (4 + min((first - top) // ROWS, 3)) * (depth * PANEL // 4)
            row_codes, row_scales = codes + first * depth, scales + 2 * first * groups
            multiply(count, groups, group, row_codes, row_scales, panel, sums + left * groups, tile, PANEL, ahead)
            for row in range(count):
                for i in range(0, PANEL, LANES):
                    column, cell = left + i, tile + (row * PANEL + i)
                    y = load(cell) * load(steps + column) + load(biases + column)
                    y = _gelu(y) if gelu else y
                    place = (first + row) * width + column
                    if column + LANES <= width:
                        store(out + place, y + load(residual + place) if given(residual) else y)
                    else:
                        store(cell, y)
                        for lane in range(width - column):
                            out[place + lane] = cell[lane] + residual[place + lane] if given(residual) else cell[lane]


@inline
def _gelu(x: Vector) -> Vector:
    """The normal distribution as the logistic of an odd polynomial; within 0.0001 of the exact GELU."""
    near = minimum(maximum(x, -7.0), 7.0)
    square = near * near
    return x / (1.0 + exp2(near * ((0.00101426 * square - 0.10677572) * square - 2.30112134)))
