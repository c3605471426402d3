"""Turn floats into the two kinds of codes that `tile.multiply` reads."""

from .compiler import ISA, Bytes, Floats, inline
from .tile import PANEL
from .vectors import LANES, as_floats, largest, load, maximum, minimum, rounded, smallest, splat, store, total

TOP_CODE = float(ISA.top_code)
TINY = 1e-20  # The least step, so that a constant input divides by something.


@inline
def quantise_group(x: Floats, count: int, codes: Bytes, scale: Floats) -> None:
    """Activations -> unsigned codes that span their range, and scale = (step, low)."""
    lows = highs = load(x)
    for i in range(LANES, count, LANES):
        lows, highs = minimum(lows, load(x + i)), maximum(highs, load(x + i))
    low = smallest(lows)
    step = (largest(highs) - low) / TOP_CODE + TINY
    inverse = 1 / step
    for i in range(0, count, LANES):
        store(codes + i, (load(x + i) - low) * inverse)
    scale[0], scale[1] = step, low


@inline
def pack_column(x: Floats, groups: int, group: int, column: int, codes: Bytes, panels: Bytes, sums: Floats) -> float:
    """Write weights x [groups * group] as one column of some panels and their sums, by way of `codes`. -> its step."""
    depth, lane = groups * group, column % PANEL
    highs = splat(0.0)
    for i in range(0, depth, LANES):
        highs = maximum(highs, maximum(load(x + i), 0.0 - load(x + i)))
    step = largest(highs) / 127 + TINY
    inverse = 1 / step
    for index in range(groups):
        partial = splat(0.0)
        for i in range(index * group, (index + 1) * group, LANES):
            code = rounded(load(x + i) * inverse)
            store(codes + i, code)
            partial += code
        sums[(column - lane) * groups + index * PANEL + lane] = total(partial)
    source, target = as_floats(codes), as_floats(panels + (column - lane) * depth) + lane  # Four codes at a time.
    for i in range(depth // 4):
        target[i * PANEL] = source[i]
    return step
