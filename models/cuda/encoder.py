"""The encoder's attention, on windows of any lengths at once.

torch's flash kernel takes no bias, which folded windows need, and cuDNN's stops to build a plan for each new shape.
"""

# mypy: allow-untyped-defs

import triton
import triton.language as tl
from torch import Tensor

from ..operations import HEAD
from ..packing import Packing
from . import OPTIONS

QUERIES, KEYS = 128, 64  # To a block.
WARPS, STAGES = 8, 3
LOG2_E = tl.constexpr(1.4426950408889634)  # Scores are in bits, since the hardware has exp2.
SCALE = tl.constexpr(LOG2_E.value / 8)


@triton.jit
def _add_block(weights, values, highest, higher, total, out):
    rescale = tl.exp2(highest - higher)
    out = tl.dot(weights.to(values.dtype), values, out * rescale[:, None], input_precision="ieee")
    return total * rescale + tl.sum(weights, 1), out


@triton.jit
def _attend_within_window(QKV, BIAS, SPANS, OUT, width, QUERIES: tl.constexpr, KEYS: tl.constexpr):
    span, head = SPANS + 3 * tl.program_id(2), tl.program_id(1) * 64
    start, length, unbiased = tl.load(span), tl.load(span + 1).to(tl.int32), tl.load(span + 2).to(tl.int32)
    if tl.program_id(0) * QUERIES >= length:
        return
    query, key = tl.program_id(0) * QUERIES + tl.arange(0, QUERIES), tl.arange(0, KEYS)
    lanes = tl.arange(0, 64)[None, :]
    is_query, stride = (query < length)[:, None], 3 * width
    QKV += start * stride + head
    q = tl.load(QKV + query[:, None] * stride + lanes, is_query, 0.0)
    highest = tl.full([QUERIES], -1e30, tl.float32)
    total, out = tl.zeros([QUERIES], tl.float32), tl.zeros([QUERIES, 64], tl.float32)
    cells, plain = key[:, None] * stride + lanes, unbiased // KEYS * KEYS
    # With heads this narrow, the work on each score costs as much as the products. Most blocks need no bias or mask.
    for first in range(0, plain, KEYS):
        K = QKV + (first * stride + width)
        scores = tl.dot(q, tl.trans(tl.load(K + cells)), input_precision="ieee")
        higher = tl.maximum(highest, tl.max(scores, 1) * SCALE)
        weights = tl.exp2(scores * SCALE - higher[:, None])
        total, out = _add_block(weights, tl.load(K + width + cells), highest, higher, total, out)
        highest = higher
    for first in range(plain, length, KEYS):
        K, is_key = QKV + (first * stride + width), first + key < length
        scores = tl.dot(q, tl.trans(tl.load(K + cells, is_key[:, None], 0.0)), input_precision="ieee") * SCALE
        scores += (tl.load(BIAS + start + first + key, is_key, -float("inf")).to(tl.float32) * LOG2_E)[None, :]
        higher = tl.maximum(highest, tl.max(scores, 1))
        weights = tl.exp2(scores - higher[:, None])
        total, out = _add_block(weights, tl.load(K + width + cells, is_key[:, None], 0.0), highest, higher, total, out)
        highest = higher
    tl.store(OUT + start * width + head + query[:, None] * width + lanes, (out / total[:, None]).to(q.dtype), is_query)


def encoder_attention(qkv: Tensor, packing: Packing) -> Tensor:
    width = qkv.shape[2] // 3
    out = qkv.new_empty(1, qkv.shape[1], width)
    _attend_within_window[triton.cdiv(packing.longest, QUERIES), width // HEAD, len(packing.spans)](
        qkv.contiguous(), packing.bias, packing.table, out, width,
        QUERIES=QUERIES, KEYS=KEYS, num_warps=WARPS, num_stages=STAGES, **OPTIONS,
    )  # fmt: skip
    return out
