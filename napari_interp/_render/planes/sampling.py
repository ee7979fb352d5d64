"""A volume's values on a plane, or through a slab about it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from napari_interp._core.arrays import Array, Box, Shape, box_shape, box_start, native, whole, working_dtype
from napari_interp._core.padding import is_padding
from napari_interp._core.tiles import tiles
from napari_interp._kernels.job import READ_VOXELS, Job
from napari_interp._kernels.points import Points
from napari_interp._kernels.positions import AffinePositions, bounds
from napari_interp._kernels.sampling import Sampling
from napari_interp._render.planes.plane import Plane
from napari_interp._spatial.geometry import Geometry, map_points
from napari_interp._spatial.volume import Volume, geometry_of

Projection = Literal["maximum", "mean", "minimum"]

_BATCH_SAMPLES = 2**22
"""A slab is sampled this much at a time, which bounds its memory."""
_SMALL_READ = 2**18
"""A read of a lazy volume costs a millisecond however small it is, so smaller ones are not split."""
_ON_A_VOXEL = 1e-3
"""A position this near to a voxel's centre does not make us read the voxel beyond."""


@dataclass(frozen=True)
class Slab:
    thickness_mm: float = 0.0
    projection: Projection = "maximum"


def sample_plane(volume: Volume, at: Shape, plane: Plane, *, smooth: bool = False) -> Array:
    """The (height, width) values of the volume at `at` on the leading axes. Outside is NaN, or label 0."""
    return _sample(volume, at, plane, np.zeros(1), smooth)[0]


def sample_slab(
    volume: Volume, at: Shape, plane: Plane, slab: Slab, *, smooth: bool, check: Callable[[], object]
) -> Array:
    """Project an image's slab along the plane's normal. `check` is called often, and may raise to stop."""
    depths = _depths(geometry_of(volume), plane, slab.thickness_mm)
    batches = math.ceil(len(depths) * math.prod(plane.size) / _BATCH_SAMPLES)
    total, count = np.zeros(plane.size[::-1]), np.zeros(plane.size[::-1])
    extreme = np.full(plane.size[::-1], np.nan)
    pick = np.fmax if slab.projection == "maximum" else np.fmin
    for batch in np.array_split(depths, min(batches, len(depths))):
        check()
        values = _sample(volume, at, plane, batch, smooth)
        if padding := volume.description.padding:
            values[is_padding(values, padding)] = np.nan
        if slab.projection == "mean":
            is_real = ~np.isnan(values)
            total += values.sum(axis=0, where=is_real, dtype=np.float64)
            count += is_real.sum(axis=0)
        else:
            extreme = pick(extreme, pick.reduce(values))
    with np.errstate(invalid="ignore"):
        return total / count if slab.projection == "mean" else extreme


def _depths(grid: Geometry, plane: Plane, thickness_mm: float) -> Array:
    """Evenly spaced mm behind the plane. They lie on the grid's slices if they can, so no peak is blurred."""
    step, axis = plane.slice_step(grid), plane.slice_axis(grid)
    if axis is None:
        count = math.ceil(2 * thickness_mm / step)
        step = thickness_mm / count
        first = (step - thickness_mm) / 2
    else:
        count = max(1, round(thickness_mm / step))
        index = map_points(grid.world_to_index, plane.centre)[axis]
        index *= np.sign(grid.world_to_index[axis, :3] @ plane.normal)
        first = (math.floor(index - (count - 1) / 2 + 0.5 + _ON_A_VOXEL) - index) * step
    # A slab far thicker than the volume costs no more than one that just holds it.
    reach = (grid.corners - plane.centre) @ plane.normal
    start = max(0, math.floor((reach.min() - first) / step))
    stop = min(count, math.ceil((reach.max() - first) / step))
    return first + step * np.arange(start, max(stop, start + 1))


