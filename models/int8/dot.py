"""Each processor's instruction that multiplies bytes and adds the products to 32-bit sums.

One instruction takes TERMS bytes from each of HEIGHT rows of activations, and from each of WIDTH columns of weights.
Its register of sums is [HEIGHT, WIDTH].
"""

from llvmlite import ir

from .compiler import ISA
from .vectors import BYTE, LANES, LONG, REGISTER, WORD, Builder, Value, assemble, call, read, repeat

HEIGHT = 2 if "i8mm" in ISA.features else 1
TERMS = 4 * HEIGHT
WIDTH = REGISTER // HEIGHT
SUMS = ir.VectorType(WORD, REGISTER)
SHORTS = ir.VectorType(ir.IntType(16), 2 * LANES)
# Zen 2 multiplies on one pipe of its four, so widening by a second product would halve its speed. It keeps two sums in
# 16 bits instead: of the pairs, which wraps around, and of their upper bytes. They hold up to 512 terms exactly.
IS_SPLIT = ISA.name == "AVX2_ZEN2"
ACCUMULATOR = ir.ArrayType(SHORTS, 2) if IS_SPLIT else SUMS


def read_activations(builder: Builder, rows: list[Value]) -> Value:
    """Pointers into HEIGHT rows -> the operand for `add_products`."""
    if not ISA.is_arm:
        return repeat(builder, read(builder, rows[0], WORD))
    # Arm reads the first lane, or one half for each row, so nothing need be repeated.
    piece = LONG if HEIGHT == 2 else WORD
    operand = ir.Constant(ir.VectorType(piece, 32 * REGISTER // piece.width), ir.Undefined)
    for place, row in enumerate(rows):
        operand = builder.insert_element(operand, read(builder, row, piece), WORD(place))
    return builder.bitcast(operand, SUMS)


def add_products(builder: Builder, sums: Value, activations: Value, weights: Value) -> Value:
    if "i8mm" in ISA.features:
        return _arm(builder, ".arch_extension i8mm\nusmmla $0.4s, $2.16b, $3.16b", sums, activations, weights)
    if "dotprod" in ISA.features:
        return _arm(builder, ".arch_extension dotprod\nsdot $0.4s, $3.16b, $2.4b[0]", sums, activations, weights)
    if "vnni" in ISA.features:
        return call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * LANES}", SUMS, sums, activations, weights)
    if IS_SPLIT:
        return _add_split(builder, sums, activations, weights)
    octets = (builder.bitcast(x, ir.VectorType(BYTE, 4 * LANES)) for x in (activations, weights))
    to_pairs = "llvm.x86.avx2.pmadd.ub.sw" if LANES == 8 else "llvm.x86.avx512.pmaddubs.w.512"
    return builder.add(sums, _widened(builder, call(builder, to_pairs, SHORTS, *octets), 1))


def _add_split(builder: Builder, sums: Value, activations: Value, weights: Value) -> Value:
    """In assembly, because LLVM's own order needs more registers than there are."""
    text = "vpmaddubsw $6, $5, $2\nvpaddw $2, $0, $0\nvpsraw $$8, $2, $2\nvpaddw $2, $1, $1"
    given = builder.extract_value(sums, 0), builder.extract_value(sums, 1), activations, weights
    added = assemble(builder, text, "=x,=x,=&x,0,1,x,x", ir.LiteralStructType([SHORTS] * 3), *given, volatile=True)
    for place in range(2):
        sums = builder.insert_value(sums, builder.extract_value(added, place), place)
    return sums


def totals(builder: Builder, sums: Value) -> Value:
    """An ACCUMULATOR -> SUMS."""
    if not IS_SPLIT:
        return sums
    wrapped, upper = (builder.extract_value(sums, place) for place in range(2))
    lower = builder.sub(wrapped, builder.shl(upper, _shorts(8)))
    return builder.add(_widened(builder, upper, 256), _widened(builder, lower, 1))


def _widened(builder: Builder, pairs: Value, factor: int) -> Value:
    """The sums of neighbours, times a factor, in 32 bits."""
    name = "llvm.x86.avx2.pmadd.wd" if LANES == 8 else "llvm.x86.avx512.pmaddw.d.512"
    return call(builder, name, SUMS, pairs, _shorts(factor))


def _shorts(value: int) -> Value:
    return SHORTS([value] * SHORTS.count)


def _arm(builder: Builder, text: str, *operands: Value) -> Value:
    """In assembly, because LLVM ends the process if asked for an intrinsic of a feature that it did not detect."""
    return assemble(builder, text, "=w,0,w,w", SUMS, *operands)
