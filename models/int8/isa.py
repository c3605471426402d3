"""Which vector instructions the kernels may use."""

import os
from dataclasses import dataclass

from numba.core.registry import cpu_target


@dataclass(frozen=True)
class InstructionSet:
    name: str  # As ONEDNN_MAX_CPU_ISA spells it.
    features: str  # As LLVM spells them.
    lanes: int  # Floats in a register.
    tile: tuple[int, int]  # Rows and registers of sums that a matrix product can hold without spilling.

    @property
    def vnni(self) -> bool:
        return "vnni" in self.features

    @property
    def top_code(self) -> int:
        """Without VNNI, pairs of products are added in 16 bits, which eight-bit activations would overflow."""
        return 255 if self.vnni else 127


SETS = (  # Fastest first.
    InstructionSet("AVX512_CORE_VNNI", "avx512bw avx512vnni", lanes=16, tile=(6, 4)),
    InstructionSet("AVX2_VNNI", "avx2 fma f16c avxvnni", lanes=8, tile=(6, 2)),
    InstructionSet("AVX512_CORE", "avx512bw", lanes=16, tile=(5, 4)),
    InstructionSet("AVX2", "avx2 fma f16c", lanes=8, tile=(5, 2)),
)

# What each value of the two variables that cap torch's instructions leaves us. Higher values leave everything.
_CAPS = {
    "ATEN_CPU_CAPABILITY": {"DEFAULT": [], "AVX2": ["AVX2"]},
    "ONEDNN_MAX_CPU_ISA": {
        "SSE41": [],
        "AVX": [],
        "AVX2": ["AVX2"],
        "AVX2_VNNI": ["AVX2", "AVX2_VNNI"],
        "AVX2_VNNI_2": ["AVX2", "AVX2_VNNI"],
        "AVX512_CORE": ["AVX2", "AVX512_CORE"],
    },
}


def usable_sets() -> list[InstructionSet]:
    """Those that Numba can emit for this processor and that the environment allows, fastest first."""
    features = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
    sets = [isa for isa in SETS if all(f"+{feature}" in features for feature in isa.features.split())]
    for variable, caps in _CAPS.items():
        if (allowed := caps.get(os.environ.get(variable, "").upper())) is not None:
            sets = [isa for isa in sets if isa.name in allowed]
    return sets
