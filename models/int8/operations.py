"""The model's operations on the int8 kernels. Activations are float32 between them."""

import torch
from torch import Tensor

from ..cache import KVCache
from ..operations import ALIGNMENT, HEAD, CrossKV, Cursor, Layers, Linear, Norm, Operations
from .attention import attend_records
from .buffers import empty_floats, untouched_zeros
from .causal import causal_attention
from .graph import KernelGraph
from .linear import Int8Linear
from .pool import this_thread
from .records import RECORD, read_keys, write_records
from .softmax import log_softmax

MOST_GRAPHS = 64  # Of a cache; one for each shape of batch.
LONGEST_RECORDED = 4  # Tokens. A longer prompt seldom comes again at the same length.


class Int8Operations(Operations):
    def __init__(self) -> None:
        super().__init__(torch.device("cpu"), torch.float32)
        self.precision = "int8"

    def share_cores(self, cores: int) -> None:
        """Little is left for torch to do, and its idle threads would spin on the cores that ours need."""
        super().share_cores(1)
        this_thread.pool.resize(cores)

    def linear(self, weight: Tensor, bias: Tensor | None, norm: Norm | None = None, gelu: bool = False) -> Linear:
        build = super().linear if weight.shape[1] % ALIGNMENT else Int8Linear
        return build(weight, bias, norm, gelu)

    def window_attention(self, qkv: Tensor, bias: Tensor | None) -> Tensor:
        records = empty_floats(len(qkv), qkv.shape[2] // (3 * HEAD), RECORD)
        write_records(records, qkv, bias)
        return attend_records(qkv, records)

    def new_cross_kv(self, slots: int, frames: int, width: int) -> CrossKV:
        return (untouched_zeros(slots, width // HEAD, RECORD),)

    def write_window(self, cross_kv: CrossKV, slot: int, kv: Tensor, bias: Tensor | None) -> None:
        write_records(cross_kv[0][slot : slot + 1], kv, bias)

    def cross_attention(self, q: Tensor, cross_kv: CrossKV, cursor: Cursor) -> Tensor:
        """Each window's records know their own length, and no more is read."""
        return attend_records(q, cross_kv[0], cursor)

    def read_keys(self, cross_kv: CrossKV, slots: Tensor, head: int, frames: int) -> Tensor:
        return read_keys(cross_kv[0][slots, head])[:, :frames]

    def new_self_kv(self, rows: int, context: int, width: int) -> Tensor:
        return untouched_zeros(rows, context, 2 * width, dtype=torch.float16)

    def causal_attention(self, qkv: Tensor, self_kv: Tensor, cursor: Cursor) -> Tensor:
        return causal_attention(qkv, self_kv, cursor)

    def log_softmax(self, logits: Tensor) -> Tensor:
        return log_softmax(logits)

    def run_layers(self, layers: Layers, x: Tensor, cursor: Cursor, cache: KVCache) -> Tensor:
        context, graphs = cache.self_kv[0].shape[1], cache.graphs
        fits = cursor.span <= context and cursor.slot_range.stop <= len(cache.cross_kv[0][0])
        if x.shape[2] > LONGEST_RECORDED or not fits:
            return layers(x, cursor)
        if (key := (x.shape, cursor.ancestry is None, this_thread.pool.cores)) not in graphs:
            if len(graphs) >= MOST_GRAPHS:
                del graphs[next(iter(graphs))]
            graphs[key] = KernelGraph(layers, x, cursor, context)
        return graphs[key](x, cursor)
