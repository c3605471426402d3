"""Memory for the kernels."""

import math
import mmap
import sys
import threading
import weakref
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

# The allocator gives blocks of these sizes, in floats, back to the system, and faulting them in again is slow.
_RECYCLED = range(2**17, 2**23)


class _FreeBuffers(threading.local):
    def __init__(self) -> None:
        self.by_size: defaultdict[int, list[mmap.mmap]] = defaultdict(list)
        self.recycled = _RECYCLED


_free = _FreeBuffers()


def empty_floats(*shape: int) -> Tensor:
    """Room for a result. A large one returns to this thread's free buffers when its tensor is dropped."""
    count = math.prod(shape)
    if count not in _free.recycled:
        return torch.empty(shape, dtype=torch.float32, device="cpu")
    size = 4 << count.bit_length()
    free = _free.by_size[size]
    pages = free.pop() if free else _untouched(size)
    array = np.ndarray(shape, np.float32, pages)
    weakref.finalize(array, free.append, pages)
    return torch.from_numpy(array)


@contextmanager
def private_buffers() -> Iterator[object]:
    """In the block, results of every size share buffers that nothing else gets. They last as long as what it gives."""
    shared, _free.by_size, _free.recycled = _free.by_size, defaultdict(list), range(sys.maxsize)
    try:
        yield _free.by_size
    finally:
        _free.by_size, _free.recycled = shared, _RECYCLED


def untouched_zeros(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """Zeros that take no memory until they are written."""
    return torch.frombuffer(_untouched(math.prod(shape) * dtype.itemsize), dtype=dtype).view(shape)


def dense(x: Tensor) -> Tensor:
    """Contiguous float32. It nearly always is, and asking is quicker than converting."""
    return x if x.dtype is torch.float32 and x.is_contiguous() else x.float().contiguous()


def address(tensor: Tensor | None) -> int:
    return 0 if tensor is None else tensor.data_ptr()


def _untouched(size: int) -> mmap.mmap:
    try:
        return mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    except OSError as error:
        raise MemoryError(f"no room for {size} bytes") from error
