"""How a transform stretches and folds space."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from napari_interp._core.arrays import Array, Box, box_shape, relative, whole
from napari_interp._core.sizes import check_memory
from napari_interp._core.threads import Progress, run_tasks
from napari_interp._core.tiles import tiles
from napari_interp._kernels.positions import AffinePositions
from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.transforms import Affine, Transform, applied, chained
from napari_interp._spatial.volume import Volume, geometry_of, is_lazy


def jacobian(transform: Transform | Sequence[Transform], like: Volume) -> Volume:
    """Compute the Jacobian determinant of a transform at each voxel of `like`, as float32.

    It is the volume of input that one unit of output reads: 1 keeps volume, and 0 or less is a fold.
    Differences are central, and one-sided at the faces. It is NaN beside a position that is sent to NaN.

    Parameters
    ----------
    transform : transform, or list of transforms
        It maps output positions to input positions in RAS mm, as for `warp`.
    like : Volume
        The volume that gives the grid. Its voxels are not read.

    Returns
    -------
    Volume
        A ratio of volumes, so it has no unit. It has the spatial shape of `like`, and is lazy if that is.

    Examples
    --------
    >>> jacobian(Affine(np.diag([1.5, 1, 1, 1])), Volume(np.zeros((1, 1, 2)), np.eye(4))).data.ravel()
    array([1.5, 1.5], dtype=float32)
    """
    geometry, pull = geometry_of(like, "like"), chained(transform)
    description = {"space": like.description.space}
    if not is_lazy(like.data):
        return Volume(determinants(pull, geometry), geometry.affine, description=description)
    from napari_interp._kernels.lazy.graph import lazy_boxes

    data = lazy_boxes(partial(determinants, pull, geometry), like.data, np.dtype(np.float32))
    return Volume(data, geometry.affine, description=description)


def determinants(
    transform: Transform, geometry: Geometry, region: Box | None = None, progress: Progress | None = None
) -> Array:
    """The Jacobian determinants in a box of a grid, or in all of it."""
    region = region or whole(geometry.shape)
    shape = box_shape(region)
    check_memory(shape, np.float32)
    if isinstance(transform, Affine):
        with np.errstate(over="ignore"):
            return np.full(shape, np.linalg.det(transform.matrix), np.float32)
    out = np.empty(shape, np.float32)

    def write(box: Box) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            out[relative(box, region)] = _in_box(transform, geometry, box)

    run_tasks([partial(write, box) for box in tiles(region, 2**16, (1, 1, 2))], progress)
    return out


def moved_positions(transform: Transform, geometry: Geometry, box: Box) -> tuple[Array, Array]:
    """The voxel centres of a box and where the transform sends them, each (3, d, h, w) in mm."""
    world = AffinePositions(geometry.affine[:3], geometry.shape).at(box)
    # A copy, because a transform may work in place.
    with np.errstate(invalid="ignore", over="ignore"):
        moved = applied(transform, world.reshape(3, -1).copy().T).T.reshape(world.shape)
    return world, np.where(np.isinf(moved), np.nan, moved)


def _in_box(transform: Transform, geometry: Geometry, box: Box) -> Array:
    # An axis of one voxel has no neighbour inside, so it looks beyond its faces.
    wide = tuple(
        slice(max(part.start - 1, 0), min(part.stop + 1, n)) if n > 1 else slice(-1, 2)
        for part, n in zip(box, geometry.shape)
    )
    _, moved = moved_positions(transform, geometry, wide)
    a, b, c = (slope[(..., *relative(box, wide))] for slope in np.gradient(moved, axis=(1, 2, 3)))
    return (a * np.cross(b, c, axis=0)).sum(axis=0) / np.linalg.det(geometry.affine)
