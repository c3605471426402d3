"""The one matrix product: a few rows of activation codes times a panel of weight codes, summed in registers.

Activations are bytes, in groups along a row; a group's values are `zero + step * code`.
A panel is PANEL columns of signed bytes, laid out [depth / TERMS, PANEL, TERMS] as `add_products` reads them.
"""

from functools import cache
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .compiler import ISA, instruction
from .dot import ACCUMULATOR, HEIGHT, SUMS, TERMS, WIDTH, add_products, read_activations, totals
from .vectors import (
    FLOATS,
    LANES,
    LINE,
    LONG,
    REGISTER,
    Builder,
    Value,
    assemble,
    call,
    emit_prefetch,
    pick,
    read,
    repeat,
    write,
)

ROWS, _VECTORS = ISA.tile
PANEL = _VECTORS * LANES


def multiplier(pace: int, level: int) -> Any:
    """Define multiply(rows, groups, group, codes, scales, panel, sums, out, stride, ahead), for 1 to ROWS rows.

    codes [rows, groups * group] with scales [rows, groups, (step, zero)], times the panel -> out [rows, PANEL], whose
    rows are `stride` apart. sums [groups, PANEL] holds the panel's sum over each group, and is None if every zero is 0.
    Where products are narrow, it holds what `store_starts` makes of that sum.
    Meanwhile, as many bytes from `ahead` on as `pace` of its columns hold are fetched into that `level` of cache.
    """

    @instruction(types.void)
    def multiply(builder: Builder, rows: Value, *operands: Value) -> None:
        done = builder.append_basic_block()
        switch = builder.switch(rows, done)
        for count in range(1, ROWS + 1):
            switch.add_case(count, case := builder.append_basic_block())
            builder.position_at_end(case)
            _emit_product(builder, pace, level, count, *operands)
            builder.branch(done)
        builder.position_at_end(done)

    return multiply


# For a panel that comes from main memory and is used at once: it fetches as fast as it reads, this many bytes ahead.
multiply_streaming, AHEAD = multiplier(PANEL, level=1), 4096


def _emit_product(builder: Builder, pace: int, level: int, rows: int, *operands: Value) -> None:
    groups, group, codes, scales, panel, sums, out, stride, ahead = operands
    cells = product(range(0, rows, HEIGHT), range(0, PANEL, WIDTH))  # The first row and column of each register.
    dots = {cell: cgutils.alloca_once(builder, ACCUMULATOR) for cell in cells}
    depth, has_sums = builder.mul(groups, group), sums.type == out.type

    def at(pointer: Value, *terms: tuple[Value, int], plus: int = 0) -> Value:
        for value, factor in terms:
            pointer = builder.gep(pointer, [builder.mul(value, LONG(factor))])
        return builder.gep(pointer, [LONG(plus)])

    def add_terms(k: Value) -> None:
        for line in range(0, pace * TERMS, 4 * LINE):
            emit_prefetch(builder, at(ahead, (k, pace), plus=line), level)

        @cache
        def activations(top: int) -> Value:
            starts = [at(codes, (depth, min(row, rows - 1)), (k, 1)) for row in range(top, top + HEIGHT)]
            return read_activations(builder, starts)

        @cache
        def weights(left: int) -> Value:
            return read(builder, at(panel, (k, PANEL), plus=left * TERMS), SUMS)

        # Each operand is read when first needed. Those of the tile's shorter side stay in the spare registers.
        for top, left in sorted(dots, key=lambda cell: cell if ROWS // HEIGHT > PANEL // WIDTH else cell[::-1]):
            dot = dots[top, left]
            builder.store(add_products(builder, builder.load(dot), activations(top), weights(left)), dot)

    def products(row: int, left: int) -> Value:
        """One row's sums for the vector of columns from `left` on."""
        top, below = row - row % HEIGHT, row % HEIGHT
        registers = [totals(builder, builder.load(dots[top, column])) for column in range(left, left + LANES, WIDTH)]
        lanes = (i // WIDTH * REGISTER + below * WIDTH + i % WIDTH for i in range(LANES))
        return builder.sitofp(pick(builder, registers, lanes), FLOATS)

    def group_sums(index: Value, left: int, kind: ir.Type) -> Value:
        return read(builder, at(sums, (index, PANEL), plus=left), kind)

    def scale_group(index: Value, first: bool) -> None:
        for row in range(rows):
            pair = at(scales, (groups, 2 * row), (index, 2))
            step, zero = (repeat(builder, builder.load(at(pair, plus=i))) for i in range(2))
            for left in range(0, PANEL, LANES):
                target = at(out, (stride, row), plus=left)
                value = FLOATS([-0.0] * LANES) if first else read(builder, target, FLOATS)
                if has_sums and not ISA.is_narrow:
                    value = _fma(builder, zero, group_sums(index, left, FLOATS), value)
                write(builder, target, _fma(builder, step, products(row, left), value))

    with cgutils.for_range(builder, groups) as loop:
        for (_, left), dot in dots.items():
            is_offset = has_sums and ISA.is_narrow
            builder.store(group_sums(loop.index, left, ACCUMULATOR) if is_offset else ACCUMULATOR(None), dot)
        start = builder.mul(loop.index, group)
        with cgutils.for_range_slice(builder, start, builder.add(start, group), LONG(TERMS)) as (k, _):
            add_terms(k)
        with builder.if_else(builder.icmp_signed("==", loop.index, LONG(0))) as branches:
            for branch, first in zip(branches, (True, False), strict=True):
                with branch:
                    scale_group(loop.index, first)
        # Or LLVM would try to keep `out` in registers as well, and spill.
        assemble(builder, "", "~{memory}", ir.VoidType(), volatile=True)


def _fma(builder: Builder, left: Value, right: Value, addend: Value) -> Value:
    return call(builder, f"llvm.fma.v{LANES}f32", FLOATS, left, right, addend)
