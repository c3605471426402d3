"""The seam between the model and the hardware: plain torch versions of the few operations that cost time.

A tuned backend subclasses `Operations` and is tested against it in float32.
Shapes: n windows, g rows (beams or samples) per window, t tokens, f audio frames, d the model's width.
"""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .threads import set_torch_threads

HEAD = 64  # Every Whisper size has heads of this width.
Memory = tuple[Tensor, ...]  # One layer's cross-attention keys and values; each tensor is indexed by window first.
Norm = tuple[Tensor, Tensor]  # A layer norm's weight and bias.


@dataclass(frozen=True)
class Cursor:
    """Where in the decoder's history a pass writes, and what it may read."""

    positions: Tensor  # [n, t]
    span: int  # Greater than every position; known on the host, so that shapes do not depend on data.
    ancestry: Tensor | None = (
        None  # [n, g, context]: the row that holds each position of a row's past; None is its own.
    )


class Linear:
    """`residual + gelu(norm(x) @ weight.T + bias)`, where the norm, the GELU and the residual are optional."""

    def __init__(self, weight: Tensor, bias: Tensor | None, norm: Norm | None = None, gelu: bool = False) -> None:
        self.weight, self.bias, self.norm, self.gelu = weight, bias, norm, gelu

    def __call__(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        if self.norm:
            x = F.layer_norm(x, x.shape[-1:], *self.norm)
        x = F.linear(x, self.weight, self.bias)
        if self.gelu:
            x = F.gelu(x)
        return x if residual is None else x.add_(residual)

    def rows(self, indices: Tensor) -> Tensor:
        """Rows of the weight, which lets an embedding share its memory with the output layer."""
        return F.embedding(indices, self.weight)


class Operations:
    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        self.device, self.dtype = device, dtype
        self.precision = str(dtype).removeprefix("torch.")

    def place(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.device, self.dtype)

    def share_cores(self, cores: int) -> None:
        """Let this thread's operations use `cores` cores, and leave every other thread's setting alone."""
        set_torch_threads(cores)

    def linear(self, weight: Tensor, bias: Tensor | None, norm: Norm | None = None, gelu: bool = False) -> Linear:
        """Build a layer from a checkpoint's tensors."""
        placed_norm = (self.place(norm[0]), self.place(norm[1])) if norm else None
        return Linear(self.place(weight), None if bias is None else self.place(bias), placed_norm, gelu)

    def attend(self, qkv: Tensor, bias: Tensor | None) -> Tensor:
        """The encoder's self-attention: qkv [n, f, 3d], and a bias [f] on each key's score -> [n, f, d]."""
        q, k, v = map(_split_heads, qkv.chunk(3, dim=-1))
        return _join_heads(F.scaled_dot_product_attention(q, k, v, None if bias is None else bias[None]))

    def new_memory(self, windows: int, frames: int, width: int) -> Memory:
        shape = (windows, width // HEAD, frames, HEAD)
        return self.zeros(*shape), self.zeros(*shape), self.zeros(windows, 1, 1, frames)

    def remember(self, memory: Memory, kv: Tensor, bias: Tensor | None) -> None:
        """Store kv [n, f, 2d] and its bias [f] in a memory of n windows, which may have room for more frames."""
        keys, values, biases = memory
        frames = kv.shape[1]
        keys[:, :, :frames], values[:, :, :frames] = map(_split_heads, kv.chunk(2, dim=-1))
        biases[..., :frames] = 0 if bias is None else bias
        biases[..., frames:] = -torch.inf

    def attend_memory(self, q: Tensor, memory: Memory, frames: int) -> Tensor:
        """Cross-attention of q [n, queries, d], where no window has more than `frames` frames -> [n, queries, d]."""
        keys, values, biases = memory
        heard = F.scaled_dot_product_attention(
            _split_heads(q), keys[:, :, :frames], values[:, :, :frames], biases[..., :frames]
        )
        return _join_heads(heard)

    def recall_keys(self, memory: Memory, head: int, frames: int) -> Tensor:
        """One head's keys, [n, frames, HEAD]. They may all be shifted by one vector, which a softmax cancels."""
        return memory[0][:, head, :frames]

    def attend_history(self, qkv: Tensor, history: Tensor, cursor: Cursor) -> Tensor:
        """Causal self-attention: store qkv [n, g, t, 3d] in history [n, >= g, context, 2d] -> [n, g, t, d]."""
        n, g, t, width = *qkv.shape[:3], qkv.shape[3] // 3
        q, kv = qkv[..., :width], qkv[..., width:]
        history[:, :g].scatter_(2, cursor.positions[:, None, :, None].expand_as(kv), kv)
        past = history[:, :g, : cursor.span]
        if cursor.ancestry is not None:
            past = past.gather(1, cursor.ancestry[:, :, : cursor.span, None].expand_as(past))
        visible = torch.arange(cursor.span, device=q.device) <= cursor.positions[:, :, None]
        k, v = map(_split_heads, past.flatten(0, 1).chunk(2, dim=-1))
        mask = visible[:, None, None].expand(n, g, 1, t, cursor.span).flatten(0, 1)
        return _join_heads(F.scaled_dot_product_attention(_split_heads(q.flatten(0, 1)), k, v, mask)).view(
            n, g, t, width
        )

    def zeros(self, *shape: int) -> Tensor:
        if self.device.type == "cpu":  # NumPy's zeros take no memory until written, so unused slots cost nothing.
            return torch.from_numpy(np.zeros(shape, f"i{self.dtype.itemsize}")).view(self.dtype)
        return torch.zeros(shape, device=self.device, dtype=self.dtype)


def _split_heads(x: Tensor) -> Tensor:
    return x.unflatten(-1, (-1, HEAD)).transpose(1, 2)


def _join_heads(x: Tensor) -> Tensor:
    return x.transpose(1, 2).flatten(2)
