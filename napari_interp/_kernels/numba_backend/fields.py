"""Linear interpolation of a field's vectors along D or H, where each tap is a contiguous run."""

import numpy as np

from napari_interp._kernels import numpy_backend
from napari_interp._kernels.arrays import Array
from napari_interp._kernels.numba_backend.compiling import kernel


def lerp_axis(values: Array, low: Array, fraction: Array, axis: int) -> Array:
    if axis == values.ndim - 1:
        return numpy_backend.lerp_axis(values, low, fraction, axis)
    out = np.empty((*values.shape[:axis], len(low), *values.shape[axis + 1 :]), values.dtype)
    run = out[(0,) * (axis + 1)].size
    source = np.array(values, order="C", copy=None if values.flags.writeable else True)
    _lerp_runs(source.reshape(-1, values.shape[axis], run), low, fraction, out.reshape(-1, len(low), run))
    return out


@kernel
def _lerp_runs(values: Array, low: Array, fraction: Array, out: Array) -> None:
    for outer, place in np.ndindex(out.shape[:2]):
        below, above = values[outer, low[place]], values[outer, min(low[place] + 1, values.shape[1] - 1)]
        result, share = out[outer, place], fraction[place]
        for x in range(len(result)):
            result[x] = (above[x] - below[x]) * share + below[x]
