"""Copy results to the host without waiting for the device."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor


def read_back(tensor: Tensor) -> Callable[[], np.ndarray]:
    """The tensor's values as they are after the work queued so far. It may be overwritten meanwhile."""
    if not tensor.is_cuda:
        return tensor.to("cpu", copy=True).numpy
    host, copied = tensor.to("cpu", non_blocking=True), torch.cuda.Event(blocking=True)
    copied.record()

    def wait() -> np.ndarray:
        copied.synchronize()
        return host.numpy()

    return wait
