"""Each processor's instruction that multiplies bytes and adds the products to sums.

One instruction takes TERMS bytes from each of HEIGHT rows of activations, and from each of WIDTH columns of weights.
Its register of sums is [HEIGHT, WIDTH].
"""

from llvmlite import ir

from .compiler import ISA
from .vectors import LANES, LONG, REGISTER, WORD, Builder, Value, assemble, call, read, repeat

HEIGHT = 2 if "i8mm" in ISA.features else 1
TERMS = 4 * HEIGHT
WIDTH = REGISTER // HEIGHT
SUMS = ir.VectorType(WORD, REGISTER)
SHORTS = ir.VectorType(ir.IntType(16), 2 * LANES)
ACCUMULATOR = SHORTS if ISA.is_narrow else SUMS  # narrow.py keeps 16 bits from overflowing.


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
    # In assembly, because LLVM's own order needs more registers than there are.
    text, results = "vpmaddubsw $4, $3, $1\nvpaddw $1, $0, $0", ir.LiteralStructType([SHORTS] * 2)
    added = assemble(builder, text, "=v,=&v,0,v,v", results, sums, activations, weights, volatile=True)
    return builder.extract_value(added, 0)


def totals(builder: Builder, sums: Value) -> Value:
    """An ACCUMULATOR -> SUMS."""
    if not ISA.is_narrow:
        return sums
    name = "llvm.x86.avx2.pmadd.wd" if LANES == 8 else "llvm.x86.avx512.pmaddw.d.512"
    return call(builder, name, SUMS, sums, SHORTS([1] * SHORTS.count))


def _arm(builder: Builder, text: str, *operands: Value) -> Value:
    """In assembly, because LLVM ends the process if asked for an intrinsic of a feature that it did not detect."""
    return assemble(builder, text, "=w,0,w,w", SUMS, *operands)
