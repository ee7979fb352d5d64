"""Normalised grids, as `grid_sample` takes them, and the order of the array that one was made for."""

import numpy as np

from napari_interp._core.arrays import Array, Shape, is_float
from napari_interp._core.sizes import check_memory, format_shape
from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.orientation import patient_axes, reoriented, turns


def checked_grid(grid: Array) -> Array:
    if grid.shape == (4, 4):
        raise TypeError("transform is a bare 4x4 array; give Affine(matrix)")
    unbatched = grid[0] if grid.ndim == 5 and len(grid) == 1 else grid
    if unbatched.ndim != 4 or unbatched.shape[-1] != 3 or unbatched.size == 0:
        raise ValueError(
            f"the grid has shape {grid.shape}; give (D, H, W, 3) or (1, D, H, W, 3), in x, y, z order"
        )
    if not is_float(unbatched.dtype):
        raise TypeError(
            f"the grid has dtype {grid.dtype}; give floats, with -1 and 1 at the ends of each axis"
        )
    return unbatched


def restated(grid: Array, orientation: str, source: Geometry, target: Geometry) -> Array:
    """Turn a grid that was made for arrays in `orientation` to the axes of the source and the target."""
    patient_axes("grid_orientation", orientation)
    if orientation == source.orientation == target.orientation:
        return grid
    check_memory(grid.shape, grid.dtype, "the turned grid", "reorient the volume to grid_orientation instead")
    outputs = turns(reoriented(target, orientation), target.orientation)
    flipped_axes = tuple(new for new, (_, flipped) in enumerate(outputs) if flipped)
    laid_out = np.flip(grid.transpose(*(old for old, _ in outputs), 3), flipped_axes)
    # Component k is the position along axis 2 - k.
    inputs = turns(reoriented(source, orientation), source.orientation)[::-1]
    components = [-laid_out[..., 2 - old] if flipped else laid_out[..., 2 - old] for old, flipped in inputs]
    return np.stack(components, axis=-1)


def _is_in_proportion(shape: Shape, other: Shape) -> bool:
    """Whether one factor turns `other` into `shape`, give or take a voxel."""
    return bool(np.max((np.array(shape) - 1) / other) < np.min((np.array(shape) + 1) / other))


def order_alerts(shape: Shape, target: Geometry) -> tuple[str, ...]:
    """An alert if a grid of this shape fits the target's axes in reverse, as nibabel has them."""
    fits, fits_in_reverse = (_is_in_proportion(order, target.shape) for order in (shape, shape[::-1]))
    if min(shape) < 2 or fits or not fits_in_reverse:
        return ()
    return (
        f"The grid is {format_shape(shape)} and the volume {format_shape(target.shape)}, so the grid seems "
        "to be made for an array with its axes in reverse order, such as nibabel's. If so, give as "
        f"grid_orientation what nibabel.aff2axcodes gives for the file; if not, give '{target.orientation}'.",
    )
