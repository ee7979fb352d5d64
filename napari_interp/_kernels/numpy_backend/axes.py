"""Weight tables, one axis at a time."""

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._kernels.loops import OnePassResize
from napari_interp._kernels.operator import Tuning
from napari_interp._kernels.weights import AxisWeights, Tables


def one_pass_resize(tables: Tables) -> OnePassResize | None:
    return None  # NumPy is fastest along one axis at a time.


def separable_method(tables: Tables) -> str:
    return "matrix"


def gather_tuning(tables: Tables) -> Tuning:
    return Tuning(2**18, 5)


def blend_axis(block: Array, origin: int, table: AxisWeights, outputs: slice, axis: int, out: Array) -> None:
    index = table.index[outputs] - origin
    weight = table.weight[outputs]
    count = table.count[outputs]
    block = np.ascontiguousarray(block)
    for tap in range(index.shape[1]):
        rows = block.take(index[:, tap], axis + 1).astype(out.dtype, copy=False)
        if (unused := count <= tap).any():
            rows[(slice(None),) * (axis + 1) + (unused,)] = 0
        factor = weight[:, tap].astype(out.dtype).reshape(-1, *(1,) * (2 - axis))
        np.multiply(rows, factor, out=rows if tap else out)
        if tap:
            out += rows


def pick(block: Array, voxels: list[Array], order: Shape, out: Array) -> None:
    for axis in order:
        block = block.take(voxels[axis], axis + 1)
    out[...] = block


def lerp_axis(values: Array, low: Array, fraction: Array, axis: int) -> Array:
    # A step from the lower voxel, unlike a weighted sum of both, keeps a constant exact.
    blended = np.diff(values, axis=axis, append=values.take([-1], axis)).take(low, axis)
    blended *= fraction.reshape(-1, *(1,) * (values.ndim - 1 - axis))
    blended += values.take(low, axis)
    return blended
