"""All that lies between two products, in one kernel."""

# mypy: allow-untyped-defs

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..operations import Norm
from . import OPTIONS

ROWS = 1  # To a program.
WIDEST_NORM = 2048  # One size, so that the check at start compiles what every model runs.
LANES = 1024  # Quantised at a time.
FLOAT8, FLOAT8_MAX = torch.float8_e4m3fn, 448.0

Prepared = tuple[Tensor, Tensor | None]  # A product's input [m, d], and in float8 each row's scale [m, 1].


@triton.jit(do_not_specialize=["rows"])
def _add_and_norm(
    X, RESIDUAL, WEIGHT, BIAS, OUT, SCALES, rows, width,
    ADDS: tl.constexpr, QUANTISES: tl.constexpr, LARGEST: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr,
):  # fmt: skip
    row, lanes = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS), tl.arange(0, LANES)[None, :]
    inside, cells = (row[:, None] < rows) & (lanes < width), row[:, None] * width + lanes
    x = tl.load(X + cells, inside, 0.0).to(tl.float32)
    if ADDS:
        stored = (x + tl.load(RESIDUAL + cells, inside, 0.0).to(tl.float32)).to(X.dtype.element_ty)
        tl.store(X + cells, stored, inside)
        x = stored.to(tl.float32)  # So that an overflow shows at once.
    x = tl.where(inside, x - (tl.sum(x, 1) / width)[:, None], 0.0)
    x *= tl.rsqrt(tl.sum(x * x, 1) / width + 1e-5)[:, None]
    x *= tl.load(WEIGHT + lanes, lanes < width, 0.0).to(tl.float32)
    x += tl.load(BIAS + lanes, lanes < width, 0.0).to(tl.float32)
    if QUANTISES:
        scale = tl.max(tl.abs(x), 1) / LARGEST + 1e-20
        tl.store(SCALES + row, scale, row < rows)
        x *= (1 / scale)[:, None]
    tl.store(OUT + cells, x.to(OUT.dtype.element_ty), inside)


@triton.jit(do_not_specialize=["rows"])
def _quantise(
    X, OUT, SCALES, rows, width, GELU: tl.constexpr, LARGEST: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr
):
    """The second pass finds its rows in the cache. A GELU is no larger than its input, or than 0.2 if that is less."""
    row, lanes = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS), tl.arange(0, LANES)[None, :]
    is_row, cells = row[:, None] < rows, row[:, None] * width + lanes
    largest = tl.full([ROWS, LANES], 0.2 if GELU else 1e-10, tl.float32)
    for first in range(0, width, LANES):
        x = tl.load(X + cells + first, is_row & (lanes + first < width), 0.0).to(tl.float32)
        largest = tl.maximum(largest, x if GELU else tl.abs(x))
    scale = tl.max(largest, 1) / LARGEST
    tl.store(SCALES + row, scale, row < rows)
    factor = (1 / scale)[:, None]
    for first in range(0, width, LANES):
        inside = is_row & (lanes + first < width)
        x = tl.load(X + cells + first, inside, 0.0).to(tl.float32)
        if GELU:  # The tanh form, as x * sigmoid.
            x = tl.fdiv(x, 1 + tl.exp2(x * (-2.3022082 - 0.1029432 * x * x)))
        tl.store(OUT + cells + first, (x * factor).to(OUT.dtype.element_ty), inside)


def add_and_norm(x: Tensor, residual: Tensor | None, norm: Norm, float8: bool) -> Prepared:
    """Add the residual to a contiguous x [m, d], in place. Returns that, normed and quantised."""
    rows, width = x.shape
    out, scales = _float8_like(x) if float8 else (torch.empty_like(x), None)
    _add_and_norm[triton.cdiv(rows, ROWS),](
        x, x if residual is None else residual.contiguous(), *norm, out, x if scales is None else scales, rows, width,
        ADDS=residual is not None, QUANTISES=float8, LARGEST=FLOAT8_MAX, ROWS=ROWS, LANES=WIDEST_NORM, **OPTIONS,
    )  # fmt: skip
    return out, scales


def quantise(x: Tensor, gelu: bool) -> Prepared:
    """A contiguous x [m, d], or its GELU, in float8."""
    out, scales = _float8_like(x)
    _quantise[triton.cdiv(len(x), ROWS),](
        x, out, scales, *x.shape, GELU=gelu, LARGEST=FLOAT8_MAX, ROWS=ROWS, LANES=LANES, **OPTIONS
    )
    return out, scales


def _float8_like(x: Tensor) -> tuple[Tensor, Tensor]:
    return torch.empty_like(x, dtype=FLOAT8), x.new_empty(len(x), 1, dtype=torch.float32)
