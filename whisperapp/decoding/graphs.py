"""Replay the decoding step as a CUDA graph, so that a token costs one launch instead of hundreds."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import torch

Run = Callable[[], None]


@dataclass(frozen=True)
class Shape:
    """All that a step takes from the host. Everything else it reads from tensors that stay where they are."""

    windows: int
    span: int
    frames: int
    sampling: bool


class Graphs:
    """Pads each step to one of a few shapes, and records a graph the first time that a shape comes up."""

    def __init__(self, largest: Shape, record: Callable[[Run], Run]) -> None:
        """`record` runs a function once, and returns something that does the same again."""
        self._largest, self._record = largest, record
        self._replays: dict[Shape, Run] = {}

    def run(self, step: Callable[[Shape], None], shape: Shape) -> None:
        shape = self._padded(shape)
        if shape in self._replays:
            self._replays[shape]()
        else:
            self._replays[shape] = self._record(partial(step, shape))

    def _padded(self, shape: Shape) -> Shape:
        windows = 1 << (shape.windows - 1).bit_length() if shape.windows <= 16 else -(-shape.windows // 16) * 16
        return replace(
            shape,
            windows=min(windows, self._largest.windows),
            span=min(-(-shape.span // 64) * 64, self._largest.span),
            frames=self._largest.frames,
        )


class CudaRecorder:
    def __init__(self) -> None:
        self._pool = torch.cuda.graph_pool_handle()  # Shared, since no step leaves a result in it.
        self._stream = torch.cuda.Stream()
        self._works = True

    def __call__(self, step: Run) -> Run:
        # The real step doubles as the warm-up, on the stream that will capture. Capturing itself computes nothing.
        main = torch.cuda.current_stream()
        self._stream.wait_stream(main)
        with torch.cuda.stream(self._stream):
            step()
            replay = self._capture(step) if self._works else step
        main.wait_stream(self._stream)
        return replay

    def _capture(self, step: Run) -> Run:
        graph = torch.cuda.CUDAGraph()
        try:
            with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
                step()
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            warnings.warn(f"decoding without CUDA graphs, which is slower: capture failed: {error}", stacklevel=1)
            self._works = False
            return step
        return graph.replay
