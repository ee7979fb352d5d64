"""From a box of floats to the result's type, in one pass."""

from typing import Any

import numpy as np

from napari_interp._kernels import arrays
from napari_interp._kernels.arrays import Array, Shape, flat_view, is_bfloat16
from napari_interp._kernels.numba_backend.compiling import Strided, as_bits, inlined, kernel, unsigned


def store(values: Array, out: Array) -> bool:
    """As `arrays.store`, which is left the rare types, and any box with a value that does not fit."""
    has_rows = out.ndim == 4 and out.strides[-1] == out.itemsize and out.flags.aligned and out.dtype.isnative
    if has_rows and values.dtype in (np.float32, np.float64) and out.dtype.kind in "iu":
        limits, real = np.iinfo(out.dtype), values.dtype.type
        # Rounded to a float, the upper limit of a wide type would itself be too large.
        ends = real(limits.min), real(min(limits.max, 2 ** (np.finfo(real).nmant + 1)))
        if _round(values.ravel(), flat_view(out), out.shape, *ends):
            return False
    elif has_rows and values.dtype == np.float32 and (out.dtype == np.float16 or is_bfloat16(out.dtype)):
        _halve(values.ravel().view(np.int32), flat_view(as_bits(out)), out.shape, is_bfloat16(out.dtype))
        return False
    return arrays.store(values, out)


@kernel
def _round(values: Array, result: Strided, shape: Shape, low: float, high: float) -> bool:
    """Say whether every value fitted."""
    out, first, steps = result
    read, fits = 0, True
    for item, z, y in np.ndindex(shape[:3]):
        at = first + item * steps[0] + z * steps[1] + y * steps[2]
        for x in range(shape[3]):
            value = np.rint(values[unsigned(read + x)])
            is_inside = (value >= low) & (value <= high)
            out[unsigned(at + x)] = value if is_inside else low
            fits &= is_inside
        read += shape[3]
    return fits


@inlined
def _float16_of(size: Any) -> Any:
    """From the bits of a float32 without its sign. A tie goes to the even neighbour."""
    normal: Any = np.int32(size - np.int32(112 << 23) + np.int32(0xFFF) + ((size >> 13) & 1)) >> 13
    tiny = np.int32(np.rint(np.int32(min(size, 113 << 23)).view(np.float32) * np.float32(2**24)))
    finite = tiny if size < (113 << 23) else np.int32(min(normal, 0x7C00))
    return np.int32(0x7E00) if size > 0x7F800000 else finite


@inlined
def _bfloat16_of(size: Any) -> Any:
    return np.int32(0x7FC0) if size > 0x7F800000 else np.int32(size + 0x7FFF + ((size >> 16) & 1)) >> 16


@kernel
def _halve(bits: Array, result: Strided, shape: Shape, is_bfloat: bool) -> None:
    out, first, steps = result
    read = 0
    for item, z, y in np.ndindex(shape[:3]):
        at = first + item * steps[0] + z * steps[1] + y * steps[2]
        for x in range(shape[3]):
            word = bits[unsigned(read + x)]
            size = np.int32(word & 0x7FFFFFFF)
            half = _bfloat16_of(size) if is_bfloat else _float16_of(size)
            out[unsigned(at + x)] = half | (word >> 16 & 0x8000)
        read += shape[3]
