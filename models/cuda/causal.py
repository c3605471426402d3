"""The decoder's self-attention. A program takes one head of one token, and reads where the beam's ancestors wrote.

Prompts use it too: on some cards torch's attention is cuDNN's, which stops to build a plan for every new length.
"""

# mypy: allow-untyped-defs

import triton
import triton.language as tl
from torch import Tensor

from ..operations import HEAD, Cursor
from . import OPTIONS

KEYS = 64  # To a block.


@triton.jit(
    do_not_specialize=["beams", "tokens", "span", "context"],
    do_not_specialize_on_alignment=["ROWS", "POSITIONS", "ANCESTRY"],
)
def _attend_to_past(
    QKV, CACHE, ROWS, POSITIONS, ANCESTRY, OUT, beams, tokens, span, context, width,
    FOLLOWS: tl.constexpr, KEYS: tl.constexpr,
):  # fmt: skip
    token, lanes = tl.program_id(0).to(tl.int64), tl.program_id(1) * 64 + tl.arange(0, 64)
    beam = token // tokens
    row, position = tl.load(ROWS + beam), tl.load(POSITIONS + beam // beams * tokens + token % tokens).to(tl.int32)
    new = QKV + token * 3 * width + lanes
    q, key, value = tl.load(new).to(tl.float32) * 0.125, tl.load(new + width), tl.load(new + 2 * width)
    if tokens == 1:  # Other programs then read only earlier positions, so this write races with none of them.
        own = CACHE + (row * context + position) * 2 * width + lanes
        tl.store(own, key)
        tl.store(own + width, value)

    highest, total, out = tl.sum(q * key.to(tl.float32), 0), tl.full([], 1.0, tl.float32), value.to(tl.float32)
    for start in range(0, position, KEYS):
        earlier = start + tl.arange(0, KEYS)
        is_past = earlier < position
        holders = tl.load(ANCESTRY + beam * span + earlier, is_past, 0) if FOLLOWS else row
        cells = CACHE + ((holders * context + earlier) * 2 * width)[:, None] + lanes[None, :]
        keys = tl.load(cells, is_past[:, None], 0.0).to(tl.float32)
        values = tl.load(cells + width, is_past[:, None], 0.0).to(tl.float32)
        scores = tl.where(is_past, tl.sum(keys * q[None, :], 1), -float("inf"))
        higher = tl.maximum(highest, tl.max(scores, 0))
        weights, rescale = tl.exp(scores - higher), tl.exp(highest - higher)
        highest, total = higher, total * rescale + tl.sum(weights, 0)
        out = out * rescale + tl.sum(values * weights[:, None], 0)
    tl.store(OUT + token * width + lanes, (out / total).to(key.dtype))


def causal_attention(qkv: Tensor, self_kv: Tensor, cursor: Cursor) -> Tensor:
    n, g, tokens, width = *qkv.shape[:3], qkv.shape[3] // 3
    out, rows = qkv.new_empty(n, g, tokens, width), cursor.rows.contiguous()
    ancestry = rows if cursor.ancestry is None else cursor.ancestry.contiguous()
    if tokens > 1:  # They attend to one another, so all must be stored before any program starts.
        self_kv[rows[..., None], cursor.positions[:, None]] = qkv[..., width:]
    _attend_to_past[n * g * tokens, width // HEAD](
        qkv.contiguous(), self_kv, rows, cursor.positions.contiguous(), ancestry, out,
        g, tokens, ancestry.shape[-1], self_kv.shape[1], width,
        FOLLOWS=cursor.ancestry is not None, KEYS=KEYS, **OPTIONS,
    )  # fmt: skip
    return out