def _sample(volume: Volume, at: Shape, plane: Plane, depths: Array, smooth: bool) -> Array:
    grid, is_image = geometry_of(volume), volume.kind == "image"
    between = depths[1] - depths[0] if len(depths) > 1 else 1.0
    steps = between * plane.normal, plane.mm_per_pixel * plane.down, plane.mm_per_pixel * plane.right
    first = plane.to_patient(0.5, 0.5) + depths[0] * plane.normal
    to_index = grid.world_to_index
    matrix = np.column_stack([to_index[:3, :3] @ np.column_stack(steps), map_points(to_index, first)])
    positions = AffinePositions(matrix, (len(depths), *plane.size[::-1]))
    sampling = Sampling("linear" if smooth and is_image else "nearest", "border", "round_prefer_ceil")
    dtype = working_dtype(volume.data.dtype) if is_image else native(volume.data.dtype)
    if isinstance(volume.data, np.ndarray):
        values = _run(volume.data[at], positions, sampling, dtype)
    else:
        values = _read_and_run(volume.data, at, positions, sampling, dtype)
    np.copyto(values, np.array(np.nan if is_image else 0, dtype), where=_outside(positions, grid.shape))
    return values


def _run(block: Array, positions: AffinePositions, sampling: Sampling, dtype: Any) -> Array:
    operator = Points(positions, block.shape, block.dtype, dtype, sampling, "auto")
    # One plane is too little work to share out. The panes have a thread each instead.
    return Job(operator, block, dtype).compute(threads=1 if positions.shape[0] == 1 else 0)


def _read_and_run(data: Any, at: Shape, positions: AffinePositions, sampling: Sampling, dtype: Any) -> Array:
    values = np.zeros(positions.shape, dtype)
    for box, needed in _reads(positions, whole(positions.shape), data.shape[-3:], sampling):
        matrix = positions.matrix.copy()
        matrix[:, 3] += matrix[:, :3] @ box_start(box) - box_start(needed)
        block = np.asarray(data[at + needed])
        values[box] = _run(block, AffinePositions(matrix, box_shape(box)), sampling, dtype)
    return values


def _needed(positions: AffinePositions, box: Box, shape: Shape, sampling: Sampling) -> Box:
    """The voxels that a box of pixels reads. It is empty if they all lie outside."""
    low, high = bounds(positions, box)
    if (high < -0.5).any() or (low >= np.array(shape) - 0.5).any():
        return (slice(0, 0),) * 3
    if sampling.kernel == "nearest":
        ends = np.floor([low + 0.5, high + 0.5])
    else:
        ends = np.array([np.floor(low + _ON_A_VOXEL), np.ceil(high - _ON_A_VOXEL)])
    first, last = np.clip(ends, 0, np.array(shape) - 1).astype(int).tolist()
    return tuple(slice(start, end + 1) for start, end in zip(first, last))


def _reads(
    positions: AffinePositions, box: Box, shape: Shape, sampling: Sampling
) -> Iterator[tuple[Box, Box]]:
    """Boxes of pixels with the voxels that each needs. The box around a whole oblique plane would be vast."""
    needed = _needed(positions, box, shape, sampling)
    voxels = math.prod(box_shape(needed))
    parts = tiles(box, math.prod(box_shape(box)) // 3, (1, 1, 1)) if voxels > _SMALL_READ else [box]
    in_parts = sum(math.prod(box_shape(_needed(positions, part, shape, sampling))) for part in parts)
    if len(parts) > 1 and (in_parts < 0.8 * voxels or voxels > READ_VOXELS):
        for part in parts:
            yield from _reads(positions, part, shape, sampling)
    elif voxels:
        yield box, needed


def _outside(positions: AffinePositions, shape: Shape) -> Array:
    """Which pixels miss the volume. A row enters and leaves it once, so only those two places are found."""
    depth, height, width = positions.shape
    row_starts = positions.at((slice(0, depth), slice(0, height), slice(0, 1)))
    enters = np.zeros((depth, height, 1))
    leaves = np.full((depth, height, 1), float(width))
    for start, slope, length in zip(row_starts, positions.matrix[:, 2], shape):
        if abs(slope) < 1e-12:
            leaves[(start < -0.5) | (start >= length - 0.5)] = 0
        else:
            faces = (-0.5 - start) / slope, (length - 0.5 - start) / slope
            enters = np.maximum(enters, np.minimum(*faces))
            leaves = np.minimum(leaves, np.maximum(*faces))
    columns = np.arange(width, dtype=np.float32)
    return (columns < enters.astype(np.float32)) | (columns >= leaves.astype(np.float32))
