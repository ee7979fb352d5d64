"""Array types, the dtype rule, and views that the kernels share."""

import importlib
from collections.abc import Iterable
from functools import reduce
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
DType = np.dtype[Any]
Shape = tuple[int, ...]
Box = tuple[slice, ...]
"""One slice per spatial axis, each with a start, a stop and no step."""


def dtype_named(name: str) -> DType:
    """Return a type by name. bfloat16 needs ml_dtypes, which takes a second to import and so waits."""
    return np.dtype(importlib.import_module("ml_dtypes").bfloat16 if name == "bfloat16" else name)


def is_bfloat16(dtype: DType) -> bool:
    return dtype.type.__name__ == "bfloat16"


def is_float(dtype: DType) -> bool:
    return dtype.kind == "f" or is_bfloat16(dtype)


def untensored(data: Any) -> Any:
    """Return a PyTorch tensor's values as a NumPy array, from any device, and anything else as it is."""
    if not hasattr(data, "detach"):
        return data
    tensor = data.detach().cpu()
    if str(tensor.dtype) == "torch.bfloat16":
        # NumPy cannot take this type from PyTorch, and float32 holds it exactly.
        return np.asarray(tensor.float()).astype(dtype_named("bfloat16"))
    return np.asarray(tensor)


def check_real(name: str, dtype: DType) -> None:
    if not (is_float(dtype) or dtype.kind in "iub") or dtype.itemsize > 8:
        raise TypeError(
            f"{name} has dtype {dtype}; convert it to an integer type or a float of up to 64 bits"
        )


def native(dtype: DTypeLike) -> DType:
    return np.dtype(dtype).newbyteorder("=")


def working_dtype(dtype: DType) -> DType:
    """The type that sums are formed in."""
    return np.dtype(np.float64 if native(dtype) == np.float64 else np.float32)


def is_wide_integer(dtype: DType) -> bool:
    """Whether a type holds integers that float32 lacks."""
    return dtype.kind in "iu" and dtype.itemsize >= 4


def store(values: Array, out: Array) -> bool:
    """Copy into `out`, rounding and clipping where it holds integers, and say whether any value was clipped.

    NaN becomes 0 among integers, and counts as clipped.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        if is_float(out.dtype) or np.can_cast(values.dtype, out.dtype):
            out[...] = values
            return False
        if out.dtype.kind == "b":
            out[...] = values > 0.5
            return False
        if is_float(values.dtype):
            values = values.astype(working_dtype(values.dtype), copy=False)
        is_clipped = values.size > 0 and is_clipped_in(values, out.dtype)
        if is_clipped:
            _store_clipped(values, out)
        elif is_float(values.dtype):
            np.rint(values, out=out, casting="unsafe")
        else:
            out[...] = values
        return is_clipped


def _store_clipped(values: Array, out: Array) -> None:
    limits = np.iinfo(out.dtype)
    if is_float(values.dtype):
        values = np.rint(values)
        values[np.isnan(values)] = 0
    out[...] = values
    # Set after the cast, because a float cannot hold the limits of the wide integer types.
    out[values <= limits.min] = limits.min
    out[values >= limits.max] = limits.max


def is_clipped_in(values: Array, dtype: DType) -> bool:
    """Whether `store` would do more to these values than round them."""
    if dtype.kind not in "iu" or np.can_cast(values.dtype, dtype):
        return False
    limits = np.iinfo(dtype)
    low, high = (np.rint(end) if is_float(end.dtype) else end for end in (values.min(), values.max()))
    return not (limits.min <= low.item() and high.item() <= limits.max)


def is_aligned(array: Array) -> bool:
    """Whether every value starts at a multiple of its size, so that `flat_view` needs no copy."""
    return array.flags.aligned and not any(stride % array.itemsize for stride in array.strides)


def has_rows(array: Array) -> bool:
    """Whether the values along the last axis lie side by side, in this processor's byte order."""
    return array.dtype.isnative and (array.strides[-1] == array.itemsize or array.shape[-1] == 1)


def flat_view(array: Array) -> tuple[Array, int, Shape]:
    """The memory under any strided array as one axis, the place of element 0 in it, and the strides."""
    if not is_aligned(array):
        array = array.copy()
    strides = tuple(stride // array.itemsize for stride in array.strides)
    if array.flags.c_contiguous:
        return array.reshape(-1), 0, strides
    first = sum((n - 1) * -stride for n, stride in zip(array.shape, strides) if stride < 0)
    span = 1 + sum((n - 1) * abs(stride) for n, stride in zip(array.shape, strides))
    forward = array[tuple(slice(None, None, -1 if stride < 0 else 1) for stride in strides)]
    # as_strided cannot carry bfloat16, so it is given the bits.
    flat = as_strided(forward.view(f"u{array.itemsize}"), (span,), (array.itemsize,))
    return flat.view(array.dtype), first, strides


def outer_product(lines: Iterable[Array]) -> Array:
    return reduce(np.multiply.outer, lines)


def divide_up(count: int, parts: int) -> int:
    """The quotient of two integers, or of arrays of them, rounded up."""
    return (count + parts - 1) // parts


def whole(shape: Shape) -> Box:
    return tuple(slice(0, n) for n in shape)


def one_slice(shape: Shape, axis: int, index: int) -> Box:
    return tuple(slice(index, index + 1) if other == axis else slice(0, n) for other, n in enumerate(shape))


def one_voxel(index: Shape) -> Box:
    return tuple(slice(at, at + 1) for at in index)


def box_shape(box: Box) -> Shape:
    return tuple(part.stop - part.start for part in box)


def box_middle(box: Box) -> Array:
    return np.array([(part.start + part.stop - 1) / 2 for part in box])


def box_start(box: Box) -> Shape:
    return tuple(part.start for part in box)


def shared_box(first: Box, second: Box) -> Box:
    """The part of two boxes that lies in both. Where they do not meet, a length is 0 or less."""
    return tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(first, second))


def relative(box: Box, region: Box) -> Box:
    """A box, counted from the start of the region that holds it."""
    return tuple(slice(part.start - at.start, part.stop - at.start) for part, at in zip(box, region))


def view_of(array: Any, box: Iterable[slice]) -> Array:
    """A view of a box of the last axes."""
    return array[(..., *box)]
