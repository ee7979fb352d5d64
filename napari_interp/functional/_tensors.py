"""Tensors of one, two or three spatial axes, in the one form that the kernels take."""

from collections.abc import Collection

import numpy as np
from numpy.typing import ArrayLike

from napari_interp._core.arrays import Array, DType, check_real, is_float, native, untensored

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
