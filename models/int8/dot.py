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
    name = "llvm.x86.avx2.{}" if LANES == 8 else "llvm.x86.avx512.{}.512"
    to_pairs, to_fours = ("pmadd.ub.sw", "pmadd.wd") if LANES == 8 else ("pmaddubs.w", "pmaddw.d")
    octets, shorts = ir.VectorType(BYTE, 4 * LANES), ir.VectorType(ir.IntType(16), 2 * LANES)
    pairs = call(builder, name.format(to_pairs), shorts, *(builder.bitcast(x, octets) for x in (activations, weights)))
    return builder.add(sums, call(builder, name.format(to_fours), SUMS, pairs, shorts([1] * 2 * LANES)))


def _arm(builder: Builder, text: str, *operands: Value) -> Value:
    """In assembly, because LLVM ends the process if asked for an intrinsic of a feature that it did not detect."""
    return assemble(builder, text, "=w,0,w,w", SUMS, *operands)
