"""Move a volume through a transform or a normalised grid."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from napari_interp._kernels.arrays import Array, is_float
from napari_interp._kernels.backend import Backend
from napari_interp._kernels.coordinates import snapped
from napari_interp._kernels.positions import AffinePositions, GridPositions, MappedPositions, Positions
from napari_interp._kernels.sampling import PaddingMode, Rounding
from napari_interp._spatial.geometry import Geometry, map_points
from napari_interp._spatial.interpolation import Interpolation, Interpolator, index_matrix
from napari_interp._spatial.plan import Plan, executing, make_plan
from napari_interp._spatial.resizing import mapped, resize_maps
from napari_interp._spatial.transforms import Affine, Transform, applied, chained
from napari_interp._spatial.volume import Volume, geometry_of


def plan_warp(
    volume: Volume,
    transform: Transform | Sequence[Transform] | Array,
    *,
    like: Volume | None = None,
    interpolation: Interpolation = "auto",
    padding_mode: PaddingMode = "zeros",
    fill: float | None = None,
    align_corners: bool = False,
    rounding: Rounding = "round_prefer_ceil",
    dtype: DTypeLike | None = None,
    backend: Backend = "auto",
) -> Plan:
    """Sample a volume, once, where a transform points.

    Parameters
    ----------
    volume : Volume
    transform : transform, list of transforms, or array
        A transform maps output positions to input positions in RAS mm. A list is in ANTs' order: a position
        goes through the first one first. An array is a normalised (D, H, W, 3) grid, as for `grid_sample`.
    like : Volume, optional
        Gives the output grid. By default it is the volume's own.
    padding_mode : {"zeros", "border", "reflection"}
        Under "zeros" a tap outside counts as `fill`: by default the image's minimum, or 0 for labels.
    align_corners : bool
        How a normalised grid is read, and where "reflection" mirrors. It never moves a position given in mm.

    Other options are as in `resize`.

    Examples
    --------
    >>> ramp = Volume(np.arange(4.0).reshape(4, 1, 1), np.eye(4))
    >>> towards_right = np.eye(4) + np.eye(4, k=3)
    >>> warp(ramp, Affine(towards_right)).data.ravel()
    array([1., 2., 3., 0.])
    """
    source = geometry_of(volume)
    target = source if like is None else geometry_of(like, "like")
    how = Interpolator.checked(volume, interpolation, padding_mode, align_corners, rounding, backend)
    positions: Positions
    pull = None
    if isinstance(transform, np.ndarray):
        positions = GridPositions(_checked_grid(transform), source.shape, bool(align_corners))
        if like is None:
            target = mapped(source, resize_maps(source, positions.shape, None, align_corners))
        elif target.shape != positions.shape:
            raise ValueError(
                f"the grid gives {positions.shape} voxels but like has {target.shape}; they must be equal"
            )
    else:
        pull = chained(transform)
        positions = positions_of(pull, source, target)
    # A position that is NaN gets the fill under every padding mode.
    fills = how.fills or not isinstance(positions, AffinePositions)
    account = replace(how.account_at(positions), align_corners=bool(align_corners), transform=pull)
    return replace(make_plan(volume, how.at_points(positions), target, dtype, fill, fills), account=account)


def positions_of(
    transform: Transform, source: Geometry, target: Geometry
) -> AffinePositions | MappedPositions:
    if isinstance(transform, Affine):
        return AffinePositions(
            index_matrix(source.world_to_index @ transform.matrix @ target.affine), target.shape
        )
    in_world = AffinePositions(target.affine[:3], target.shape)
    return MappedPositions(in_world, (partial(_pulled, transform, source.world_to_index),))


def _pulled(transform: Transform, world_to_index: Array, world: Array) -> Array:
    moved = applied(transform, world.reshape(3, -1).T)
    with np.errstate(invalid="ignore", over="ignore"):
        return snapped(map_points(world_to_index, moved).T.reshape(world.shape))


def _checked_grid(grid: Array) -> Array:
    if grid.shape == (4, 4):
        raise TypeError("transform is a bare 4x4 array; give Affine(matrix)")
    found = grid[0] if grid.ndim == 5 and len(grid) == 1 else grid
    if found.ndim != 4 or found.shape[-1] != 3 or found.size == 0:
        raise ValueError(
            f"the grid has shape {grid.shape}; give (D, H, W, 3) or (1, D, H, W, 3), in x, y, z order"
        )
    if not is_float(found.dtype):
        raise TypeError(
            f"the grid has dtype {grid.dtype}; give floats, with -1 and 1 at the ends of each axis"
        )
    return found


warp = executing(plan_warp)
