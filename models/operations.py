"""The seam between the model and the hardware: plain torch versions of the few operations that cost time.

A tuned backend subclasses `Operations` and is tested against it in float32.
Shapes: n windows, g rows (beams or samples) per window, t tokens, f audio frames, d the model's width.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .packing import Packing
from .threads import set_torch_threads

if TYPE_CHECKING:
    from .cache import KVCache

HEAD = 64  # Every Whisper size has heads of this width.
ALIGNMENT = 16  # Every layer of a block reads a multiple of this many values, as kernels need.
CrossKV = tuple[Tensor, ...]  # One layer's cross-attention keys and values; each tensor is indexed by slot first.
Norm = tuple[Tensor, Tensor]  # A layer norm's weight and bias.


@dataclass(frozen=True)
class Cursor:
    """Where in the cache a pass of the decoder reads and writes.

    The bounds are known on the host, so that no shape depends on the values of a tensor.
    """

    slots: Tensor  # [n]: each window's place in the cross-attention cache; no two are alike.
    rows: Tensor  # [n, g]: each beam's place in the self-attention cache.
    positions: Tensor  # [n, t], rising.
    slot_range: range  # Holds every one of `slots`.
    span: int  # Greater than every position.
    frames: int  # No window has more encoded frames.
    ancestry: Tensor | None = None  # [n, g, span]: the row that holds each position of a beam; None is its own.
    is_live: Tensor | None = None  # [n]: false where the result will be ignored, so that nothing need be read.


Layers = Callable[[Tensor, Cursor], Tensor]  # All of a decoder's, on one cache.


class Linear:
    """`residual + gelu(norm(x) @ weight.T + bias)`, where the norm, the GELU and the residual are optional."""

    scales: Tensor | None = None  # [outputs, 1], for a weight in float8.

    def __init__(self, weight: Tensor, bias: Tensor | None, norm: Norm | None = None, gelu: bool = False) -> None:
        self.weight, self.bias, self.norm, self.gelu = weight, bias, norm, gelu

    def __call__(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        if self.norm:
            x = F.layer_norm(x, x.shape[-1:], *self.norm)
        x = F.linear(x, self.weight, self.bias)
        if self.gelu:
            x = F.gelu(x)
        return x if residual is None else x.add_(residual)

    def feeds(self, layer: Linear) -> None:
        """Say which layer reads this one's result next, so that a backend can do its norm in the same pass."""

    def rows(self, indices: Tensor) -> Tensor:
        """Rows of the weight, which lets an embedding share its memory with the output layer."""
        return F.embedding(indices, self.weight)


