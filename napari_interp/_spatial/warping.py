"""Move a volume through a transform or a normalised grid."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from napari_interp._core.arrays import Array, untensored
from napari_interp._kernels.backend import Backend
from napari_interp._kernels.coordinates import snapped
from napari_interp._kernels.edges import PaddingMode
from napari_interp._kernels.fields import FieldShifts
from napari_interp._kernels.positions import (
    AffinePositions,
    DisplacedPositions,
    GridPositions,
    MappedPositions,
    Positions,
)
from napari_interp._kernels.sampling import Rounding
from napari_interp._spatial.geometry import Geometry, map_points
from napari_interp._spatial.grids import checked_grid, order_alerts, restated
from napari_interp._spatial.interpolations import WarpInterpolation
from napari_interp._spatial.interpolator import Interpolator, index_matrix
from napari_interp._spatial.overlap import normalised_alerts, transform_alerts
from napari_interp._spatial.plan import Plan, finished, planner_for
from napari_interp._spatial.resizing import mapped, resize_maps
from napari_interp._spatial.transforms import Affine, Chain, DisplacementField, Transform, applied, chained
from napari_interp._spatial.volume import Volume, geometry_of


def warp(
    volume: Volume,
    transform: Transform | Sequence[Transform] | Array,
    *,
    like: Volume | None = None,
    interpolation: WarpInterpolation = "auto",
    padding_mode: PaddingMode | None = None,
    fill: float | None = None,
    align_corners: bool = False,
    rounding: Rounding = "round_prefer_ceil",
    dtype: DTypeLike | None = None,
    backend: Backend = "auto",
    grid_orientation: str | None = None,
) -> Volume:
    """Move or deform a volume by a transform or a normalised grid. It is interpolated only once.

    Parameters
    ----------
    volume : Volume
        An image or labels. Axes before the last three pass through.
    transform : transform, list of transforms, or array
        A transform maps output positions to input positions in RAS mm. A list is in ANTs' order: a position
        goes through the first one first. An array is a normalised (D, H, W, 3) grid, as for `grid_sample`.
        A NaN in a grid, or from a transform, gives `fill` under every padding mode.
    like : Volume, optional
        The volume that gives the output grid. By default it is the volume's own.
    interpolation : {"auto", "linear", "nearest", "cubic", "spline", "shape", "vote"}
        "auto" is "linear" for an image. For labels it is "shape", which interpolates each label's signed
        distance, and so gives it a smooth outline. "vote" gives the label with the most linear weight.
        "spline" is the cubic B-spline through the voxels.
    padding_mode : str, optional
        What lies outside the volume: "zeros" (`fill`), "border", "reflection", or another tool's rule,
        as in `resize`. By default it is "itk": a position within the volume's extent reads only voxels, and
        any other gets `fill`. For a normalised grid it is "zeros", as in PyTorch.
    fill : float, optional
        The value outside the volume, in the image's units. By default it is the lower of 0 and the channel's
        minimum, and 0 for labels.
    align_corners : bool
        How a normalised grid is read, and where "reflection" mirrors. It never moves a position given in mm.
    rounding : {"round_prefer_ceil", "round_prefer_floor", "round_half_even", "floor", "ceil"}
        How "nearest" picks its voxel. By default a tie goes up, as in ITK. With any other rounding, "auto"
        is "nearest" for labels.
    dtype : dtype, optional
        By default float32, but float64 and labels keep their type. Integer results are rounded and clipped.
    backend : {"auto", "numpy", "compiled"}
        The code that computes. "auto" is the faster "compiled" where that was built, and otherwise "numpy".
    grid_orientation : str, optional
        The patient directions in which the axes grow in the array that a normalised grid was made for. For
        nibabel's array that is what `aff2axcodes` gives, such as "RAS". By default they are the volume's own.

    Returns
    -------
    Volume
        Of the same kind, and lazy if `volume` is.

    Warns
    -----
    UserWarning
        When the transform reads nothing of the volume, or a grid's shape fits the volume's axes in reverse.

    Examples
    --------
    >>> ramp = Volume(np.arange(4.0).reshape(4, 1, 1), np.eye(4))
    >>> towards_right = np.eye(4) + np.eye(4, k=3)
    >>> warp(ramp, Affine(towards_right)).data.ravel()
    array([1., 2., 3., 0.])
    """
    return finished(plan_warp(**locals()))


@planner_for(warp)
def plan_warp(
    volume: Volume,
    transform: Any,
    like: Volume | None,
    grid_orientation: str | None,
    padding_mode: str | None,
    **options: Any,
) -> Plan:
    source = geometry_of(volume)
    target = None if like is None else geometry_of(like, "like")
    transform = untensored(transform)
    is_grid = isinstance(transform, np.ndarray)
    if padding_mode is None:
        padding_mode = "zeros" if is_grid else "itk"
    interpolator = Interpolator(volume, padding_mode=padding_mode, **options)
    if is_grid:
        plan = _plan_by_grid(interpolator, checked_grid(transform), target, grid_orientation)
    elif grid_orientation is not None:
        raise ValueError("grid_orientation is for a normalised grid, and a transform is in mm; leave it out")
    else:
        pull, target = chained(transform), target or source
        plan = interpolator.at_points(positions_through(pull, source, target), target)
        plan = replace(plan, transform=pull, alerts=plan.alerts + transform_alerts(pull, source, target))
    if volume.description.is_field:
        alert = "The field's vectors are moved, but are not turned with it."
        plan = replace(plan, alerts=(*plan.alerts, alert))
    if like is None:
        return plan
    return replace(plan, description=replace(plan.description, space=like.description.space))


def _plan_by_grid(
    interpolator: Interpolator, grid: Array, like: Geometry | None, orientation: str | None
) -> Plan:
    source = geometry_of(interpolator.volume)
    if orientation is not None:
        grid = restated(grid, orientation, source, like or source)
    positions = GridPositions(grid, source.shape, bool(interpolator.align_corners))
    order = order_alerts(positions.shape, like or source) if orientation is None else ()
    if like is not None and like.shape != positions.shape:
        refusal = f"the grid gives {positions.shape} voxels but like has {like.shape}; they must be equal"
        raise ValueError(". ".join((refusal, *order)))
    target = like or mapped(source, resize_maps(source, positions.shape, None, positions.align_corners))
    plan = interpolator.at_points(positions, target)
    return replace(plan, alerts=plan.alerts + order + normalised_alerts(grid))


def positions_through(transform: Transform, source: Geometry, target: Geometry) -> Positions:
    """Say where each voxel of `target` reads `source`, in the form that is fastest to sample."""
    if isinstance(transform, Affine):
        matrix = index_matrix(source.world_to_index @ transform.matrix @ target.affine)
        return AffinePositions(matrix, target.shape)
    if around := _around_one_field(transform):
        before, field, after = around
        to_world = before.matrix @ target.affine
        to_index = source.world_to_index @ after.matrix
        in_field = AffinePositions(index_matrix(field.geometry.world_to_index @ to_world), target.shape)
        start = AffinePositions(index_matrix(to_index @ to_world), target.shape)
        return DisplacedPositions(start, FieldShifts(field.vectors, in_field), to_index[:3, :3])
    in_world = AffinePositions(target.affine[:3], target.shape)
    return MappedPositions(in_world, (partial(_pulled, transform, source.world_to_index),))


def _around_one_field(transform: Transform) -> tuple[Affine, DisplacementField, Affine] | None:
    """Split a transform into a matrix, one field without holes and a matrix, as registrations leave it."""
    steps = transform.steps if isinstance(transform, Chain) else (transform,)
    places = [place for place, step in enumerate(steps) if not isinstance(step, Affine)]
    if len(places) != 1:
        return None
    before = chained(steps[: places[0]])
    field = steps[places[0]]
    after = chained(steps[places[0] + 1 :])
    if type(field) is not DisplacementField or field.has_holes:
        return None
    assert isinstance(before, Affine) and isinstance(after, Affine)
    return before, field, after


def _pulled(transform: Transform, world_to_index: Array, world: Array) -> Array:
    moved = applied(transform, world.reshape(3, -1).T)
    with np.errstate(invalid="ignore", over="ignore"):
        return snapped(map_points(world_to_index, moved).T.reshape(world.shape))
