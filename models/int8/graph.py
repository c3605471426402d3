"""Record the kernels that a pass of the decoder starts, and start them again without Python, as a CUDA graph would."""

from dataclasses import replace

from torch import Tensor

from ..operations import Cursor, Layers
from .buffers import private_buffers
from .pool import this_thread

_PLACES = "slots", "rows", "positions"


class KernelGraph:
    """The kernels know only addresses, so each pass's inputs are copied to where the first one's lay."""

    def __init__(self, layers: Layers, x: Tensor, cursor: Cursor, context: int) -> None:
        """`layers` must compute with kernels alone. `context` bounds the span of every later cursor."""
        ancestry = None if cursor.ancestry is None else cursor.ancestry.new_zeros(*cursor.rows.shape, context)
        places = {name: (given := getattr(cursor, name)).new_empty(given.shape) for name in _PLACES}
        self._x, self._cursor = x.new_empty(x.shape), replace(cursor, span=context, ancestry=ancestry, **places)
        with private_buffers() as self._buffers, this_thread.pool.recording() as self._launches:
            self._out = layers(self._x, self._cursor)

    def __call__(self, x: Tensor, cursor: Cursor) -> Tensor:
        self._x.copy_(x)
        for name in _PLACES:
            getattr(self._cursor, name).copy_(getattr(cursor, name))
        if self._cursor.ancestry is not None and cursor.ancestry is not None:
            self._cursor.ancestry[..., : cursor.span] = cursor.ancestry
        this_thread.pool.replay(self._launches)
        return self._out.clone()
