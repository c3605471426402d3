"""Capture CUDA graphs while other models go on working. `torch.cuda.graph` would synchronise the whole device."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from threading import Lock

import torch

Run = Callable[[], None]
Recorder = Callable[[Run], Run]  # Runs a function once, and returns something that does the same again.

_capturing = Lock()  # torch allows one capture at a time in a process.


class CaptureError(Exception):
    """The function has run, but cannot be replayed."""


class CudaRecorder:
    """Its graphs share their working memory, in which no step leaves a result. Drop it when the last of them goes."""

    def __init__(self) -> None:
        self._pool = torch.cuda.graph_pool_handle()

    def __call__(self, step: Run) -> Run:
        step()  # This also loads the kernels, which a capture cannot. Capturing itself computes nothing.
        graph, device = torch.cuda.CUDAGraph(), torch.cuda.current_device()
        with _capturing, torch.cuda.stream(_stream(device)):
            try:
                graph.capture_begin(self._pool, capture_error_mode="thread_local")
                try:
                    step()
                finally:
                    graph.capture_end()
            except RuntimeError as error:
                # After a failure, some versions of torch still count the pool as being recorded to.
                with suppress(RuntimeError):
                    torch._C._cuda_endAllocateToPool(device, self._pool)
                self._pool = torch.cuda.graph_pool_handle()
                if isinstance(error, torch.OutOfMemoryError):
                    raise
                raise CaptureError(f"capture failed: {error}") from error
        return graph.replay


@cache
def _stream(device: int) -> torch.cuda.Stream:
    """Nothing ever runs on it, so a capture waits for nothing."""
    return torch.cuda.Stream(device)
