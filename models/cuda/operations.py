"""The model's operations on CUDA. Each kernel can be left out, and the plain operation then takes its place."""

from collections.abc import Sequence
from copy import copy
from enum import Enum

import torch
from torch import Tensor

from ..operations import CrossKV, Cursor, Linear, Norm, Operations
from ..packing import Packing
from . import cross_kv as cache
from .attention import cross_attention
from .causal import causal_attention
from .encoder import encoder_attention
from .linear import Float8Linear, FusedLinear
from .norm import WIDEST_NORM


class Kernel(Enum):
    LINEAR = "fused linear layers"
    CROSS_ATTENTION = "cross-attention"
    SELF_ATTENTION = "self-attention"
    ENCODER_ATTENTION = "the encoder's attention"
    KV8 = "the 8-bit cache"
    FLOAT8 = "float8"


class CudaOperations(Operations):
    def __init__(self, device: torch.device, dtype: torch.dtype, kernels: set[Kernel], multiprocessors: int) -> None:
        super().__init__(device, dtype)
        self.kernels, self._programs = kernels, 4 * multiprocessors  # Enough to hide the wait for memory.
        self._layer = FusedLinear
        self.reads_only_what_is_used = {Kernel.CROSS_ATTENTION, Kernel.SELF_ATTENTION} <= kernels
        self._has_cache = bool({Kernel.CROSS_ATTENTION, Kernel.KV8} & kernels)
        self.precision = ("float8" if Kernel.FLOAT8 in kernels else self.precision) + "-kv8" * (Kernel.KV8 in kernels)

    def for_encoder(self) -> Operations:
        encoder = copy(self)
        encoder._layer = Float8Linear if Kernel.FLOAT8 in self.kernels else FusedLinear
        return encoder

    def linear(self, weight: Tensor, bias: Tensor | None, norm: Norm | None = None, gelu: bool = False) -> Linear:
        plain = super().linear(weight, bias, norm, gelu)
        if (Kernel.LINEAR in self.kernels or self._layer.is_float8) and (not norm or weight.shape[1] <= WIDEST_NORM):
            return self._layer(plain.weight, plain.bias, plain.norm, gelu)
        return plain

    def encoder_attention(self, qkv: Tensor, packing: Packing) -> Tensor:
        has_kernel = Kernel.ENCODER_ATTENTION in self.kernels
        return (encoder_attention if has_kernel else super().encoder_attention)(qkv, packing)

    def new_cross_kv(self, slots: int, frames: int, width: int) -> CrossKV:
        if not self._has_cache:
            return super().new_cross_kv(slots, frames, width)
        return cache.new_cross_kv(slots, frames, width, self.device, self.dtype, Kernel.KV8 in self.kernels)

    def write_cross_kv(self, cross_kv: CrossKV, slots: Sequence[int], kv: Tensor, packing: Packing) -> None:
        if not self._has_cache:
            return super().write_cross_kv(cross_kv, slots, kv, packing)
        return cache.write_cross_kv(cross_kv, self.integers(slots), kv, packing)

    def cross_attention(self, q: Tensor, cross_kv: CrossKV, cursor: Cursor) -> Tensor:
        if not self._has_cache:
            return super().cross_attention(q, cross_kv, cursor)
        return cross_attention(q, cross_kv, cursor, self._programs)

    def read_keys(self, cross_kv: CrossKV, slots: Tensor, head: int, frames: int) -> Tensor:
        return (cache.read_keys if self._has_cache else super().read_keys)(cross_kv, slots, head, frames)

    def causal_attention(self, qkv: Tensor, self_kv: Tensor, cursor: Cursor) -> Tensor:
        if Kernel.SELF_ATTENTION not in self.kernels:
            return super().causal_attention(qkv, self_kv, cursor)
        return causal_attention(qkv, self_kv, cursor)
