"""The matrix product's inner loop as it compiles here, and llvm-mca's estimate of its speed on some processors.

An estimate assumes that every load hits the first-level cache, so it is an upper bound and not a measurement.
"""

import argparse
import re
import subprocess

import numba
from numba import types

from whisperapp.models.int8.compiler import ISA
from whisperapp.models.int8.dot import HEIGHT, TERMS, WIDTH
from whisperapp.models.int8.linear import multiply
from whisperapp.models.int8.tile import PANEL, ROWS

from .report import Row, table

PRODUCT = re.compile(r"^\s*(sdot|usmmla|(\{vex\}\s*)?vpdpbusd|vpmaddubsw)\b", re.MULTILINE)
ITERATIONS = 200
COLUMNS = {
    "processor": ("Processor", "{}"),
    "cycles": ("Cycles an iteration", "{:.1f}"),
    "speed": ("Multiply-adds a cycle", "{:.1f}"),
    "share": ("Share of the instruction's peak", "{:.0%}"),
}


def inner_loop() -> str:
    """The assembly of the loop for a full tile."""
    floats, octets, integer = types.CPointer(types.float32), types.CPointer(types.uint8), types.int64

    @numba.njit(types.void(integer, integer, integer, octets, floats, octets, floats, floats))
    def tile(rows, groups, group, codes, scales, panel, sums, out):
        multiply(rows, groups, group, codes, scales, panel, sums, out, PANEL, panel)

    assembly = tile.inspect_asm(tile.signatures[0])
    loops = re.findall(r"^(\.?LBB\w+):.*\n((?:\s.*\n)+?\s+[bj]\S+\s+\1\n)", assembly, re.MULTILINE)
    label, body = max(loops, key=lambda loop: len(PRODUCT.findall(loop[1])))
    return "\n".join([f"{label}:", *re.findall(r"^\s+[a-z{].*", body, re.MULTILINE), ""])


def cycles(loop: str, processor: str, program: str) -> float:
    target = ["-mtriple=aarch64", "-mattr=+dotprod,+i8mm"] if ISA.is_arm else ["-mtriple=x86_64"]
    command = [program, *target, f"-mcpu={processor}", f"-iterations={ITERATIONS}"]
    report = subprocess.run(command, input=loop, stdout=subprocess.PIPE, text=True, check=True).stdout
    return int(re.findall(r"Total Cycles:\s+(\d+)", report)[0]) / ITERATIONS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("processors", nargs="+", help="as LLVM names them, such as neoverse-v2")
    parser.add_argument("--llvm-mca", default="llvm-mca", help="the program's name")
    arguments = parser.parse_args()
    loop = inner_loop()
    products = "\n".join(line for line in loop.splitlines() if PRODUCT.match(line))
    work = len(PRODUCT.findall(loop)) * HEIGHT * WIDTH * TERMS
    rows: list[Row] = []
    for processor in arguments.processors:
        whole, alone = (cycles(code, processor, arguments.llvm_mca) for code in (loop, products))
        rows.append({"processor": processor, "cycles": whole, "speed": work / whole, "share": alone / whole})
    print(f"{ISA.name}, {ROWS} rows by {PANEL} columns:\n{loop}")
    print(table(rows, COLUMNS))


if __name__ == "__main__":
    main()
