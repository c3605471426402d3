"""Numba functions whose machine code is kept on disk. Importing this does not import torch."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache


def cached_jit[F: Callable[..., Any]](function: F) -> F:
    """`njit(cache=True, nogil=True)`, except that trouble with the cache never fails a call."""
    compiled = numba.njit(nogil=True)(function)
    enable_cache(compiled, function)
    return compiled  # type: ignore[return-value]


def enable_cache(compiled: Any, function: Callable[..., Any]) -> None:
    """Give a disk cache to a dispatcher or `CFunc` of `function` that has not compiled yet."""
    with suppress(RuntimeError):  # There is nowhere to write, so it compiles at each start.
        compiled._cache = _RebuildingCache(function)


class _RebuildingCache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # Unpickling a damaged file can raise anything. What is compiled next replaces it.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # The disk is full, or the index is damaged and cannot be replaced.
            super().save_overload(sig, data)
