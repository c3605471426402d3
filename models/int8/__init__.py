"""The tuned CPU path: int8 kernels for x86-64 and Arm, written in Numba. Start reading at operations.py."""

import logging
from functools import cache

from ..operations import Operations


@cache
def tuned_operations() -> Operations | None:
    """None if this processor has no fast int8, or if the kernels do not compile or give wrong results here."""
    try:
        from .isa import usable_sets

        if not usable_sets():
            return None
        from .check import agrees_with_plain
        from .operations import Int8Operations

        operations = Int8Operations()
        return operations if agrees_with_plain(operations) else None
    except Exception:  # They lean on Numba's and LLVM's inner workings, which an upgrade may change.
        logging.getLogger(__name__).warning("the int8 kernels are unusable, so a slower path is taken", exc_info=True)
        return None
