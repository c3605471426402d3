"""Choose the device, and the operations for a precision on it."""

import re
import warnings

import torch

from .operations import Operations

CUDA_PRECISIONS = "float16-kv8", "float8", "float8-kv8"  # What is not in 8 bits is in float16.


class DeviceError(Exception):
    """A device is unknown or absent, or cannot work in the precision that was asked."""


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|mps|cuda(:(0|[1-9]\d?))?", name):
        raise DeviceError(f"unknown device {name!r}: give cpu, cuda, cuda:N or mps")
    device = torch.device(name)
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise DeviceError("device 'mps' is not available on this machine")
    if device.type != "cuda":
        return device
    if (device.index or 0) >= (found := torch.cuda.device_count()):
        raise DeviceError(f"device {name!r} is not available: torch finds {found or 'no'} CUDA GPU{'s' * (found > 1)}")
    return torch.device("cuda", torch.cuda.current_device() if device.index is None else device.index)


def choose_operations(device_name: str, precision: str) -> Operations:
    device = choose_device(device_name)
    if device.type == "cpu" and precision in ("auto", "int8"):
        from .int8 import tuned_operations

        if tuned := tuned_operations():
            return tuned
    if precision == "int8":
        raise DeviceError(
            "precision 'int8' needs an x86 CPU with AVX2, or an Arm one with the dot-product instruction: "
            "use precision 'auto'"
        )
    if precision == "auto":
        precision = "float32" if device.type == "cpu" else "float16"
    if device.type == "cuda":
        return _cuda_operations(device, precision)
    if precision in CUDA_PRECISIONS:
        raise DeviceError(f"precision {precision!r} needs a CUDA GPU: use precision 'auto'")
    return Operations(device, getattr(torch, precision))


def _cuda_operations(device: torch.device, precision: str) -> Operations:
    card = torch.cuda.get_device_properties(device)
    dtype = torch.float16 if precision in CUDA_PRECISIONS else getattr(torch, precision)
    capability = card.major, card.minor
    if precision.startswith("float8") and capability < (8, 9):
        raise DeviceError(
            f"precision {precision!r} needs compute capability 8.9, and {card.name} has {card.major}.{card.minor}: "
            "use precision 'auto'"
        )
    try:
        from .cuda.check import checked_operations, suited_kernels
    except ImportError as error:
        warnings.warn(f"running without the CUDA kernels, which need Triton: {error}", stacklevel=1)
        return Operations(device, dtype)
    with torch.cuda.device(device):  # Triton launches on the current one.
        return checked_operations(device, dtype, suited_kernels(capability, precision), card.multi_processor_count)
