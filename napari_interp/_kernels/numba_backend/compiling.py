"""How kernels are compiled, and how arrays reach them."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from napari_interp._kernels.arrays import Array, DType, Shape, flat_view
from napari_interp._kernels.numba_backend.caching import enable_cache

Function = TypeVar("Function", bound=Callable[..., Any])

Strided = tuple[Array, int, Shape]
"""What `flat_view` gives."""

_HALVES = {name: np.dtype([(name, np.uint16)]) for name in ("float16", "bfloat16")}
"""numba has neither type, so their bits travel as a record that names them, and `vectors.py` widens them."""

_SOURCES = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))

unsigned: Any = numba.uintp
"""An unsigned index spares the test for a negative one, which would stop a loop from vectorising."""


def kernel(function: Function) -> Function:
    """No fastmath: its flags would assume away NaN, or let the result depend on the loop's shape."""
    # numba's cache watches only a kernel's own file, and would miss a change in the helpers that it inlines.
    function.__qualname__ += f"_{_SOURCES:08x}"
    dispatcher = numba.njit(nogil=True, error_model="numpy")(function)
    enable_cache(dispatcher)
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """A helper of kernels. It allocates nothing, so it is built without reference counting."""
    return cast(Function, numba.njit(error_model="numpy", forceinline=True, _nrt=False)(function))


def start() -> None:
    """Do now what the first use of any kernel would do, which takes as long as importing numba."""
    with global_compiler_lock:
        cpu_target.target_context.refresh()


def is_readable(dtype: DType) -> bool:
    """Whether the kernels can read this type where it lies. Each such type costs a compilation."""
    return dtype.isnative


def as_bits(array: Array) -> Array:
    return array.view(f"u{array.itemsize}")


def readable(array: Array) -> Strided:
    """As `flat_view`, read-only, so that every layout and flag shares one compiled kernel."""
    flat, first, strides = flat_view(array)
    flat = flat.view(_HALVES.get(flat.dtype.type.__name__, flat.dtype))
    flat.flags.writeable = False
    return flat, first, strides
