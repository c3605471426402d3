"""Replay the decoding step as a CUDA graph, so that a token costs one launch instead of hundreds."""

import warnings
from collections.abc import Callable, Hashable

import torch

from ..models.checkpoint import Dimensions
from .search import MOST_TOP_LOGPROBS, Shape

Run = Callable[[], None]


class Graphs:
    """Records a graph the first time that a step comes up. Steps are padded, so that few do."""

    def __init__(self, slots: int, dimensions: Dimensions, record: Callable[[Run], Run]) -> None:
        """`record` runs a function once, and returns something that does the same again."""
        self._slots, self._dimensions, self._record = slots, dimensions, record
        self._replays: dict[Hashable, Run] = {}

    def padded(self, shape: Shape) -> Shape:
        """The step runs every slot of the new range. Slots are given out lowest first, so few of them are idle."""
        used = shape.slot_range.stop
        slots = 1 << (used - 1).bit_length() if used <= 16 else -(-used // 16) * 16
        span = min(-(-shape.span // 64) * 64, self._dimensions.context)
        return shape._replace(
            slot_range=range(min(slots, self._slots)),
            span=span,
            length=span,
            frames=self._dimensions.frames,
            top_logprobs=shape.top_logprobs and MOST_TOP_LOGPROBS,
        )

    def run(self, key: Hashable, step: Run) -> None:
        if key in self._replays:
            self._replays[key]()
        else:
            self._replays[key] = self._record(step)

    def clear(self) -> None:
        self._replays.clear()


def padded_bound(bound: int) -> int:
    """A bound of the processors' tables, as 0, 1, 16, 64, 256 and so on, so that most lists of words share graphs."""
    return bound if bound <= 1 else max(4 ** -(-(bound - 1).bit_length() // 2), 16)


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
