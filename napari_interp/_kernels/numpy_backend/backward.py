"""The backward pass of sampling, tap by tap."""

import itertools

import numpy as np

from napari_interp._core.arrays import Array, Box
from napari_interp._kernels.edges import OUTSIDE
from napari_interp._kernels.numpy_backend.points import blend_taps
from napari_interp._kernels.positions import GridPositions, Positions
from napari_interp._kernels.sampling import fold
from napari_interp._kernels.slopes import slope_taps
from napari_interp._kernels.taps import Lookup, axis_taps


def spread_box(gradient: Array, lookup: Lookup, positions: Positions, box: Box, total: Array) -> None:
    per_axis = axis_taps(total, (0, 0, 0), lookup, positions.at(box).reshape(3, -1))
    _, height, width = lookup.input_shape
    columns = [
        list(zip(voxel.T * step, np.where(voxel == OUTSIDE, 0, weight).T))
        for (voxel, weight), step in zip(per_axis, (height * width, width, 1))
    ]
    values = gradient.reshape(len(gradient), -1)
    for (z, z_weight), (y, y_weight), (x, x_weight) in itertools.product(*columns):
        weight = (z_weight * y_weight * x_weight).astype(total.dtype)
        used = np.flatnonzero(weight)
        voxels, weight = (z + y + x)[used], weight[used]
        with np.errstate(invalid="ignore", over="ignore"):
            for volume, item in zip(total.reshape(len(total), -1, copy=False), values):
                np.add.at(volume, voxels, item[used] * weight)


def slopes_box(
    source: Array, gradient: Array, lookup: Lookup, positions: GridPositions, box: Box, out: Array
) -> None:
    index = positions.at(box).reshape(3, -1)
    per_axis = axis_taps(source, (0, 0, 0), lookup, index)
    # A point that gets the fill on account of one axis gets it wherever it lies on the others.
    is_lost = np.any(
        [np.isnan(fold(*axis, lookup.sampling)) for axis in zip(index, lookup.input_shape)], axis=0
    )
    for axis in range(3 - out.shape[-1], 3):
        voxels, slopes = slope_taps(index[axis], lookup.input_shape[axis], lookup.sampling)
        slopes[is_lost] = 0
        changed = [*per_axis[:axis], (voxels, positions.to_index[0][axis] * slopes), *per_axis[axis + 1 :]]
        per_item = blend_taps(source, changed, lookup.fill, source.dtype).reshape(gradient.shape)
        with np.errstate(invalid="ignore", over="ignore"):
            out[..., 2 - axis] = (per_item * gradient).sum(axis=0, where=per_item != 0)
