"""Capture CUDA graphs while other models go on working. `torch.cuda.graph` would synchronise the whole device."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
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
        self._new_pool()

    def __call__(self, step: Run) -> Run:
        step()  # This also loads the kernels, which a capture cannot. Capturing itself computes nothing.
        graph = torch.cuda.CUDAGraph()
        with _capturing, _gc_paused(), torch.cuda.stream(self._stream):
            try:
                graph.capture_begin(self._pool, capture_error_mode="thread_local")
                try:
                    step()
                finally:
                    graph.capture_end()
            except RuntimeError as error:
                # After a failure, some versions of torch still count the pool as being recorded to.
                with suppress(RuntimeError):
                    torch._C._cuda_endAllocateToPool(torch.cuda.current_device(), self._pool)
                self._new_pool()
                if isinstance(error, torch.OutOfMemoryError):
                    raise
                raise CaptureError(f"capture failed: {error}") from error
        return graph.replay

    def _new_pool(self) -> None:
        """Each pool has its own stream to capture on.

        torch keeps cuBLAS's workspace by stream, in the pool of the first capture. A graph from another pool would
        go on writing there after that pool had been freed.
        """
        self._pool, self._stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()


def release_gpu_memory() -> None:
    """Give the driver what torch holds unused. During a capture torch would keep it, so this waits for one to end."""
    with _capturing:
        torch.cuda.empty_cache()


@contextmanager
def _gc_paused() -> Iterator[None]:
    """A collection may destroy an old graph or unload a kernel, and either spoils a capture on the same thread."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
