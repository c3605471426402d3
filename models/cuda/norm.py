"""All that lies between two products, in one pass over the rows."""

# mypy: allow-untyped-defs

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..operations import Norm

ROWS = 1  # To a program.
LANES = (2048, 8192)  # Just two sizes, so that the check at start compiles what every model runs.
FLOAT8, FLOAT8_MAX = torch.float8_e4m3fn, 448.0

Prepared = tuple[Tensor, Tensor | None]  # A product's input [m, d], and in float8 each row's scale [m, 1].


@triton.jit(do_not_specialize=["rows"])
def _add_and_norm(
    X, RESIDUAL, WEIGHT, BIAS, OUT, SCALES, rows, width,
    GELU: tl.constexpr, ADDS: tl.constexpr, NORM: tl.constexpr, QUANTISES: tl.constexpr,
    LARGEST: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr,
):  # fmt: skip
    row, lanes = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS), tl.arange(0, LANES)[None, :]
    inside, cells = (row[:, None] < rows) & (lanes < width), row[:, None] * width + lanes
    x = tl.load(X + cells, inside, 0.0).to(tl.float32)
    if GELU:
        x *= 0.5 + 0.5 * tl.erf(x * 0.7071067811865476)
    if ADDS:
        x += tl.load(RESIDUAL + cells, inside, 0.0).to(tl.float32)
    if GELU or ADDS:
        stored = x.to(X.dtype.element_ty)
        tl.store(X + cells, stored, inside)
        x = stored.to(tl.float32)  # So that an overflow shows at once.
    if NORM:
        x = tl.where(inside, x - (tl.sum(x, 1) / width)[:, None], 0.0)
        x *= tl.rsqrt(tl.sum(x * x, 1) / width + 1e-5)[:, None]
        x *= tl.load(WEIGHT + lanes, lanes < width, 0.0).to(tl.float32)
        x += tl.load(BIAS + lanes, lanes < width, 0.0).to(tl.float32)
    if QUANTISES:
        scale = tl.max(tl.abs(x), 1) / LARGEST + 1e-20
        tl.store(SCALES + row, scale, row < rows)
        x /= scale[:, None]
    tl.store(OUT + cells, x.to(OUT.dtype.element_ty), inside)


def add_and_norm(x: Tensor, gelu: bool, residual: Tensor | None, norm: Norm | None, float8: bool) -> Prepared:
    """Apply the GELU and add the residual to a contiguous x [m, d], in place. Returns that, normed and quantised."""
    rows, width = x.shape
    out = torch.empty_like(x, dtype=FLOAT8 if float8 else x.dtype)
    scales = x.new_empty(rows, 1, dtype=torch.float32) if float8 else None
    lanes = next(lanes for lanes in LANES if lanes >= width)
    _add_and_norm[triton.cdiv(rows, ROWS),](
        x, x if residual is None else residual.contiguous(), *(norm or (x, x)), out, x if scales is None else scales,
        rows, width, GELU=gelu, ADDS=residual is not None, NORM=bool(norm), QUANTISES=float8,
        LARGEST=FLOAT8_MAX, ROWS=ROWS, LANES=lanes, num_warps=4 if lanes == LANES[0] else 8,
    )  # fmt: skip
    return out, scales
