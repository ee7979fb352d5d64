"""Arrays as a user's kernel wants them."""

import importlib
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, DType, check_real, dtype_named, is_bfloat16

NUMPY_NOTE = "It was given NumPy arrays. If it takes PyTorch's tensors, add device='cpu'."
LAYOUTS = _CHANNELS_LAST, _FORTRAN, _WITH_GAPS = (
    "with the second axis last in memory",
    "in Fortran's order",
    "with a gap after each value",
)


def checked_dtype(name: str, value: Any) -> DType:
    """Take a type of NumPy's or PyTorch's, or its name."""
    try:
        is_named = isinstance(value, str) or type(value).__module__ == "torch"
        dtype = dtype_named(str(value).removeprefix("torch.")) if is_named else np.dtype(value)
    except TypeError:
        remedy = "give one such as 'float32' or 'bfloat16'"
        raise ValueError(f"{name} has {value!r}, which is no type; {remedy}") from None
    check_real(name, dtype)
    return dtype


def laid_out(array: Array, layout: str | None) -> Array:
    """Give a copy in one of the `LAYOUTS`, or a contiguous one.

    Each copy starts at the start of its buffer, so a kernel that ignores strides stays within that buffer.
    """
    if layout == _WITH_GAPS:
        return np.stack([array, -array], axis=-1).copy()[..., 0]
    if layout == _CHANNELS_LAST and array.ndim > 1:
        return np.moveaxis(np.moveaxis(array, 1, -1).copy(), -1, 1)
    return array.copy("F" if layout == _FORTRAN else "C")


def handed_over(array: Array, device: str | None, layout: str | None = None) -> Any:
    """Give a copy of an array in this layout, as a tensor if there is a device."""
    copy = laid_out(array, layout)
    if device is None:
        return copy
    try:
        torch = importlib.import_module("torch")
    except ImportError:
        raise ImportError(
            f"device is {device!r}, which needs PyTorch; install it, or leave device out"
        ) from None
    # PyTorch cannot take bfloat16 from NumPy, and moving a tensor to a device would close its gaps.
    values = torch.from_numpy(array.astype(np.float32) if is_bfloat16(array.dtype) else array.copy())
    steps = [stride // copy.itemsize for stride in copy.strides]
    buffer = torch.zeros(2 * array.size, dtype=getattr(torch, array.dtype.name), device=device)
    return buffer.as_strided(array.shape, steps).copy_(values)
