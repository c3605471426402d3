"""Memory for the kernels."""

import math
import mmap

import torch
from torch import Tensor


def address(tensor: Tensor | None) -> int:
    return 0 if tensor is None else tensor.data_ptr()


def empty_floats(*shape: int) -> Tensor:
    return torch.empty(shape, dtype=torch.float32, device="cpu")


def untouched_zeros(*shape: int, dtype: torch.dtype) -> Tensor:
    """Zeros that take no memory until they are written, for caches that are seldom filled."""
    pages = mmap.mmap(-1, math.prod(shape) * dtype.itemsize, access=mmap.ACCESS_COPY)
    return torch.frombuffer(pages, dtype=dtype).view(shape)
