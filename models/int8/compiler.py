"""How Python functions become machine code for this processor, and where that code is kept."""

import hashlib
from collections.abc import Callable
from functools import cached_property
from inspect import signature
from pathlib import Path
from typing import Annotated, Any, get_args

import numba
from llvmlite import binding
from numba import types
from numba.core import cgutils
from numba.core.ccallback import CFunc
from numba.extending import intrinsic

from ..jit import enable_cache
from .isa import usable_sets

ISA = usable_sets()[0]
binding.initialize_native_asmparser()  # For `vectors.assemble`.

# Kernels take integers and bare addresses, which any thread can be handed without Python's help.
Floats = Annotated[Any, types.CPointer(types.float32)]
Halves = Annotated[Any, types.CPointer(types.uint16)]
Bytes = Annotated[Any, types.CPointer(types.uint8)]
Integers = Annotated[Any, types.CPointer(types.int64)]
Vector = Any

# Numba notices a change in a function's own file only, so the cached name carries everything else that it depends on.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_VERSION = f"{ISA.name}_{hashlib.sha256(_SOURCES).hexdigest()[:12]}"

inline: Callable[[Callable[..., Any]], Callable[..., Any]] = numba.njit(  # type: ignore[call-overload]
    error_model="numpy", forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True
)


class Kernel:
    """Decorates a function that is compiled to a C function, or fetched from the disk cache, when first needed."""

    def __init__(self, function: Callable[..., None]) -> None:
        self._function = function
        function.__qualname__ += f"_{_VERSION}"

    @cached_property
    def address(self) -> int:
        hints = [parameter.annotation for parameter in signature(self._function).parameters.values()]
        parameters = tuple(types.int64 if hint is int else get_args(hint)[1] for hint in hints)
        code: Any = CFunc(self._function, (parameters, types.void), {}, {"error_model": "numpy"})
        enable_cache(code, self._function)
        code.compile()
        self._code = code  # The machine code lives as long as this.
        return int(code.address)


def instruction(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(builder, *values)`, which writes LLVM's own code, callable from a kernel.

    `result` is the Numba type of what it returns, or a function from the arguments' types to that type.
    """

    def define(emit: Callable[..., Any]) -> Any:
        def typer(_: Any, *arguments: Any) -> Any:
            returned = result if isinstance(result, types.Type) else result(*arguments)

            def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
                return emit(builder, *cgutils.unpack_tuple(builder, values[0])) or context.get_dummy_value()

            return returned(types.StarArgTuple.from_types([types.unliteral(kind) for kind in arguments])), generate

        typer.__name__ = emit.__name__
        return intrinsic(typer)

    return define
