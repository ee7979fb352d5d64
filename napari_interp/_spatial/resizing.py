"""Put a volume on another grid without moving it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

import numpy as np
from numpy.typing import DTypeLike

from napari_interp._kernels.backend import Backend
from napari_interp._kernels.checks import check_grid, numbers, one_of
from napari_interp._kernels.coordinates import (
    AxisMap,
    Coordinates,
    centred_map,
    chosen_coordinates,
    resize_map,
    resize_target,
)
from napari_interp._kernels.positions import AffinePositions
from napari_interp._kernels.sampling import PaddingMode, Rounding
from napari_interp._kernels.separable import Method
from napari_interp._spatial.geometry import Geometry, map_points, per_axis
from napari_interp._spatial.interpolation import Interpolation, Interpolator, index_matrix
from napari_interp._spatial.orientation import reorient
from napari_interp._spatial.plan import Plan, executing, make_plan
from napari_interp._spatial.volume import Volume, geometry_of


def resize_maps(
    geometry: Geometry, size: object, scale: object, align_corners: bool, coordinates: str | None = None
) -> list[AxisMap]:
    if coordinates is not None:
        one_of("coordinates", coordinates, get_args(Coordinates))
    rule = chosen_coordinates(coordinates, align_corners)
    counts, factors = resize_target(geometry.shape, size, scale, "scale")
    return [
        resize_map(length, count, rule, None if count == length and coordinates is None else factor)
        for length, count, factor in zip(geometry.shape, counts, factors)
    ]


def mapped(geometry: Geometry, maps: list[AxisMap]) -> Geometry:
    """The grid that lies where the maps read."""
    # Corners aligned on a single voxel have no step, so its copies share its width.
    maps = [axis if axis.scale else centred_map(1, axis.count, 1 / axis.count) for axis in maps]
    counts, scales, offsets = zip(*((axis.count, axis.scale, axis.offset) for axis in maps))
    return geometry.regridded(counts, scales, offsets)


def plan_resize(
    volume: Volume,
    *,
    size: int | Sequence[int] | None = None,
    scale: float | Sequence[float] | None = None,
    align_corners: bool = False,
    interpolation: Interpolation = "auto",
    antialias: bool = False,
    coordinates: Coordinates | None = None,
    rounding: Rounding = "round_prefer_ceil",
    padding_mode: PaddingMode = "border",
    fill: float | None = None,
    dtype: DTypeLike | None = None,
    method: Method = "auto",
    backend: Backend = "auto",
) -> Plan:
    """Change the number of voxels. The affine follows the samples, so the result overlays its source.

    Parameters
    ----------
    volume : Volume
    size, scale : number or three
        Give one. A scale s makes floor(n * s) voxels; an axis whose length stays is copied.
    align_corners : bool
        Keep the centres of the end voxels, in place of their outer faces.
    interpolation : {"auto", "linear", "nearest", "cubic", "area", "vote"}
        "auto" is linear for an image and nearest for labels. "vote" is the smooth choice for labels.
    antialias : bool
        Widen the kernel when shrinking.
    coordinates, rounding, padding_mode : str
        Another tool's rules, as listed in docs/conventions.md.
    fill : float, optional
        What lies outside under "zeros". By default the image's minimum, or 0 for labels.
    dtype : dtype, optional
        By default float32 (float64 stays), and labels keep theirs. Integers are rounded and clipped.
    method : {"auto", "gather", "matrix"}
    backend : {"auto", "numpy", "numba"}

    Examples
    --------
    >>> resize(Volume(np.zeros((2, 3, 4)), np.diag([2, 2, 2, 1])), scale=2)
    <Volume 4 x 6 x 8 float64 image, 1 x 1 x 1 mm>
    """
    geometry = geometry_of(volume)
    maps = resize_maps(geometry, size, scale, align_corners, coordinates)
    on_centres = align_corners or coordinates == "align_corners"
    how = Interpolator.checked(volume, interpolation, padding_mode, on_centres, rounding, backend)
    target = mapped(geometry, maps)
    plan = make_plan(volume, how.along_axes(maps, antialias, method), target, dtype, fill, how.fills)
    account = replace(how.account_along(maps, antialias), align_corners=bool(on_centres))
    return replace(plan, hints=how.aliasing_hints(geometry, target, antialias), account=account)


def covering(geometry: Geometry, spacing: object, straighten: bool = False) -> Geometry:
    """The fewest voxels of this spacing that cover the old extent, about the same centre."""
    steps = np.array(numbers("spacing", spacing, above=0))
    directions, extent = geometry.directions, geometry.spacing * geometry.shape
    if straighten:
        directions = np.array(
            [
                [(letter == towards) - (letter == away) for letter in geometry.orientation]
                for towards, away in ("RL", "AP", "SI")
            ]
        )
        extent = np.ptp(geometry.corners @ directions, axis=0)
    with np.errstate(over="ignore"):
        exact = extent / steps
    check_grid(exact)
    # A header's float32 spacing must not cost a whole extra slice.
    shape = tuple(max(1, math.ceil(count * (1 - 1e-6))) for count in exact)
    affine = np.eye(4)
    affine[:3, :3] = directions * steps
    affine[:3, 3] = geometry.centre - affine[:3, :3] @ ((np.array(shape) - 1) / 2)
    return Geometry(shape, affine)


def plan_resample(
    volume: Volume,
    *,
    spacing: float | Sequence[float],
    straighten: bool = False,
    interpolation: Interpolation = "auto",
    antialias: bool = False,
    rounding: Rounding = "round_prefer_ceil",
    padding_mode: PaddingMode | None = None,
    fill: float | None = None,
    dtype: DTypeLike | None = None,
    method: Method = "auto",
    backend: Backend = "auto",
) -> Plan:
    """Change the spacing to exactly `spacing` mm, on the fewest voxels that cover the old extent.

    The centre stays. `straighten` also turns an oblique or tilted grid onto the patient axes.
    `padding_mode` is "border" by default, or "zeros" when straightening. Other options are as in `resize`.

    Examples
    --------
    >>> resample(Volume(np.zeros((4, 5, 6), "int16"), np.diag([2.5, 0.7, 0.7, 1])), spacing=1)
    <Volume 10 x 4 x 5 float32 image, 1 x 1 x 1 mm>
    """
    target = covering(geometry_of(volume), spacing, straighten)
    padding_mode = padding_mode or ("zeros" if straighten else "border")
    how = Interpolator.checked(volume, interpolation, padding_mode, False, rounding, backend)
    return _plan_onto(how, target, antialias, method, fill, dtype)


def plan_resample_like(
    volume: Volume,
    reference: Volume,
    *,
    interpolation: Interpolation = "auto",
    antialias: bool = False,
    rounding: Rounding = "round_prefer_ceil",
    padding_mode: PaddingMode = "zeros",
    fill: float | None = None,
    dtype: DTypeLike | None = None,
    method: Method = "auto",
    backend: Backend = "auto",
) -> Plan:
    """Put a volume on the grid of `reference`, by position in the patient.

    It warns when the two barely overlap. Options are as in `resize`; `antialias` and "area" need the axes
    of the two grids to be parallel.

    Examples
    --------
    >>> mask = Volume(np.ones((2, 2, 2), "uint8"), np.diag([2, 2, 2, 1]), "labels")
    >>> resample_like(mask, Volume(np.zeros((3, 4, 5)), np.eye(4)))
    <Volume 3 x 4 x 5 uint8 labels, 1 x 1 x 1 mm>
    """
    source, target = geometry_of(volume), geometry_of(reference, "reference")
    if antialias or interpolation == "area":
        volume = reorient(volume, target.orientation)
    how = Interpolator.checked(volume, interpolation, padding_mode, False, rounding, backend)
    plan = _plan_onto(how, target, antialias, method, fill, dtype)
    if (shared := max(_share_inside(source, target), _share_inside(target, source))) >= 0.2:
        return plan
    distance = np.linalg.norm(source.centre - target.centre)
    alert = (
        f"The volume and its reference barely overlap ({shared:.0%}): their centres are "
        f"{distance:.4g} mm apart. Check that both have their true geometry."
    )
    return replace(plan, alerts=(alert,))


def _plan_onto(
    how: Interpolator,
    target: Geometry,
    antialias: bool,
    method: str,
    fill: float | None,
    dtype: DTypeLike | None,
) -> Plan:
    one_of("method", method, get_args(Method))
    source = geometry_of(how.volume)
    matrix = index_matrix(source.world_to_index @ target.affine)
    skew = np.abs(matrix[:, :3] - np.diag(matrix.diagonal())) @ target.shape
    # Headers in float32 leave parallel grids a little skew.
    if skew.max() < 1e-4:
        maps = [
            AxisMap(count, matrix[axis, axis], matrix[axis, 3]) for axis, count in enumerate(target.shape)
        ]
        operator, account = how.along_axes(maps, antialias, method), how.account_along(maps, antialias)
        hints = how.aliasing_hints(source, target, antialias)
    elif antialias:
        raise ValueError("antialias needs output axes parallel to the input's; smooth with a Gaussian first")
    else:
        account = how.account_at(AffinePositions(matrix, target.shape))
        operator, hints = how.at_points(account.positions), ()
    return replace(
        make_plan(how.volume, operator, target, dtype, fill, how.fills), hints=hints, account=account
    )


def _share_inside(inner: Geometry, outer: Geometry) -> float:
    cells = np.moveaxis(np.indices((16, 16, 16)), 0, -1)
    to_inner = per_axis(np.array(inner.shape) / 16, np.array(inner.shape) / 32 - 0.5)
    index = map_points(outer.world_to_index @ inner.affine @ to_inner, cells)
    return float(((index >= -0.5) & (index <= np.array(outer.shape) - 0.5)).all(axis=-1).mean())


resize = executing(plan_resize)
resample = executing(plan_resample)
resample_like = executing(plan_resample_like)
