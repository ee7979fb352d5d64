"""Tensors of one, two or three spatial axes, in the one form that the kernels take."""

from collections.abc import Collection

import numpy as np
from numpy.typing import ArrayLike

from napari_interp._core.arrays import Array, DType, Shape, check_real, is_float, native, untensored

_LAYOUTS = {3: "(N, C, W)", 4: "(N, C, H, W)", 5: "(N, C, D, H, W)"}


def tensor(name: str, value: ArrayLike, ranks: Collection[int]) -> Array:
    array = np.asarray(untensored(value))
    check_real(name, array.dtype)
    if array.ndim not in ranks:
        layouts = " or ".join(_LAYOUTS[rank] for rank in ranks)
        raise ValueError(
            f"{name} has shape {array.shape}; give {layouts}. A lone volume is array[None, None]"
        )
    if 0 in array.shape[2:]:
        raise ValueError(f"{name} has shape {array.shape}; every spatial axis needs at least one voxel")
    return array


def as_5d(array: Array) -> Array:
    return array[(slice(None), slice(None)) + (None,) * (5 - array.ndim)]


def result_dtype(source: DType, keeps_integers: bool = False) -> DType:
    return native(source) if is_float(source) or keeps_integers else np.dtype(np.float32)


def gradient_of(grad_output: ArrayLike, shape: Shape) -> Array:
    """Check the gradient of a forward call's result, which has this shape."""
    gradient = np.asarray(untensored(grad_output))
    check_real("grad_output", gradient.dtype)
    if gradient.shape != shape:
        raise ValueError(
            f"grad_output has shape {gradient.shape}, but the forward call gives {shape}; "
            "give it the same options as the forward call"
        )
    return gradient


def rounded(sums: Array, source: DType) -> Array:
    """Round sums, once, to the float type of the array that they came from."""
    with np.errstate(over="ignore"):
        return sums.astype(result_dtype(source), order="C", copy=False)
