"""Which vector instructions the kernels may use."""

import os
from dataclasses import dataclass

from numba.core.registry import cpu_target

from .arm import arm_features


@dataclass(frozen=True)
class InstructionSet:
    name: str  # As ONEDNN_MAX_CPU_ISA spells it, where it has a name for it.
    features: str  # As LLVM spells them.
    lanes: int  # Floats in a vector. On Arm that is two registers, which keeps more of its units busy.
    tile: tuple[int, int]  # Rows and vectors of sums that a matrix product can hold without spilling.
    codes: tuple[int, int] = (0, 255)  # The range of an activation's byte.

    @property
    def is_arm(self) -> bool:
        return self.name.startswith("NEON")

    @property
    def is_narrow(self) -> bool:
        """Whether its products of bytes are 16 bits wide."""
        return not self.is_arm and "vnni" not in self.features


SETS = (  # Fastest first.
    InstructionSet("AVX512_CORE_VNNI", "avx512bw avx512vnni", lanes=16, tile=(6, 4)),
    InstructionSet("AVX2_VNNI", "avx2 fma f16c avxvnni", lanes=8, tile=(6, 2)),
    InstructionSet("AVX512_CORE", "avx512bw", lanes=16, tile=(6, 4)),
    InstructionSet("AVX2", "avx2 fma f16c", lanes=8, tile=(6, 2)),
    InstructionSet("NEON_I8MM", "i8mm", lanes=8, tile=(6, 2)),
    InstructionSet("NEON_DOTPROD", "dotprod", lanes=8, tile=(6, 2), codes=(-128, 127)),  # Both its factors are signed.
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
        "NEON_DOTPROD": ["NEON_DOTPROD"],
    },
}


def usable_sets() -> list[InstructionSet]:
    """Those that Numba can emit for this processor and that the environment allows, fastest first."""
    target, _, flags = cpu_target.target_context.codegen().magic_tuple()
    is_arm = target.startswith(("aarch64", "arm64"))
    features = arm_features() if is_arm else {flag.removeprefix("+") for flag in flags.split(",")}
    sets = [isa for isa in SETS if isa.is_arm == is_arm and features.issuperset(isa.features.split())]
    for variable, caps in _CAPS.items():
        if (allowed := caps.get(os.environ.get(variable, "").upper())) is not None:
            sets = [isa for isa in sets if isa.name in allowed]
    return sets
