"""Arrays as a user's kernel wants them."""

import importlib
from typing import Any

import numpy as np

from napari_interp._kernels.arrays import Array, DType, check_real, dtype_named, is_bfloat16

NUMPY_NOTE = "It was given NumPy arrays. If it takes PyTorch's tensors, add device='cpu'."


def checked_dtype(name: str, value: Any) -> DType:
    """Take a type of NumPy's or PyTorch's, or its name."""
    try:
        is_named = isinstance(value, str) or type(value).__module__ == "torch"
        dtype = dtype_named(str(value).removeprefix("torch.")) if is_named else np.dtype(value)
    except TypeError:
        raise ValueError(
            f"{name} has {value!r}, which is no type; give one such as 'float32' or 'bfloat16'"
        ) from None
    check_real(name, dtype)
    return dtype


def handed_over(array: Array, device: str | None) -> Any:
    """Give a contiguous copy, which is a tensor if there is a device."""
    if device is None:
        return array.copy()
    try:
        torch = importlib.import_module("torch")
    except ImportError:
        raise ImportError(
            f"device is {device!r}, which needs PyTorch; install it, or leave device out"
        ) from None
    if is_bfloat16(array.dtype):
        return torch.from_numpy(array.astype(np.float32, order="C")).to(device, torch.bfloat16)
    return torch.from_numpy(array.copy()).to(device)
