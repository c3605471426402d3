"""Ask the system for an Arm processor's features. LLVM infers them from its name, and only if it knows the name."""

import ctypes
import sys

# Each feature's place in Linux's auxiliary vector, its name for macOS's sysctl, and its number on Windows.
_LINUX = {"dotprod": (16, 20), "i8mm": (26, 13)}  # The entry (AT_HWCAP, AT_HWCAP2), and the bit in it.
_MACOS = {"dotprod": b"hw.optional.arm.FEAT_DotProd", "i8mm": b"hw.optional.arm.FEAT_I8MM"}
_WINDOWS = {"dotprod": 43, "i8mm": 66}


def arm_features() -> set[str]:
    return {feature for feature in _LINUX if _has(feature)}


def _has(feature: str) -> bool:
    if sys.platform == "win32":
        return bool(ctypes.windll.kernel32.IsProcessorFeaturePresent(_WINDOWS[feature]))
    if sys.platform == "darwin":
        value, size = ctypes.c_int(), ctypes.c_size_t(4)
        ctypes.CDLL(None).sysctlbyname(
            _MACOS[feature], ctypes.byref(value), ctypes.byref(size), None, ctypes.c_size_t()
        )
        return bool(value.value)
    if sys.platform == "linux":
        entry, bit = _LINUX[feature]
        return bool(ctypes.CDLL(None).getauxval(ctypes.c_ulong(entry)) >> bit & 1)
    return False
