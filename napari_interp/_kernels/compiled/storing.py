"""From a box of floats to the result's type, in one pass."""

import numpy as np

from napari_interp._core import arrays
from napari_interp._core.arrays import Array, has_rows, is_float
from napari_interp._kernels.compiled.library import call


def store(values: Array, out: Array) -> bool:
    """Store in C where possible. Rare types, and a box with a value that does not fit, go to NumPy."""
    is_usual = values.dtype in (np.float32, np.float64) and (out.dtype.kind in "iu" or is_float(out.dtype))
    is_in_rows = out.ndim == 4 and values.shape == out.shape and has_rows(values) and has_rows(out)
    if is_usual and is_in_rows and call("store", values.dtype, (values, out)):
        return False
    return arrays.store(values, out)