class Operations:
    reads_only_what_is_used = False  # Whether attention costs the same however wide a cursor's bounds are.

    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        self.device, self.dtype = device, dtype
        self.precision = str(dtype).removeprefix("torch.")

    def place(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.device, self.dtype)

    def for_encoder(self) -> Operations:
        """The operations for the encoder's layers, which may work in a narrower format than the rest."""
        return self

    def share_cores(self, cores: int) -> None:
        """Let this thread's operations use `cores` cores, and leave every other thread's setting alone."""
        set_torch_threads(cores)

    def linear(self, weight: Tensor, bias: Tensor | None, norm: Norm | None = None, gelu: bool = False) -> Linear:
        """Build a layer from a checkpoint's tensors."""
        placed_norm = (self.place(norm[0]), self.place(norm[1])) if norm else None
        return Linear(self.place(weight), None if bias is None else self.place(bias), placed_norm, gelu)

    def encoder_attention(self, qkv: Tensor, packing: Packing) -> Tensor:
        """Each window's self-attention, qkv [1, frames, 3d] -> [1, frames, d]."""
        parts = [self.window_attention(*window) for window in packing.windows(qkv)]
        return torch.cat(parts, dim=1) if len(parts) > 1 else parts[0]

    def window_attention(self, qkv: Tensor, bias: Tensor | None) -> Tensor:
        """Self-attention of qkv [n, f, 3d], with a bias [f] on each key's score -> [n, f, d]."""
        q, k, v = map(split_heads, qkv.chunk(3, dim=-1))
        return join_heads(F.scaled_dot_product_attention(q, k, v, None if bias is None else bias[None]))

    def new_cross_kv(self, slots: int, frames: int, width: int) -> CrossKV:
        shape = (slots, width // HEAD, frames, HEAD)
        return self._zeros(*shape), self._zeros(*shape), self._zeros(slots, 1, 1, frames)

    def write_cross_kv(self, cross_kv: CrossKV, slots: Sequence[int], kv: Tensor, packing: Packing) -> None:
        """Store each window of kv [1, frames, 2d] in its slot."""
        for slot, window in zip(slots, packing.windows(kv), strict=True):
            self.write_window(cross_kv, slot, *window)

    def write_window(self, cross_kv: CrossKV, slot: int, kv: Tensor, bias: Tensor | None) -> None:
        """Store kv [1, f, 2d] and its bias [f] in a slot, which may have room for more frames."""
        keys, values, biases = cross_kv
        frames = kv.shape[1]
        for stored, new in zip((keys, values), kv.chunk(2, dim=-1), strict=True):
            stored[slot, :, :frames] = split_heads(new)[0]
            stored[slot, :, frames:] = 0  # A mask does not hide an earlier window's NaN.
        biases[slot] = F.pad(kv.new_zeros(frames) if bias is None else bias, (0, keys.shape[2] - frames), value=-inf)

    def cross_attention(self, q: Tensor, cross_kv: CrossKV, cursor: Cursor) -> Tensor:
        """q [n, queries, d] against each window's slot -> [n, queries, d].

        The queries are laid out by slot, which costs far less than gathering the cache.
        """
        used, frames = slice(cursor.slot_range.start, cursor.slot_range.stop), cursor.frames
        keys, values, biases = (part[used] for part in cross_kv)
        places = cursor.slots - used.start
        by_slot = split_heads(q.new_zeros(len(keys), *q.shape[1:]).index_copy_(0, places, q))
        out = F.scaled_dot_product_attention(by_slot, keys[:, :, :frames], values[:, :, :frames], biases[..., :frames])
        return join_heads(out)[places]

    def read_keys(self, cross_kv: CrossKV, slots: Tensor, head: int, frames: int) -> Tensor:
        """One head's keys, [n, frames, HEAD]. They may all be shifted by one vector, which a softmax cancels."""
        return cross_kv[0][slots, head, :frames]

    def new_self_kv(self, rows: int, context: int, width: int) -> Tensor:
        return self._zeros(rows, context, 2 * width)

    def causal_attention(self, qkv: Tensor, self_kv: Tensor, cursor: Cursor) -> Tensor:
        """Store qkv [n, g, t, 3d] in self_kv [rows, context, 2d], and attend to the tokens so far -> [n, g, t, d]."""
        n, g, t, width = *qkv.shape[:3], qkv.shape[3] // 3
        rows, positions = cursor.rows[..., None], cursor.positions[:, None]
        self_kv[rows, positions] = qkv[..., width:]
        steps = torch.arange(cursor.span, device=qkv.device)
        # Nothing past a window's last position is read, since a mask does not hide an earlier window's NaN.
        written = steps.minimum(positions[..., -1:]).expand(n, g, -1)
        holders = rows if cursor.ancestry is None else cursor.ancestry.gather(2, written)
        past = F.embedding((holders * self_kv.shape[1] + written).flatten(0, 1), self_kv.flatten(0, 1))
        q, (k, v) = split_heads(qkv[..., :width].flatten(0, 1)), map(split_heads, past.chunk(2, dim=-1))
        visible = (steps <= positions[..., None]).expand(n, g, t, -1).flatten(0, 1)[:, None]
        return join_heads(F.scaled_dot_product_attention(q, k, v, visible)).view(n, g, t, width)

    def run_layers(self, layers: Layers, x: Tensor, cursor: Cursor, cache: KVCache) -> Tensor:
        """One pass of the decoder over x [n, g, t, d], which a backend may replay from an earlier one."""
        return layers(x, cursor)

    def log_softmax(self, logits: Tensor) -> Tensor:
        """Of float32 logits [rows, vocabulary], which may be overwritten."""
        return logits.log_softmax(1)

    def integers(self, values: Any) -> Tensor:
        """Host values as an int64 tensor on the device, without waiting for the device."""
        return self.upload(np.array(values, np.int64))

    def upload(self, values: np.ndarray) -> Tensor:
        """Only from pinned memory is a copy sure not to wait for the work that is queued."""
        if self.device.type == "cuda":
            return torch.from_numpy(values).pin_memory().to(self.device, non_blocking=True)
        return torch.from_numpy(values).to(self.device)

    def _zeros(self, *shape: int) -> Tensor:
        if self.device.type == "cpu":  # NumPy's zeros take no memory until written, so unused slots cost nothing.
            return torch.from_numpy(np.zeros(shape, f"i{self.dtype.itemsize}")).view(self.dtype)
        return torch.zeros(shape, device=self.device, dtype=self.dtype)


def split_heads(x: Tensor) -> Tensor:
    return x.unflatten(-1, (-1, HEAD)).transpose(1, 2)


def join_heads(x: Tensor) -> Tensor:
    return x.transpose(1, 2).flatten(2)
