"""Replay the decoding step as a CUDA graph, so that a token costs one launch instead of hundreds."""

import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property, partial

from torch import Tensor

from ..models.whisper import Decoder
from ..processors.chain import Chain
from ..processors.rule import Rule
from .capture import CaptureError, Recorder, Run
from .search import MOST_TOP_LOGPROBS, Search, Shape

MOST_GRAPHS = 48  # The one that has gone unused for longest makes room.
SHORTEST_SPAN = 64
RETRY_AFTER = 64  # Steps that run uncaptured after a failed capture. That doubles with each failure in a row.


class Graphs:
    """Records a graph the first time that a step comes up. Steps are padded, so that few do."""

    def __init__(self, slots: int, decoder: Decoder, new_recorder: Callable[[], Recorder]) -> None:
        self.sizes = sorted({slots, *(size for size in (1, 4, *(16 << power for power in range(7))) if size < slots)})
        self._ops, self._dimensions, self._new_recorder = decoder.ops, decoder.dimensions, new_recorder
        self.clear()

    @cached_property
    def _listed(self) -> Tensor:
        """Every graph reads its slots from the start of this."""
        return self._ops.integers(range(self.sizes[-1]))

    def clear(self) -> None:
        # A step is kept with its graph, since it owns the tables that the graph reads.
        self._graphs: dict[Hashable, tuple[Run, Run]] = {}
        self._failures = Counter[Hashable]()
        self._uncaptured = Counter[Hashable]()
        self._record = self._new_recorder()

    def stepper(self, search: Search, slots: list[int], chain: Chain, chain_key: Hashable) -> Callable[[Shape], None]:
        """Steps some slots, until this is called again. They are padded with others, which `search` must hold idle."""
        is_compact, everything = self._ops.reads_only_what_is_used, range(len(self._listed))
        size = next(size for size in self.sizes if size >= (len(slots) if is_compact else max(slots) + 1))
        self._listed.copy_(self._ops.integers([*slots, *sorted(set(everything).difference(slots))]))
        key = search, size, chain_key, tuple(map(id, _tables(chain.rules.values())))

        def step(shape: Shape) -> None:
            shape = self._padded(shape, everything if is_compact else range(size))
            self._run((key, shape), partial(search.step, self._listed[:size], chain, shape))

        return step

    def _padded(self, shape: Shape, slot_range: range) -> Shape:
        span = context = self._dimensions.context
        if not self._ops.reads_only_what_is_used:
            span = min(max(1 << (shape.span - 1).bit_length(), SHORTEST_SPAN), context)
        return shape._replace(
            slot_range=slot_range,
            span=span,
            length=span,
            frames=self._dimensions.frames,
            top_logprobs=shape.top_logprobs and MOST_TOP_LOGPROBS,
        )

    def _run(self, key: Hashable, step: Run) -> None:
        if key in self._graphs:
            replay, _ = self._graphs[key] = self._graphs.pop(key)
            replay()
        elif self._uncaptured[key]:
            self._uncaptured[key] -= 1
            step()
        else:
            self._capture(key, step)

    def _capture(self, key: Hashable, step: Run) -> None:
        try:
            self._graphs[key] = self._record(step), step
        except CaptureError as error:
            if not self._failures:
                warnings.warn(f"decoding without CUDA graphs for now, which is slower: {error}", stacklevel=1)
            self._uncaptured[key] = RETRY_AFTER << self._failures[key]
            self._failures[key] += 1
            return
        del self._failures[key], self._uncaptured[key]
        if len(self._graphs) > MOST_GRAPHS:
            del self._graphs[next(iter(self._graphs))]


def padded_bound(bound: int) -> int:
    """A bound of the processors' tables, as 0, 1, 16, 64, 256 and so on, so that most lists of words share graphs."""
    return bound if bound <= 1 else max(4 ** -(-(bound - 1).bit_length() // 2), 16)


def _tables(parts: Iterable[object]) -> Iterator[Tensor]:
    """A table that grows is replaced, which concerns only the graphs that read it."""
    for part in parts:
        if isinstance(part, Rule):
            yield from _tables(vars(part).values())
        elif isinstance(part, Tensor):
            yield part
