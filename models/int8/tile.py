"""The one matrix product: a few rows of activation codes times a panel of weight codes, summed in registers.

Activations are unsigned bytes, in groups along a row; a group's values are `low + step * code`.
A panel is PANEL columns of signed bytes, laid out [depth / 4, PANEL, 4] as the dot-product instruction reads them.
"""

from itertools import product

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .compiler import ISA, instruction
from .vectors import BYTE, FLOATS, LANES, LONG, WORD, WORDS, Builder, Value, call, emit_prefetch, read, repeat, write

ROWS, _REGISTERS = ISA.tile
PANEL = _REGISTERS * LANES


@instruction(types.void)
def multiply(builder: Builder, rows: Value, *operands: Value) -> None:
    """multiply(rows, groups, group, codes, scales, panel, sums, out, stride, ahead), for 1 to ROWS rows.

    codes [rows, groups * group] with scales [rows, groups, (step, low)], times the panel -> out [rows, PANEL], whose
    rows are `stride` apart. sums [groups, PANEL] holds the panel's sum over each group, and is None if every low is 0.
    A quarter of a panel's worth of bytes from `ahead` on is fetched into the cache meanwhile.
    """
    done = builder.append_basic_block()
    switch = builder.switch(rows, done)
    for count in range(1, ROWS + 1):
        switch.add_case(count, case := builder.append_basic_block())
        builder.position_at_end(case)
        _emit_product(builder, count, *operands)
        builder.branch(done)
    builder.position_at_end(done)


def _emit_product(builder: Builder, rows: int, groups: Value, group: Value, *operands: Value) -> None:
    codes, scales, panel, sums, out, stride, ahead = operands
    dots = {cell: cgutils.alloca_once(builder, WORDS) for cell in product(range(rows), range(_REGISTERS))}
    depth = builder.mul(groups, group)

    def at(pointer: Value, *terms: tuple[Value, int], plus: int = 0) -> Value:
        for value, factor in terms:
            pointer = builder.gep(pointer, [builder.mul(value, LONG(factor))])
        return builder.gep(pointer, [LONG(plus)])

    def add_four_terms(k: Value) -> None:
        emit_prefetch(builder, at(ahead, (k, PANEL // 4)))
        weights = [read(builder, at(panel, (k, PANEL), plus=4 * LANES * i), WORDS) for i in range(_REGISTERS)]
        for row in range(rows):
            four = repeat(builder, read(builder, at(codes, (depth, row), (k, 1)), WORD))
            for i in range(_REGISTERS):
                builder.store(_dot(builder, builder.load(dots[row, i]), four, weights[i]), dots[row, i])

    def scale_group(index: Value, first: bool) -> None:
        for row in range(rows):
            pair = at(scales, (groups, 2 * row), (index, 2))
            step, low = (repeat(builder, builder.load(at(pair, plus=i))) for i in range(2))
            for i in range(_REGISTERS):
                target = at(out, (stride, row), plus=LANES * i)
                value = FLOATS([-0.0] * LANES) if first else read(builder, target, FLOATS)
                if sums.type == out.type:
                    value = _fma(builder, low, read(builder, at(sums, (index, PANEL), plus=LANES * i), FLOATS), value)
                write(builder, target, _fma(builder, step, builder.sitofp(builder.load(dots[row, i]), FLOATS), value))

    with cgutils.for_range(builder, groups) as loop:
        for dot in dots.values():
            builder.store(WORDS(None), dot)
        start = builder.mul(loop.index, group)
        with cgutils.for_range_slice(builder, start, builder.add(start, group), LONG(4)) as (k, _):
            add_four_terms(k)
        with builder.if_else(builder.icmp_signed("==", loop.index, LONG(0))) as branches:
            for branch, first in zip(branches, (True, False), strict=True):
                with branch:
                    scale_group(loop.index, first)
        # Or LLVM would try to keep `out` in registers as well, and spill.
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], side_effect=True)


def _fma(builder: Builder, left: Value, right: Value, addend: Value) -> Value:
    return call(builder, f"llvm.fma.v{LANES}f32", FLOATS, left, right, addend)


def _dot(builder: Builder, sums: Value, unsigned: Value, signed: Value) -> Value:
    """Add four products of bytes to each lane."""
    if ISA.vnni:
        return call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * LANES}", WORDS, sums, unsigned, signed)
    name = "llvm.x86.avx2.{}" if LANES == 8 else "llvm.x86.avx512.{}.512"
    to_pairs, to_fours = ("pmadd.ub.sw", "pmadd.wd") if LANES == 8 else ("pmaddubs.w", "pmaddw.d")
    octets, shorts = ir.VectorType(BYTE, 4 * LANES), ir.VectorType(ir.IntType(16), 2 * LANES)
    pairs = call(builder, name.format(to_pairs), shorts, *(builder.bitcast(x, octets) for x in (unsigned, signed)))
    return builder.add(sums, call(builder, name.format(to_fours), WORDS, pairs, shorts([1] * 2 * LANES)))
