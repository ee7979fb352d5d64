"""How kernels are compiled, and how arrays reach them."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

from napari_interp._kernels.arrays import Array, Shape, flat_view
from napari_interp._kernels.numba_backend.caching import enable_cache

Function = TypeVar("Function", bound=Callable[..., Any])

Strided = tuple[Array, int, Shape]
"""What `flat_view` gives."""

READABLE = tuple(map(np.dtype, ("f4", "f8", "i1", "u1", "i2", "u2", "i4")))
"""Types that the kernels read where they lie. Each costs one compilation."""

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


def readable(array: Array) -> tuple[Array, int, Shape]:
    """As `flat_view`, read-only, so that every layout and flag shares one compiled kernel."""
    flat, first, strides = flat_view(array)
    flat = flat.view()
    flat.flags.writeable = False
    return flat, first, strides
