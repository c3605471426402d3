"""The model's operations on the int8 kernels. Activations are float32 between them."""

import torch
from torch import Tensor

from ..operations import HEAD, Cursor, Linear, Memory, Norm, Operations
from .attention import attend_records
from .buffers import empty_floats, untouched_zeros
from .history import attend_history
from .linear import Int8Linear
from .records import RECORD, read_keys, write_records
from .team import this_thread


class Int8Operations(Operations):
    def __init__(self) -> None:
        super().__init__(torch.device("cpu"), torch.float32)
        self.precision = "int8"

    def share_cores(self, cores: int) -> None:
        """Little is left for torch to do, and its idle threads would spin on the cores that ours need."""
        super().share_cores(1)
        this_thread.team.resize(cores)

    def linear(self, weight: Tensor, bias: Tensor | None, norm: Norm | None = None, gelu: bool = False) -> Linear:
        build = super().linear if weight.shape[1] % 16 else Int8Linear
        return build(weight, bias, norm, gelu)

    def attend(self, qkv: Tensor, bias: Tensor | None) -> Tensor:
        records = empty_floats(len(qkv), qkv.shape[2] // (3 * HEAD), RECORD)
        write_records(records, qkv, bias)
        return attend_records(qkv, records)

    def new_memory(self, windows: int, frames: int, width: int) -> Memory:
        return (untouched_zeros(windows, width // HEAD, RECORD),)

    def remember(self, memory: Memory, kv: Tensor, bias: Tensor | None) -> None:
        write_records(memory[0], kv, bias)

    def attend_memory(self, q: Tensor, memory: Memory, frames: int) -> Tensor:
        """Each window's records know their own length, and no more is read."""
        return attend_records(q, memory[0])

    def recall_keys(self, memory: Memory, head: int, frames: int) -> Tensor:
        return read_keys(memory[0][:, head])[:, :frames]

    def attend_history(self, qkv: Tensor, history: Tensor, cursor: Cursor) -> Tensor:
        return attend_history(qkv, history, cursor)

    def zeros(self, *shape: int) -> Tensor:
        """Only histories are made this way."""
        return untouched_zeros(*shape, dtype=torch.float16)
