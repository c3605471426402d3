"""Thread counts that belong to one thread. `torch.set_num_threads` would also change the caller's later threads."""

from functools import cache

import torch
from threadpoolctl import ThreadpoolController


def set_torch_threads(count: int) -> None:
    """Call this on our own threads only: the setting lasts as long as the thread."""
    if torch.get_num_threads() != count:  # Asking also makes torch set this thread up now, and not later over us.
        _openmp().limit(limits=count)


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")
