"""What a warp does to space: its displacements, its Jacobian, and the lines that show them."""

from dataclasses import dataclass

import numpy as np

from napari_interp._core.arrays import Array, Box, whole
from napari_interp._core.sizes import check_memory
from napari_interp._core.threads import Progress
from napari_interp._core.tiles import tiles
from napari_interp._explain.conventions import grid_of, positions_of
from napari_interp._spatial.geometry import Geometry, map_points
from napari_interp._spatial.jacobian import determinants, moved_positions
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.transforms import DisplacementField, Transform
from napari_interp._spatial.volume import Volume

_CELLS = 24
_SEGMENTS_PER_CELL = 3
_LATTICE_CELLS, _SEGMENTS_PER_LATTICE_CELL = 4, 10
_FOLD_SAMPLES = 64


@dataclass(frozen=True, eq=False)
class Deformation:
    """A warp measured at each voxel of its output: how it moves, stretches and folds there."""

    transform: Transform
    geometry: Geometry
    magnitude_mm: Array
    jacobian: Array
    folded: Array

    @property
    def summary(self) -> str:
        known = np.isfinite(self.jacobian)
        if not known.any():
            return "The transform has nothing to read anywhere on this grid."
        count = int(self.folded.sum())
        reach = np.fmax.reduce(self.magnitude_mm, None)
        low = np.fmin.reduce(self.jacobian, None)
        high = np.fmax.reduce(self.jacobian, None)
        folds = f"{count} voxels are folded ({count / known.sum():.2%})."
        if count < 2:
            folds = "1 voxel is folded." if count else "No voxel is folded."
        return (
            f"{folds} The Jacobian runs from {low:.3g} to {high:.3g}, and displacements reach {reach:.3g} mm."
        )


def _slabs(geometry: Geometry) -> list[Box]:
    return tiles(whole(geometry.shape), 2**17, (1, 1, 8))


def transform_of(plan: Plan) -> Transform:
    """The warp in mm. A normalised grid becomes a displacement field."""
    if plan.transform is not None:
        return plan.transform
    check_memory((3, *plan.geometry.shape), np.float32, "the field")
    vectors = np.empty((3, *plan.geometry.shape), np.float32)
    for box in _slabs(plan.geometry):
        read = map_points(plan.source.affine, np.moveaxis(positions_of(plan).at(box), 0, -1))
        own = map_points(plan.geometry.affine, np.moveaxis(np.mgrid[box], 0, -1))
        np.moveaxis(vectors, 0, -1)[box] = read - own
    return DisplacementField(vectors, plan.geometry)


def pytorch_grid(plan: Plan, progress: Progress) -> Array:
    """The (1, D, H, W, 3) grid that gives this warp from `grid_sample`, with the plan's `align_corners`."""
    shape = (1, *plan.geometry.shape, 3)
    check_memory(shape, np.float32, "the grid", "save an ITK field instead")
    grid, slabs = np.empty(shape, np.float32), _slabs(plan.geometry)
    for done, box in enumerate(slabs, 1):
        grid[0][box] = grid_of(positions_of(plan), box, plan.source.shape[-3:], plan.align_corners)
        progress(done / len(slabs))
    # PyTorch's answer at NaN is an accident, so "nothing to read" becomes a position well outside.
    return np.nan_to_num(grid, copy=False, nan=-4.0)


def deformation_of(plan: Plan, progress: Progress) -> Deformation:
    transform, geometry = transform_of(plan), plan.geometry
    check_memory((3, *geometry.shape), np.float32, "the deformation", "use a coarser output grid")
    jacobian = determinants(transform, geometry, progress=lambda share: progress(share / 2))
    magnitude = np.empty(geometry.shape, np.float32)
    slabs = _slabs(geometry)
    for done, box in enumerate(slabs, 1):
        world, moved = moved_positions(transform, geometry, box)
        magnitude[box] = np.linalg.norm(moved - world, axis=0)
        progress(0.5 + done / len(slabs) / 2)
    return Deformation(transform, geometry, magnitude, jacobian, (jacobian <= 0).astype(np.uint8))


def slice_lines(deformation: Deformation, axis: int, index: int) -> tuple[Array, Array]:
    """Grid lines carried to where they read, and arrows there, flattened onto a slice.

    Each is (n, 2, 3): a start and a vector, in indices of the output.
    """
    geometry = deformation.geometry
    others = [other for other in range(3) if other != axis]
    extent = geometry.spacing * (np.array(geometry.shape) - 1)
    cells = np.maximum(np.rint(_CELLS * extent / (extent[others].max() or 1)).astype(int), 1)
    ticks = [np.linspace(0, n - 1, count * _SEGMENTS_PER_CELL + 1) for n, count in zip(geometry.shape, cells)]
    ticks[axis] = np.array([float(index)])
    start = np.stack(np.meshgrid(*ticks, indexing="ij"), axis=-1).squeeze(axis)
    world = map_points(geometry.affine, start.reshape(-1, 3))
    end = map_points(geometry.world_to_index, deformation.transform(world)).reshape(start.shape)
    end[..., axis] = index
    step = _SEGMENTS_PER_CELL
    across = _segments(end[::step, :-1], end[::step, 1:])
    down = _segments(end[:-1, ::step], end[1:, ::step])
    return np.concatenate([across, down]), _segments(start[::step, ::step], end[::step, ::step])


def lattice_lines(transform: Transform, geometry: Geometry) -> Array:
    """Return a coarse lattice that fills the output's box, carried to where it reads.

    It is (n, 2, 3): a start and a vector, in RAS mm.
    """
    extent = geometry.spacing * geometry.shape
    cells = np.maximum(np.rint(_LATTICE_CELLS * extent / extent.max()).astype(int), 1)
    lines = []
    for axis in range(3):
        counts = np.where(np.arange(3) == axis, cells * _SEGMENTS_PER_LATTICE_CELL, cells)
        ticks = [np.linspace(-0.5, n - 0.5, count + 1) for n, count in zip(geometry.shape, counts)]
        # On the outer faces themselves, a field may have nothing to read.
        index = np.moveaxis(np.stack(np.meshgrid(*ticks, indexing="ij"), axis=-1), axis, 0) * 0.9999
        read = transform(map_points(geometry.affine, index.reshape(-1, 3))).reshape(index.shape)
        lines.append(_segments(read[:-1], read[1:]))
    return np.concatenate(lines)


def coarse_folds(transform: Transform, geometry: Geometry, progress: Progress) -> Volume:
    """Return a mask of where a warp folds, on a grid that is coarse enough for a preview."""
    size = np.minimum(geometry.shape, _FOLD_SAMPLES)
    scale = geometry.shape / size
    coarse = geometry.regridded(tuple(size.tolist()), scale, (scale - 1) / 2)
    return Volume(determinants(transform, coarse, progress=progress) <= 0, coarse.affine, "labels")


def _segments(start: Array, end: Array) -> Array:
    vectors = np.stack([start, end - start], axis=-2).reshape(-1, 2, 3)
    return vectors[np.isfinite(vectors).all(axis=(1, 2))]
