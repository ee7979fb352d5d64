"""How far two grids overlap, and alerts for a resampling or a warp that misses its source."""

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._spatial.geometry import Geometry, map_points, per_axis
from napari_interp._spatial.transforms import Transform, applied, steps_of

_SAMPLES = 16
"""How many positions are tried along each axis."""
_CELL_CENTRES = (np.moveaxis(np.indices((_SAMPLES,) * 3), 0, -1) + 0.5) / _SAMPLES
"""The centres of equal cells that fill a cube of side 1, as (16, 16, 16, 3) positions."""
LEAST_OVERLAP = 0.2
"""Grids that share less than this barely overlap."""
_MICROSCOPIC_MM = 0.05


def _voxels_outside(index: Array, geometry: Geometry) -> Array:
    """How far each index lies beyond the faces of the grid. It is 0 inside, and NaN for NaN."""
    return np.maximum(np.maximum(-0.5 - index, index - (np.array(geometry.shape) - 0.5)), 0).max(axis=-1)


def _share_inside(inner: Geometry, outer: Geometry) -> float:
    """The share of one grid's volume that lies in another. It is exact where their axes are parallel."""
    # Only the part of `inner` in the box around `outer` can count, so the samples are spread over that.
    lengths = np.array(inner.shape)
    corners = map_points(inner.world_to_index, outer.corners)
    low = np.maximum(corners.min(axis=0), -0.5)
    sides = np.minimum(corners.max(axis=0), lengths - 0.5) - low
    if (sides <= 0).any():
        return 0.0
    to_outer = outer.world_to_index @ inner.affine
    share = float(np.prod(sides / lengths))
    are_parallel = np.count_nonzero(to_outer[:3, :3].round(9)) == 3
    if are_parallel:
        return share
    samples = map_points(to_outer @ per_axis(sides, low), _CELL_CENTRES)
    return share * float((_voxels_outside(samples, outer) == 0).mean())


def overlap(first: Geometry, second: Geometry) -> float:
    """The share of one grid that lies within the other, whichever way round is the larger."""
    return max(_share_inside(first, second), _share_inside(second, first))


def grid_alerts(source: Geometry, target: Geometry) -> tuple[str, ...]:
    """An alert if neither grid lies much within the other, so that the result would be nearly blank."""
    shared = overlap(source, target)
    if shared >= LEAST_OVERLAP:
        return ()
    distance = np.linalg.norm(source.centre - target.centre)
    return (
        f"This volume and the grid that it is put on barely overlap ({shared:.0%}): their centres are "
        f"{distance:.4g} mm apart. Check that both have their true geometry.",
    )


def _misses(index: Array, geometry: Geometry) -> bool:
    """Whether a block of indices misses the grid by more than its own step, so none between can hit it."""
    with np.errstate(invalid="ignore", over="ignore"):
        steps = [np.abs(np.diff(index, axis=axis)).max(axis=-1) for axis in range(3)]
        reach = sum(step.max(where=np.isfinite(step), initial=0) for step in steps) / 2
        return not (_voxels_outside(index, geometry) <= reach).any()


def _likely_cause(source: Geometry, otherwise: str) -> str:
    if source.spacing.max() >= _MICROSCOPIC_MM:
        return otherwise
    return (
        f"Its voxels measure {1000 * source.spacing.min():.3g} µm, and a transform is taken to be in mm. ITK "
        "ignores a file's unit, so one that it made on this volume is likely in µm."
    )


def transform_alerts(transform: Transform, source: Geometry, target: Geometry) -> tuple[str, ...]:
    """An alert if the transform reads nothing of the source, or if one of its fields lies elsewhere."""
    world = map_points(target.affine, _CELL_CENTRES * target.shape - 0.5)
    for step in steps_of(transform):
        domain = getattr(step, "geometry", None)
        if isinstance(domain, Geometry) and _misses(map_points(domain.world_to_index, world), domain):
            cause = _likely_cause(source, "Was it made for another scan, or does it need like?")
            return (f"A field or spline of the transform does not overlap the result's grid. {cause}",)
        with np.errstate(invalid="ignore", over="ignore"):
            world = applied(step, world.reshape(-1, 3)).reshape(world.shape)
    if not _misses(map_points(source.world_to_index, world), source):
        return ()
    cause = _likely_cause(source, "Does it run the other way, need like, or belong to another scan?")
    return (f"The positions that the transform reads do not overlap the volume. {cause}",)


def normalised_alerts(grid: Array) -> tuple[str, ...]:
    """An alert if a normalised grid reads nothing between -1 and 1."""
    picks = (np.linspace(0, n - 1, min(n, _SAMPLES)).round().astype(int) for n in grid.shape[:3])
    # As indices into a single voxel, whose faces are at -0.5 and 0.5.
    if not _misses(grid[np.ix_(*picks)].astype(np.float64) / 2, Geometry((1, 1, 1), np.eye(4))):
        return ()
    return (
        "The grid's positions do not overlap the volume, which lies between -1 and 1. Are they in voxels?",
    )
