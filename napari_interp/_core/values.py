"""Look at the values of an array without reading all of a large one."""

import itertools
import math
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, divide_up
from napari_interp._core.padding import Padding, is_padding

_READ_WHOLE = 2**27
"""A file that is mapped into memory is read whole only up to this many voxels."""


def glimpse(data: Any) -> tuple[Array, bool]:
    """Return voxels, and whether they are all. Of a lazy or huge array, only four small blocks are read."""
    if isinstance(data, np.ndarray) and (data.size <= _READ_WHOLE or not isinstance(data, np.memmap)):
        return data, True
    sides = [(n, min(16, divide_up(n, 8))) for n in data.shape[-3:]]
    (_, middle_slices), rows, columns = [(slice(0, side), slice(n // 2, n // 2 + side)) for n, side in sides]
    boxes = itertools.product([middle_slices], rows, columns)
    first = (0,) * (len(data.shape) - 3)
    return np.concatenate([np.asarray(data[first + box]).ravel() for box in boxes]), False


def spread_sample(values: Array, count: int) -> Array:
    """About `count` values from all over an array. The step is odd, or it would keep to a few columns."""
    return values.flat[:: (values.size // count) | 1]


def value_range(values: Array, padding: Padding | None = None) -> tuple[float, float]:
    """The lowest and highest of the values that are finite and not padding."""
    with np.errstate(invalid="ignore"):
        low, high = float(values.min()), float(values.max())
        if padding is None and math.isfinite(low + high):
            return low, high
        real = values[np.isfinite(values) & ~is_padding(values, padding)]
    return (float(real.min()), float(real.max())) if len(real) else (0.0, 0.0)
