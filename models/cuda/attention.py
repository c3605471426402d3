"""The decoder's attention to a window's audio, in blocks with a running softmax.

A program takes one head of one window, and all the queries of its beams, so the cache is read once for them all.
"""

# mypy: allow-untyped-defs

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..operations import HEAD, CrossKV, Cursor
from . import OPTIONS

QUERIES, KEYS = 16, 64  # To a block. Tensor cores take no fewer than 16 queries.
MOST_SPLITS = 16


@triton.jit(
    do_not_specialize=["queries", "frames", "heads", "splits"], do_not_specialize_on_alignment=["SLOTS", "IS_LIVE"]
)
def _attend(
    Q, K, V, BIAS, SCALES, LENGTHS, SLOTS, IS_LIVE, OUT, PARTS, queries, frames, heads, splits,
    INT8: tl.constexpr, QUERIES: tl.constexpr, KEYS: tl.constexpr,
):  # fmt: skip
    block, split = tl.program_id(0) // splits, tl.program_id(0) % splits
    head, window = tl.program_id(1), tl.program_id(2).to(tl.int64)
    slot = tl.load(SLOTS + window)
    length = tl.where(tl.load(IS_LIVE + window), tl.load(LENGTHS + slot), 0)
    BIAS += slot * frames
    SCALES += (slot * heads + head) * 2 * frames
    share = tl.cdiv(length, splits * KEYS) * KEYS
    stop = tl.minimum(length, (split + 1) * share)

    query, lanes = block * QUERIES + tl.arange(0, QUERIES), tl.arange(0, 64)
    is_query, query = query < queries, window * queries + query
    q = tl.load(Q + (query[:, None] * heads + head) * 64 + lanes[None, :], is_query[:, None], 0.0)
    first = (slot * heads + head) * frames * 64
    K, V = K + first, V + first
    highest = tl.full([QUERIES], -1e30, tl.float32)  # Finite, so that a split with no keys has a weight of 0.
    total, out = tl.zeros([QUERIES], tl.float32), tl.zeros([QUERIES, 64], tl.float32)
    for start in range(split * share, stop, KEYS):
        frame = start + tl.arange(0, KEYS)
        is_key, cells = frame < stop, frame[:, None] * 64 + lanes[None, :]
        keys = tl.load(K + cells, is_key[:, None], 0.0).to(q.dtype)
        scores = tl.dot(q, tl.trans(keys), input_precision="ieee") * 0.125
        if INT8:
            scores *= tl.load(SCALES + frame, is_key, 0.0)[None, :]
        scores += tl.load(BIAS + frame, is_key, -float("inf")).to(tl.float32)[None, :]
        higher = tl.maximum(highest, tl.max(scores, 1))
        weights, rescale = tl.exp(scores - higher[:, None]), tl.exp(highest - higher)
        highest, total = higher, total * rescale + tl.sum(weights, 1)
        if INT8:
            weights *= tl.load(SCALES + frames + frame, is_key, 0.0)[None, :]
        values = tl.load(V + cells, is_key[:, None], 0.0).to(q.dtype)
        out = tl.dot(weights.to(q.dtype), values, out * rescale[:, None], input_precision="ieee")

    total = tl.where(total == 0, 1.0, total)
    out, place = out / total[:, None], query * heads + head
    if splits == 1:
        tl.store(OUT + place[:, None] * 64 + lanes[None, :], out.to(q.dtype), is_query[:, None])
    else:
        part = PARTS + (place * splits + split) * 65
        tl.store(part[:, None] + lanes[None, :], out, is_query[:, None])
        tl.store(part + 64, highest + tl.log(total), is_query)


@triton.jit(do_not_specialize=["splits"])
def _merge(PARTS, OUT, splits, MOST_SPLITS: tl.constexpr):
    """Each part is one split's result, and then the log of its softmax's denominator."""
    place, split, lanes = tl.program_id(0).to(tl.int64), tl.arange(0, MOST_SPLITS), tl.arange(0, 64)
    part, is_split = PARTS + (place * splits + split) * 65, split < splits
    logs = tl.load(part + 64, is_split, -float("inf"))
    weights = tl.exp(logs - tl.max(logs, 0))
    out = tl.sum(tl.load(part[:, None] + lanes[None, :], is_split[:, None], 0.0) * weights[:, None], 0)
    tl.store(OUT + place * 64 + lanes, (out / tl.sum(weights, 0)).to(OUT.dtype.element_ty))


def cross_attention(q: Tensor, cross_kv: CrossKV, cursor: Cursor, programs: int) -> Tensor:
    """Each window's keys are split among as many programs as it takes to have about `programs` in all."""
    keys, values, biases, lengths, *scales = cross_kv
    (n, queries, _), (_, heads, frames, _) = q.shape, keys.shape
    q, blocks = q.contiguous(), triton.cdiv(queries, QUERIES)
    splits = min(max(programs // (n * heads * blocks), 1), MOST_SPLITS)
    out = torch.empty_like(q)
    parts = q.new_empty(n * queries * heads * splits if splits > 1 else 1, HEAD + 1, dtype=torch.float32)
    is_live = torch.ones_like(cursor.slots, dtype=torch.bool) if cursor.is_live is None else cursor.is_live
    _attend[blocks * splits, heads, n](
        q, keys, values, biases, scales[0] if scales else parts, lengths,
        cursor.slots.contiguous(), is_live.contiguous(), out, parts,
        queries, frames, heads, splits,
        INT8=bool(scales), QUERIES=QUERIES, KEYS=KEYS, num_warps=4, num_stages=_stages(q), **OPTIONS,
    )  # fmt: skip
    if splits > 1:
        _merge[n * queries * heads,](parts, out, splits, MOST_SPLITS=MOST_SPLITS, num_warps=1, **OPTIONS)
    return out


def _stages(q: Tensor) -> int:
    """Blocks of keys on their way at once. Three of float32 would not fit in every card's shared memory."""
    return 3 if q.itemsize == 2 else 1
