"""The base of the built-in processors, which lets rows with different settings share one step."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any, Self

from torch import Tensor


class Rule:
    """A processor whose settings are tables, with a row for each slot of the batch. It is built with one row.

    The types of its attributes say how rows combine:

    - A tensor is a table. It is padded with zeros, and a row of zeros must have no effect.
    - An int is a bound, such as the length of the longest phrase. The greatest counts, and more does no harm.
    - A rule is treated like this one. Anything else is the same for all.
    """

    def blank(self, slots: int) -> Self:
        """A rule of this kind with a row of zeros for each slot."""
        blank = copy(self)
        for name, part in vars(self).items():
            if isinstance(part, Tensor):
                setattr(blank, name, part.new_zeros(slots, *part.shape[1:]))
            elif isinstance(part, Rule):
                setattr(blank, name, part.blank(slots))
        return blank

    def write(self, slot: int, source: Self | None) -> bool:
        """Copy a rule's one row into a slot, or clear the slot. True if a table had to move in order to grow."""
        moved = False
        for name, part in vars(self).items():
            new: Any = source and getattr(source, name)
            if isinstance(part, Rule):
                moved |= part.write(slot, new)
            elif isinstance(part, Tensor):
                table = part if new is None else _with_room_for(part, new)
                moved |= table is not part
                setattr(self, name, table)
                if new is None or new.shape[1:] != table.shape[1:]:
                    table[slot].zero_()
                if new is not None:
                    table[slot : slot + 1][_corner(new)] = new
        return moved

    def bounded(self, sources: Sequence[Self], rounded: Callable[[int], int]) -> Self:
        """This rule on the same tables, with the greatest bounds of the rules whose rows are in use."""
        bounded = copy(self)
        for name, part in vars(self).items():
            if isinstance(part, Rule):
                setattr(bounded, name, part.bounded([getattr(source, name) for source in sources], rounded))
            elif isinstance(part, int):
                setattr(bounded, name, rounded(max(getattr(source, name) for source in sources)))
        return bounded

    @property
    def bounds(self) -> tuple[object, ...]:
        parts = (part for part in vars(self).values() if isinstance(part, Rule | int))
        return tuple(part.bounds if isinstance(part, Rule) else part for part in parts)


def _with_room_for(table: Tensor, row: Tensor) -> Tensor:
    """A table grows fourfold at least, so that it seldom has to."""
    sizes = list(zip(table.shape[1:], row.shape[1:], strict=True))
    if all(needed <= size for size, needed in sizes):
        return table
    grown = table.new_zeros(len(table), *(size if needed <= size else max(needed, 4 * size) for size, needed in sizes))
    grown[_corner(table)] = table
    return grown


def _corner(tensor: Tensor) -> tuple[slice, ...]:
    return tuple(map(slice, tensor.shape))
