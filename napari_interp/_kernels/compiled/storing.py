"""From a box of floats to the result's type, in one pass."""

import numpy as np

from napari_interp._core import arrays
from napari_interp._core.arrays import Array, has_rows, is_float
from napari_interp._kernels.compiled.library import call


def store(values: Array, out: Array) -> bool:
    """As `arrays.store`, which is left the rare types, and any box with a value that does not fit."""
    is_usual = values.dtype in (np.float32, np.float64) and (out.dtype.kind in "iu" or is_float(out.dtype))
    if (
        is_usual
        and out.ndim == 4
        and values.shape == out.shape
        and has_rows(values)
        and has_rows(out)
        and call("store", values.dtype, (values, out))
    ):
        return False
    return arrays.store(values, out)
