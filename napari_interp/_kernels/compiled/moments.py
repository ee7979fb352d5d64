"""The sums that compare two volumes cell by cell, for `moments.c`."""

import numpy as np

from napari_interp._core.arrays import Array, Shape, divide_up
from napari_interp._kernels.compiled.library import call, check_rows, room

_LANES = 8


def sum_moments(fixed: Array, moving: Array, cell: Shape, out: Array) -> None:
    depth, height, width = (count * side for count, side in zip(out.shape[1:], cell))
    width = divide_up(width, _LANES) * _LANES
    fixed, moving = (volume[: depth + 2, : height + 2, : width + 2] for volume in (fixed, moving))
    for volume in (fixed, moving):
        check_rows(volume, (depth + 2, height + 2, width + 2), out.dtype)
    check_rows(out, (21, *out.shape[1:]), np.dtype(np.float32))
    call("sum_moments", out.dtype, (fixed, moving, out, room((21, width), out.dtype), *cell))
