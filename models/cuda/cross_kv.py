"""The cross-attention cache: keys and values [slots, heads, frames, HEAD], biases [slots, frames] and lengths [slots].

In 8 bits it also has scales [slots, heads, 2, frames], one for each key and each value.
What lies past a slot's length is left from earlier windows, and is never read.
"""

# mypy: allow-untyped-defs

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..operations import HEAD, CrossKV
from ..packing import Packing
from . import OPTIONS

FRAMES = 64  # To a program.


def new_cross_kv(slots: int, frames: int, width: int, device: torch.device, dtype: torch.dtype, int8: bool) -> CrossKV:
    heads, stored = width // HEAD, torch.int8 if int8 else dtype
    parts = [((heads, frames, HEAD), stored)] * 2 + [((frames,), dtype), ((), torch.int32)]
    parts += [((heads, 2, frames), torch.float32)] * int8
    return tuple(torch.zeros(slots, *shape, dtype=kind, device=device) for shape, kind in parts)


@triton.jit(do_not_specialize=["frames", "heads"], do_not_specialize_on_alignment=["SLOTS"])
def _write(
    KV, BIAS, SPANS, SLOTS, K, V, BIASES, LENGTHS, SCALES, frames, heads, INT8: tl.constexpr, FRAMES: tl.constexpr
):
    frame, lanes = tl.program_id(0) * FRAMES + tl.arange(0, FRAMES), tl.arange(0, 64)
    head, window = tl.program_id(1), tl.program_id(2).to(tl.int64)
    start, length = tl.load(SPANS + 3 * window), tl.load(SPANS + 3 * window + 1)
    slot, inside = tl.load(SLOTS + window), frame < length
    cells = ((slot * heads + head) * frames + frame[:, None]) * 64 + lanes[None, :]
    for half in tl.static_range(2):
        source = (((start + frame[:, None]) * 2 + half) * heads + head) * 64 + lanes[None, :]
        x = tl.load(KV + source, inside[:, None], 0.0)
        if INT8:
            x = x.to(tl.float32)
            scale = tl.max(tl.abs(x), 1) / 127 + 1e-20  # Added, as a maximum would hide the NaN of an overflow.
            tl.store(SCALES + ((slot * heads + head) * 2 + half) * frames + frame, scale, inside)
            x = tl.floor(x / scale[:, None] + 0.5).to(tl.int8)
        tl.store((V if half else K) + cells, x, inside[:, None])
    if head == 0:
        tl.store(BIASES + slot * frames + frame, tl.load(BIAS + start + frame, inside, 0.0), inside)
        tl.store(LENGTHS + slot, length, tl.program_id(0) == 0)


def write_cross_kv(cross_kv: CrossKV, slots: Tensor, kv: Tensor, packing: Packing) -> None:
    keys, values, biases, lengths, *scales = cross_kv
    _, heads, frames, _ = keys.shape
    _write[triton.cdiv(packing.longest, FRAMES), heads, len(slots)](
        kv.contiguous(), packing.bias, packing.table, slots, keys, values, biases, lengths,
        scales[0] if scales else biases, frames, heads, INT8=bool(scales), FRAMES=FRAMES, **OPTIONS,
    )  # fmt: skip


def read_keys(cross_kv: CrossKV, slots: Tensor, head: int, frames: int) -> Tensor:
    keys, _, biases, _, *scales = cross_kv
    own = keys[slots, head, :frames]
    return (own * scales[0][slots, head, 0, :frames, None]).to(biases.dtype) if scales else own
